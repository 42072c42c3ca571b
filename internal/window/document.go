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
