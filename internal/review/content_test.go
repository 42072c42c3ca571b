package review

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/change"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func notebook(source, output string) string {
	return fmt.Sprintf(`{
 "cells": [
  {
   "cell_type": "code",
   "outputs": [
    {"data": {"image/png": %q}}
   ],
   "source": [
    "import numpy\n",
    %q
   ]
  }
 ],
 "metadata": {"widgets": %[1]q}
}
`, output, source)
}

func TestANotebookIsReviewedByItsSource(t *testing.T) {
	plot := strings.Repeat("hush", 15_000)
	repo := rt.NewRepo(t).Write("a.ipynb", notebook("plot(1)", plot), "rerun.ipynb", notebook("same()", "hush"))
	repo.Commit("first")
	repo.Write("a.ipynb", notebook("plot(2)", plot+"hush"), "rerun.ipynb", notebook("same()", "hush "+token),
		"flat.ipynb", strings.ReplaceAll(notebook("flat()", plot), "\n", ""))
	repo.Git("add", "--all")
	for _, c := range []*change.Change{
		local(t, repo, change.Selection{}), patch(t, repo.Dir, repo.Git("diff", "--cached")),
	} {
		model := rt.Saying(rt.Bug("a.ipynb", 1, "plot(2)", "It is wrong"))
		has(t, run(t, model, c).Text(false), "a.ipynb:10: high", "rerun.ipynb: no cell's source changed",
			"rerun.ipynb:6: critical", "its cells' source")
		has(t, model.Sent(), `+10|    "plot(2)"`, "import numpy", "flat()")
		lacks(t, model.Sent(), "hush")
	}
}

func TestAFileUnderAFilterIsNotSent(t *testing.T) {
	repo := rt.NewRepo(t).Write(".gitattributes", "*.ipynb filter=strip\n*.ini filter=strip\n*.csv filter=lfs\n",
		"a.ini", "a = 1\n")
	repo.Git("config", "filter.strip.clean", "sed s/hush//g")
	repo.Commit("first")
	repo.Write("n.ipynb", notebook("plot()", "hush"), "a.ini", "a = 2 hush\n", "big.csv", "hush\n")
	model := rt.Saying()
	has(t, run(t, model, local(t, repo, change.Selection{})).Text(false), "a.ini: under a git filter",
		"big.csv: a large file")
	has(t, model.Sent(), "plot()")
	lacks(t, model.Sent(), "hush")
}

func TestOddContentDoesNotCostTheRestOfAFile(t *testing.T) {
	data := "data = '" + strings.Repeat("ab ", 20_000) + "'\n"
	repo := rt.NewRepo(t).Write("a.py", data+"old()\n", "latin.py", "gr\xf6\xdfe = 1\n")
	repo.Commit("first")
	repo.Write("a.py", data+"boom()\n", "latin.py", "gr\xfc\xdfe = 1\n")
	model := rt.Saying()
	has(t, run(t, model, local(t, repo, change.Selection{})).Text(false), "latin.py was sent with \ufffd")
	has(t, model.Sent(), "[…]\n-2|old()\n+2|boom()")
}

func TestWorkElsewhereIsPointedTo(t *testing.T) {
	library := rt.NewRepo(t).Write("lib.go", "first\n")
	library.Commit("first")
	repo := rt.NewRepo(t)
	repo.Git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", library.Dir, "lib")
	repo.Commit("first")
	result := func() string { return run(t, rt.Saying(), local(t, repo, change.Selection{})).Text(false) }
	lacks(t, result(), "submodule")

	repo.Write("lib/lib.go", "edited\n")
	has(t, result(), "lib: a submodule with uncommitted work")
	lacks(t, result(), "Nothing is uncommitted")
	_, err := change.Local(t.Context(), repo.Dir, change.Selection{Paths: []string{"lib/lib.go"}})
	has(t, explained(err), "lies in a submodule")
}

