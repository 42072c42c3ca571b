package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// TestMakeFixtures runs in the second release's tree: see make.sh.
func TestMakeFixtures(t *testing.T) {
	save := func(name, content string) {
		testbed.Must(t, os.WriteFile(filepath.Join(os.Getenv("FIXTURES"), name), []byte(content), 0o644))
	}
	b, _, run := verifyingBed(t)
	run(0, 0, "--dismiss", run(3, 2).Findings[0].ID)

	b.Say("Redis streams.")
	b.Run("", "ask", "Which queue?", "--thread", "queue", "-m", "pro")
	b.Run("", "ask", "And its consumers?", "--thread", "queue")
	b.Run("", "ask", "Which cache?", "--thread", "cache")
	b.Setenv("GEMINI_LOG_CONSULTATIONS=false")
	b.Run("", "ask", "Kept to be continued", "--thread", "unlogged")
	b.Setenv("GEMINI_LOG_CONSULTATIONS=true")
	b.Run("", "ask", "The last from the terminal")
	b.Run("", "toggle", "off")
	save("export.json", b.Run("", "history", "export").Stdout)

	// A killed server leaves a conversation that was not to be logged.
	b.Setenv("GEMINI_LOG_CONSULTATIONS=false")
	server := b.Command()
	answered(t, testbed.Connect(t, server).Initialize(), `{"query":"OF-THE-KILLED"}`)
	stores, _ := filepath.Glob(filepath.Join(b.State, "history", "*.db"))
	save("store.db", readFile(t, stores[0]))
	save("store.db-wal", readFile(t, stores[0]+"-wal"))
	toggles, _ := filepath.Glob(filepath.Join(b.State, "toggles", "*[0-9a-f]"))
	save("toggle", readFile(t, toggles[0]))
}

func TestMakeFixturesOfAPullRequest(t *testing.T) {
	w := newReviewWorkflow(t, false, "tax.go", "tax()\n")
	useEngine(w.Bed, "api")
	w.hub.Writers = []string{"boss"}
	w.Say(rt.Answer(reviewBug(), rt.Bug("tax.go", 1, "tax()", "Tax is charged twice")))
	reviewEnds(t, w.Run("", "review", "--post"), 0)
	w.hub.Reply(w.hub.Inline[0].GetID(), "boss", "This is intentional.")
	reviewEnds(t, w.Run("", "review", "--post"), 0)
	w.Write(filepath.Join(os.Getenv("FIXTURES"), "summary.md"), w.hub.Comments[0].GetBody())
	w.Write(filepath.Join(os.Getenv("FIXTURES"), "thread.md"), w.hub.Inline[0].GetBody())
}

func TestMakeFixturesOfAnInstall(t *testing.T) {
	b := testbed.New(t)
	b.Git("init")
	b.Run("", "install")
	general := strings.NewReplacer(testbed.Binary(t), "@BINARY@", b.Project, "@PROJECT@", b.Home, "@HOME@")
	var setUp txtar.Archive
	for _, top := range []string{filepath.Join(b.Home, ".claude.json"), filepath.Join(b.Project, ".claude")} {
		testbed.Must(t, filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				setUp.Files = append(setUp.Files, txtar.File{
					Name: general.Replace(path), Data: []byte(general.Replace(readFile(t, path))),
				})
			}
			return err
		}))
	}
	b.Write(filepath.Join(os.Getenv("FIXTURES"), "install.txtar"), string(txtar.Format(&setUp)))
}
