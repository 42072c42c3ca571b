package source

import (
	"encoding/json"
	"path"
	"strings"
)

// IsNotebook reports whether a file's name is that of a Jupyter notebook.
func IsNotebook(name string) bool { return strings.EqualFold(path.Ext(name), ".ipynb") }

// notebookSource returns a notebook with only the type and source of its cells.
// Each keeps its line, and all other lines are left empty. It reports false if
// the text is not a notebook.
func notebookSource(notebook string) (string, bool) {
	var source strings.Builder
	decoder, done := json.NewDecoder(strings.NewReader(notebook)), 0
	opens := func(delimiter json.Delim) bool {
		token, err := decoder.Token()
		return err == nil && token == delimiter
	}
	// members reads an object's members, and passes each key with the offset after it.
	members := func(readValue func(key string, keyEnd int) bool) bool {
		ok := opens('{')
		for ok && decoder.More() {
			token, _ := decoder.Token()
			key, isKey := token.(string)
			ok = isKey && readValue(key, int(decoder.InputOffset()))
		}
		return ok && opens('}')
	}
	skipValue := func() bool { return decoder.Decode(new(json.RawMessage)) == nil }
	cellMember := func(key string, keyEnd int) bool {
		ok := skipValue()
		if ok && (key == "source" || key == "cell_type") {
			start := strings.LastIndexByte(notebook[:keyEnd-1], '"')
			start = len(strings.TrimRight(notebook[:start], " \t"))
			source.WriteString(strings.Repeat("\n", strings.Count(notebook[done:start], "\n")))
			done = int(decoder.InputOffset())
			source.WriteString(notebook[start:done])
		}
		return ok
	}
	hasCells := false
	ok := members(func(key string, _ int) bool {
		if key != "cells" {
			return skipValue()
		}
		hasCells = opens('[')
		for hasCells && decoder.More() {
			hasCells = members(cellMember)
		}
		return hasCells && opens(']')
	})
	return source.String() + strings.Repeat("\n", strings.Count(notebook[done:], "\n")), ok && hasCells
}
