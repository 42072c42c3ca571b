package window

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func changedProject(t *testing.T) string {
	root := files{
		".geminiignore": "/private\n", ".gitattributes": "*.cfg filter=strip\n*.ipynb filter=strip\n",
		"a.go": "one\ntwo\n", "gone.go": "farewell\n", "key.txt": key, "same.go": "same\n", "local.yml": canary + "\n",
		"private/moved.md": strings.Repeat(canary+" moves\n", 9), "private/b.md": "old\n",
	}.Repository(t)
	testbed.MustGit(t, root, "config", "filter.strip.clean", "touch ran")
	testbed.Must(t, os.Remove(filepath.Join(root, "gone.go")))
	testbed.Must(t, os.Rename(filepath.Join(root, "private/moved.md"), filepath.Join(root, "moved.md")))
	return files{
		"a.go": "one\n2\n", "src/new.go": "auth = " + token + "\n", "same.go": "same\n",
		"private/b.md": canary, ".env": canary, "a.cfg": canary,
		"key.txt": strings.Replace(key, "MIIE", "MIIF", 1), "link": "-> private/b.md",
		"n.ipynb": `{"cells": [{"outputs": ["` + canary + `"], "source": ["plot()"]}]}`,
	}.Write(t, root)
}

func TestUncommitted(t *testing.T) {
	root := changedProject(t)
	w := Folder(root, redact.New())
	uncommitted := func(maxBytes int, paths ...string) Evidence {
		diff, _ := w.NewReader(nil).Changes(t.Context(), Work{Files: paths}, maxBytes, 0)
		return diff
	}
	all := uncommitted(10_000, ".")
	equal(t, strings.Join(all.Files, " "), "a.go gone.go key.txt link n.ipynb src/new.go")
	contains(t, all.Text, "--- a/a.go\n+++ b/a.go\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n", "-farewell", "plot()",
		"+auth = [REDACTED")
	lacks(t, all.Text, canary, token, "MII")
	equal(t, all.Redactions > 1, true)
	contains(t, all.Notes[0], "private/b.md", ".env", "a.cfg (under a git filter", "moved.md")
	if _, err := os.Stat(filepath.Join(root, "ran")); err == nil {
		t.Error("a filter ran")
	}
	for path, want := range map[string]string{
		filepath.Join(root, "a.go"): "a.go", "src": "src/new.go", "moved.md": "", "../elsewhere": "",
	} {
		some := uncommitted(10_000, path)
		equal(t, strings.Join(some.Files, " "), want)
	}

	files{"big.go": strings.Repeat("a line\n", 5000)}.Write(t, root)
	cut := uncommitted(2000, "big.go", "src")
	contains(t, cut.Text+cut.Notes[0], "+a line", "+auth", "the end of big.go did not fit")
	if len(cut.Text) > 2000 {
		t.Errorf("got %d bytes", len(cut.Text))
	}
}

func TestToolsShowTheChange(t *testing.T) {
	root := changedProject(t)
	testbed.MustGit(t, root, "rm", "-q", "--cached", "local.yml")
	r := Folder(files{".gitignore": "local.yml\n"}.Write(t, root), redact.New()).NewReader(nil)
	contains(t, use(r, readArgs{Path: "a.go", Diff: true}), "-two\n+2\n")
	equal(t, strings.Join(r.FilesRead(), " "), "a.go")
	contains(t, use(r, readArgs{Path: "gone.go", Diff: true}), "-farewell")
	for _, name := range []string{"private/moved.md", "local.yml", "key.txt", "."} {
		lacks(t, use(r, readArgs{Path: name, Diff: true}), canary, keyRow)
	}

	testbed.Commit(t, files{"a.go": "one\nthree\n", ".gitattributes": ""}.Write(t, root))
	w := Revision(root, "HEAD", "HEAD~", "", redact.New())
	defer w.Close()
	contains(t, use(w.NewReader(nil), readArgs{Path: "a.go", Diff: true}), "-two\n+three\n")
}

