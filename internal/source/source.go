// Package source reads files from a folder or from a git revision, and turns them into text. It applies none of
// the user's rules about what may be sent: package access has those.
package source

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strings"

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
	switch {
	case bytes.IndexByte(data, '\r') < 0:
		return data, nil
	case bytes.IndexByte(data, '\n') < 0:
		return bytes.ReplaceAll(data, []byte("\r"), []byte("\n")), nil
	}
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), nil
}

// IsImage reports whether a file is named like an image or a PDF.
func IsImage(name string) bool {
	return slices.Contains([]string{".png", ".jpg", ".jpeg", ".webp", ".gif", ".pdf"}, strings.ToLower(path.Ext(name)))
}
