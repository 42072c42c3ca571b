package source

import (
	"strings"
	"testing"
)

func FuzzNotebookSourceKeepsLineNumbers(f *testing.F) {
	f.Add("{\"cells\": [{\n \"outputs\": [\n1\n],\n \"source\": [\n\"a\"\n]}]}\n")
	f.Fuzz(func(t *testing.T, notebook string) {
		source, _ := notebookSource(notebook)
		if strings.Count(source, "\n") != strings.Count(notebook, "\n") {
			t.Fatalf("got %q", source)
		}
	})
}
