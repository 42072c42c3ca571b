package geminicli

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// filterOutput returns the part of a line of the CLI's stdout that the ACP connection is to see.
// It takes out banners and colour codes. It also handles session updates itself, because
// the SDK drops the connection when a burst of them outruns its queue.
func (p *process) filterOutput(line []byte) []byte {
	start, end := bytes.Index(line, []byte(`{"`)), bytes.LastIndexByte(line, '}')+1
	if start < 0 || end <= start || !bytes.Contains(line, []byte(`"jsonrpc"`)) {
		_, _ = p.stderrTail.Write(line)
		// With no browser to open, the CLI prints this and waits five minutes for a code.
		if bytes.Contains(line, []byte("visit the following URL")) {
			p.stop(errSignIn("its stored sign-in has expired, and it wants a browser"))
		}
		return nil
	}
	var n notification
	if json.Unmarshal(line[start:end], &n) != nil || n.Method != acp.ClientMethodSessionUpdate {
		return append(line[start:end], '\n')
	}
	if s := p.sessionByID(n.Params.SessionID); s != nil {
		s.handleUpdate(n.Params.Update)
	}
	return nil
}

func (s *session) handleUpdate(u update) {
	// The CLI starts a call's id with the tool's name, whatever id the model gave.
	offered := func(tool string) bool { return strings.HasPrefix(u.ToolCallID, tool+"_") }
	if u.Kind == "tool_call" && !slices.ContainsFunc(s.profile.toolNames(), offered) {
		s.process.stop(errUnsafe("started a tool that it was not given (" + u.Title + ")"))
		return
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.active == nil {
		return
	}
	emit := func(kind llm.EventKind, text string) { s.active.on(llm.Event{Kind: kind, Text: text}) }
	if u.Meta.Retry || u.Meta.Reset {
		s.active.answered.Store(false)
		emit(llm.ResetEvent, "")
	}
	var chunk struct{ Text string }
	// Only the content of a chunk has text.
	_ = json.Unmarshal(u.Content, &chunk)
	switch u.Kind {
	case "agent_message_chunk":
		s.active.answered.CompareAndSwap(false, strings.TrimSpace(chunk.Text) != "")
		emit(llm.TextEvent, chunk.Text)
	case "agent_thought_chunk":
		emit(llm.ThoughtEvent, chunk.Text)
	case "tool_call":
		s.active.answered.Store(false)
		emit(llm.ToolEvent, "")
		if offered(searchTool) {
			emit(llm.StatusEvent, u.Title)
		}
	}
}

// A tail keeps the last few kilobytes written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(data []byte) (int, error) {
	const kept = 16 << 10
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.data = append(t.data, data...); len(t.data) > kept {
		// Only whole lines are kept, because the redactor would not recognise half of a secret.
		_, rest, _ := bytes.Cut(t.data[len(t.data)-kept:], []byte("\n"))
		t.data = bytes.Clone(rest)
	}
	return len(data), nil
}
