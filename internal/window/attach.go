package window

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxTextBytes  = 2 << 20
	maxImageBytes = 20 << 20
)

// Files are the entries to attach: files, ranges such as main.go:10-40, folders and globs.
type Files struct {
	// Required entries fail the call if they cannot be sent.
	Required []string
	// Optional entries are skipped, with a note, if they cannot be sent or do not fit into OptionalSpace bytes
	// beside the required ones. They come first in the prompt.
	Optional      []string
	OptionalSpace int
	// From, if set, is the folder that entries are relative to, and lets them lie anywhere. Only the user's own
	// command line may ask for that. Otherwise the entries are confined to the root and the window's Folders.
	From string
}

// Attached is what some files add to a prompt.
type Attached struct {
	Text     string      // labelled, numbered and redacted
	Images   []llm.Image // pictures and PDFs, which are not redacted
	Kept     []string    // the optional entries that were attached
	Resolved []string    // the required entries, made absolute
}

// Attach reads files for the first request.
func (r *Reader) Attach(ctx context.Context, files Files) (Attached, error) {
	entries, err := r.window.chooseAll(ctx, slices.Concat(files.Required, files.Optional), files.From)
	if err != nil {
		return Attached{}, err
	}
	a := attachment{reader: r, taken: map[piece]bool{}, limit: maxTextBytes}
	var attached Attached
	for _, e := range entries[:len(files.Required)] {
		if err := a.add(ctx, e); err != nil {
			return Attached{}, err
		}
		attached.Resolved = append(attached.Resolved, paths.From(e.from, e.spec))
	}
	required := a.parts
	a.parts, a.limit = nil, min(a.limit, files.OptionalSpace)
	for _, e := range entries[len(files.Required):] {
		attempt := a
		attempt.taken = maps.Clone(a.taken)
		if err := attempt.add(ctx, e); err != nil {
			r.note("An earlier file of the thread was not sent again: %v.", err)
			continue
		}
		a, attached.Kept = attempt, append(attached.Kept, e.spec)
	}
	// The earlier files of a thread come first, so that the API's cache can serve them.
	var body strings.Builder
	for _, p := range append(a.parts, required...) {
		body.WriteString(p.text)
		if p.image != nil {
			attached.Images = append(attached.Images, *p.image)
			fmt.Fprintf(&body, "<image number=\"%d\" path=%q/>\n", len(attached.Images), r.redact(p.doc.label))
		}
		r.record(p.doc, p.first, p.shown...)
	}
	attached.Text = body.String()
	return attached, context.Cause(ctx)
}

// An entry is one of the specs given to Attach, with the files that it selects or the reason why it is refused.
type entry struct {
	selection
	spec string
	err  error
}

// chooseAll finds what each spec stands for, and applies the rules to the files that are named one by one. Naming a
// file overrules git's ignore rules but no other rule. Naming a symlink does not name its target.
func (w *Window) chooseAll(ctx context.Context, specs []string, from string) ([]*entry, error) {
	var entries []*entry
	named := map[*view][]*entry{}
	for _, spec := range specs {
		e := &entry{spec: spec}
		if from == "" {
			e.selection, e.err = w.chooseNear(ctx, spec)
		} else {
			e.selection, e.err = finder{w, from, true}.choose(ctx, spec)
		}
		entries = append(entries, e)
		if e.err == nil && !e.isDir {
			named[e.view] = append(named[e.view], e)
		}
	}
	// The files of a view are judged together, because each call of Hidden runs git.
	for view, files := range named {
		hidden, err := view.rules.Hidden(ctx, text.Each(files, func(e *entry) string { return e.name }))
		if err != nil {
			return nil, err
		}
		for _, e := range files {
			if why := hidden[e.name]; why != nil {
				e.err = why.Of(e.label)
			} else if e.name != e.target {
				_, e.err = view.visible(ctx, e.name)
			}
		}
	}
	return entries, nil
}

// An attachment gathers the parts of a prompt. They count as shown only once all entries have been read.
type attachment struct {
	reader      *Reader
	parts       []part
	taken       map[piece]bool
	size, limit int // of the text
	imageBytes  int
	// The last file that was read is kept, so that it is not redacted again for each of its ranges.
	last *document
}

// A piece is a file or a range of its lines.
type piece struct {
	label string
	lines span
}

// A part is a piece that has been read.
type part struct {
	doc   *document // without its text
	first int
	shown []string
	text  string
	image *llm.Image
}

func (a *attachment) add(ctx context.Context, e *entry) error {
	switch {
	case e.err != nil:
		return e.err
	case e.isDir:
		return a.addFolder(ctx, e.spec, e.selection)
	case a.taken[piece{e.label, e.lines}]:
		return nil
	case source.IsImage(e.target):
		return a.addImage(ctx, e.selection)
	}
	return a.addText(ctx, e.selection)
}

