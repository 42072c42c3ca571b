package window

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

func TestFindQuote(t *testing.T) {
	const text = "func a() {\n\treturn nil\n}\n\nfunc b() {\n\treturn  nil\n}\n80: \"http\",\nx := `raw`\n"
	for _, c := range []struct {
		quote             string
		near, first, last int
	}{
		{"return nil", 0, 2, 2}, {"return nil", 3, 2, 2}, {"return nil", 5, 6, 6}, {"return nil", 99, 6, 6},
		{"func b() {\r\n    return nil\r\n}", 1, 5, 7}, {"func b() { return nil }", 1, 5, 7},
		{"5| func b() {\n6| \treturn nil", 1, 5, 6}, {"+func b() {\n+\treturn nil", 1, 5, 6},
		{"5| +func b() {", 1, 5, 5},
		{"`func b()`", 1, 5, 5}, {"```go\nfunc b() {\n```", 1, 5, 5}, {`80: "http"`, 1, 8, 8}, {"x := `raw`", 1, 9, 9},
		{"func b(...) { ... }", 1, 5, 5}, {"func b() { ... invented() }", 1, 0, 0}, {"...", 1, 0, 0},
		{"return err", 2, 0, 0}, {"", 1, 0, 0}, {" \n", 1, 0, 0}, {"2| ", 2, 0, 0}, {"func a() {\n}", 1, 0, 0},
	} {
		first, last, ok := FindQuote(text, c.quote, c.near)
		if first != c.first || last != c.last || ok != (c.first > 0) {
			t.Errorf("FindQuote(%q, near %d) = %d, %d, %v, want %d, %d", c.quote, c.near, first, last, ok, c.first,
				c.last)
		}
	}
}

func FuzzFindQuote(f *testing.F) {
	f.Add("a\n\n b c\na\n", 2)
	f.Fuzz(func(t *testing.T, content string, i int) {
		lines := strings.Split(content, "\n")
		if i < 0 || i >= len(lines) || text.WithoutSpace(lines[i]) == "" {
			return
		}
		if first, last, ok := FindQuote(content, lines[i], i+1); !ok || first != i+1 || last != first {
			t.Errorf("line %d of %q was found at %d-%d, %v", i+1, content, first, last, ok)
		}
	})
}

func TestCheck(t *testing.T) {
	root := files{
		"a.go": "one\ntwo\nkey = \"" + token + "\"\n", "b.go": "unopened\n",
		".gitignore": "*.log\n", "run.log": "first\nsecond\nthird\n",
	}.Repository(t)
	v := newReader(root)
	attach(t, v, "a.go", "run.log:2-2")
	files{"a.go": "rewritten\n"}.Write(t, root)
	for _, c := range []struct {
		path, quote string
		line, want  int
		verified    bool
	}{
		{"a.go", "two", 2, 2, true}, {"./a.go", "two", 40, 2, true}, {root + "/a.go", "one\ntwo", 2, 2, true},
		{"a.go", `key = "[REDACTED:`, 1, 3, true}, {"a.go", token, 3, 3, false}, {"a.go", "rewritten", 1, 1, false},
		{"b.go", "unopened", 7, 1, true}, {"b.go", "two", 2, 2, false}, {"missing.go", "two", 2, 2, false},
		{"run.log", "second", 1, 2, true}, {"run.log", "third", 3, 3, false},
	} {
		line, verified := v.Check(t.Context(), c.path, c.line, c.quote, true)
		if line != c.want || verified != c.verified {
			t.Errorf("Check(%s:%d, %q) = %d, %v, want %d, %v", c.path, c.line, c.quote, line, verified, c.want,
				c.verified)
		}
	}
	equal(t, strings.Join(v.FilesRead(), " "), "a.go run.log")
}
