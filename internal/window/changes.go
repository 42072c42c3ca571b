package window

import (
	"context"
	"fmt"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// baseRevision returns the revision with which the view's files are compared.
func (v *view) baseRevision(ctx context.Context) (string, error) {
	if _, inGit := git.TopLevel(v.root); !inGit {
		return "", source.Refused("the project", "is not in git, so it has no earlier version",
			"read the file as it is")
	}
	if v.window.since != "" {
		return v.window.since, nil
	}
	return git.Head(ctx, v.root)
}

// oldDocument reads a file as it was before the change.
func (v *view) oldDocument(ctx context.Context, file string) (*document, error) {
	from, err := v.baseRevision(ctx)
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
	hidden, err := v.rules.HiddenSince(ctx, from, []string{name})
	if err != nil {
		return nil, err
	}
	if why := hidden[name]; why != nil {
		return nil, why
	}
	tree := &source.Revision{Dir: v.root, Rev: from}
	defer tree.Close()
	old := view{window: v.window, files: tree, rules: v.rules, root: v.root, listings: map[string]source.Listing{}}
	return old.document(ctx, name)
}

// changed returns the files at or below names that the view's change touches, untracked ones included.
func (v *view) changed(ctx context.Context, names []string) ([]*change.File, error) {
	from, err := v.baseRevision(ctx)
	if err != nil {
		return nil, err
	}
	to := git.WorkTree
	if v.window.tree != nil {
		to = v.window.tree.Rev
	}
	c, err := change.Between(ctx, v.root, from, to)
	if err != nil {
		return nil, err
	}
	return c.Files(ctx, v.rules, v.window.redactor, names...)
}

// diff returns the unified diff of files, within maxBytes.
func (w *Window) diff(files []*change.File, maxBytes int) Evidence {
	var sections []section
	var leftOut []string
	for _, f := range files {
		switch {
		case f.Withheld != "":
			leftOut = append(leftOut, fmt.Sprintf("%s (%s)", text.Printable(f.Path), f.Withheld))
		case f.Binary:
			leftOut = append(leftOut, text.Printable(f.Path)+" (binary or too large)")
		default:
			sections = append(sections, section{f.Path, f.Unified()})
		}
	}
	sections = slices.DeleteFunc(sections, func(s section) bool { return s.text == "" })
	return w.evidence("diff", sections, leftOut, maxBytes)
}
