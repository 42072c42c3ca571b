package mcpserver

import (
	"encoding/json"
	"io"
	"regexp"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
)

// responseID finds the id of a response as mcp-go writes it.
var responseID = regexp.MustCompile(`^\{"jsonrpc":"2\.0","id":(-?[\d.]+|"(?:[^"\\]|\\.)*"),"(?:result|error)"`)

// A responseFilter drops the responses to cancelled requests. MCP asks for that,
// and clients report such a response as an error, but mcp-go writes it.
type responseFilter struct {
	out io.Writer

	mu        sync.Mutex
	cancelled map[string]bool // for each request that is not yet answered
}

func newResponseFilter(out io.Writer) *responseFilter {
	return &responseFilter{out: out, cancelled: map[string]bool{}}
}

// note takes a message from the client, before the server gets it.
func (f *responseFilter) note(line []byte) {
	var message struct {
		ID     mcp.RequestId
		Method mcp.MCPMethod
		Params struct{ RequestID mcp.RequestId }
	}
	_ = json.Unmarshal(line, &message) // mcp-go answers what is malformed
	f.mu.Lock()
	defer f.mu.Unlock()
	target := message.Params.RequestID.String()
	_, unanswered := f.cancelled[target]
	switch {
	case message.Method != "" && !message.ID.IsNil():
		f.cancelled[message.ID.String()] = false
	case message.Method == mcp.MethodNotificationCancelled && unanswered:
		f.cancelled[target] = true
	}
}

// Write takes one whole message.
func (f *responseFilter) Write(message []byte) (int, error) {
	var id mcp.RequestId
	if match := responseID.FindSubmatch(message); match != nil && json.Unmarshal(match[1], &id) == nil && f.answer(id) {
		return len(message), nil
	}
	return f.out.Write(message)
}

// answer forgets a request, and reports whether it was cancelled.
func (f *responseFilter) answer(id mcp.RequestId) (cancelled bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	defer delete(f.cancelled, id.String())
	return f.cancelled[id.String()]
}
