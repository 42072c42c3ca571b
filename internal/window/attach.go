package window

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

const (
	maxTextBytes  = 2 << 20
	maxImageBytes = 20 << 20
)

// Attached is what a list of files adds to a prompt.
type Attached struct {
	Text   string // labelled, numbered and redacted
	Images []Image
}

// Image is a picture or a PDF. It is not redacted.
type Image struct {
	Path, MIME string
	Data       []byte
}

// Attach reads files, ranges such as main.go:10-40, folders and globs for the
// first request. If from is empty they are confined to the window's reach.
// Otherwise they are relative to from and may lie anywhere, which only the user's
// own command line may ask for.
func (r *Reader) Attach(ctx context.Context, specs []string, from string) (Attached, error) {
	a := attachment{reader: r, taken: map[piece]bool{}}
	selections := make([]selection, len(specs))
	for i, spec := range specs {
		var err error
		if from == "" {
			selections[i], err = r.chooseNear(ctx, spec)
		} else {
			selections[i], err = r.choose(ctx, spec, start{from, true})
		}
		if err != nil {
			return Attached{}, err
		}
	}
	if err := checkNamed(ctx, selections); err != nil {
		return Attached{}, err
	}
	for i, s := range selections {
		var err error
		switch {
		case s.isDir:
			err = a.addFolder(ctx, specs[i], s)
		case isImage(s.target):
			err = a.addImage(ctx, s)
		default:
			err = a.addText(ctx, s)
		}
		if err != nil {
			return Attached{}, err
		}
	}
	return a.render(ctx)
}

// checkNamed applies the rules to files named one by one. Naming a file
// overrules git's ignore rules but no other, and naming a link does not name its target.
func checkNamed(ctx context.Context, selections []selection) error {
	names := map[*view][]string{}
	for _, s := range selections {
		if !s.isDir {
			names[s.view] = append(names[s.view], s.name)
		}
	}
	closed := map[*view]map[string]*refusal{}
	for view, names := range names {
		var err error
		if closed[view], err = view.closed(ctx, names); err != nil {
			return err
		}
	}
	for _, s := range selections {
		if why := closed[s.view][s.name]; why != nil {
			return relabel(why, s.label)
		}
		if !s.isDir && s.name != s.target {
			if _, err := s.view.visible(ctx, s.name); err != nil {
				return err
			}
		}
	}
	return nil
}

// An attachment gathers files before redacting any, so that too much is refused quickly.
type attachment struct {
	reader                *Reader
	taken                 map[piece]bool
	texts                 []rawText
	images                []Image
	textBytes, imageBytes int
}

type piece struct {
	label string
	lines span
}

type rawText struct {
	piece
	text []byte // of a whole file
	// A range is read only when it is rendered, since its file may be far larger than it.
	view   *view
	target string
}

func (a *attachment) addText(ctx context.Context, s selection) error {
	p := piece{s.label, s.lines}
	if a.taken[p] {
		return nil
	}
	raw := rawText{piece: p, view: s.view, target: s.target}
	if s.lines == (span{}) {
		var err error
		if raw.text, err = s.view.readText(ctx, s.target); err != nil {
			return relabel(err, s.label)
		}
	}
	a.taken[p] = true
	a.texts = append(a.texts, raw)
	a.textBytes += len(raw.text)
	if a.textBytes > maxTextBytes {
		return tooMuchText(s.label)
	}
	return nil
}

func tooMuchText(label string) error {
	return &refusal{fault.TooLarge, label, fmt.Sprintf("takes the attached text past the limit of %d MB", maxTextBytes>>20),
		"name fewer files, or a range such as main.go:10-40; the model can search and read the project itself"}
}

func (a *attachment) addImage(ctx context.Context, s selection) error {
	if a.taken[piece{label: s.label}] {
		return nil
	}
	a.taken[piece{label: s.label}] = true
	data, err := readOne(ctx, s.view.source, s.target, maxImageBytes-a.imageBytes)
	if fault.Is(err, fault.TooLarge) {
		return &refusal{fault.TooLarge, s.label, fmt.Sprintf("takes the attached images past the limit of %d MB", maxImageBytes>>20), "send fewer or smaller images"}
	}
	if err != nil {
		return relabel(err, s.label)
	}
	mime := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/webp", "image/gif", "application/pdf"}, mime) {
		return refused(s.label, "is named like an image but holds "+mime, "send a PNG, JPEG, WebP, GIF or PDF; for a Git LFS pointer, run `git lfs pull`")
	}
	a.imageBytes += len(data)
	a.images = append(a.images, Image{a.reader.redact(s.label), mime, data})
	return nil
}

// render redacts each file once, however many of its ranges are named, and holds one at a time.
func (a *attachment) render(ctx context.Context) (Attached, error) {
	byFile := map[string][]int{}
	for i, raw := range a.texts {
		byFile[raw.label] = append(byFile[raw.label], i)
	}
	rendered, size := make([]string, len(a.texts)), 0
	for i, raw := range a.texts {
		if rendered[i] != "" {
			continue
		}
		if raw.lines != (span{}) {
			var err error
			if raw.text, err = raw.view.readText(ctx, raw.target); err != nil {
				return Attached{}, relabel(err, raw.label)
			}
		}
		doc := newDocument(raw.label, raw.text, a.reader.window.redactor)
		all := doc.lines()
		for _, j := range byFile[raw.label] {
			first, lines, err := a.texts[j].lines.of(raw.label, all)
			if err != nil {
				return Attached{}, err
			}
			var body strings.Builder
			for n, line := range lines {
				body.WriteString(numbered(first+n, line))
			}
			rendered[j] = a.reader.openTag(doc, first, len(lines), len(all)) + body.String() + closeTag
			if size += len(rendered[j]); size > maxTextBytes {
				return Attached{}, tooMuchText(raw.label)
			}
			a.reader.record(doc, first, lines, len(lines) == len(all))
		}
	}
	var out strings.Builder
	out.WriteString(strings.Join(rendered, ""))
	for i, image := range a.images {
		fmt.Fprintf(&out, "<image number=\"%d\" path=%q/>\n", i+1, image.Path)
		a.reader.record(&document{label: image.Path}, 1, nil, true)
	}
	return Attached{out.String(), a.images}, nil
}
