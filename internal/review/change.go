package review

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// A Change is what gets reviewed.
type Change struct {
	root        string
	rev         string // the reviewed revision, git.Index or git.WorkTree
	base        string // a pull request's base, whose rules apply; otherwise empty
	folder      string // where root lies in a pull request's repository
	partial     bool   // the files hold only the hunks of somebody's patch
	description string
	files       []*file
	notes       []string
}

// A Selection names local work. Its zero value is everything uncommitted.
type Selection struct {
	Staged bool
	Base   string   // the commits since the branch left Base
	Paths  []string // git pathspecs, relative to the root
}

// Empty reports whether nothing changed.
func (c *Change) Empty() bool { return len(c.files) == 0 }

func badDiff(message, hint string) error {
	return &fault.Error{Kind: fault.BadDiff, Message: message, Hint: hint}
}

func tooLarge(message string) error {
	return &fault.Error{Kind: fault.TooLarge, Message: message, Hint: "review a few paths at a time, or list bulky files in .geminiignore"}
}

// Local returns work in the repository that holds root.
func Local(ctx context.Context, root string, s Selection) (*Change, error) {
	if _, ok := git.TopLevel(root); !ok {
		return nil, badDiff(root+" is not in a git repository", "run this in a repository, or give a patch with review --diff FILE")
	}
	if s.Staged && s.Base != "" {
		return nil, fault.Invalid("give only one of them", "staged and base select different changes")
	}
	head, err := git.Head(ctx, root)
	if err != nil {
		return nil, err
	}
	c, from := &Change{root: root, rev: git.WorkTree}, head
	if s.Staged {
		c.rev = git.Index
	} else if s.Base != "" {
		c.rev = head
		if from, err = c.branchFrom(ctx, s.Base); err != nil {
			return nil, err
		}
	}
	if err := c.load(ctx, from, s.Paths); err != nil {
		return nil, err
	}
	switch {
	case !c.Empty():
	case len(s.Paths) > 0:
		c.notes = append(c.notes, fmt.Sprintf("No changed file matches %q.", s.Paths))
	case c.rev == git.WorkTree:
		c.notes = append(c.notes, "Nothing is uncommitted. Give a base to review commits, or --diff to review a patch.")
	}
	return c, nil
}

// branchFrom describes the commits since the branch left base, and returns that point.
func (c *Change) branchFrom(ctx context.Context, base string) (string, error) {
	base, err := git.Commit(ctx, c.root, base)
	if err != nil {
		return "", err
	}
	from, err := git.MergeBase(ctx, c.root, base, c.rev)
	if err != nil {
		return "", err
	}
	if c.description, err = git.Messages(ctx, c.root, from, c.rev); err != nil {
		return "", err
	}
	modified, err := git.Modified(ctx, c.root)
	if modified {
		c.notes = append(c.notes, "Uncommitted work is not part of this review; review without a base to cover it.")
	}
	return from, err
}

// A Proposal is a pull request's commits in a repository that holds them.
type Proposal struct {
	Dir                   string // the project's root there
	Folder                string // the path to Dir from the repository's top, or ""
	Base, MergeBase, Head string
	Description           string
}

// Proposed returns a change whose author is not trusted: guidance, ignore rules
// and generated-file marks all come from its base.
func Proposed(ctx context.Context, p Proposal, paths []string) (*Change, error) {
	c := &Change{root: p.Dir, folder: p.Folder, rev: p.Head, base: p.Base, description: p.Description}
	if p.Folder != "" {
		c.notes = append(c.notes, fmt.Sprintf("This review covers only the folder %q.", p.Folder))
	}
	if len(paths) > 0 {
		c.notes = append(c.notes, fmt.Sprintf("This review covers only the paths %q.", paths))
	}
	return c, c.load(ctx, p.MergeBase, paths)
}

func (c *Change) load(ctx context.Context, from string, paths []string) error {
	patch, _, err := git.Comparison{Dir: c.root, From: from, To: c.rev, Paths: paths}.Patch(ctx)
	if _, refused := errors.AsType[*exec.ExitError](err); refused && len(paths) > 0 {
		return badDiff(err.Error(), "check the paths, which must lie in the project")
	} else if err != nil {
		return err
	}
	if c.files, _, err = parse(string(patch)); err != nil {
		return err
	}
	for _, name := range paths {
		if err := c.checkPath(ctx, from, name); err != nil {
			return err
		}
	}
	return c.readUTF16(ctx)
}

// checkPath refuses a path that names nothing in the project. Git passes over a
// typo or a branch's name, which would then look like work with no changes.
func (c *Change) checkPath(ctx context.Context, from, given string) error {
	if strings.HasPrefix(given, ":") || strings.ContainsAny(given, "*?[") { // a pattern may match nothing
		return nil
	}
	name := filepath.Clean(given)
	if filepath.IsAbs(name) {
		if resolved, err := filepath.EvalSymlinks(name); err == nil {
			name = resolved
		}
		name, _ = filepath.Rel(c.root, name) // on failure it is empty, which is not local
	}
	if !filepath.IsLocal(name) {
		return badDiff(fmt.Sprintf("%q lies outside the project", given), "give a path below the project's root, or another --project-root")
	}
	if _, err := os.Lstat(filepath.Join(c.root, name)); err == nil {
		return nil
	}
	name = filepath.ToSlash(name)
	if slices.ContainsFunc(c.files, func(f *file) bool { return strings.HasPrefix(f.path+"/", name+"/") }) {
		return nil
	}
	if held, err := git.Holds(ctx, c.root, from, name); held || err != nil {
		return err
	}
	return badDiff(fmt.Sprintf("the project has no file or folder %q", given), "check the path; a branch or commit goes after --base, and a pull request's number after --pr")
}

// Patch reads a unified diff of the project at root.
func Patch(root string, r io.Reader) (*Change, error) {
	patch, err := io.ReadAll(io.LimitReader(text.NewReader(r), git.MaxPatch+1))
	if err != nil {
		return nil, badDiff("reading the diff: "+err.Error(), "give a file that holds a patch")
	}
	if len(patch) > git.MaxPatch {
		return nil, tooLarge(fmt.Sprintf("the diff is larger than %d MB", git.MaxPatch>>20))
	}
	c := &Change{root: root, rev: git.WorkTree, partial: true}
	c.files, c.description, err = parseForeign(string(patch))
	return c, err
}

// widen completes a patch's file from the project, if it has either version.
// A hunk inside a private key is a secret only when seen whole.
func (c *Change) widen(f *file) {
	if content, ok := c.workingFile(f.path); ok {
		f.widen(string(content))
	}
}

// workingFile reads a regular file below the root that is small enough to review.
func (c *Change) workingFile(name string) ([]byte, bool) {
	root, err := os.OpenRoot(c.root)
	if err != nil {
		return nil, false
	}
	defer root.Close()
	name = filepath.FromSlash(name)
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > git.MaxDiffFile {
		return nil, false
	}
	content, err := root.ReadFile(name)
	return content, err == nil
}

// window opens the project at a revision, under the change's rules.
func (c *Change) window(rev string, r *redact.Redactor) *window.Window {
	if rev == git.WorkTree {
		return window.Folder(c.root, r)
	}
	return window.Revision(c.root, rev, c.base, r)
}
