package window

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Evidence is redacted text from the project, ready for a prompt.
type Evidence struct {
	Text       string
	Files      []string // of which Text holds all or part
	Redactions int      // lines of Text in which a secret was replaced
	Notes      []string // what was left out, and why
}

// Work is what an agent has changed.
type Work struct {
	Edits []change.Edit
	// Files are used only if there are no Edits. Their uncommitted changes are then sent.
	Files []string
	// Guidance asks for the guidance files of the changed folders.
	Guidance bool
}

// Changes returns the diff of some work and the guidance for its folders, each within its bytes. It counts their
// files as read, and keeps their notes. Files outside the root give nothing.
func (r *Reader) Changes(ctx context.Context, work Work, diffBytes, guidanceBytes int) (diff, guidance Evidence) {
	view := r.window.view(r.window.root, access.Evidence)
	var names []string
	for _, file := range work.Files {
		if name, err := view.name(file); err == nil {
			names = append(names, name)
		}
	}
	changed, err := view.work(ctx, work.Edits, names)
	if err != nil {
		r.note("The diff was left out: %v.", err)
	}
	diff = r.window.diff(changed, diffBytes)
	if work.Guidance {
		guidance = view.guidance(ctx, text.Each(append(names, diff.Files...), path.Dir), guidanceBytes)
	}
	for _, file := range slices.Concat(diff.Files, guidance.Files) {
		r.record(&document{label: file}, 1)
	}
	// A quote may be from either side of the diff.
	for _, f := range changed {
		for _, hunk := range f.Around(3) {
			for _, side := range []change.Side{change.After, change.Before} {
				if lines := hunk.On(side); len(lines) > 0 && slices.Contains(diff.Files, f.Path) {
					r.record(&document{label: f.Path}, lines[0].Number(side), lines.Text())
				}
			}
		}
	}
	for _, note := range append(diff.Notes, guidance.Notes...) {
		r.note("%s", note)
	}
	return diff, guidance
}

// work returns the change that the edits made or, if there are none, the uncommitted changes of the named files.
func (v *view) work(ctx context.Context, edits []change.Edit, names []string) ([]*change.File, error) {
	if _, inGit := git.TopLevel(v.root); !inGit || len(edits)+len(names) == 0 {
		return nil, nil
	}
	if len(edits) == 0 {
		return v.changed(ctx, names)
	}
	c, err := change.Edited(ctx, v.root, edits)
	if err != nil {
		return nil, err
	}
	return c.Files(ctx, v.rules, v.window.redactor)
}

// A section is one file's share of some evidence. Its text is redacted.
type section struct{ path, text string }

// evidence joins sections. If they exceed maxBytes, the longest are cut first, so
// that one large file cannot crowd out the rest.
func (w *Window) evidence(kind string, sections []section, leftOut []string, maxBytes int) Evidence {
	const cutMark, minShare = "[The rest of this file is left out.]\n", 400
	if most := max(maxBytes/minShare, 1); len(sections) > most && fairShare(sections, maxBytes) < minShare {
		leftOut = append(leftOut, fmt.Sprintf("%s did not fit", text.Plural(len(sections)-most, "more file")))
		sections = sections[:most]
	}
	var e Evidence
	var body strings.Builder
	share := fairShare(sections, maxBytes)
	for _, s := range sections {
		if len(s.text) > share {
			s.text = strings.ToValidUTF8(s.text[:max(share-len(cutMark)-1, 0)], "") + "\n" + cutMark
			leftOut = append(leftOut, "the end of "+text.Printable(s.path)+" did not fit")
		}
		// A file's name can be a secret too.
		name := w.redactor.Clean(s.path)
		body.WriteString(strings.ReplaceAll(s.text, s.path, name))
		e.Files = text.AppendNew(e.Files, name)
	}
	e.Text = body.String()
	for line := range strings.Lines(e.Text) {
		if redact.HasPlaceholder(line) {
			e.Redactions++
		}
	}
	if len(leftOut) > 0 {
		note := w.redactor.Clean(fmt.Sprintf("Left out of the %s: %s.", kind, joinFirst(leftOut, "; ")))
		e.Notes = []string{note}
	}
	return e
}

// fairShare is the length to which the longest sections must be cut for all to fit.
func fairShare(sections []section, space int) int {
	lengths := text.Each(sections, func(s section) int { return len(s.text) })
	slices.Sort(lengths)
	left := space
	for i, length := range lengths {
		if share := left / (len(lengths) - i); length > share {
			return share
		}
		left -= length
	}
	return space
}

// changed returns the files at or below names that the window's change touches, untracked ones included.
func (v *view) changed(ctx context.Context, names []string) ([]*change.File, error) {
	if _, inGit := git.TopLevel(v.root); !inGit {
		return nil, source.Refused("the project", "is not in git, so it has no changes", "read the file as it is")
	}
	head, err := git.Head(ctx, v.root)
	if err != nil {
		return nil, err
	}
	c, err := change.Between(ctx, v.root, cmp.Or(v.window.since, head), v.window.tree.Rev, names)
	if err != nil {
		return nil, err
	}
	return c.Files(ctx, v.rules, v.window.redactor)
}

// diff returns the unified diff of files, within maxBytes.
func (w *Window) diff(files []*change.File, maxBytes int) Evidence {
	var sections []section
	var leftOut []string
	for _, f := range files {
		switch unified := f.Unified(); {
		case f.Withheld != "":
			leftOut = append(leftOut, fmt.Sprintf("%s (%s)", text.Printable(f.Path), f.Withheld))
		case f.Binary:
			leftOut = append(leftOut, text.Printable(f.Path)+" (binary or too large)")
		case unified != "":
			sections = append(sections, section{f.Path, unified})
		}
	}
	return w.evidence("diff", sections, leftOut, maxBytes)
}
