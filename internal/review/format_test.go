package review

import (
	"bytes"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// varied returns a report with a finding in every kind of place.
func varied(t *testing.T) *Report {
	fix := rt.Bug("shop/cart.go", 42, "sum := a / b", "Division by zero")
	fix.Suggestion = "sum := div(a, b)"
	return run(t, rt.Saying(
		fix, rt.Bug("shop/cart.go", 70, "checkOwner()", "Anyone may pay"), rt.Bug("caller.go", 2, "useCart()", "Stale caller"),
		rt.Bug("é #1: 100%.go", 1, "odd()", "Odd name"), rt.Bug("shop/cart.go", 1, "nothing()", "Invented"),
	), local(t, cart(t).Write(".env", "A=1\n", "é #1: 100%.go", "odd()\n"), change.Selection{}))
}

func TestFormats(t *testing.T) {
	report := varied(t)
	text := report.Text(false)
	has(t, text, "5 findings (5 high); 1 unverified; 2 files reviewed, 1 skipped.\n",
		"shop/cart.go:42: high: Division by zero\n  | \tsum := a / b\n  Details of division by zero.\n  Suggestion:\n  + \tsum := div(a, b)\n",
		"shop/cart.go:70 (deleted code)", "caller.go:2 (outside the diff)", unverifiedHeading+"\n\nshop/cart.go:1: high: Invented")
	if coloured := report.Text(true); coloured == text || regexp.MustCompile(`\x1b\[[0-9;]*m`).ReplaceAllString(coloured, "") != text {
		t.Errorf("colour should change nothing else:\n%s", coloured)
	}
	has(t, report.Markdown(nil, 0), "### high: Division by zero\n\n`shop/cart.go:42`", "Stale caller", "Invented", "- `.env`: credential file")

	encoded, err := new(Report).JSON()
	if has(t, encoded, `"summary"`, `"findings"`, `"skipped"`); err != nil {
		t.Fatal(err)
	}
	encoded, _ = run(t, rt.Saying(), patch(t, t.TempDir(), "")).JSON()
	lacks(t, encoded, "null")
}

func TestALimitDropsWholeEntriesAndSaysSo(t *testing.T) {
	text := varied(t).Markdown(nil, 400)
	if has(t, text, "5 findings", "no space for"); len(text) > 520 {
		t.Errorf("%d bytes:\n%s", len(text), text)
	}
}

func TestSARIFMatchesItsSchema(t *testing.T) {
	testbed.SkipIfShort(t)
	// This module carries the schema as OASIS published it.
	download := exec.Command("go", "mod", "download", "-json", "github.com/securego/gosec/v2@v2.29.0")
	download.Dir = t.TempDir()
	out, err := download.Output()
	var module struct{ Dir string }
	if err != nil || json.Unmarshal(out, &module) != nil {
		t.Fatalf("downloading the schema: %v\n%s", err, out)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(filepath.Join(module.Dir, "report", "sarif", "testdata", "sarif-schema-2.1.0.json"))
	if err != nil {
		t.Fatal(err)
	}
	validate := func(text string) error {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return err
		}
		return schema.Validate(document)
	}
	var text string
	for _, report := range []*Report{{}, {Incomplete: true, Notes: []string{"A request failed."}}, varied(t)} {
		if text, err = report.SARIF(); err == nil {
			err = validate(text)
		}
		if err != nil {
			t.Errorf("%v\n%s", err, text)
		}
	}
	has(t, text, `"uri": "%C3%A9%20%231%3A%20100%25.go"`, `"startLine": 69`, "Unverified, at shop/cart.go:1")
	if validate(strings.ReplaceAll(text, `"error"`, `"fatal"`)) == nil {
		t.Error("the schema accepts anything")
	}
}

func hostilePieces() []string {
	return []string{
		"@octocat", "@", "&#64;x", "&commat;x", "![a](http://x.test/a.png)", "!", "[", "]", "(http://x.test)", "[a]: http://x.test/a.png", "![a]",
		"<img src=x>", "<", "img src=x>", "</details>", Marker + ":summary -->", "<!--", "```", "````", "```suggestion", "```mermaid", "~~~", "`", "\\",
		"\n", "\n", "\n\n", "\r", "\x00", "    ", "> ", "- ", "|", ":-", " ", "a", "\x1b[2J", "\x1b]8;;x\a", "\u202e", "::", "::error::x", "##[", "error]x",
	}
}

var (
	codeBlock = regexp.MustCompile(`(?s)<pre><code>.*?</code></pre>`)
	liveHTML  = regexp.MustCompile(`@[^\x{200b}]|<img|<!--|<a |class="language-`)
	command   = regexp.MustCompile(`(?m)^\s*::|##\[|[\x00\x1b\r\x{202e}]`)
)

// checkHarmless puts text everywhere that a model or a pull request can, and
// looks at what a CommonMark renderer and a workflow's log would make of it.
func checkHarmless(t rapid.TB, input string) {
	p := placer{redactor: redact.New()}
	clean := p.clean(input)
	f := Finding{Path: input, Line: 1, Place: InDiff, Severity: Low, Title: text.OneLine(clean), Quote: clean, Body: clean, Suggestion: clean}
	f.Reason = f.Title
	commented := f
	commented.ID = "commented"
	report := &Report{Summary: clean, Findings: []Finding{f, commented}, Unverified: []Finding{f}, Refuted: []Finding{f}, Notes: []string{input}, Skipped: []change.Skip{{Path: input, Reason: "binary"}}}
	markdown := report.Markdown(map[string]bool{"commented": true}, 0)

	var rendered bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := renderer.Convert([]byte(markdown+"\n"+f.Comment()+"\n# End\n"), &rendered); err != nil {
		t.Fatal(err)
	}
	prose := codeBlock.ReplaceAllString(rendered.String(), "")
	if live := liveHTML.FindString(prose); live != "" || strings.Count(prose, "</details>") != 3 || !strings.HasSuffix(prose, "<h1>End</h1>\n") {
		t.Fatalf("%q is live, or the page's structure is lost:\n%s", live, prose)
	}
	if strings.Contains(markdown+f.Comment(), Marker) {
		t.Fatal("the marker can be forged")
	}
	encoded, err := report.JSON()
	var decoded Report
	if err != nil || json.Unmarshal([]byte(encoded), &decoded) != nil || decoded.Summary != clean || strings.Contains(encoded, "##[") {
		t.Fatalf("JSON is unfaithful or live: %v\n%s", err, encoded)
	}
	if live := command.FindString(report.Text(false) + Inert(markdown)); live != "" {
		t.Fatalf("%q reaches the log", live)
	}
}

func TestModelTextIsHarmless(t *testing.T) {
	for _, piece := range hostilePieces() {
		checkHarmless(t, piece)
	}
	rapid.Check(t, func(t *rapid.T) {
		checkHarmless(t, strings.Join(rapid.SliceOfN(rapid.SampledFrom(hostilePieces()), 4, 30).Draw(t, "pieces"), ""))
	})
}

func FuzzEscapeMarkdown(f *testing.F) {
	for pieces := range slices.Chunk(hostilePieces(), 6) {
		f.Add(strings.Join(pieces, "\n"))
	}
	f.Fuzz(func(t *testing.T, text string) { checkHarmless(t, text) })
}

func TestEscapingKeepsOrdinaryMarkdown(t *testing.T) {
	const prose = "Use **one** `lock()` when a < b && c[i] > 0:\n\n- first\n- second"
	if got := escapeMarkdown(prose); got != prose {
		t.Errorf("got %q", got)
	}
	has(t, escapeMarkdown("1. Write:\n   ```java\n   @Override\n   List<T> f()\n   ```\ndone"), "\n```\n@Override\nList<T> f()\n```\n")
}
