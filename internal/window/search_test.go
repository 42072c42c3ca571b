package window

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestSearch(t *testing.T) {
	root := files{"a.go": "func Open() {}\n\nfunc close() {}\n", "doc/b.md": "Open Émile\n", "c.bin": "Open\x00", "huge.log": "", "z.go": "-> a.go"}.folder(t)
	v := newReader(root)
	for c, want := range map[searchCall]string{
		{Pattern: "Open"}:                  "a.go\n1| func Open() {}\ndoc/b.md\n1| Open Émile\n",
		{Pattern: "Open", Glob: "*.md"}:    "doc/b.md\n1| Open Émile\n",
		{Pattern: `(?i)^FUNC\s+CLOSE\b`}:   "a.go\n3| func close() {}\n",
		{Pattern: `(?i)émile|nothing`}:     "doc/b.md\n1| Open Émile\n",
		{Pattern: `^$`}:                    "a.go\n2| \n",
		{Pattern: "Open", Glob: "missing"}: "No files match the glob.",
	} {
		equal(t, use(v, c), want)
	}
	contains(t, use(v, searchCall{Pattern: `\{\}\n\nfunc`}), "cannot span lines")
	contains(t, use(v, searchCall{Pattern: "Open("}), "error: pattern is not valid RE2", "missing closing )")

	must(t, os.Truncate(filepath.Join(root, "huge.log"), maxFileBytes+1))
	contains(t, use(v, searchCall{Pattern: "absent"}), "Not searched: huge.log (larger than 16 MB)")
	contains(t, strings.Join(v.Notes(), ""), "huge.log")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if text, err := v.call(ctx, searchCall{Pattern: "Open"}, maxReadBytes); err == nil {
		t.Errorf("a cancelled search returned %q", text)
	}
}

// Two projects that differ only in their secrets must look the same.
func TestSearchCannotProbeASecret(t *testing.T) {
	content := "auth := \"" + token + "\" // login\n" + key
	other := strings.NewReplacer("Zq81", "Bw27", "x7Qw", "k2Tn").Replace(content)
	roots := []string{files{"a.go": content}.repository(t), files{"a.go": other}.repository(t)}
	for _, pattern := range []string{
		"Zq81", "ghp_Z", "x7Qw", "Zq81|REDACTED", `Zq81|\[`, `Zq81|"\[R`, `Zq81|"$`, `Zq81|^" //`, `Zq81|^$`, `x7Qw|\]$`,
		`(?i)zq81|redacted`, `[X-Z][p-r]\d\d|[:][a-z]`, `Zq81|login`, `"(ghp_Z|\[)`,
	} {
		var seen [2]string
		for i, root := range roots {
			v := newReader(root)
			seen[i] = fmt.Sprint(use(v, searchCall{Pattern: pattern}), v.FilesRead(), v.Redactions(), v.Notes())
		}
		if seen[0] != seen[1] {
			t.Errorf("%s tells the secrets apart:\n%s\n%s", pattern, seen[0], seen[1])
		}
	}
	contains(t, use(newReader(roots[0]), searchCall{Pattern: "auth :="}), `1| auth := "[REDACTED:`)
	equal(t, use(newReader(roots[0]), searchCall{Pattern: "REDACTED"}), "No lines match.\n")
}

func TestSearchFindsTextThatRedactionJoins(t *testing.T) {
	v := newReader(files{"run.txt": "fai\x1b[0mled\n" + token}.folder(t))
	equal(t, use(v, searchCall{Pattern: "failed"}), "run.txt\n1| failed\n")
}

// The loose pattern may match too much, but never too little, whatever surrounds the match.
func FuzzLoosePattern(f *testing.F) {
	for _, expr := range []string{`foo|ba[rz]`, `(?i)Straße\b`, `^F.{2,}c?$`, `(ab)*c`, `\Bo+`, `x{0}`, `(?s)z.S`, `(^|x)+F`} {
		f.Add(expr, "Foo baz STRAßE \u212a c", "x", "y")
	}
	f.Fuzz(func(t *testing.T, expr, line, before, after string) {
		p, err := compilePattern(expr)
		if err != nil || !utf8.ValidString(line) {
			return
		}
		if p.exact.MatchString(line) && !p.loose.MatchString(strings.ToValidUTF8(before, "")+line+after) {
			t.Errorf("%q matches %q, but not between %q and %q", expr, line, before, after)
		}
	})
}
