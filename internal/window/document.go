package window

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/redact"
)

// maxFileBytes limits a text file, because the whole file must be redacted before even one line is shown.
const maxFileBytes = 16 << 20

const notUTF8 = "is not valid UTF-8, so some characters were sent as \uFFFD"

// A document is a file's text as Gemini may see it.
type document struct {
	label string
	text  string
	found []redact.Finding
	lossy bool // bytes that were not UTF-8 have been replaced
}

func newDocument(ctx context.Context, label string, text []byte, r *redact.Redactor) (doc *document, err error) {
	doc = &document{label: label, lossy: !utf8.Valid(text)}
	if doc.text, doc.found, err = r.RedactContext(ctx, strings.ToValidUTF8(string(text), "\uFFFD")); err != nil {
		return nil, err
	}
	return doc, nil
}

func (d *document) lines() []string {
	if d.text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(d.text, "\n"), "\n")
}

// numbered is how every line of a file is shown.
func numbered(number int, line string) string { return strconv.Itoa(number) + "| " + line + "\n" }

// clip returns about size bytes of line, starting near from, and marks each cut.
func clip(line string, from, size int) string {
	if len(line) <= size {
		return line
	}
	start := max(0, min(from, len(line)-size))
	part := strings.ToValidUTF8(line[start:start+size], "")
	if start > 0 {
		part = "[cut] " + part
	}
	if start+size < len(line) {
		part += " [cut]"
	}
	return part
}

// closeTag ends what openTag starts. A file cannot forge either tag, since each of its lines starts with a number.
const closeTag = "</file>\n"

func (r *Reader) openTag(doc *document, first, count, total int) string {
	tag := fmt.Sprintf(`<file path=%q lines="%d-%d of %d"`,
		r.redact(doc.label), min(first, total), first+count-1, total)
	if doc.lossy {
		tag += fmt.Sprintf(" note=%q", notUTF8)
	}
	return tag + ">\n"
}