func TestADiffIgnoresUntrackedFilesBesideIt(t *testing.T) {
	root := changedProject(t)
	many := files{}
	for i := range 5001 {
		many[fmt.Sprint("build/", i)] = ""
	}
	r := newReader(many.Write(t, root))
	contains(t, use(r, readArgs{Path: "a.go", Diff: true}), "-two\n+2\n")
	contains(t, use(r, readArgs{Path: "src", Diff: true}), "+auth = [REDACTED")
	moved := use(r, readArgs{Path: "moved.md", Diff: true})
	contains(t, moved, "(as private/moved.md)")
	lacks(t, moved, canary)
	contains(t, use(r, readArgs{Path: "build", Diff: true}), "5001 files are untracked")
}

func TestAFileMovedIntoHidingIsNotShownAsDeleted(t *testing.T) {
	root := files{".geminiignore": "/private\n", "private/a": "", "open.md": canary + "\n"}.Repository(t)
	testbed.Must(t, os.Rename(filepath.Join(root, "open.md"), filepath.Join(root, "private/open.md")))
	got := use(newReader(root), readArgs{Path: "open.md", Diff: true})
	contains(t, got, "ignored by .geminiignore")
	lacks(t, got, canary)
}

func TestASimilarFileDoesNotRevealOneThatMovedIntoHiding(t *testing.T) {
	ordinary := strings.Repeat("an ordinary line\n", 20)
	root := files{".geminiignore": "/private\n", "private/a": "", "src/a.md": ordinary + canary + "\n"}.Repository(t)
	testbed.Must(t, os.Rename(filepath.Join(root, "src/a.md"), filepath.Join(root, "private/b.md")))
	files{"src/stub.md": ordinary + "stub\n"}.Write(t, root)
	got := use(newReader(root), readArgs{Path: "src", Diff: true})
	contains(t, got, "(as private/b.md)")
	lacks(t, got, canary)
}

func TestACopyDoesNotRevealAFileThatMovedOutOfHiding(t *testing.T) {
	content := strings.Repeat("an ordinary line\n", 20) + canary + "\n"
	root := files{".geminiignore": "/private\n", "private/a.md": content, "src/old.md": "old\n"}.Repository(t)
	testbed.Must(t, os.Rename(filepath.Join(root, "private/a.md"), filepath.Join(root, "private/a.md.bak")))
	testbed.Must(t, os.Remove(filepath.Join(root, "src/old.md")))
	files{"src/a.md": content + "edit\n"}.Write(t, root)
	for _, name := range []string{"src", "src/a.md"} {
		got := use(newReader(root), readArgs{Path: name, Diff: true})
		contains(t, got, "(as private/a.md)")
		lacks(t, got, canary)
	}
}

func TestAHiddenCopyDoesNotWithholdAFileThatStays(t *testing.T) {
	content := strings.Repeat("an ordinary line\n", 20)
	root := files{".geminiignore": "/private\n", "src/a.md": content, "src/old.md": "old\n"}.Repository(t)
	testbed.Must(t, os.Remove(filepath.Join(root, "src/old.md")))
	files{"src/a.md": content + "edit\n", `private/a\`: content}.Write(t, root)
	contains(t, use(newReader(root), readArgs{Path: "src", Diff: true}), "+edit\n")
}

func TestGuidance(t *testing.T) {
	root := files{
		".geminiignore": "private/\n", "private/p.md": canary, "other/AGENTS.md": canary, "docs/quoted.md": canary,
		"AGENTS.md": "Root rule. See @docs/style.md, @private/p.md, @../out.md and `@docs/quoted.md`. Ask @someone.",
		"CLAUDE.md": "-> AGENTS.md", "docs/style.md": "Style rule " + token + "\n@../AGENTS.md\n@./deep.md",
		"docs/deep.md":  "Deep rule",
		"api/GEMINI.md": "API rule", "api/v1/CLAUDE.md": "V1 rule", "REVIEW.md": "Review rule",
	}.Repository(t)
	w := Folder(root, redact.New())
	got := w.Guidance(t.Context(), []string{filepath.Join(root, "api/v1"), "/elsewhere"}, 10_000)
	equal(t, strings.Join(got.Files, " "), "CLAUDE.md docs/style.md docs/deep.md api/GEMINI.md api/v1/CLAUDE.md")
	contains(t, got.Text, "From api/GEMINI.md, for the files in api/:\n\nAPI rule")
	lacks(t, got.Text, canary, token)
	contains(t, fmt.Sprint(got.Notes), "private/p.md", "out.md")
	contains(t, w.Guidance(t.Context(), nil, 10_000, "REVIEW.md").Text, "Review rule", "Root rule")
}
