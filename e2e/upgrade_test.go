package e2e

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// released reads what the first release wrote. make.sh, in that folder, says how.
func released(t *testing.T, name string) string {
	return readFile(t, filepath.Join("testdata", "released", name))
}

func TestTheReleasedStoreOpensWhole(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Git("init")
	sum := sha256.Sum256([]byte(b.Project))
	b.Write(filepath.Join(b.State, "history", fmt.Sprintf("%x.db", sum[:12])), released(t, "store.db"))

	if out := b.Run("", "history", "export"); out.Stdout != released(t, "export.json") || out.Stderr != "" {
		t.Errorf("the export differs from the release's: %+v", out)
	}
	wantIn(t, b.Run("", "status", "--json").Stdout, `"auto_consult": false`, `"total_consultations": 6`,
		`"auto_consultations": 1`)
	wantIn(t, b.Run("", "history", "search", "fur").Stdout, "queue")

	b.Run("", "ask", "-c", "And?")
	wantIn(t, b.Last().Text(), "The last from the terminal")
	b.Run("", "ask", "--thread", "side", "And?")
	wantIn(t, b.Last().Text(), "From a server", "A branch")
	b.Run("", "ask", "--thread", "queue", "And?")
	wantIn(t, b.Last().Model+b.Last().Text(), "pro", "Redis streams, für alle")
}

func TestTheReleasedExportImportsWhole(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	export := released(t, "export.json")
	wantIn(t, b.Run(export, "history", "import").Stdout, "Imported 6 consultations")
	if again := b.Run("", "history", "export").Stdout; again != export {
		t.Errorf("it came back as %s", again)
	}
}

func TestTheReleasedSetUpKeepsWorking(t *testing.T) {
	t.Parallel()
	t.Run("first", func(t *testing.T) { checkEarlierSetUp(t, released(t, "install.txtar")) })
	t.Run("second", func(t *testing.T) { checkEarlierSetUp(t, secondRelease(t, "install.txtar")) })
}

// checkEarlierSetUp runs the real Claude Code with the files that an earlier release's install wrote.
func checkEarlierSetUp(t *testing.T, archive string) {
	b := dissentingBed(t)
	b.Git("init")
	here := strings.NewReplacer("@BINARY@", testbed.Binary(t), "@PROJECT@", b.Project, "@HOME@", b.Home)
	for _, file := range txtar.Parse([]byte(here.Replace(archive))).Files {
		b.Write(file.Name, string(file.Data))
	}
	wantIn(t, b.Run("", "status", "--json").Stdout, `"auto_consult_wired": true`)
	_, requests := claudeSession(t, b, claudeQuestion, nil, claudeTurn{text: claudeHedge}, claudeTurn{text: "Done."})
	wantGeminiAsked(t, b, 1)
	wantIn(t, requests[1], geminiDissent)

	// Installing again replaces the old hook, and uninstalling leaves none.
	settings := filepath.Join(b.Project, ".claude", "settings.local.json")
	b.Run("", "install")
	if n := strings.Count(readFile(t, settings), `"on_claude_stop"`); n != 1 {
		t.Errorf("the Stop hook is there %d times", n)
	}
	b.Run("", "install", "--uninstall")
	wantNotIn(t, readFile(t, filepath.Join(b.Home, ".claude.json")), "--claude-hook")
	wantIn(t, b.Run("", "status", "--json").Stdout, `"auto_consult_wired": false`)
}

// secondRelease reads what the second release wrote. make.sh, in that folder, says how.
func secondRelease(t *testing.T, name string) string {
	return readFile(t, filepath.Join("testdata", "second-release", name))
}

func TestTheSecondReleasesStateOpensWhole(t *testing.T) {
	b, repo, run := verifyingBed(t)
	named := func(path string) string {
		sum := sha256.Sum256([]byte(path))
		return fmt.Sprintf("%x", sum[:12])
	}
	store := filepath.Join(b.State, "history", named(repo.Dir)+".db")
	b.Write(store, secondRelease(t, "store.db"))
	b.Write(store+"-wal", secondRelease(t, "store.db-wal"))
	b.Write(filepath.Join(b.State, "toggles", named(filepath.Join(repo.Dir, ".git"))), secondRelease(t, "toggle"))
	if len(filesHolding(b, "OF-THE-KILLED")) == 0 {
		t.Fatal("the fixture holds no temporary conversation")
	}

	if out := b.Run("", "history", "export"); out.Stdout != secondRelease(t, "export.json") || out.Stderr != "" {
		t.Errorf("the export differs from the release's: %+v", out)
	}
	if files := filesHolding(b, "OF-THE-KILLED"); len(files) > 0 {
		t.Errorf("a killed server's conversation is left in %q", files)
	}
	wantIn(t, b.Run("", "status", "--json").Stdout, `"auto_consult": false`, `"total_consultations": 8`)
	b.Say("Yes.")
	b.Run("", "ask", "-c", "And?")
	wantIn(t, b.Last().Text(), "The last from the terminal")
	b.Run("", "ask", "--thread", "queue", "And?")
	wantIn(t, b.Last().Model+b.Last().Text(), "pro", "Which queue?", "And its consumers?")
	b.Run("", "ask", "--thread", "unlogged", "And?")
	wantIn(t, b.Last().Text(), "Kept to be continued")
	if report := run(0, 1); len(report.Dismissed) != 1 {
		t.Errorf("the dismissal was lost: %+v", report)
	}
}

func TestTheSecondReleasesExportBringsItsDismissals(t *testing.T) {
	b, _, run := verifyingBed(t)
	export := secondRelease(t, "export.json")
	wantIn(t, b.Run(export, "history", "import").Stdout, "Imported 7 consultations")
	if again := b.Run("", "history", "export").Stdout; again != export {
		t.Errorf("it came back as %s", again)
	}
	if report := run(0, 1); len(report.Dismissed) != 1 {
		t.Errorf("the dismissal was lost: %+v", report)
	}
}
