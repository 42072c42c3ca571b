package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
)

// A Selection names local work. Its zero value is everything uncommitted.
type Selection struct {
	Staged      bool
	Base        string   // the commits since the branch left Base
	Uncommitted bool     // with Base, the working files too
	Paths       []string // git pathspecs, relative to the root
}

func badDiff(message, hint string) error {
	return fault.New(fault.BadDiff, message, hint)
}

func tooLarge(message string) error {
	return fault.New(fault.TooLarge, message, "review a few paths at a time, or list bulky files in .geminiignore")
}

// Local returns work in the repository that holds root.
func Local(ctx context.Context, root string, s Selection) (*Change, error) {
	if _, inGit := git.TopLevel(root); !inGit {
		return nil, badDiff(root+" is not in a git repository",
			"run this in a repository, or give a patch with review --diff FILE")
	}
	if s.Staged && (s.Base != "" || s.Uncommitted) {
		return nil, fault.Invalid("give only one of them", "staged selects a different change from base or uncommitted")
	}
	if _, err := git.Version(ctx); err != nil {
		return nil, err
	}
	head, err := git.Head(ctx, root)
	if err != nil {
		return nil, err
	}
	c, from := &Change{Root: root, To: git.WorkTree}, head
	if s.Staged {
		c.To = git.Index
	} else if s.Base != "" && !s.Uncommitted {
		c.To = head
	}
	if s.Base != "" {
		if from, err = c.branchFrom(ctx, s.Base, head); err != nil {
			return nil, err
		}
	} else if merged := git.AutoMerge(ctx, root, s.Staged); merged != "" {
		from = merged
		c.Notes = append(c.Notes, "A merge is in progress, so only what differs from git's own merge is reviewed.")
	}
	if err := c.load(ctx, from, s.Paths, true); err != nil {
		return nil, err
	}
	var submodules []string
	if c.To == git.WorkTree {
		if submodules, err = git.ModifiedSubmodules(ctx, root, s.Paths); err != nil {
			return nil, err
		}
	}
	for _, name := range submodules {
		c.files = slices.DeleteFunc(c.files, func(f *File) bool { return f.Path == name })
		const reason = "a submodule with uncommitted work; review it in its own folder"
		c.Unread = append(c.Unread, Skip{Path: name, Reason: reason})
	}
	switch {
	case !c.Empty():
	case len(s.Paths) > 0:
		c.Notes = append(c.Notes, fmt.Sprintf("No changed file matches %q.", s.Paths))
	case c.To == git.WorkTree && s.Base == "":
		command := "gemini-consult review --base " + cmp.Or(git.DefaultBranch(ctx, root), "REF")
		c.Notes = append(c.Notes, "Nothing is uncommitted. To review the branch's commits, run "+command+".")
	}
	return c, nil
}

// branchFrom describes the commits since the branch left base, and returns that point. A commit that the base's
// upstream has is not the branch's own, even if the local base has not been pulled since.
func (c *Change) branchFrom(ctx context.Context, name, head string) (string, error) {
	base, err := git.Commit(ctx, c.Root, name)
	if err != nil {
		return "", err
	}
	upstream, _ := git.Commit(ctx, c.Root, name+"@{upstream}") // only a local branch can have one
	from, err := git.MergeBase(ctx, c.Root, head, base, cmp.Or(upstream, base))
	if err != nil {
		return "", err
	}
	c.GuidanceRev = from
	if c.Description, err = git.Messages(ctx, c.Root, from, head); err != nil || c.To == git.WorkTree {
		return from, err
	}
	modified, err := git.Modified(ctx, c.Root)
	if modified {
		c.Notes = append(c.Notes, "Uncommitted work is not part of this review; add --uncommitted to cover it.")
	}
	return from, err
}

// Between returns the change from one revision to another, to the index or to the working files.
func Between(ctx context.Context, root, from, to string) (*Change, error) {
	c := &Change{Root: root, To: to}
	return c, c.load(ctx, from, nil, false)
}

// LoadProposed reads a pull request's files. The caller has set Root, Folder, From, To and Base. The author is not
// trusted, so guidance, ignore rules and generated-file marks all come from the base.
func (c *Change) LoadProposed(ctx context.Context, paths []string) error {
	c.GuidanceRev = c.Base
	if c.Folder != "" {
		c.Notes = append(c.Notes, fmt.Sprintf("This review covers only the folder %q.", c.Folder))
	}
	if len(paths) > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("This review covers only the paths %q.", paths))
	}
	return c.load(ctx, c.From, paths, false)
}

// load reads the files. With download, a partial clone may fetch those that it lacks.
func (c *Change) load(ctx context.Context, from string, paths []string, download bool) error {
	c.From = from
	comparison := git.Comparison{Dir: c.Root, From: from, To: c.To, Paths: paths, Download: download}
	patch, unreadable, err := comparison.Patch(ctx)
	if _, refused := errors.AsType[*exec.ExitError](err); refused && len(paths) > 0 {
		return badDiff(err.Error(), "check the paths, which must lie in the project")
	}
	if err != nil {
		return err
	}
	if c.files, _, err = parse(string(patch)); err != nil {
		return err
	}
	for _, name := range unreadable {
		c.Unread = append(c.Unread, Skip{name, "not a regular file that can be read", syntax.IsSource(name)})
	}
	for _, name := range paths {
		if err := c.checkPath(ctx, from, name); err != nil {
			return err
		}
	}
	return c.compareAsText(ctx)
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
		name, _ = filepath.Rel(c.Root, name) // on failure it is empty, which is not local
	}
	if !filepath.IsLocal(name) {
		return badDiff(fmt.Sprintf("%q lies outside the project", given),
			"give a path below the project's root, or another --project-root")
	}
	ours, _ := git.TopLevel(c.Root)
	if theirs, ok := git.TopLevel(filepath.Dir(filepath.Join(c.Root, name))); ok && len(theirs) > len(ours) {
		return badDiff(fmt.Sprintf("%q lies in a submodule or another repository", given), "review it in "+theirs)
	}
	if _, err := os.Lstat(filepath.Join(c.Root, name)); err == nil {
		return nil
	}
	name = filepath.ToSlash(name)
	if slices.ContainsFunc(c.files, func(f *File) bool { return strings.HasPrefix(f.Path+"/", name+"/") }) {
		return nil
	}
	if held, err := git.Holds(ctx, c.Root, from, name); held || err != nil {
		return err
	}
	return badDiff(fmt.Sprintf("the project has no file or folder %q", given),
		"check the path; a branch or commit goes after --base, and a pull request's number after --pr")
}
