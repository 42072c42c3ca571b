// Package source reads files from a folder or from a git revision, and turns them into text. It applies none of
// the user's rules about what may be sent: package access has those.
package source

import (
	"bytes"
	"context"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Source holds the files below one root. Names are clean, slash-separated and relative to that root.
type Source interface {
	// List returns the files below dir that git does not ignore.
	List(ctx context.Context, dir string) (Listing, error)
	// Resolve follows symlinks, and fails if they end outside the root.
	Resolve(ctx context.Context, name string) (target string, isDir bool, err error)
	// Read returns the content of a file, or refuses one of more than limit bytes. It is safe for concurrent use.
	Read(ctx context.Context, name string, limit int) ([]byte, error)
}

// A Listing is a set of files, and what was left out of it.
type Listing struct {
	Files   []string
	LeftOut []*Refusal
}

// Text returns a file's content as a model may see it. That is the result of [Decode], except that an image is
// refused, and that a notebook is only the source of its cells.
func Text(name string, data []byte) ([]byte, error) {
	// An image is recognised by its name, because a PDF can be all ASCII.
	if IsImage(name) {
		return nil, Refused(name, "is an image or PDF", "images cannot be redacted, so each must be named on its own")
	}
	data, err := Decode(name, data)
	if err != nil || !IsNotebook(name) || len(data) == 0 {
		return data, err
	}
	cells, ok := notebookSource(string(data))
	if !ok {
		return nil, Refused(name, "is not a whole, valid notebook, so its outputs cannot be left out", "repair it")
	}
	return []byte(cells), nil
}

// Decode honours a byte order mark and makes every line end in "\n".
func Decode(name string, data []byte) ([]byte, error) {
	data = text.ToUTF8(data)
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, Refused(name, "is binary (it holds NUL bytes)",
			"if it is text, save it as UTF-8, or as UTF-16 with a byte order mark")
	}
	if bytes.IndexByte(data, '\n') < 0 {
		return bytes.ReplaceAll(data, []byte("\r"), []byte("\n")), nil
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}

// IsImage reports whether a file is named like an image or a PDF.
func IsImage(name string) bool { return text.HasExtension(name, ".png .jpg .jpeg .webp .gif .pdf") }

// IsNotebook reports whether a file's name is that of a Jupyter notebook.
func IsNotebook(name string) bool { return text.HasExtension(name, ".ipynb") }

// keptMember matches the JSON pointers of the members that are sent.
var keptMember = regexp.MustCompile(`^/cells/\d+/(source|cell_type)$`)

// notebookSource returns a notebook with only the type and source of its cells. Each keeps its line, and all other
// lines are left empty. It reports false if the text is not a notebook.
func notebookSource(notebook string) (string, bool) {
	decoder := jsontext.NewDecoder(strings.NewReader(notebook),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var source strings.Builder
	done, hasCells := 0, false
	for {
		token, err := decoder.ReadToken()
		if err != nil || decoder.StackDepth() == 0 {
			source.WriteString(strings.Repeat("\n", strings.Count(notebook[done:], "\n")))
			return source.String(), hasCells && err == nil
		}
		// A cell's members are at depth 3.
		if decoder.StackDepth() > 3 {
			continue
		}
		at := string(decoder.StackPointer())
		hasCells = hasCells || at == "/cells" && token.Kind() == '['
		if token.Kind() != '"' || !keptMember.MatchString(at) {
			continue
		}
		// The token is the member's name. The text is kept from its indentation to the end of the value.
		start := strings.LastIndexByte(notebook[:decoder.InputOffset()-1], '"')
		start = len(strings.TrimRight(notebook[:start], " \t"))
		if decoder.SkipValue() == nil {
			source.WriteString(strings.Repeat("\n", strings.Count(notebook[done:start], "\n")))
			done = int(decoder.InputOffset())
			source.WriteString(notebook[start:done])
		}
	}
}
