package window

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/source"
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
	Text   string // labelled, numbered and redacted
	Images []Image
	Kept   []string // the optional entries that were attached
}

// Image is a picture or a PDF. It is not redacted.
type Image struct {
	Path, MIME string
	Data       []byte
}

// Attach reads files for the first request.
func (r *Reader) Attach(ctx context.Context, files Files) (Attached, error) {
	specs := slices.Concat(files.Required, files.Optional)
	selections, errs := make([]selection, len(specs)), make([]error, len(specs))
	for i, spec := range specs {
		if files.From == "" {
			selections[i], errs[i] = r.chooseNear(ctx, spec)
		} else {
			selections[i], errs[i] = r.choose(ctx, spec, specBase{files.From, true})
		}
	}
	if err := checkNamed(ctx, selections, errs); err != nil {
		return Attached{}, err
	}
	a := attachment{reader: r, taken: map[piece]bool{}, limit: maxTextBytes}
	var kept []string
	required := 0 // how many of the parts are required
	for i, spec := range specs {
		if i == len(files.Required) {
			a.limit = min(a.limit, files.OptionalSpace)
		}
		before, err := a, errs[i]
		if err == nil {
			err = a.add(ctx, spec, selections[i])
		}
		switch {
		case err != nil && i < len(files.Required), ctx.Err() != nil:
			return Attached{}, cmp.Or(context.Cause(ctx), err)
		case err != nil:
			for _, p := range a.parts[len(before.parts):] {
				delete(a.taken, p.piece)
			}
			a = before
			r.note("An earlier file of the thread was not sent again: %v.", err)
		case i < len(files.Required):
			required = len(a.parts)
		default:
			kept = append(kept, spec)
		}
	}
	// The earlier files of a thread come first, so that the API's cache can serve them.
	attached := r.join(slices.Concat(a.parts[required:], a.parts[:required]))
	attached.Kept = kept
	return attached, nil
}

// checkNamed applies the rules to the files that are named one by one, and puts each refusal in errs. Naming a file
// overrules git's ignore rules but no other rule. Naming a symlink does not name its target.
func checkNamed(ctx context.Context, selections []selection, errs []error) error {
	names := map[*view][]string{}
	for i, s := range selections {
		if errs[i] == nil && !s.isDir {
			names[s.view] = append(names[s.view], s.name)
		}
	}
	hidden := map[*view]map[string]*source.Refusal{}
	for view, names := range names {
		var err error
		if hidden[view], err = view.rules.Hidden(ctx, names); err != nil {
			return err
		}
	}
	for i, s := range selections {
		switch why := hidden[s.view][s.name]; {
		case errs[i] != nil || s.isDir:
		case why != nil:
			errs[i] = why.Of(s.label)
		case s.name != s.target:
			_, errs[i] = s.view.visible(ctx, s.name)
		}
	}
	return nil
}

// An attachment gathers the parts of a prompt. They count as shown only once all entries have been read.
type attachment struct {
	reader      *Reader
	parts       []part
	taken       map[piece]bool
	size, limit int // of the text
	imageBytes  int
	// The last file that was read is kept, so that it is not redacted again for each of its ranges.
	last      *document
	lastLines []string
}

// A piece is a file or a range of its lines.
type piece struct {
	label string
	lines span
}

// A part is a piece that has been read.
type part struct {
	piece
	doc   *document // without its text
	first int
	shown []string
	whole bool
	text  string
	image *Image
}

func (a *attachment) add(ctx context.Context, spec string, s selection) error {
	switch {
	case s.isDir:
		return a.addFolder(ctx, spec, s)
	case source.IsImage(s.target):
		return a.addImage(ctx, s)
	}
	return a.addText(ctx, s)
}

func (a *attachment) addText(ctx context.Context, s selection) error {
	p := part{piece: piece{s.label, s.lines}}
	if a.taken[p.piece] {
		return nil
	}
	if a.last == nil || a.last.label != s.label {
		content, err := s.view.readText(ctx, s.target)
		if err != nil {
			return source.Relabel(err, s.label)
		}
		if s.lines == (span{}) && a.size+len(content) > a.limit { // refused before the work of redacting it
			return a.count(s.label, len(content))
		}
		if a.last, err = newDocument(ctx, s.label, content, a.reader.window.redactor); err != nil {
			return err
		}
		a.lastLines = a.last.lines()
	}
	all := a.lastLines
	first, lines, err := s.lines.of(s.label, all)
	if err != nil {
		return err
	}
	var text strings.Builder
	text.WriteString(a.reader.openTag(a.last, first, len(lines), len(all)))
	for n, line := range lines {
		text.WriteString(numbered(first+n, line))
		p.shown = append(p.shown, strings.Clone(line)) // the copy lets the rest of a large file be freed
	}
	p.doc = &document{label: s.label, found: a.last.found, lossy: a.last.lossy}
	p.first, p.whole, p.text = first, len(lines) == len(all), text.String()+closeTag
	a.taken[p.piece], a.parts = true, append(a.parts, p)
	return a.count(s.label, len(p.text))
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
	if a.taken[piece{label: s.label}] {
		return nil
	}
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
	p := part{piece: piece{label: s.label}, doc: &document{label: s.label}, whole: true}
	p.image = &Image{a.reader.redact(s.label), mime, data}
	a.taken[p.piece], a.parts = true, append(a.parts, p)
	return nil
}

// join puts the parts together, and records them as shown.
func (r *Reader) join(parts []part) (attached Attached) {
	var text strings.Builder
	for _, p := range parts {
		text.WriteString(p.text)
		if p.image != nil {
			attached.Images = append(attached.Images, *p.image)
			fmt.Fprintf(&text, "<image number=\"%d\" path=%q/>\n", len(attached.Images), p.image.Path)
		}
		r.record(p.doc, p.first, p.shown, p.whole)
	}
	attached.Text = text.String()
	return attached
}
