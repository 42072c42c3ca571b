package screen

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func readFile(t testing.TB, name string) string {
	data, err := os.ReadFile("testdata/" + name)
	testbed.Must(t, err)
	return string(data)
}

// watch streams each text in turn, as retries would, and returns what is left on a terminal.
func watch(t *testing.T, width, height, step int, texts ...string) string {
	terminal := testbed.NewEmulator(width, height)
	fmt.Fprint(terminal, "$ ask\n")
	s := &Screen{Out: terminal, Size: func() (int, int) { return width, height }}
	r := &Renderer{Width: width, Colour: true}
	for _, markdown := range texts {
		for runes, end := []rune(markdown), 0; end < len(runes)+step; end += step {
			lines := r.Render(string(runes[:min(end, len(runes))]))
			testbed.Must(t, s.Draw(lines, strings.Repeat("waiting ", 20)))
		}
	}
	testbed.Must(t, s.Finish(r.Render(texts[len(texts)-1])))
	return terminal.Text()
}

func TestLayout(t *testing.T) {
	answer := readFile(t, "answer.md")
	plain := strings.Join((&Renderer{Width: 60}).Render(answer), "\n") + "\n"
	if plain != readFile(t, "answer.txt") {
		t.Errorf("got:\n%s", plain)
	}
	coloured := strings.Join((&Renderer{Width: 60, Colour: true}).Render(answer), "\n")
	for _, want := range []string{"f(&param)", "List<String>", `a\.b`, `c.items["\\"+key]`, "https://go.dev/ref/mem"} {
		if !strings.Contains(ansi.Strip(coloured), want) {
			t.Errorf("%s is not in:\n%s", want, coloured)
		}
	}
}

func TestATableLosesNothing(t *testing.T) {
	for markdown, want := range map[string]string{
		"| a | b |\n|-|-|\n| x | `p || q` end |":  "q` end",
		"| a | b |\n|-|-|\n| x | `\\d+\\.\\\\` |": `\d+\.\\`,
	} {
		if got := strings.Join((&Renderer{Width: 30}).Render(markdown), "\n"); !strings.Contains(got, want) {
			t.Errorf("%s is not in:\n%s", want, got)
		}
	}
}

func render(width int, markdown string) string {
	return strings.Join((&Renderer{Width: width}).Render(markdown), "\n")
}

func TestATableFitsAnyWidthAndKeepsItsWords(t *testing.T) {
	markdown := readFile(t, "tables.md")
	words := strings.Fields(strings.NewReplacer("|", " ", "<br>", " ", "--:", "", "--", "").Replace(markdown))
	for width := 40; width <= 160; width++ {
		got := render(width, markdown)
		for line := range strings.Lines(got) {
			if ansi.StringWidth(line) > width || strings.Contains(line, "|") {
				t.Fatalf("at %d columns:\n%s", width, got)
			}
		}
		for _, word := range words {
			if !strings.Contains(got, word) {
				t.Fatalf("at %d columns, %q is not in:\n%s", width, word, got)
			}
		}
	}
	if got := render(80, markdown) + "\n"; got != readFile(t, "tables.txt") {
		t.Errorf("got:\n%s", got)
	}
}

func TestRandomTablesFitAndLoseNoCharacter(t *testing.T) {
	words := []string{"x", "x-x", "--x-x", "x日本語x", "**x x**", "`x x`", "x🙂", "x<br>x", strings.Repeat("x-xx", 12)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		columns, width := 1+random.IntN(5), 20+random.IntN(100)
		markdown := strings.Repeat("|h", columns) + "|\n" + strings.Repeat("|-", columns) + "|\n"
		for range 2 {
			for range columns {
				markdown += "|"
				for range random.IntN(8) {
					markdown += " " + words[random.IntN(len(words))]
				}
			}
			markdown += " |\n"
		}
		got := strings.Join((&Renderer{Width: width, Colour: random.IntN(2) == 0}).Render(markdown), "\n")
		if lipgloss.Width(got) > width || strings.Count(got, "x") != strings.Count(markdown, "x") {
			t.Fatalf("at %d columns:\n%s\nbecame:\n%s", width, markdown, got)
		}
	}
}

func TestAFlagIsNotBrokenAtItsHyphen(t *testing.T) {
	if got := render(20, "You can pass --dry-run to it."); got != "You can pass\n--dry-run to it." {
		t.Errorf("got %q", got)
	}
}

