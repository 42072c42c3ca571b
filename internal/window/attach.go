package window

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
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

// addFolder adds the visible text files that a folder or glob covers, and notes the rest.
func (a *attachment) addFolder(ctx context.Context, spec string, s selection) error {
	if s.target == "." && s.view.explorable != nil {
		return s.view.explorable
	}
	all, err := s.view.list(ctx, s.target)
	if err != nil {
		return fmt.Errorf("listing %s: %w", text.Printable(spec), err)
	}
	leftOut, err := hiddenMembers(ctx, s, all)
	if err != nil {
		return fmt.Errorf("listing %s: %w", text.Printable(spec), err)
	}
	added := 0
	for _, name := range all.files {
		label, ok := s.member(name)
		if !ok {
			continue
		}
		target, _, err := s.view.resolve(ctx, name)
		if err == nil && target != name {
			target, err = s.view.visible(ctx, name)
		}
		if err == nil {
			err = a.addText(ctx, selection{view: s.view, label: label, target: target})
		}
		why, isRefusal := errors.AsType[*refusal](relabel(err, label))
		switch {
		case err == nil:
			added++
		case a.textBytes > maxTextBytes:
			return relabel(err, spec+", at "+label+",")
		case !isRefusal:
			return err
		case why.kind != fault.NotFound: // deleted, but still in git's index
			leftOut = append(leftOut, why)
		}
	}
	switch {
	case added == 0 && len(leftOut) == 0:
		return &refusal{fault.NotFound, spec, "matches no files", "check the path; ** matches any depth, as in src/**/*.go"}
	case added == 0:
		return refused(spec, "matches no file that can be sent: "+summary(leftOut), leftOut[0].hint)
	case len(leftOut) > 0:
		a.reader.note("Left out of %s: %s.", text.Printable(spec), summary(leftOut))
	}
	return nil
}

// hiddenMembers says what the rules keep out of a selected folder or glob.
func hiddenMembers(ctx context.Context, s selection, all listing) ([]*refusal, error) {
	ignored, err := s.view.source.ignored(ctx, s.target)
	if err != nil {
		return nil, err
	}
	var leftOut []*refusal
	for _, name := range ignored {
		if isBelow(name, s.target) {
			leftOut = append(leftOut, ignoredByGit(s.label))
		} else if label, ok := s.member(name); ok || s.mayReachInto(ctx, name) {
			leftOut = append(leftOut, ignoredByGit(label))
		}
	}
	for _, why := range all.leftOut {
		if label, ok := s.member(why.path); ok {
			leftOut = append(leftOut, refused(label, why.reason, why.hint))
		}
	}
	return leftOut, nil
}

// mayReachInto reports whether the glob could match inside a folder that is not listed.
func (s selection) mayReachInto(ctx context.Context, name string) bool {
	if _, isDir, _ := s.view.source.resolve(ctx, name); !isDir {
		return false
	}
	for glob := s.glob; glob != "."; glob = path.Dir(glob) {
		if ok, _ := doublestar.Match(glob, strings.TrimPrefix(name, s.target+"/")); ok {
			return true
		}
	}
	return false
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

// of returns the lines that the span covers. An end past the file's is not an error.
func (s span) of(label string, all []string) (first int, lines []string, err error) {
	first, last := max(s.first, 1), len(all)
	if s.last > 0 {
		last = min(s.last, last)
	}
	if first > max(last, 1) {
		return 0, nil, &refusal{fault.InvalidArgument, label, fmt.Sprintf("has no lines in that range; its last line is %d", len(all)), "give a range within the file"}
	}
	return first, all[first-1 : last], nil
}

// A file cannot forge these tags, since each of its lines starts with a number.
const closeTag = "</file>\n"

func (r *Reader) openTag(doc *document, first, count, total int) string {
	tag := fmt.Sprintf(`<file path=%q lines="%d-%d of %d"`, r.redact(doc.label), min(first, total), first+count-1, total)
	if doc.lossy {
		tag += fmt.Sprintf(" note=%q", notUTF8)
	}
	return tag + ">\n"
}
