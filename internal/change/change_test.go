package change

import (
	"flag"
	"os"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/redact"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line may still override it
	_ = flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

func FuzzPatch(f *testing.F) {
	f.Add("diff --git x y x y\n--- x y\n+++ x y\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n", "a\nc\nd\n")
	f.Add("diff --git a/x b/y\nrename from x\nrename to y\n--- a/x\n+++ b/y\n@@ -2,0 +3 @@\n+c\n@@ -9 +9,0 @@\n-d\n",
		"a\nb\nc\n")
	f.Add("--- a/n.ipynb\n+++ b/n.ipynb\n@@ -1 +1 @@\n-{\"cells\":[]}\n+{\"cells\":[{\"source\":1}]}\n", "")
	f.Fuzz(func(t *testing.T, patch, content string) {
		files, _, _ := parseForeign(patch)
		for _, f := range files {
			before, _ := f.ChangedSize()
			f.widen(content)
			if after, _ := f.ChangedSize(); after != before {
				t.Fatalf("widening made %d changed lines of %d", after, before)
			}
			(&Change{Base: "main"}).clean(t.Context(), f, nil, "", redact.New())
			f.Unified()
		}
	})
}

func TestAPatchOfTooManyLinesIsRefusedUnparsed(t *testing.T) {
	_, _, err := parse(strings.Repeat("+\n", maxPatchLines+1))
	if err == nil || !strings.Contains(err.Error(), "2 million lines") {
		t.Errorf("got %v", err)
	}
}

// These are for the tests that need a repository, whose helper imports this package.
var (
	Parse = parse
	Widen = (*File).widen
)
