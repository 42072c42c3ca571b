package window

import (
	"bytes"
	"fmt"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxFileBytes bounds a text file, of which even one line needs the whole redacted.
const maxFileBytes = 16 << 20

const notUTF8 = "is not valid UTF-8, so some characters were sent as \uFFFD"

// A document is a file's text as Gemini may see it.
type document struct {
	label string
	text  string
	found []redact.Finding
	lossy bool // bytes that were not UTF-8 have been replaced
}

func newDocument(label string, text []byte, r *redact.Redactor) *document {
	doc := &document{label: label, lossy: !utf8.Valid(text)}
	doc.text, doc.found = r.Redact(string(validUTF8(text)))
	return doc
}

func validUTF8(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

func (d *document) lines() []string {
	if d.text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(d.text, "\n"), "\n")
}

// numbered is how every line of a file is shown.
func numbered(number int, line string) string { return strconv.Itoa(number) + "| " + line + "\n" }

// textOf decodes a file, unless it is an image: a PDF can be all ASCII.
func textOf(name string, data []byte) ([]byte, error) {
	if isImage(name) {
		return nil, refused(name, "is an image or PDF", "images cannot be redacted, so each must be named on its own")
	}
	return decode(name, data)
}

// decode honours a byte order mark and makes every line end in "\n".
func decode(name string, data []byte) ([]byte, error) {
	data = text.ToUTF8(data)
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, refused(name, "is binary (it holds NUL bytes)", "if it is text, save it as UTF-8, or as UTF-16 with a byte order mark")
	}
	switch {
	case bytes.IndexByte(data, '\r') < 0:
		return data, nil
	case bytes.IndexByte(data, '\n') < 0:
		return bytes.ReplaceAll(data, []byte("\r"), []byte("\n")), nil
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}

func isImage(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".png", ".jpg", ".jpeg", ".webp", ".gif", ".pdf":
		return true
	}
	return false
}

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

// A file cannot forge these tags, since each of its lines starts with a number.
const closeTag = "</file>\n"

func (r *Reader) openTag(doc *document, first, count, total int) string {
	tag := fmt.Sprintf(`<file path=%q lines="%d-%d of %d"`, r.redact(doc.label), min(first, total), first+count-1, total)
	if doc.lossy {
		tag += fmt.Sprintf(" note=%q", notUTF8)
	}
	return tag + ">\n"
}
