package e2e

import (
	"io"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"

	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	escapeKey  = "\x1b"
	planDialog = "Would you like to proceed?"
)

// A screen is Claude Code under a terminal.
type screen struct {
	t        *testing.T
	keyboard io.Writer

	mu       sync.Mutex
	terminal *vt.Emulator
}

// skipOnboarding answers Claude Code's first-run questions, unless it has its settings already.
func skipOnboarding(b *testbed.Bed) {
	if path := filepath.Join(b.Home, ".claude.json"); !paths.Exists(path) {
		b.Write(path, `{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["dummy"]},
			"projects":{`+testbed.JSON(b.Project)+`:{"hasTrustDialogAccepted":true}}}`)
	}
}

// claudeOnScreen starts Claude Code as one who has been through its first-run questions.
func claudeOnScreen(t *testing.T, b *testbed.Bed, api *messagesAPI, args ...string) *screen {
	const columns, rows = 140, 200 // tall, so that nothing scrolls away
	skipOnboarding(b)
	cmd := claudeCommand(t, b, api, args...)
	// The emulator takes a byte of the title's first character for the title's end.
	cmd.Env = append(cmd.Env, "TERM=xterm-256color",
		"CLAUDE_CODE_DISABLE_TERMINAL_TITLE=1", "GEMINI_AUTO_HEADLESS=false")
	tty, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: columns, Rows: rows})
	testbed.Must(t, err)
	s := &screen{t: t, keyboard: tty, terminal: vt.NewEmulator(columns, rows)}
	go func() { _, _ = io.Copy(s, tty) }()
	go func() { _, _ = io.Copy(tty, s.terminal) }() // the terminal's answers to queries
	t.Cleanup(func() {
		if t.Failed() || testing.Verbose() {
			t.Log("\n" + s.String())
		}
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = tty.Close()
		_ = cmd.Wait()
	})
	s.waitFor("❯")
	return s
}

func (s *screen) Write(output []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terminal.Write(output)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.TrimSpace(s.terminal.String())
}

// waitFor ignores where lines are wrapped.
func (s *screen) waitFor(texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		testbed.Eventually(s.t, "the screen shows "+text, func() bool {
			time.Sleep(20 * time.Millisecond)
			return strings.Contains(strings.Join(strings.Fields(s.String()), " "), text)
		})
	}
}

func (s *screen) press(keys string) {
	_, err := io.WriteString(s.keyboard, keys)
	testbed.Must(s.t, err)
}

// approve presses Enter until the dialog, which ignores keys at first, has closed.
func (s *screen) approve() {
	s.t.Helper()
	testbed.Eventually(s.t, "the dialog closes", func() bool {
		s.press("\r")
		time.Sleep(200 * time.Millisecond)
		return !strings.Contains(s.String(), planDialog)
	})
}

// say types a prompt, and sends it once it shows: typed at once, Enter would count as pasted.
func (s *screen) say(prompt string) {
	s.t.Helper()
	s.press(prompt)
	s.waitFor("❯ " + prompt)
	s.press("\r")
}
