package review

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func TestSplittingLosesAndRepeatsNothing(t *testing.T) {
	filler := strings.Repeat("x", partBytes/2)
	rapid.Check(t, func(t *rapid.T) {
		var files []*file
		var want []string
		for i := range rapid.IntRange(1, 5).Draw(t, "files") {
			f := &file{File: &change.File{Path: fmt.Sprint("f", i), Created: true}}
			number := 0
			hunk := rapid.SliceOfN(rapid.IntRange(0, len(filler)), 1, 8)
			for _, widths := range rapid.SliceOfN(hunk, 0, 3).Draw(t, "hunks") {
				var h change.Hunk
				for _, width := range widths {
					number++
					h = append(h, change.Line{New: number, Text: filler[:width]})
					want = append(want, fmt.Sprintf("## %s (new)\n+%d|%s\n", f.Path, number, filler[:width]))
				}
				f.Hunks = append(f.Hunks, h)
			}
			f.chooseShown()
			files = append(files, f)
		}
		var got []string
		for _, p := range split(files, text.Plain) {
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

func FuzzPlacing(f *testing.F) {
	f.Add("diff --git x y x y\n--- x y\n+++ x y\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "b", 2)
	f.Add("diff --git a/x b/y\nrename from x\nrename to y\n--- a/x\n+++ b/y\n@@ -2,0 +3 @@\n+c\n@@ -9 +9,0 @@\n-d\n",
		"c\nd", 0)
	root := f.TempDir()
	f.Fuzz(func(t *testing.T, patch, quote string, near int) {
		c, err := change.Patch(root, strings.NewReader(patch))
		if err != nil {
			return
		}
		files, _ := c.Files(t.Context(), access.New(access.Scope{Root: root}), redact.New())
		for _, changed := range files {
			f := &file{File: changed}
			if place, lines := f.locate(quote, int(max(int32(near), 0))); place != finding.Nowhere {
				var found finding.Finding
				if putOn(&found, f, place, lines); found.Line < 1 || found.EndLine < found.Line {
					t.Fatalf("placed at %s", found.Where())
				}
			}
			f.chooseShown()
			split([]*file{f}, text.Plain)
		}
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
			if c.Line < 0 || severity(c.Severity) == "" {
				t.Fatalf("read %+v", c)
			}
		}
	})
}
