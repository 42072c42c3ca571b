package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestAFollowUpKeepsItsModelAndFiles(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Git("init")
	b.Write("logs/crash.log", "skipped\nOLD-LOG\n")
	b.Write("logs/hidden.txt", "HIDDEN-LATER\n")
	gone := b.Write("logs/gone.txt", "GONE-LATER\n")
	outside := b.Write(filepath.Join(b.Home, "notes.txt"), "OUTSIDE\n")
	first := b.Command("ask", "Why?", "--thread", "t", "-m", "pro", "-f", "crash.log:2", "-f", "hidden.txt",
		"-f", "gone.txt", "-f", outside)
	first.Dir = filepath.Join(b.Project, "logs")
	b.Finish(first, "")
	pro := b.Last().Model
	wantIn(t, pro, "pro")

	b.Write("logs/crash.log", "skipped\nNEW-LOG\n")
	b.Write(".geminiignore", "hidden.txt\n")
	testbed.Must(t, os.Remove(gone))
	server := b.Stdio()
	result := answered(t, server, `{"query":"And?","thread":"t"}`)
	wantIn(t, b.Last().Model+b.Last().Text(), pro, "NEW-LOG", `<answer model="`+pro)
	wantNotIn(t, b.Last().Text(), "OUTSIDE", "-LATER", "skipped")
	wantIn(t, notes(result), "notes.txt", "hidden.txt", "gone.txt")

	b.Run("", "ask", "-c", "-m", "flash", "And you?")
	wantIn(t, b.Last().Model, "flash")
	wantIn(t, b.Last().Text(), "NEW-LOG", "OUTSIDE", `<answer model="`+pro)

	// An export cannot make another store read a file outside its project.
	export := b.Run("", "history", "export").Stdout
	b.Setenv("GEMINI_STATE_DIR=" + filepath.Join(b.Home, "other"))
	b.Run(export, "history", "import")
	wantIn(t, b.Run("", "ask", "--thread", "t", "Still?").Stderr, "notes.txt")
	wantIn(t, b.Last().Text(), "NEW-LOG")
	wantNotIn(t, b.Last().Text(), "OUTSIDE")
}

func TestAThreadClearedMeanwhileStaysEmpty(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	server := b.Stdio()
	for _, tt := range []struct {
		clear  string
		stored bool
	}{{"--thread=t", false}, {"--all", false}, {"--thread=other", true}} {
		b.Script(func(*standin.Request) standin.Reply {
			_ = b.Command("history", "clear", tt.clear).Run()
			return standin.Reply{Text: "LATE-ANSWER"}
		})
		result := answered(t, server, `{"query":"q","thread":"t"}`)
		stored := strings.Contains(b.Run("", "history", "export").Stdout, "LATE-ANSWER")
		if stored != tt.stored || strings.Contains(notes(result), "was cleared") == stored {
			t.Errorf("%s: stored %v, with the notes %q", tt.clear, stored, result.Notes)
		}
	}
}

func TestContinueNeverSkipsAnAnswerThatWasNotStored(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Run("", "ask", "Logged")
	b.Setenv("GEMINI_LOG_CONSULTATIONS=false")
	b.Run("", "ask", "UNLOGGED-1")
	result := testbed.Decode[consult.Result](t, b.Run("", "ask", "-c", "--json", "And?").Stdout)
	if result.Error == nil || result.Error.Kind != "not_found" {
		t.Errorf("got %+v", result)
	}
	b.Run("UNLOGGED-2\nUNLOGGED-3\n", "chat")
	wantIn(t, b.Last().Text(), "UNLOGGED-2", "UNLOGGED-3")
	if files := filesHolding(b, "UNLOGGED-"); len(files) > 0 {
		t.Errorf("text is left in %q", files)
	}
}
