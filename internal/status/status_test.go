package status

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminiapi"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

func TestAnUnreadableToggleIsNotBlamedOnTheHistory(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	w := &workspace.Workspace{Fixed: new(config.Defaults()), StateDir: t.TempDir()}
	_, err := w.SetAutoConsult(t.Context(), new(true))
	testbed.Must(t, err)
	toggles, _ := filepath.Glob(filepath.Join(w.StateDir, "toggles", "*"))
	for _, file := range toggles {
		testbed.Must(t, os.Remove(file))
		testbed.Must(t, os.Mkdir(file, 0o700))
	}
	engine := geminiapi.Engine{Client: &gemini.Client{}}
	service := consult.New(consult.Options{Engines: map[string]llm.Engine{"": engine}, Workspace: w})
	defer service.Close()

	status := Reporter{Service: service, Workspace: w}.Report(t.Context())
	notes := strings.Join(status.Notes, "\n")
	if status.AutoConsult || !strings.Contains(notes, "the toggle") || strings.Contains(notes, "history") {
		t.Errorf("auto_consult is %v, with the notes:\n%s", status.AutoConsult, notes)
	}
}