func TestBackslashesAreShownAsWritten(t *testing.T) {
	for _, written := range []string{
		`C:\Users\me\.config`, `\\server\share\_build\*.txt`, `^\d+\.\d+\(x\)\[\]$`, "C:\\dir\\\nnext", `D:\`,
	} {
		for _, markdown := range []string{"%s", "- In **bold** %s", "[a](b) %s", "`%s`"} {
			markdown = fmt.Sprintf(markdown, written)
			if strings.Count(render(80, markdown), `\`) != strings.Count(written, `\`) {
				t.Errorf("%q became %q", markdown, render(80, markdown))
			}
		}
	}
	got := render(80, "| a |\n|-|\n| C:\\me\\.config \\| `x \\| y` |")
	if !strings.Contains(got, "C:\\me\\.config | `x | y`") {
		t.Errorf("in a table: got %q", got)
	}
}

func TestDeepNestingIsShownAsText(t *testing.T) {
	for _, mark := range []string{">", "> ", "- ", "1. ", "> - "} {
		markdown := strings.Repeat(mark, 20_000) + "end"
		got := render(80, markdown)
		unwrapped := strings.NewReplacer("\n", "", "│", "", " ", "").Replace(got)
		if !strings.HasSuffix(unwrapped, "end") || len(got) > 4*len(markdown) {
			t.Errorf("%q: got %d bytes: %.300s", mark, len(got), got)
		}
		first, _, _ := strings.Cut(got, "\n")
		if depth := strings.Count(first, "│") + strings.Count(first, "•"); depth > maxDepth {
			t.Errorf("%q: got %d levels", mark, depth)
		}
	}
}

func TestMarksThatAreNotEmphasisStay(t *testing.T) {
	const literal = "2*3*4, x**2 + y**2, (a+b)*(c+d)*e, src/**/*.go or a/**/b, __init__.py, f(*args, **kwargs)"
	r := &Renderer{Width: 200, Colour: true}
	lines := r.Render(literal + "\n\n(**a**/**b**), _c_ and 日本**語**です")
	if got := ansi.Strip(strings.Join(lines, "\n")); got != literal+"\n\n(a/b), c and 日本語です" {
		t.Errorf("got %q", got)
	}
}

func TestAllTextTakesANewWidth(t *testing.T) {
	const paragraph = "one two three four five\n\n"
	r := &Renderer{Width: 40}
	r.Render(paragraph + "one")
	r.Width = 14
	if got := strings.Join(r.Render(paragraph+"one"), "\n"); got != "one two three\nfour five\n\none" {
		t.Errorf("got:\n%s", got)
	}
}

func TestStreamingEndsAsPrintingAtOnceDoes(t *testing.T) {
	answer := readFile(t, "answer.md")
	for _, size := range [][3]int{{60, 5, 1}, {31, 8, 7}, {100, 50, 40}} {
		width, height, step := size[0], size[1], size[2]
		want := watch(t, width, height, len(answer), answer)
		if got := watch(t, width, height, step, answer); got != want || strings.Contains(got, "waiting") {
			t.Errorf("at %v:\n%s\nwant:\n%s", size, got, want)
		}
		if got := watch(t, width, height, step+10, answer[:len(answer)*3/4], answer); got != want {
			t.Errorf("after a retry at %v:\n%s\nwant:\n%s", size, got, want)
		}
	}
}

func TestARetryThatSaysSomethingElse(t *testing.T) {
	const first, second = "Same.\n\nOld one.\n\nOld two.\n\nOld three.\n\nOld four.", "Same.\n\nNew."
	for _, height := range []int{20, 6, 2} {
		if got := watch(t, 60, height, 3, first, second); got != "$ ask\nSame.\n\nNew." {
			t.Errorf("with %d rows:\n%s", height, got)
		}
	}
}

func FuzzTextCannotDriveTheTerminal(f *testing.F) {
	for _, seed := range []string{
		"a\x1b[2Jb\x1b]0;title\ac\u009b2J\r\b",
		"&#27;[8m &#x1b;[2J `&#27;[8m` &#27[8m &amp;#27;[8m &#155;8m &#8238;", "# **&#27;[8m**",
		"[a&#27;[8m](http://x/&#27;[8m%1b \"&#7;\") <http://x/&#27;[8m> ![&#27;[8m](&#27;[8m)",
		"<p>&#27;[8m</p>\n\na <i>&#27;[8m</i>",
		"|&#27;[8m|\n|-|\n|[&#27;[8m](http://x) `&#27;[8m`|", "```&#27;[8m\n&#27;[8m\n```",
		"-\n>\n1.\n```go", readFile(f, "answer.md"),
	} {
		f.Add(seed)
	}
	ourStyles := regexp.MustCompile(`\x1b\[(?:(?:[0-4]|2[2-4]|[39]\d);?)*m`)
	f.Fuzz(func(t *testing.T, markdown string) {
		for _, colour := range []bool{false, true} {
			shown := strings.Join((&Renderer{Width: 40, Colour: colour}).Render(markdown), "\n")
			if colour {
				shown = ourStyles.ReplaceAllString(shown, "")
			}
			if text.Plain(shown) != shown {
				t.Errorf("got %q", shown)
			}
		}
	})
}

func BenchmarkFrame(b *testing.B) {
	answer := strings.Repeat(readFile(b, "answer.md")+"\n", 20)
	r := &Renderer{Width: 100, Colour: true}
	for i := 0; b.Loop(); i++ {
		r.Render(answer + fmt.Sprint(i))
	}
}

func BenchmarkTable(b *testing.B) {
	markdown := "|a|b|c|d|\n|-|-|-|-|\n" + strings.Repeat(strings.Repeat("| some words that must wrap ", 4)+"|\n", 30)
	for b.Loop() {
		render(80, markdown)
	}
}

func BenchmarkNesting(b *testing.B) {
	for _, mark := range []string{">", "- ", "*a ", "[", "**a _"} {
		b.Run(mark, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				render(80, strings.Repeat(mark, 20_000)+"end")
			}
		})
	}
}
