package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// TestMakeFixtures runs in the first release's tree: see make.sh.
func TestMakeFixtures(t *testing.T) {
	save := func(name, content string) {
		testbed.Must(t, os.WriteFile(filepath.Join(os.Getenv("FIXTURES"), name), []byte(content), 0o644))
	}
	b := testbed.New(t)
	b.Git("init")
	b.Write("queue.go", "package queue\n")
	b.Run("", "ask", "Which queue?", "--thread", "queue", "-m", "pro", "-f", "queue.go", "--position",
		"Redis streams, für alle")
	server := b.Stdio()
	first := answered(t, server, `{"query":"From a server","context":"Some context"}`)
	answered(t, server, `{"query":"A branch","thread":"side","branch_from":"`+first.ConsultationID+`"}`)
	b.Run(`{"hook_event_name":"Stop","session_id":"s1","last_assistant_message":"`+claudeHedge+`"}`, "hook")
	server.Request("tools/call", `{"name":"toggle_gemini_auto_consult","arguments":{"enable":false}}`)
	server.Close()
	b.Run("", "ask", "The last from the terminal")
	b.Replies(standin.Fail(400, "INVALID_ARGUMENT", "No."))
	b.Run("", "ask", "One that failed")
	save("export.json", b.Run("", "history", "export").Stdout)
	stores, _ := filepath.Glob(filepath.Join(b.State, "history", "*.db"))
	save("store.db", readFile(t, stores[0]))

	b = testbed.New(t)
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
	save("install.txtar", string(txtar.Format(&setUp)))
}
