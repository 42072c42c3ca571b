package window

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const maxChangedFiles = 200 // in one diff

// Since names the revision with which a window on a revision is compared, and
// returns the window. A folder is always compared with HEAD.
func (w *Window) Since(rev string) *Window {
	if w.tree != nil {
		w.tree.since = rev
	}
	return w
}

// uncommitted returns the unified diff, untracked files included, of the given
// files and folders, or of all if there are none. Paths outside the root give
// nothing, as does a root outside git.
func (v *view) uncommitted(ctx context.Context, paths []string, maxBytes int) (Evidence, error) {
	var names []string
	for _, file := range paths {
		if name, err := v.name(file); err == nil {
			names = append(names, name)
		}
	}
	if _, inGit := git.TopLevel(v.root); !inGit || len(names) == 0 && len(paths) > 0 {
		return Evidence{}, nil
	}
	return v.diff(ctx, names, maxBytes)
}

// comparison is the change that led to the view's files.
func (v *view) comparison(ctx context.Context) (c git.Comparison, err error) {
	if _, inGit := git.TopLevel(v.root); !inGit {
		return c, refused("the project", "is not in git, so it has no earlier version", "read the file as it is")
	}
	c.Dir = v.root
	if tree := v.window.tree; tree != nil {
		c.From, c.To = tree.since, tree.rev
	}
	if c.From == "" {
		c.From, err = git.Head(ctx, v.root)
	}
	return c, err
}

// oldDocument reads a file as it was before the change.
func (v *view) oldDocument(ctx context.Context, file string) (*document, error) {
	c, err := v.comparison(ctx)
	if err != nil {
		return nil, err
	}
	name, err := v.name(file)
	if err != nil {
		return nil, err
	}
	// A file that has been ignored since then stays hidden.
	if _, err := v.visible(ctx, name); err != nil && !fault.Is(err, fault.NotFound) {
		return nil, err
	}
	closed, err := v.closedBefore(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	if why := closed[name]; why != nil {
		return nil, why
	}
	earlier := *v.window
	earlier.tree = &revision{dir: v.root, rev: c.From}
	defer earlier.tree.close()
	old, err := earlier.newView(v.use)
	if err != nil {
		return nil, err
	}
	return old.document(ctx, name)
}

// diff compares the two versions of each file after both are redacted whole.
func (v *view) diff(ctx context.Context, names []string, maxBytes int) (Evidence, error) {
	c, err := v.comparison(ctx)
	if err != nil {
		return Evidence{}, err
	}
	// All files are compared, or a rename from a closed path would pass for a new file.
	entries, err := c.Entries(ctx)
	if err != nil {
		return Evidence{}, err
	}
	var paths []string
	entries = slices.DeleteFunc(entries, func(e git.Entry) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return isBelow(name, e.Path) || isBelow(name, e.OldPath) })
	})
	for _, e := range entries {
		paths = append(paths, e.Path, e.OldPath)
	}
	closed, err := v.closedPaths(ctx, paths)
	if err != nil {
		return Evidence{}, err
	}
	filters, err := git.CleanFilters(ctx, v.root, paths)
	if err != nil {
		return Evidence{}, err
	}
	var sections []section
	var leftOut []string
	for i, e := range entries {
		if len(sections) == maxChangedFiles {
			leftOut = append(leftOut, text.Plural(len(entries)-i, "more file"))
			break
		}
		if reason := cmp.Or(closed[e.Path], closed[e.OldPath]); reason != "" {
			leftOut = append(leftOut, fmt.Sprintf("%s (%s)", text.Printable(e.Path), reason))
			continue
		}
		patch, err := v.diffFile(ctx, e, filters[e.Path])
		if _, isRefusal := errors.AsType[*refusal](err); isRefusal {
			leftOut = append(leftOut, err.Error())
		} else if err != nil {
			return Evidence{}, err
		} else if patch != "" {
			sections = append(sections, section{e.Path, patch})
		}
	}
	return v.window.evidence("diff", sections, leftOut, maxBytes), nil
}

func (v *view) diffFile(ctx context.Context, e git.Entry, filter string) (string, error) {
	if !e.Regular {
		return "", refused(e.Path, "is a symlink or a submodule", "read what it leads to")
	}
	if e.Removed {
		// It may only have left git, to be ignored from now on.
		if _, err := v.visible(ctx, e.Path); err != nil && !fault.Is(err, fault.NotFound) {
			return "", err
		}
	}
	old, err := v.storedText(ctx, e.OldPath, e.OldObject)
	if err != nil {
		return "", err
	}
	var current []byte
	stored := v.window.tree != nil || e.Removed || filter != "" && e.Object != "" && git.Stored(ctx, v.root, e.Object)
	if stored {
		current, err = v.storedText(ctx, e.Path, e.Object)
	} else {
		current, err = v.readText(ctx, e.Path)
	}
	if err != nil {
		return "", err
	}
	before, _ := withoutOutputs(e.OldPath, old)
	after, isNotebook := withoutOutputs(e.Path, current)
	if filter != "" && !stored && !isNotebook {
		return "", refused(e.Path, "is rewritten by a git filter, and not staged", "stage it")
	}
	oldName, newName := "a/"+text.Printable(e.OldPath), "b/"+text.Printable(e.Path)
	if e.OldObject == "" {
		oldName = "/dev/null"
	} else if e.Removed {
		newName = "/dev/null"
	}
	redactor := v.window.redactor
	patch := diff.Diff(oldName, []byte(newDocument(e.OldPath, before, redactor).text), newName, []byte(newDocument(e.Path, after, redactor).text))
	_, body, changed := strings.Cut(string(patch), "\n") // the first line repeats the names
	switch {
	case changed:
		return body, nil
	case e.Path != e.OldPath:
		return fmt.Sprintf("rename from %s\nrename to %s\n", text.Printable(e.OldPath), text.Printable(e.Path)), nil
	case string(before) != string(after):
		return "", refused(e.Path, "changed only in a secret", "nothing of it can be shown")
	}
	return "", nil
}

// storedText reads a file from git's objects. With no object it is empty.
func (v *view) storedText(ctx context.Context, name, object string) ([]byte, error) {
	if object == "" {
		return nil, nil
	}
	data, err := git.Blob(ctx, v.root, object)
	if err != nil {
		return nil, unreadable(name, err)
	}
	if len(data) > git.MaxDiffFile {
		return nil, fileTooLarge(name, git.MaxDiffFile)
	}
	return textOf(name, data)
}
