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

func TestNotebookSource(t *testing.T) {
	const refused = "refused"
	for notebook, want := range map[string]string{
		"{\"cells\": [{\n \"outputs\": [{\"source\": 1}],\n \"source\": [\n\"a\"]}]}": "\n\n \"source\": [\n\"a\"]",

		`{"cells":[{"id":"source","metadata":{"source":"x"},"source":"a"}]}`: `"source":"a"`,
		`{"metadata":{"cells":[{"source":"x"}]},"cells":[]}`:                 "",
		`{"cells":[{"source":["a"`:                                           refused,
		`{"cells":[{"source":"a"}]`:                                          refused,
		`{"cells":{}}`:                                                       refused,
		`["cells"]`:                                                          refused,
	} {
		got, ok := notebookSource(notebook)
		if !ok {
			got = refused
		}
		if got != want {
			t.Errorf("%s gave %q, want %q", notebook, got, want)
		}
	}
}
