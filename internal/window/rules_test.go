package window

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestARuleDeletedWithItsFilesStillHolds(t *testing.T) {
	root := files{"a/.geminiignore": "f", "a/f": canary, "b/gemini-config.json": `{"enabled": false}`, "b/f": canary,
		"c/f": "open\n"}.Repository(t)
	testbed.MustGit(t, root, "rm", "-rq", ".")
	shown := use(newReader(root), readArgs{Path: ".", Diff: true}) + use(newReader(root),
		readArgs{Path: "a/f", Diff: true})
	contains(t, shown, "-open")
	lacks(t, shown, canary)

	w := Revision(testbed.Commit(t, root), "HEAD", "HEAD~", "", redact.New())
	defer w.Close()
	shown = use(w.NewReader(nil), readArgs{Path: ".", Diff: true})
	contains(t, shown, "-open")
	lacks(t, shown, canary)
}

func TestAFolderOptsOutOfSomeUses(t *testing.T) {
	root := files{"a/gemini-config.json": `{"explore": false}`, "b/gemini-config.json": `{"auto_consult": false}`,
		"c/gemini-config.json": `{"auto_evidence": "reply"}`}.Repository(t)
	files{"a/f": "in a\n", "b/f": "in b\n", "c/f": "in c\n", "d/f": "in d\n", "b/CLAUDE.md": canary}.Write(t, root)
	folders := func(shown string) string {
		return strings.Join(slices.DeleteFunc(strings.Fields("a b c d"),
			func(dir string) bool { return !strings.Contains(shown, "in "+dir+"\n") }), " ")
	}
	w, search := Folder(root, redact.New()), searchArgs{Pattern: "^in"}
	work := Work{Files: strings.Fields("a/f b/f c/f d/f"), Guidance: true}
	diff, guidance := w.NewReader(nil).Changes(t.Context(), work, maxReadBytes, maxReadBytes)
	lacks(t, guidance.Text, canary)
	equal(t, folders(attach(t, w.NewReader(nil), ".")), "a b c d")
	equal(t, folders(use(w.NewReader(nil), search)), "b c d")
	w.Use = access.Automatic
	equal(t, folders(use(w.NewReader(nil), search)), "c d")
	equal(t, folders(diff.Text), "d")
}

func TestARefusalTellsTheModelNoFullPath(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	files{".claude/settings.json": `{"permissions": {"deny": ["Read(./denied)"]}}`}.Write(t, home)
	root := files{"off/gemini-config.json": `{"enabled": false}`}.Repository(t)
	r := newReader(files{"off/f": "text\n", "denied": "text\n"}.Write(t, root))
	for _, diff := range []bool{false, true} {
		contains(t, use(r, readArgs{Path: "off/f", Diff: diff}), "turned off by off/gemini-config.json")
		contains(t, use(r, readArgs{Path: "denied", Diff: diff}), "by ~/.claude/settings.json")
	}
}

func TestANotebookIsItsCellsSource(t *testing.T) {
	notebook := "{\"cells\": [{\n\"outputs\": [\n{\"text\": \"" + canary +
		"\"}\n],\n\"source\": [\"outputs\", \"plot()\"]}]}\n"
	root := files{".gitattributes": "a.ipynb filter=nbstripout\n"}.Repository(t)
	r := newReader(files{"a.ipynb": notebook, "b.ipynb": notebook, "cut.ipynb": notebook[:60]}.Write(t, root))
	for _, shown := range []string{
		attach(t, r, "*.ipynb"), use(r, searchArgs{Pattern: "CANARY|plot"}), use(r, readArgs{Path: ".", Diff: true}),
	} {
		lacks(t, shown, canary)
		equal(t, strings.Count(shown, `"source": ["outputs", "plot()"]`), 2)
	}
}

func TestOptionalFilesAreSkippedWithANote(t *testing.T) {
	big := strings.Repeat("line\n", 200)
	r := newReader(files{"new.go": "new\n", "old.go": "old\n", ".env": canary, "dir/a": "a\n", "dir/b": big}.Folder(t))
	got, err := r.Attach(t.Context(), Files{
		Required: []string{"new.go"}, Optional: []string{".env", "gone.go", "old.go:9", "dir", "old.go", "dir/a"},
		OptionalSpace: 500,
	})
	testbed.Must(t, err)
	equal(t, strings.Join(got.Kept, " "), "old.go dir/a")
	equal(t, strings.Join(r.FilesRead(), " "), "old.go dir/a new.go")
	contains(t, strings.Join(r.Notes(), "\n"), ".env is a credential", "gone.go does not exist",
		"no lines in that range", "dir/b")
}

func TestRangesShareOneCopy(t *testing.T) {
	root := files{"big.log": strings.Repeat(strings.Repeat("word ", 20)+"\n", 10_000)}.Folder(t)
	allocated := func(ranges int) uint64 {
		var specs []string
		for i := 1; i <= ranges; i++ {
			specs = append(specs, fmt.Sprintf("big.log:%d-%d", 10*i, 10*i+1))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		equal(t, strings.Count(attach(t, Folder(root, redact.New()).NewReader(nil), specs...), "| word"), 2*ranges)
		runtime.ReadMemStats(&after)
		return after.TotalAlloc - before.TotalAlloc
	}
	if one, thirty := allocated(1), allocated(30); thirty > 2*one {
		t.Errorf("one range takes %d bytes, and thirty %d", one, thirty)
	}
}
