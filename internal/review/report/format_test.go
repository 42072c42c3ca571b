package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"
	"pgregory.net/rapid"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// varied returns a report with a finding in every kind of place.
func varied() *Report {
	bug := func(path string, line int, place finding.Place, quote, title string) finding.Finding {
		return finding.Finding{
			ID: finding.NewID(title), Path: path, Line: line, EndLine: line, Place: place, Quote: quote, Title: title,
			Severity: finding.High, Body: "Details of " + strings.ToLower(title) + ".", Rule: finding.RuleModel,
		}
	}
	fix := bug("shop/cart.go", 42, finding.InDiff, "\tsum := a / b", "Division by zero")
	fix.Suggestion, fix.Replaces = "\tsum := div(a, b)", true
	deleted := bug("shop/cart.go", 70, finding.Deleted, "\tcheckOwner()", "Anyone may pay")
	deleted.Formerly = 69
	r := &Report{}
	r.Comments = 5
	r.Findings = []finding.Finding{
		{ID: "0", Path: ".env", Place: finding.WholeFile, Severity: finding.High, Title: "A", Rule: "secret"},
		bug("caller.go", 2, finding.Outside, "useCart()", "Stale caller"), fix, deleted,
		bug("é #1: 100%.go", 1, finding.InDiff, "odd()", "Odd name"),
	}
	r.Unverified = []finding.Finding{bug("shop/cart.go", 1, finding.Nowhere, "nothing()", "Invented")}
	r.Reviewed, r.Skipped = 2, []change.Skip{{Path: ".env", Reason: "credential file"}}
	return r
}

func has(t *testing.T, out string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(out, want) {
			t.Errorf("missing %q in:\n%s", want, out)
		}
	}
}

func TestFormats(t *testing.T) {
	report := varied()
	out := report.Text(false)
	has(t, out, "5 findings (5 high); 1 unverified; 2 files reviewed, 1 skipped.\n",
		"shop/cart.go:42: high: Division by zero\n  | \tsum := a / b\n"+
			"  Details of division by zero.\n  Suggestion:\n  + \tsum := div(a, b)\n",
		"shop/cart.go:70 (deleted code)", "caller.go:2 (outside the diff)",
		"Unverified: the quoted code is not in the file\n  "+
			finding.NewID("Invented")+" shop/cart.go:1: high: Invented\n")
	if coloured := report.Text(true); coloured == out || text.StripEscapes(coloured) != out {
		t.Errorf("colour should change nothing else:\n%s", coloured)
	}
	has(t, report.Markdown(nil, 0), "### high: Division by zero\n\n`shop/cart.go:42`",
		"Stale caller", "Invented", "- `.env`: credential file")

	encoded, err := text.JSON(new(Report))
	if has(t, encoded, `"summary"`, `"findings"`, `"skipped"`); err != nil {
		t.Fatal(err)
	}
	encoded, _ = text.JSON(Report{})
	if strings.Contains(encoded, "null") {
		t.Errorf("a list is null: %s", encoded)
	}
}

func TestALimitDropsWholeEntriesAndSaysSo(t *testing.T) {
	out := varied().Markdown(nil, 400)
	if has(t, out, "5 findings", "no space for"); len(out) > 600 {
		t.Errorf("%d bytes:\n%s", len(out), out)
	}
}

func TestSARIFMatchesItsSchema(t *testing.T) {
	testbed.SkipIfShort(t)
	// This module carries the schema as OASIS published it.
	download := exec.Command("go", "mod", "download", "-json", "github.com/securego/gosec/v2@v2.29.0")
	download.Dir = t.TempDir()
	listing, err := download.Output()
	var module struct{ Dir string }
	if err != nil || json.Unmarshal(listing, &module) != nil {
		t.Fatalf("downloading the schema: %v\n%s", err, listing)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema, err := compiler.Compile(filepath.Join(module.Dir, "report", "sarif", "testdata", "sarif-schema-2.1.0.json"))
	if err != nil {
		t.Fatal(err)
	}
	validate := func(out string) error {
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(out))
		if err != nil {
			return err
		}
		return schema.Validate(document)
	}
	var out string
	for _, report := range []*Report{{}, {Incomplete: true, Notes: []string{"A request failed."}}, varied()} {
		if out, err = report.SARIF(); err == nil {
			err = validate(out)
		}
		if err != nil {
			t.Errorf("%v\n%s", err, out)
		}
	}
	has(t, out, `"uri": "%C3%A9%20%231%3A%20100%25.go"`, `"startLine": 69`, "Unverified, at shop/cart.go:1")
	if validate(strings.ReplaceAll(out, `"error"`, `"fatal"`)) == nil {
		t.Error("the schema accepts anything")
	}
}

func hostilePieces() []string {
	return []string{
		"@octocat", "@", "&#64;x", "&commat;x", "![a](http://x.test/a.png)", "!", "[", "]", "(http://x.test)",
		"http://x.test", "HTTPS://x.test", `http:\/\/x.test`, "www.x.test", "http&colon;//x.test", "#12", "&#x40;x",
		"[a]: http://x.test/a.png", "![a]", "$", "$$", "[[a.png]]", "!12", "GH-12",
		"<img src=x>", "<", "img src=x>", "</details>", Marker + ":summary -->", "<!--",
		"```", "````", "```suggestion", "```mermaid", "~~~", "`", "\\",
		"\n", "\n", "\n\n", "\r", "\x00", "    ", "> ", "- ", "|", ":-", " ", "a",
		"\x1b[2J", "\x1b]8;;x\a", "\u202e", "::", "::error::x", "##[", "error]x",
	}
}

