package geminicli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// A messageReader reads the lines that filter lets through.
type messageReader struct {
	lines   *bufio.Reader
	filter  func(line []byte) []byte
	pending []byte
}

func (r *messageReader) Read(buffer []byte) (int, error) {
	for len(r.pending) == 0 {
		line, err := r.lines.ReadBytes('\n')
		r.pending = r.filter(line)
		if err != nil && len(r.pending) == 0 {
			return 0, err
		}
	}
	n := copy(buffer, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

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
	if u.Kind == "tool_call" && !slices.ContainsFunc(s.room.toolNames(), offered) {
		s.process.stop(errUnsafe("started a tool that it was not given (" + u.Title + ")"))
		return
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.active == nil {
		return
	}
	for _, event := range u.events() {
		switch {
		case event.Kind == llm.TextEvent && strings.TrimSpace(event.Text) != "":
			s.active.answered.Store(true)
		case event.Kind == llm.ToolEvent, event.Kind == llm.ResetEvent:
			s.active.answered.Store(false)
		}
		s.active.on(event)
	}
}

func (u update) events() []llm.Event {
	var events []llm.Event
	if u.Meta.Retry || u.Meta.Reset {
		events = append(events, llm.Event{Kind: llm.ResetEvent})
	}
	var chunk struct{ Text string }
	_ = json.Unmarshal(u.Content, &chunk) // only chunks have text
	switch u.Kind {
	case "agent_message_chunk":
		events = append(events, llm.Event{Kind: llm.TextEvent, Text: chunk.Text})
	case "agent_thought_chunk":
		events = append(events, llm.Event{Kind: llm.ThoughtEvent, Text: chunk.Text})
	case "tool_call":
		tool, _, _ := strings.Cut(u.ToolCallID, "__")
		events = append(events, llm.Event{Kind: llm.ToolEvent, Text: tool})
		if strings.HasPrefix(u.ToolCallID, searchTool) {
			events = append(events, llm.Event{Kind: llm.StatusEvent, Text: u.Title})
		}
	}
	return events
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
		// Whole lines only, so that a secret is not cut where it can no longer be recognised.
		_, rest, _ := bytes.Cut(t.data[len(t.data)-kept:], []byte("\n"))
		t.data = bytes.Clone(rest)
	}
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return strings.TrimSpace(string(t.data))
}
