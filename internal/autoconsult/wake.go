package autoconsult

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Only a command hook can wake Claude, and only the server holds the conversation. So each Stop runs two hooks. The
// server answers its hook at once, and later posts one message for the turn, which is empty if there is nothing to
// say. The command hook runs in the background, and does nothing but wait for that message.

// WakeCode is the exit code with which the waiting command asks for Claude to be woken. The hook's shell turns it
// into the 2 that Claude Code wants. The command cannot use 2 itself, because a Go program that panics exits with 2.
const WakeCode = 42

// mailbox returns the file for a turn's message. It does not depend on our settings, because the server may have
// been given other settings than the command.
func mailbox(e Event) (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "gemini-consult", "wake", text.Digest(e.SessionID, e.PromptID)), err
}

func post(e Event, message string) error {
	path, err := mailbox(e)
	if err != nil {
		return err
	}
	if err := tidyFolder(filepath.Dir(path)); err != nil {
		return err
	}
	return paths.Replace(path, []byte(message), 0)
}

// Wait returns the text with which to wake Claude after a Stop event, or "". It gives up when the longest
// auto_timeout has passed.
func Wait(ctx context.Context, e Event) string {
	ctx, cancel := context.WithTimeout(ctx, config.MaxAutoTimeout+5*time.Second)
	defer cancel()
	path, err := mailbox(e)
	for err == nil && !e.Active {
		// If two hooks wait for one turn, only one of them can remove the file.
		if message, err := os.ReadFile(path); err == nil && os.Remove(path) == nil {
			return string(message)
		}
		err = llm.Sleep(ctx, 50*time.Millisecond)
	}
	return ""
}
