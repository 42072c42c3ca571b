package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Selection chooses which of the user's work to review. The zero value chooses everything uncommitted.
type Selection struct {
	Staged      bool     // only what is in the index
	Base        string   // the commits since the branch left Base
	Uncommitted bool     // with Base, the working files too
	Paths       []string // git pathspecs, relative to the root
}

func badDiff(message, hint string) error {
	return fault.New(fault.BadDiff, message, hint)
}

// TooLarge returns the error for a change that is too large to review.
func TooLarge(message string) error {
	return fault.New(fault.TooLarge, message, "review a few paths at a time, or list bulky files in .geminiignore")
}

// Local returns the selected work in the repository that holds root.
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
	c := &Change{Root: root, From: head, To: git.WorkTree}
	if s.Staged {
		c.To = git.Index
	} else if s.Base != "" && !s.Uncommitted {
		c.To = head
	}
	if s.Base != "" {
		if err := c.startAtBranch(ctx, s.Base); err != nil {
			return nil, err
		}
	} else if merged := git.AutoMerge(ctx, root, s.Staged); merged != "" {
		c.From = merged
		c.Notes.Add("A merge is in progress, so only what differs from git's own merge is reviewed.")
	}
	if err := c.load(ctx, git.Comparison{Paths: s.Paths, Download: true}); err != nil {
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
		c.Notes.Add("No changed file matches %q.", s.Paths)
	case c.To == git.WorkTree && s.Base == "":
		c.Notes.Add("Nothing is uncommitted. To review the commits since a branch, use --base BRANCH.")
	}
	return c, nil
}

// startAtBranch changes c.From from HEAD to the merge base of HEAD and the named base, and sets c.Description to the
// messages of the commits in between. Commits that the base's upstream has are not counted as the branch's own, because
// the local copy of the base may be out of date.
func (c *Change) startAtBranch(ctx context.Context, name string) error {
	head := c.From
	base, err := git.Commit(ctx, c.Root, name)
	if err != nil {
		return err
	}
	// This fails unless the base is a local branch with an upstream.
	upstream, _ := git.Commit(ctx, c.Root, name+"@{upstream}")
	if c.From, err = git.MergeBase(ctx, c.Root, head, base, cmp.Or(upstream, base)); err != nil {
		return err
	}
	c.GuidanceRev = c.From
	if c.Description, err = git.Messages(ctx, c.Root, c.From, head); err != nil || c.To == git.WorkTree {
		return err
	}
	dirty, err := git.Dirty(ctx, c.Root)
	if len(dirty) > 0 {
		c.Notes.Add("Uncommitted work is not part of this review; add --uncommitted to cover it.")
	}
	return err
}

// Between returns the change from one revision to another, to the index or to the working files. It keeps only the
// files at or below the given names. As in git diff, a file that was renamed from elsewhere is shown as a new file.
func Between(ctx context.Context, root, from, to string, names []string) (*Change, error) {
	c := &Change{Root: root, From: from, To: to}
	pathspecs := text.Each(names, func(name string) string { return ":(literal)" + name })
	return c, c.load(ctx, git.Comparison{Paths: pathspecs})
}

// LoadProposed reads a pull request's files. The caller has set Root, Folder, From, To and Base. The author is not
// trusted, so guidance, ignore rules and generated-file marks all come from the base.
func (c *Change) LoadProposed(ctx context.Context, paths []string) error {
	c.GuidanceRev = c.Base
	if c.Folder != "" {
		c.Notes.Add("This review covers only the folder %q.", c.Folder)
	}
	if len(paths) > 0 {
		c.Notes.Add("This review covers only the paths %q.", paths)
	}
	return c.load(ctx, git.Comparison{Paths: paths})
}

// load reads the files that differ between c.From and c.To. The caller sets only the options of comparison.
func (c *Change) load(ctx context.Context, comparison git.Comparison) error {
	comparison.Dir, comparison.From, comparison.To = c.Root, c.From, c.To
	patch, unreadable, err := comparison.Patch(ctx)
	if _, refused := errors.AsType[*exec.ExitError](err); refused && len(comparison.Paths) > 0 {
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
	for _, name := range comparison.Paths {
		if err := c.checkPath(ctx, name); err != nil {
			return err
		}
	}
	if len(comparison.Paths) > 0 {
		err = c.findRenames(ctx, comparison)
		// The untracked files outside the pathspecs can be too many to compare, so they were left out. But a file that
		// was deleted or renamed may have moved to any of them. This search adds to the first one and does not replace
		// it, because git pairs each file only once, and a copy among those files could take the true name's place.
		if err == nil && c.To == git.WorkTree && slices.ContainsFunc(c.files, (*File).leftItsPath) {
			comparison.Paths = nil
			err = c.findRenames(ctx, comparison)
		}
		if err != nil {
			return err
		}
	}
	return c.compareAsText(ctx)
}

// findRenames gives each file the other name that it has or had outside the comparison's pathspecs. Under pathspecs git
// misses such a rename, or pairs the file with a similar one instead, and the true other name may be hidden.
func (c *Change) findRenames(ctx context.Context, comparison git.Comparison) error {
	comparison.Renames = true
	patch, _, err := comparison.Patch(ctx)
	if err != nil {
		return err
	}
	renamed, _, err := parse(string(patch))
	for _, r := range renamed {
		for _, f := range c.files {
			if f.Path == r.Path || f.OldPath == r.OldPath {
				f.aliases = append(f.aliases, r.names()...)
			}
		}
	}
	return err
}

// checkPath refuses a path that names nothing in the project. Git ignores such a path, so a typo or a branch's name
// would otherwise look like work with no changes. A pattern is allowed to match nothing.
func (c *Change) checkPath(ctx context.Context, given string) error {
	if strings.HasPrefix(given, ":") || strings.ContainsAny(given, "*?[") {
		return nil
	}
	file := paths.From(c.Root, given)
	if filepath.IsAbs(given) {
		file = cmp.Or(paths.Real(file), file)
	}
	name, inside := paths.Within(c.Root, file)
	if !inside {
		return badDiff(fmt.Sprintf("%q lies outside the project", given),
			"give a path below the project's root, or another --project-root")
	}
	ours, _ := git.TopLevel(c.Root)
	if theirs, _ := git.TopLevel(filepath.Dir(file)); len(theirs) > len(ours) {
		return badDiff(fmt.Sprintf("%q lies in a submodule or another repository", given), "review it in "+theirs)
	}
	isNamed := func(f *File) bool { return paths.Below(name, f.Path) || paths.Below(name, f.OldPath) }
	if paths.Exists(file) || slices.ContainsFunc(c.files, isNamed) {
		return nil
	}
	// A sparse checkout has files that are in git but not on disk.
	before := source.Revision{Dir: c.Root, Rev: c.From, Only: []string{name}}
	if held, err := before.Has(ctx, name); held || err != nil {
		return err
	}
	return badDiff(fmt.Sprintf("the project has no file or folder %q", given),
		"check the path; a branch or commit goes after --base, and a pull request's number after --pr")
}
