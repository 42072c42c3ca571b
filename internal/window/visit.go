package window

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxNotes     = 20
	maxNoteNames = 10
)

// Visit is one consultation's use of a window, and the record of what Gemini
// was shown. It is safe for concurrent use.
type Visit struct {
	window   *Window
	view     func() (*view, error)
	progress func(string)

	turn   sync.Mutex // held for a whole tool call, so that parallel calls share the budget
	budget budget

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
	whole bool // the entire file
}

type secretAt struct {
	label   string
	finding int
}

// Visit starts a visit, which does no I/O until it is used. If progress is not
// nil, it is told of each tool call.
func (w *Window) Visit(progress func(string)) *Visit {
	return &Visit{
		window: w, view: sync.OnceValues(w.look), progress: progress,
		shown: map[string][]excerpt{}, redactions: map[secretAt]bool{},
	}
}

// FilesRead returns the files of which Gemini was shown any part, in order.
func (v *Visit) FilesRead() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return slices.Clone(v.files)
}

// Redactions counts the secrets replaced in the lines that Gemini was shown.
func (v *Visit) Redactions() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.redactions)
}

// Notes returns what the caller should know about what Gemini did not see.
func (v *Visit) Notes() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	if more := len(v.notes) - maxNotes; more > 0 {
		return append(slices.Clone(v.notes[:maxNotes]), fmt.Sprintf("%d more notes about files are not shown.", more))
	}
	return slices.Clone(v.notes)
}

// Check looks for a quote in a file, and returns the line where it is. It looks
// in what Gemini was shown, then in the rest of the file if Gemini could have
// read it, so it tells nothing about hidden text.
func (v *Visit) Check(ctx context.Context, path string, line int, quote string) (correctLine int, verified bool) {
	view, err := v.view()
	if err != nil {
		return line, false
	}
	correctLine, verified = v.check(ctx, view, path, line, quote)
	if m := rangeSuffix().FindStringSubmatch(path); !verified && m != nil { // cited as main.go:12
		return v.check(ctx, view, m[1], line, quote)
	}
	return correctLine, verified
}

func (v *Visit) check(ctx context.Context, view *view, path string, line int, quote string) (correctLine int, verified bool) {
	v.mu.Lock()
	seen, ok := v.shown[path]
	if name, err := view.name(path); !ok && err == nil {
		seen = v.shown[name]
	}
	v.mu.Unlock()

	correctLine, verified = nearestIn(seen, quote, line)
	if verified || view.explorable != nil || slices.ContainsFunc(seen, func(e excerpt) bool { return e.whole }) {
		return correctLine, verified
	}
	doc, err := view.document(ctx, path)
	if err != nil {
		return line, false
	}
	return nearestIn([]excerpt{{first: 1, text: doc.text}}, quote, line)
}

func nearestIn(excerpts []excerpt, quote string, line int) (nearest int, found bool) {
	nearest = line
	for _, e := range excerpts {
		offset := e.first - 1
		first, last, ok := FindQuote(e.text, quote, line-offset)
		if !ok {
			continue
		}
		at := first + offset
		if at <= line && line <= last+offset {
			return line, true
		}
		if !found || distance(line, at, at) < distance(line, nearest, nearest) {
			nearest, found = at, true
		}
	}
	return nearest, found
}

// record notes that Gemini was shown these lines of doc.
func (v *Visit) record(doc *document, first int, lines []string, whole bool) {
	if doc.lossy {
		v.note("%s %s.", text.Printable(doc.label), notUTF8)
	}
	label := v.redact(doc.label)
	v.mu.Lock()
	defer v.mu.Unlock()
	if _, ok := v.shown[label]; !ok {
		v.files = append(v.files, label)
	}
	// The copy lets the rest of a large file be freed.
	v.shown[label] = append(v.shown[label], excerpt{first, strings.Clone(strings.Join(lines, "\n")), whole})
	for i, secret := range doc.found {
		if secret.Line < first+len(lines) && secret.EndLine >= first {
			v.redactions[secretAt{label, i}] = true
		}
	}
}

func (v *Visit) note(format string, args ...any) {
	text := v.redact(fmt.Sprintf(format, args...))
	v.mu.Lock()
	defer v.mu.Unlock()
	if !slices.Contains(v.notes, text) {
		v.notes = append(v.notes, text)
	}
}

// redact is for text that holds paths: a file's name can be a secret too.
func (v *Visit) redact(text string) string {
	clean, _ := v.window.redactor.Redact(text)
	return clean
}

// summary lists faults by reason, with a few paths for each.
func summary(faults []*refusal) string {
	paths := map[string][]string{}
	var reasons []string
	for _, f := range faults {
		if paths[f.reason] == nil {
			reasons = append(reasons, f.reason)
		}
		paths[f.reason] = append(paths[f.reason], text.Printable(f.path))
	}
	groups := make([]string, len(reasons))
	for i, reason := range reasons {
		slices.Sort(paths[reason])
		groups[i] = fmt.Sprintf("%s (%s)", few(paths[reason], ", "), strings.TrimPrefix(reason, "is "))
	}
	return few(groups, "; ")
}

func few(items []string, separator string) string {
	if more := len(items) - maxNoteNames; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNoteNames], separator), more)
	}
	return strings.Join(items, separator)
}