func TestAPartialCloneDownloadsWhatItLacks(t *testing.T) {
	repo := rt.NewRepo(t).Write("a.go", "first\n", "AGENTS.md", "The old rule\n")
	repo.Git("config", "uploadpack.allowFilter", "true")
	repo.Git("config", "uploadpack.allowAnySHA1InWant", "true")
	repo.Commit("first")
	repo.Git("switch", "--quiet", "--create", "feature")
	repo.Write("a.go", "second\n", "AGENTS.md", "The new rule\n").Commit("second")
	clone, s := repo.Clone("--filter=blob:none"), change.Selection{Base: "origin/main"}

	ran := filepath.Join(t.TempDir(), "ran")
	clone.Git("config", "remote.origin.uploadpack", "touch "+ran+";")
	_, err := change.Local(t.Context(), clone.Dir, s)
	has(t, explained(err), "would run its remote.origin.uploadpack", "git diff")
	if _, err := os.Stat(ran); err == nil {
		t.Error("a configured command ran")
	}
	clone.Git("config", "--unset", "remote.origin.uploadpack")
	has(t, sent(t, local(t, clone, s)), "-1|first\n+1|second", "> The old rule")
}

func TestRulesHideAPatchHoweverItIsPrefixed(t *testing.T) {
	repo := rt.NewRepo(t).Write(".geminiignore", "/conf/private/\n", "conf/private/x.md", "hush\n", "src/x.md",
		"open\n")
	repo.Commit("first")
	absolute := filepath.Join(repo.Dir, "conf/private/x.md")
	for _, names := range [][2]string{
		{"old/conf/private/x.md", "new/conf/private/x.md"}, {"/tmp/v1/conf/private/x.md", "../v2/conf/private/x.md"},
		{absolute, absolute},
		{"a/private/x.md", "b/private/x.md"}, {"a/x.md", "b/x.md"}, {"old/x.md", "new/x.md"},
		{"conf/private/x.md", "copy.md"},
		{"./conf//private/x.md.orig", "./conf//private/x.md"}, {"old/conf/private/gone.md", "/dev/null"},
	} {
		for _, hunk := range []string{"@@ -1 +1 @@\n-was\n+hush\n", "@@ -1 +1 @@\n-hush, once\n+hush, again\n"} {
			if names[1] == "/dev/null" {
				hunk = "@@ -1 +0,0 @@\n-hush\n"
			}
			model := rt.Saying()
			has(t, run(t, model, patch(t, repo.Dir, "--- "+names[0]+"\n+++ "+names[1]+"\n"+hunk)).Text(false),
				"ignored by .geminiignore")
			lacks(t, model.Sent(), "hush")
		}
	}
	// These can only be the namesake that is not ignored.
	for _, header := range []string{"--- a/x.md\n+++ b/x.md\n", "--- old/x.md\n+++ new/x.md\n"} {
		has(t, sent(t, patch(t, repo.Dir, header+"@@ -1 +1 @@\n-was\n+open\n")), "+1|open")
	}
	has(t, sent(t, patch(t, repo.Dir, "--- a/src/x.md\n+++ b/src/x.md\n@@ -1 +1 @@\n-long\n+ago\n")), "+1|ago")
}

func TestAScriptWithNULBytesIsReviewed(t *testing.T) {
	t.Parallel()
	// With more NUL bytes than lines and no extension, only the shebang shows that the file is code.
	padding := strings.Repeat("\x00", 100)
	repo := branch(t, "old", "#!/bin/sh\nfine\n")
	repo.Write("old", "#!/bin/sh\nbang\n"+padding, "new", "#!/bin/sh\nboom\n"+padding, "blob", "hush\n"+padding)
	check := func(changes ...*change.Change) {
		for _, c := range changes {
			model := rt.Saying()
			has(t, run(t, model, c).Text(false), "2 files reviewed", "new has NUL bytes", "blob: binary")
			has(t, model.Sent(), "-2|fine\n+2|bang\n", "+2|boom\n")
			lacks(t, model.Sent(), "\x00", "hush")
		}
	}
	check(local(t, repo, uncommitted))
	repo.Commit("second")
	check(bothWays(t, repo)...)
}
