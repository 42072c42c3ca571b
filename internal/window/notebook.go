package window

import (
	"bytes"
	"context"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

var outputsPointer = regexp.MustCompile(`/cells/\d+/outputs$|^/metadata/widgets$`)

// A notebookFilter is a source whose notebooks lack their outputs if a git filter
// handles them, since stripping those is what such filters are for.
type notebookFilter struct {
	source
	view *view
}

func (c notebookFilter) read(ctx context.Context, names []string, limit int, each func(string, []byte, error)) {
	c.source.read(ctx, names, limit, func(name string, data []byte, err error) {
		if err == nil && text.IsNotebook(name) {
			data, err = c.notebook(ctx, name, data)
		}
		each(name, data, err)
	})
}

func (c notebookFilter) notebook(ctx context.Context, name string, data []byte) ([]byte, error) {
	file := c.view.path(name)
	top, ok := git.TopLevel(filepath.Dir(file))
	if !ok {
		return data, nil
	}
	below, _ := within(top, file)
	filters, err := c.view.filters(ctx, top, []string{below})
	if err != nil {
		return nil, err
	}
	if len(filters) == 0 {
		return data, nil
	}
	if data, err = emptyOutputs(text.ToUTF8(data)); err != nil {
		return nil, refused(name, "is not valid JSON, so the outputs that git leaves out cannot be told from the rest", "repair the notebook")
	}
	return data, nil
}

// emptyOutputs leaves a notebook valid, and keeps its line numbers.
func emptyOutputs(notebook []byte) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(notebook), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var out []byte
	copied := 0
	for first := true; first || decoder.StackDepth() > 0; first = false {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		if token.Kind() != '"' || !outputsPointer.MatchString(string(decoder.StackPointer())) {
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		out = append(out, notebook[copied:end-len(value)]...)
		out = append(out, "["+strings.Repeat("\n", bytes.Count(value, []byte("\n")))+"]"...)
		copied = end
	}
	return append(out, notebook[copied:]...), nil
}

// withoutOutputs reduces a notebook to the lines of its cells' source.
func withoutOutputs(name string, content []byte) (source []byte, isNotebook bool) {
	if !text.IsNotebook(name) {
		return content, false
	}
	cells, ok := text.NotebookSource(string(content))
	if !ok {
		return content, false
	}
	for line := range strings.Lines(cells) {
		if line != "\n" {
			source = append(source, line...)
		}
	}
	return source, true
}