func (a *attachment) addText(ctx context.Context, s selection) error {
	if a.last == nil || a.last.label != s.label {
		content, err := s.view.readText(ctx, s.label, s.target)
		if err != nil {
			return err
		}
		// A whole file that cannot fit is refused before the slow work of redacting it.
		if s.lines == (span{}) && a.size+len(content) > a.limit {
			return a.count(s.label, len(content))
		}
		if a.last, err = s.view.newDocument(ctx, s.label, content); err != nil {
			return err
		}
	}
	first, lines, err := s.lines.of(a.last)
	if err != nil {
		return err
	}
	var body strings.Builder
	body.WriteString(a.reader.openTag(a.last, first, len(lines)))
	for n, line := range lines {
		body.WriteString(numbered(first+n, line))
	}
	body.WriteString(closeTag)
	// The lines are copied so that the rest of a large file can be freed.
	shown := text.Each(lines, strings.Clone)
	a.parts = append(a.parts, part{doc: a.last.withoutText(), first: first, shown: shown, text: body.String()})
	a.taken[piece{s.label, s.lines}] = true
	return a.count(s.label, body.Len())
}

// count adds bytes of text, and refuses them if they are too many.
func (a *attachment) count(label string, bytes int) error {
	if a.size += bytes; a.size <= a.limit {
		return nil
	}
	return source.Refuse(fault.TooLarge, label,
		fmt.Sprintf("takes the attached text past the limit of %d MB", maxTextBytes>>20),
		"name fewer files, or a range such as main.go:10-40; the model can search and read the project itself")
}

func (a *attachment) addImage(ctx context.Context, s selection) error {
	data, err := s.view.files.Read(ctx, s.target, maxImageBytes-a.imageBytes)
	if fault.Is(err, fault.TooLarge) {
		return source.Refuse(fault.TooLarge, s.label,
			fmt.Sprintf("takes the attached images past the limit of %d MB", maxImageBytes>>20),
			"send fewer or smaller images")
	}
	if err != nil {
		return source.Relabel(err, s.label)
	}
	mime := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/webp", "image/gif", "application/pdf"}, mime) {
		return source.Refused(s.label, "is named like an image but holds "+mime,
			"send a PNG, JPEG, WebP, GIF or PDF; for a Git LFS pointer, run `git lfs pull`")
	}
	a.imageBytes += len(data)
	a.parts = append(a.parts, part{doc: &document{label: s.label}, image: &llm.Image{MIME: mime, Data: data}})
	a.taken[piece{label: s.label}] = true
	return nil
}

// addFolder adds the visible text files that a folder or glob covers. It notes the others, except for those that
// git ignores.
func (a *attachment) addFolder(ctx context.Context, spec string, s selection) error {
	if s.target == "." && s.view.tooWide != nil {
		return s.view.tooWide
	}
	all, err := s.view.list(ctx, s.target)
	if err != nil {
		return fmt.Errorf("listing %s: %w", text.Printable(spec), err)
	}
	var leftOut []*source.Refusal
	for _, why := range all.LeftOut {
		if label, ok := s.member(why.Path); ok {
			leftOut = append(leftOut, why.Of(label))
		}
	}
	added := 0
	for _, name := range all.Files {
		label, ok := s.member(name)
		if !ok {
			continue
		}
		target, _, err := s.view.resolve(ctx, name)
		if err == nil && target != name {
			target, err = s.view.visible(ctx, name)
		}
		if err == nil && !a.taken[piece{label: label}] {
			err = a.addText(ctx, selection{view: s.view, label: label, target: target})
		}
		why, isRefusal := errors.AsType[*source.Refusal](source.Relabel(err, label))
		switch {
		case err == nil:
			added++
		case a.size > a.limit:
			return source.Relabel(err, spec+", at "+label+",")
		case !isRefusal:
			return err
		case why.Kind != fault.NotFound:
			// A file that is not found needs no note: it was deleted, but is still in git's index.
			leftOut = append(leftOut, why)
		}
	}
	switch {
	case added == 0 && len(leftOut) == 0:
		return source.Refuse(fault.NotFound, spec, "matches no files, or only files that git ignores",
			"name an ignored file on its own, or check the path; ** matches any depth, as in src/**/*.go")
	case added == 0:
		return source.Refused(spec, "matches no file that can be sent: "+summary(leftOut), leftOut[0].Hint)
	case len(leftOut) > 0:
		a.reader.note("Left out of %s: %s.", text.Printable(spec), summary(leftOut))
	}
	return nil
}
