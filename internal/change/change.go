// Package change represents diffs. Reviews, the model's tools and automatic opinions all get theirs from here.
//
// Get a [Change] from [Local], [Change.LoadProposed], [Between], [Edited] or [Patch]. Its lines are available only
// through [Change.Files], which withholds the files that package access hides, and redacts the rest.
package change

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Change is the difference between two states of a project's files.
type Change struct {
	Root string // the project's folder, which all paths are relative to
	From string // the revision that it starts from; "" for a patch
	To   string // a revision, git.Index or git.WorkTree

	Base        string // a pull request's base commit, whose access rules apply; otherwise ""
	Folder      string // where Root lies in a pull request's repository
	GuidanceRev string // the revision to read files such as AGENTS.md from; "" for the working files
	Description string // the author's own account, such as commit messages; not redacted

	Unread []Skip     // changed files that git could not compare
	Notes  text.Notes // for the user, about what the change covers

	// PatchDigest identifies the content of a change that came from [Patch]. It is "" for any other.
	PatchDigest string

	files      []*File         // not redacted
	selfHidden map[string]bool // the paths that are hidden by a rule in the change's own commits
}

// A Skip is a changed file that was left out.
type Skip struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
	// Incomplete says that the file may hold code that should have been read, so the review must not pass.
	Incomplete bool `json:"incomplete,omitempty"`
}

// Empty reports whether nothing changed.
func (c *Change) Empty() bool { return len(c.files)+len(c.Unread) == 0 }

// HasBase reports whether the change is a branch or a pull request. The author of such a change is not trusted, so a
// comment or attribute that exempts code from review counts only if the base already has it. In the user's own
// uncommitted work, a new one counts too.
func (c *Change) HasBase() bool { return c.GuidanceRev != "" }

// Files returns the changed files, with only what may be sent. It redacts them in place, so call it only once.
//
// A file is withheld if the rules hide it under its old name, its new name or any name that a patch may mean. Each
// side of any other file is redacted whole, so a secret is recognised even if the change touches only its middle.
func (c *Change) Files(ctx context.Context, rules *access.Rules, r *redact.Redactor) ([]*File, error) {
	from := c.From
	if c.PatchDigest != "" {
		if err := c.locatePatch(ctx); err != nil {
			return nil, err
		}
		// The error is ignored because a patch may be reviewed in a folder that has no commit.
		from, _ = git.Commit(ctx, c.Root, "HEAD")
	}
	var names []string
	for _, f := range c.files {
		names = append(names, f.names()...)
	}
	for _, skip := range c.Unread {
		names = append(names, skip.Path)
	}
	hidden, err := rules.HiddenSince(ctx, from, names)
	if err != nil {
		return nil, err
	}
	// A branch must not escape review by committing a rule that hides its code. A pull request needs no such check,
	// because only the rules of its base are read.
	if c.HasBase() && c.Base == "" && len(hidden) > 0 {
		if c.selfHidden, err = rules.HiddenByCommits(ctx, from, slices.Collect(maps.Keys(hidden))); err != nil {
			return nil, err
		}
	}
	for i, skip := range c.Unread {
		c.Unread[i].Incomplete = skip.Incomplete && (hidden[skip.Path] == nil || c.selfHidden[skip.Path])
	}
	var filters map[string]string
	if c.To == git.WorkTree && c.PatchDigest == "" {
		if filters, err = git.Filters(ctx, c.Root, names); err != nil {
			return nil, err
		}
	}
	var g errgroup.Group
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range c.files {
		g.Go(func() error {
			c.clean(ctx, f, hidden, filters[f.Path], r)
			return context.Cause(ctx)
		})
	}
	if err := g.Wait(); err != nil {
		return nil, err
	}
	return c.files, nil
}

// refusals maps each hidden path to the reason why it is hidden.
type refusals = map[string]*source.Refusal

