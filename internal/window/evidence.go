package window

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Evidence is redacted text from the project, ready for a prompt.
type Evidence struct {
	Text       string
	Files      []string // of which Text holds all or part
	Redactions int      // lines of Text in which a secret was replaced
	Notes      []string // what was left out, and why
}

// Changes returns the uncommitted diff of some files and the guidance for their folders, each within its bytes.
// It counts their files as read, and keeps their notes. Files outside the root give nothing.
func (r *Reader) Changes(ctx context.Context, files []string, diffBytes, guidanceBytes int) (diff, guidance Evidence) {
	view := r.window.newView(access.Evidence)
	var names, folders []string
	for _, file := range files {
		if name, err := view.name(file); err == nil {
			names, folders = append(names, name), append(folders, path.Dir(name))
		}
	}
	if _, inGit := git.TopLevel(view.root); inGit && len(names) > 0 {
		changed, err := view.changed(ctx, names)
		if err != nil {
			r.note("The diff was left out: %v.", err)
		}
		diff = r.window.diff(changed, diffBytes)
	}
	guidance = view.guidance(ctx, folders, guidanceBytes)

	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range []Evidence{diff, guidance} {
		r.notes = append(r.notes, e.Notes...)
		for _, file := range e.Files {
			if _, ok := r.shown[file]; !ok {
				r.files, r.shown[file] = append(r.files, file), nil
			}
		}
	}
	return diff, guidance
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
		name, _ := w.redactor.Redact(s.path)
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
		note, _ := w.redactor.Redact(fmt.Sprintf("Left out of the %s: %s.", kind, joinFirst(leftOut, "; ")))
		e.Notes = []string{note}
	}
	return e
}

// fairShare is the length to which the longest sections must be cut for all to fit.
func fairShare(sections []section, space int) int {
	var lengths []int
	for _, s := range sections {
		lengths = append(lengths, len(s.text))
	}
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
