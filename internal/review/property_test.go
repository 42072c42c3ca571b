package review

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// Git is the judge of which lines take a comment, and of what lies between hunks.
func TestHunksAgreeWithGit(t *testing.T) {
	repo := rt.NewRepo(t)
	edits := rapid.MapOfN(rapid.IntRange(1, 60), rapid.SampledFrom([]string{"", "x", "x\ny"}), 1, 8)
	rapid.Check(t, func(t *rapid.T) {
		changed := rt.Source(60, edits.Draw(t, "edits"))
		repo.Write("old", rt.Source(60, nil), "new", changed)
		diff := func(context int) *file {
			text, _ := repo.Try("diff", "--no-index", fmt.Sprint("-U", context), "old", "new") // exits with 1
			files, _, err := parse(text)
			if err != nil {
				t.Fatal(err)
			}
			return files[0]
		}
		whole, usual := diff(1000), diff(diffContext)
		if got := whole.around(diffContext); !slices.EqualFunc(got, usual.hunks, slices.Equal) {
			t.Fatalf("around gave %v, git %v", got, usual.hunks)
		}
		for _, content := range []string{changed, rt.Source(60, nil)} {
			widened := *usual
			if widened.widen(content); !slices.EqualFunc(widened.hunks, whole.hunks, slices.Equal) {
				t.Fatalf("widen gave %v, git %v", widened.hunks, whole.hunks)
			}
		}
	})
}

func TestSplittingLosesAndRepeatsNothing(t *testing.T) {
	filler := strings.Repeat("x", partBytes/2)
	rapid.Check(t, func(t *rapid.T) {
		var files []*file
		var want []string
		for i := range rapid.IntRange(1, 5).Draw(t, "files") {
			f := &file{path: fmt.Sprint("f", i), created: true}
			number := 0
			for _, widths := range rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(0, len(filler)), 1, 8), 0, 3).Draw(t, "hunks") {
				var h hunk
				for _, width := range widths {
					number++
					h = append(h, line{new: number, text: filler[:width]})
					want = append(want, fmt.Sprintf("## %s (new)\n+%d|%s\n", f.path, number, filler[:width]))
				}
				f.hunks = append(f.hunks, h)
			}
			files = append(files, f)
		}
		var got []string
		for _, p := range split(files) {
			if len(p.text) > partBytes {
				t.Fatalf("a part has %d bytes", len(p.text))
			}
			heading := ""
			for l := range strings.Lines(string(p.text)) {
				switch l[0] {
				case '#':
					heading = l
				case '+':
					got = append(got, heading+l)
				}
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%d lines went in, and %d came out or they differ", len(want), len(got))
		}
	})
}

func FuzzPatch(f *testing.F) {
	f.Add("diff --git x y x y\n--- x y\n+++ x y\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "a\nc\nd\n", "b", 2)
	f.Add("diff --git a/x b/y\nrename from x\nrename to y\n--- a/x\n+++ b/y\n@@ -2,0 +3 @@\n+c\n@@ -9 +9,0 @@\n-d\n", "a\nb\nc\n", "c\nd", 0)
	f.Fuzz(func(t *testing.T, patch, content, quote string, near int) {
		files, _, err := parseForeign(patch)
		if err != nil {
			return
		}
		for _, f := range files {
			before, _ := f.changedSize()
			f.widen(content)
			if after, _ := f.changedSize(); after != before {
				t.Fatalf("widening made %d changed lines of %d", after, before)
			}
			f.redactDeleted(redact.New())
			f.redactCurrent(redact.New())
			if place, lines := f.locate(quote, int(max(int32(near), 0))); place != Nowhere {
				var finding Finding
				if finding.putOn(f, place, lines); finding.Line < 1 || finding.EndLine < finding.Line {
					t.Fatalf("placed at %s", finding.where())
				}
			}
		}
		split(files)
	})
}

func FuzzReply(f *testing.F) {
	f.Add(rt.Answer(rt.Bug("a.go", 1, "a", "b")))
	f.Add(`{"findings": [{"line": "L-99999999999", "title": "x"}]}`)
	f.Fuzz(func(t *testing.T, answer string) {
		r, err := readReply(answer)
		if err == nil && r.Findings == nil {
			t.Fatal("an answer without findings passed as clean")
		}
		for _, c := range r.Findings {
			if c.Line < 0 || c.severity().rank() < 0 {
				t.Fatalf("read %+v", c)
			}
		}
	})
}
