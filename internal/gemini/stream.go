package gemini

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"sync"

	acp "github.com/coder/acp-go-sdk"
)

// A listener hears what a messageReader keeps from the ACP connection.
type listener interface {
	update(sessionID string, u update)
	heard(noise []byte)
}

// A messageReader turns the CLI's stdout into clean ACP. It takes out banners
// and colour codes. It also takes out session updates, because the SDK drops
// the connection when a burst of them outruns its queue.
type messageReader struct {
	lines    *bufio.Reader
	listener listener
	pending  []byte
}

func newMessageReader(stdout io.Reader, l listener) *messageReader {
	return &messageReader{lines: bufio.NewReaderSize(stdout, 64<<10), listener: l}
}

func (r *messageReader) Read(buffer []byte) (int, error) {
	for len(r.pending) == 0 {
		line, err := r.lines.ReadBytes('\n')
		if r.pending = r.sift(line); err != nil && len(r.pending) == 0 {
			return 0, err
		}
	}
	n := copy(buffer, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// sift returns the part of line that the connection is to see.
func (r *messageReader) sift(line []byte) []byte {
	start, end := bytes.Index(line, []byte(`{"`)), bytes.LastIndexByte(line, '}')+1
	if start < 0 || end <= start || !bytes.Contains(line, []byte(`"jsonrpc"`)) {
		r.listener.heard(line)
		return nil
	}
	message := line[start:end]
	var n notification
	if json.Unmarshal(message, &n) == nil && n.Method == acp.ClientMethodSessionUpdate {
		r.listener.update(n.Params.SessionID, n.Params.Update)
		return nil
	}
	return append(message, '\n')
}

func (p *process) heard(noise []byte) {
	_, _ = p.noise.Write(noise)
	// With no browser to open, the CLI prints this and waits five minutes for a code.
	if bytes.Contains(noise, []byte("visit the following URL")) {
		p.stop(errSignIn("its stored sign-in has expired, and it wants a browser"))
	}
}

func (p *process) update(sessionID string, u update) {
	s := p.session(sessionID)
	if s == nil {
		return
	}
	// The CLI starts a call's id with the tool's name, whatever id the model gave.
	offered := func(tool string) bool { return strings.HasPrefix(u.ToolCallID, tool+"_") }
	if u.Kind == "tool_call" && !slices.ContainsFunc(s.tools, offered) {
		p.stop(errUnsafe("started a tool that it was not given (" + u.Title + ")"))
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.turn != nil {
		s.turn.apply(u)
	}
}

// narration is the most that Gemini says before a tool call merely to announce it.
const narration = 300

// A turn gathers the answer to one prompt.
type turn struct {
	progress func(string)
	earlier  []string        // what was said of substance before tool calls
	asides   []string        // and the rest of it
	text     strings.Builder // since the last tool call
}

func (t *turn) apply(u update) {
	if u.Meta.Retry || u.Meta.Reset {
		t.text.Reset()
	}
	var chunk struct{ Text string }
	_ = json.Unmarshal(u.Content, &chunk) // only chunks have text
	switch u.Kind {
	case "agent_message_chunk":
		if t.text.Len() == 0 {
			t.report("Gemini is answering")
		}
		t.text.WriteString(chunk.Text)
	case "agent_thought_chunk":
		subject, _, _ := strings.Cut(chunk.Text, "\n")
		t.report(strings.TrimSuffix("Gemini is thinking: "+strings.Trim(subject, "* "), ": "))
	case "tool_call":
		if t.text.Len() > narration {
			t.earlier = append(t.earlier, t.text.String())
		} else if aside := strings.TrimSpace(t.text.String()); aside != "" {
			t.asides = append(t.asides, aside)
		}
		t.text.Reset()
		if strings.HasPrefix(u.ToolCallID, searchTool) {
			t.report(u.Title)
		}
	}
}

func (t *turn) report(message string) {
	if t.progress != nil {
		t.progress(message)
	}
}

// answer reports false if Gemini said nothing after its last tool call.
func (t *turn) answer() (string, bool) {
	last := t.text.String()
	return strings.Join(append(t.earlier, last), "\n\n"), strings.TrimSpace(last) != ""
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
