package window

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxNotes     = 20
	maxNoteNames = 10
)

// A Reader is one consultation's use of a window, and the record of what the
// model was shown. It is an [llm.Toolbox], and is safe for concurrent use.
type Reader struct {
	window   *Window
	view     *view // for what the model finds itself
	progress func(string)

	mu         sync.Mutex
	files      []string
	shown      map[string][]excerpt
	redactions map[secretAt]bool
	notes      []string
}

// An excerpt is a run of lines as Gemini saw them.
type excerpt struct {
	first int
	text  string
	whole bool // it has every line of the file
}

// A secretAt identifies a redacted secret by its file, and by its index among that file's secrets.
type secretAt struct {
	label   string
	finding int
}

// NewReader returns a Reader. If progress is not nil, it is told of each tool call.
func (w *Window) NewReader(progress func(string)) *Reader {
	return &Reader{
		window: w, view: w.view(w.root, w.Use), progress: progress,
		shown: map[string][]excerpt{}, redactions: map[secretAt]bool{},
	}
}

// FilesRead returns the files of which Gemini was shown any part, in order.
func (r *Reader) FilesRead() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.files)
}

// Redactions counts the secrets replaced in the lines that Gemini was shown.
func (r *Reader) Redactions() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.redactions)
}

// Notes returns what the caller should know about what Gemini did not see.
func (r *Reader) Notes() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return text.First(r.notes, maxNotes)
}

// record notes that Gemini was shown some lines of doc, which start at the line first.
func (r *Reader) record(doc *document, first int, lines ...string) {
	if doc.lossy {
		r.note("%s %s.", text.Printable(doc.label), notUTF8)
	}
	label := r.redact(doc.label)
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, ok := r.shown[label]; !ok {
		r.files = append(r.files, label)
	}
	// The copy lets the rest of a large file be freed.
	seen := strings.Clone(strings.Join(lines, "\n"))
	r.shown[label] = append(r.shown[label], excerpt{first, seen, doc.total > 0 && len(lines) == doc.total})
	for i, secret := range doc.found {
		if secret.Line < first+len(lines) && secret.EndLine >= first {
			r.redactions[secretAt{label, i}] = true
		}
	}
}

func (r *Reader) note(format string, args ...any) {
	note := r.redact(fmt.Sprintf(format, args...))
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes = text.AppendNew(r.notes, note)
}

// redact is for text that holds paths: a file's name can be a secret too.
func (r *Reader) redact(text string) string { return r.window.redactor.Clean(text) }

// summary lists refusals by reason, with a few paths for each.
func summary(refusals []*source.Refusal) string {
	paths := map[string][]string{}
	for _, f := range refusals {
		paths[f.Reason] = append(paths[f.Reason], text.Printable(f.Path))
	}
	var groups []string
	for reason, names := range paths {
		groups = append(groups, fmt.Sprintf("%s (%s)", joinFirst(names, ", "), strings.TrimPrefix(reason, "is ")))
	}
	return joinFirst(groups, "; ")
}

// joinFirst sorts items, joins the first few, and counts the rest.
func joinFirst(items []string, separator string) string {
	slices.Sort(items)
	return strings.Join(text.First(items, maxNoteNames), separator)
}

// maxFileBytes limits a text file, because the whole file must be redacted before even one line is shown.
const maxFileBytes = 16 << 20

const notUTF8 = "is not valid UTF-8, so some characters were sent as \uFFFD"

// A document is a file's text as Gemini may see it.
type document struct {
	label string
	text  string
	lines []string
	total int // of lines; kept by withoutText
	found []redact.Finding
	lossy bool // bytes that were not UTF-8 have been replaced
}

// newDocument redacts the text of a file.
func (v *view) newDocument(ctx context.Context, label string, content []byte) (*document, error) {
	clean, found, err := v.window.redactor.RedactContext(ctx, strings.ToValidUTF8(string(content), "\uFFFD"))
	if err != nil {
		return nil, err
	}
	doc := &document{label: label, text: clean, found: found, lossy: !utf8.Valid(content)}
	if clean != "" {
		doc.lines = strings.Split(strings.TrimSuffix(clean, "\n"), "\n")
	}
	doc.total = len(doc.lines)
	return doc, nil
}

// withoutText returns a copy of d that is enough for Reader.record, so that the text of a large file can be freed.
func (d *document) withoutText() *document {
	return &document{label: d.label, total: d.total, found: d.found, lossy: d.lossy}
}

// numbered is how every line of a file is shown.
func numbered(number int, line string) string { return strconv.Itoa(number) + "| " + line + "\n" }

// closeTag ends what openTag starts. A file cannot forge either tag, since each of its lines starts with a number.
const closeTag = "</file>\n"

func (r *Reader) openTag(doc *document, first, count int) string {
	tag := fmt.Sprintf(`<file path=%q lines="%d-%d of %d"`,
		r.redact(doc.label), min(first, doc.total), first+count-1, doc.total)
	if doc.lossy {
		tag += fmt.Sprintf(" note=%q", notUTF8)
	}
	return tag + ">\n"
}