var (
	codeBlock = regexp.MustCompile(`(?s)<pre><code>.*?</code></pre>`)
	liveHTML  = regexp.MustCompile(`@[^\x{200b}]|<img|<!--|<a |class="language-|://|www\.|(#|!|GH-)\d|\$\$|\[\[`)
	command   = regexp.MustCompile(`(?m)^\s*::|##\[|[\x00\x1b\r\x{202e}]`)
)

// checkHarmless puts text everywhere that a model or a pull request can, and
// looks at what a CommonMark renderer and a workflow's log would make of it.
func checkHarmless(t rapid.TB, input string) {
	clean := text.Plain(input)
	f := finding.Finding{
		Path: input, Line: 1, Place: finding.InDiff, Severity: finding.Low,
		Title: text.OneLine(clean), Reason: text.OneLine(clean), Quote: clean, Body: clean, Suggestion: clean,
	}
	critical, one := f, []finding.Finding{f}
	critical.Severity = finding.Critical
	report := &Report{
		Summary: clean, Findings: []finding.Finding{critical, f}, Unverified: one, Refuted: one,
		Notes: []string{input}, Skipped: []change.Skip{{Path: input, Reason: input}},
	}
	markdown := report.Markdown(func(finding.Finding) (code, thread string) { return "", "" }, 0)

	var rendered bytes.Buffer
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := renderer.Convert([]byte(markdown+"\n"+Comment(f, true)+"\n# End\n"), &rendered); err != nil {
		t.Fatal(err)
	}
	prose := codeBlock.ReplaceAllString(rendered.String(), "")
	live := liveHTML.FindString(prose)
	if live != "" || strings.Count(prose, "</details>") != 4 || !strings.HasSuffix(prose, "<h1>End</h1>\n") {
		t.Fatalf("%q is live, or the page's structure is lost:\n%s", live, prose)
	}
	if strings.Contains(markdown+Comment(f, true), Marker) {
		t.Fatal("the marker can be forged")
	}
	encoded, err := text.JSON(report)
	var decoded Report
	err = errors.Join(err, json.Unmarshal([]byte(encoded), &decoded))
	if err != nil || decoded.Summary != clean || strings.Contains(encoded, "##[") {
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
	f.Fuzz(func(t *testing.T, out string) { checkHarmless(t, out) })
}

func TestEscapingKeepsOrdinaryMarkdown(t *testing.T) {
	const prose = "Use **one** `lock()` when a < b && c[i] > 0:\n\n- first\n- second"
	if got := escapeMarkdown(prose); got != prose {
		t.Errorf("got %q", got)
	}
	has(t, escapeMarkdown("1. Write:\n   ```java\n   @Override\n   List<T> f()\n   ```\ndone"),
		"\n```\n@Override\nList<T> f()\n```\n")
}

func TestTheTopFindingsGoByRank(t *testing.T) {
	r := &Report{Comments: 2}
	for _, f := range []string{"5 critical", "4 high", "3 high", "2 medium", "1 low"} {
		r.Findings = append(r.Findings, finding.Finding{ID: f[:1], Rank: int(f[0]), Severity: finding.Severity(f[2:])})
	}
	ids := func(findings []finding.Finding) string {
		return strings.Join(text.Each(findings, func(f finding.Finding) string { return f.ID }), "")
	}
	for comments, want := range map[int]string{0: "5 1234", 2: "235 14", 9: "2345 1"} {
		r.Comments = comments
		if top, rest := r.Top(r.Findings); ids(top)+" "+ids(rest) != want {
			t.Errorf("with %d: got %s and %s, want %s", comments, ids(top), ids(rest), want)
		}
	}
}

func TestTextFitsItsWidthAndKeepsWordsWhole(t *testing.T) {
	r := varied()
	words := strings.Repeat("the well-known unreasonably long 除算 sentence goes on ", 9)
	r.Summary, r.Notes, r.Comments = words, []string{words}, 3
	for i := range r.Findings {
		r.Findings[i].Title, r.Findings[i].Body = words, words
	}
	whole := strings.Fields(r.Text(false) + " ...")
	for _, r.Width = range []int{40, 80, 120} {
		out := text.StripEscapes(r.Text(true))
		for line := range strings.SplitSeq(out, "\n") {
			if ansi.StringWidth(line) > r.Width {
				t.Errorf("wider than %d: %q", r.Width, line)
			}
		}
		for _, word := range strings.Fields(out) {
			if !slices.Contains(whole, word) {
				t.Fatalf("at %d, %q is part of a word:\n%s", r.Width, word, out)
			}
		}
		_, rest, _ := strings.Cut(out, "in full)\n")
		if rest, _, _ = strings.Cut(rest, "\n\n"); strings.Count(rest, "\n") != 1 {
			t.Errorf("two findings should take two lines:\n%s", rest)
		}
	}
}

func TestMarkdownWithoutLinksHasNoHTML(t *testing.T) {
	r := varied()
	r.Comments, r.Fixed = 1, r.Unverified
	out := r.Markdown(nil, 0)
	if has(t, out, "Details of odd name."); strings.Contains(out, "<") {
		t.Error(out)
	}
}