// clean removes from f whatever may not be sent, and records the secrets that the change adds to f. filter is the git
// filter of the working file, or "" if it has none or f does not come from the working tree.
func (c *Change) clean(ctx context.Context, f *File, hidden refusals, filter string, r *redact.Redactor) {
	f.Withheld = f.hiddenReason(hidden)
	switch {
	case f.Withheld != "":
		// Withheld code makes the review incomplete, unless the rules hide both its old name and its new one. In the
		// user's own uncommitted work, one hidden name is enough. In a branch it is not, because the author could hide
		// an edit by renaming the file. Nor is it enough if the hidden name is a guess. That is so for a Partial file,
		// and for a rename between two visible names, where git may have paired the wrong files.
		guessed := f.Partial || f.Path != f.OldPath && hidden[f.Path] == nil && hidden[f.OldPath] == nil
		excused := hidden[f.Path] != nil && hidden[f.OldPath] != nil || !c.HasBase() && !guessed
		if c.selfHidden[f.Path] || c.selfHidden[f.OldPath] {
			excused, f.Withheld = false, f.Withheld+"; the branch itself adds that rule"
		}
		f.Incomplete = !excused && f.IsSource() && (len(f.Hunks) > 0 || f.Binary)
		// A withheld file is still searched for secrets if it is moving out of a hidden path, is committed
		// unencrypted although it has a filter, is hidden by the branch itself, or is a credential file.
		why := hidden[f.Path]
		// Except in a patch, a file whose own paths are allowed is withheld only for a name from findRenames.
		leaving := why == nil && (hidden[f.OldPath] != nil || c.PatchDigest == "")
		unencrypted := why != nil && why.Reason == access.UnderFilter &&
			(c.To != git.WorkTree || filter != "" && !git.HasFilter(ctx, c.Root, filter))
		if leaving || unencrypted || c.selfHidden[f.Path] || access.IsCredentialFile(f.Path) {
			f.Secrets = f.redactCurrent(ctx, r, c.HasBase())
		}
	case git.StoresLargeFiles(filter):
		f.Withheld = "a large file, which git keeps outside the repository"
	case f.leftItsPath() && c.Base == "" && git.Ignored(ctx, c.Root, f.OldPath):
		// Users do this to a private file that they committed by mistake.
		f.Withheld = "taken out of git, which now ignores it"
		f.Incomplete = !f.Removed && f.IsSource()
		f.Secrets = f.redactCurrent(ctx, r, c.HasBase())
	case f.isImage():
		f.Incomplete = strings.HasPrefix(slices.Concat(f.Hunks...).On(After).Text(), "#!")
		f.Binary, f.Hunks = true, nil
	default:
		outputs := f.dropOutputs()
		// The old side is redacted first, because redactCurrent changes the lines that both sides share.
		f.redactDeleted(ctx, r)
		f.Secrets = f.redactCurrent(ctx, r, c.HasBase())
		// A filter strips a notebook's outputs before they are committed, so secrets in them need no report.
		if outputs != nil && filter == "" && len(outputs.Around(0)) > 0 {
			f.Note = "was sent as its cells' source, without outputs or metadata"
			for _, secret := range outputs.redactCurrent(ctx, r, c.HasBase()) {
				secret.Unsent, secret.Line.Text = true, ""
				f.Secrets = append(f.Secrets, secret)
			}
		}
	}
	if f.Withheld != "" {
		if f.Created {
			f.HiddenContent = f.Content()
		}
		f.Hunks = nil
		for i := range f.Secrets {
			f.Secrets[i].Line.Text = ""
		}
	}
}

// leftItsPath reports whether the file was deleted or renamed.
func (f *File) leftItsPath() bool { return f.Removed || f.OldPath != f.Path }

// names returns every path that the file has, had or may stand for.
func (f *File) names() []string { return append([]string{f.Path, f.OldPath}, f.aliases...) }

// hiddenReason says why the file may not be sent under one of its names, as in "credential file", or returns "".
func (f *File) hiddenReason(hidden refusals) string {
	for _, name := range f.names() {
		if hidden[name] == nil {
			continue
		}
		reason := strings.TrimPrefix(strings.TrimPrefix(hidden[name].Reason, "is "), "a ")
		if name == f.Path {
			return reason
		}
		return fmt.Sprintf("%s (as %s)", reason, text.Printable(name))
	}
	return ""
}
