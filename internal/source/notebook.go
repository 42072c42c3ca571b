package source

import (
	"path"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// IsNotebook reports whether a file's name is that of a Jupyter notebook.
func IsNotebook(name string) bool { return strings.EqualFold(path.Ext(name), ".ipynb") }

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
