package mcpserver

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"regexp"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult"
)

const (
	// workers exceeds the queue of consultations, so that status answers while it is full.
	workers = 100
	// backlog holds a burst of calls until a worker can answer each, if only with "busy".
	// This is the largest queue that mcp-go accepts. It stops serving once twice as many calls are waiting.
	backlog = 10_000
	// keptBytes is how much of each end of a refused line is searched for its id.
	keptBytes = 512
)

// ServeStdio speaks MCP until stdin or ctx ends. Each message is one write to
// stdout, which must keep concurrent writes apart, as a file does.
func (s *Server) ServeStdio(ctx context.Context, stdin io.Reader, stdout io.Writer, errorLog *log.Logger) error {
	stdio := server.NewStdioServer(s.mcp)
	stdio.SetErrorLogger(errorLog)
	server.WithWorkerPoolSize(workers)(stdio)
	server.WithQueueSize(backlog)(stdio)
	filter := &stdioFilter{out: stdout, cancelled: map[string]bool{}}
	requests, passed := io.Pipe()
	defer requests.Close()
	go func() { passed.CloseWithError(filter.copyRequests(passed, stdin)) }()
	err := stdio.Listen(ctx, requests, filter)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// A stdioFilter stands between the client and mcp-go, and makes up for three things that mcp-go does:
//
//   - It reads a line of any length.
//   - It refuses a malformed line without an id, which leaves the client waiting.
//   - It answers a cancelled request. MCP advises against that, and clients report such a response as an error.
type stdioFilter struct {
	out io.Writer

	mu        sync.Mutex
	cancelled map[string]bool // for each request that is not yet answered
}

const idMember = `"id"\s*:\s*(-?[\d.]+|"(?:[^"\\]|\\.)*")`

var (
	// requestID finds a message's own id before or after its parameters.
	requestID = regexp.MustCompile(`^\s*\{[^{}]*?` + idMember + `|` + idMember + `[^{}]*\}\s*$`)
	// responseID finds the id of a response as mcp-go writes it.
	responseID = regexp.MustCompile(`^\{"jsonrpc":"2\.0",` + idMember + `,"(?:result|error)"`)
)

// copyRequests passes on the client's lines, and refuses those that are too long or not JSON.
func (f *stdioFilter) copyRequests(server io.Writer, client io.Reader) error {
	lines := bufio.NewReaderSize(client, 64<<10)
	for {
		line, tooLong, readErr := readLine(lines)
		var message struct {
			ID     mcp.RequestId
			Method mcp.MCPMethod
			Params struct{ RequestID mcp.RequestId }
		}
		// mcp-go answers a message that is valid JSON of the wrong shape.
		syntax, malformed := errors.AsType[*json.SyntaxError](json.Unmarshal(line, &message))
		switch {
		case tooLong:
			f.refuse(line, mcp.INVALID_REQUEST,
				fmt.Sprintf("the message is over the limit of %d MB; send less", consult.MaxMessage>>20))
		case !malformed:
			f.track(message.Method, message.ID, message.Params.RequestID)
			if _, err := server.Write(line); err != nil {
				return err
			}
		case len(bytes.TrimSpace(line)) > 0:
			f.refuse(line, mcp.PARSE_ERROR, "the message is not valid JSON: "+syntax.Error())
		}
		if readErr != nil {
			return readErr
		}
	}
}

// readLine returns the next line. It keeps only the two ends of a line that is too long.
func readLine(lines *bufio.Reader) (line []byte, tooLong bool, err error) {
	for {
		piece, err := lines.ReadSlice('\n')
		line = append(line, piece...)
		if len(line) > consult.MaxMessage {
			line = append(line[:keptBytes], line[len(line)-keptBytes:]...)
			tooLong = true
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, tooLong, err
		}
	}
}

// refuse answers line with an error, under the line's id if it can be found.
func (f *stdioFilter) refuse(line []byte, code int, message string) {
	head, tail := line[:min(len(line), keptBytes)], line[max(0, len(line)-keptBytes):]
	var id mcp.RequestId
	// The braces stand for the middle of the line, so that no match runs across it.
	if match := requestID.FindStringSubmatch(string(head) + "{}" + string(tail)); match != nil {
		// If this fails, the id stays null.
		_ = json.Unmarshal([]byte(match[1]+match[2]), &id)
	}
	refusal, _ := json.Marshal(mcp.NewJSONRPCError(id, code, message, nil))
	// A closed stdout ends the server, so the error is not needed.
	_, _ = f.out.Write(append(refusal, '\n'))
}

// track notes a new request, or the cancellation of the request with the id target.
func (f *stdioFilter) track(method mcp.MCPMethod, id, target mcp.RequestId) {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, unanswered := f.cancelled[target.String()]
	switch {
	case method != "" && !id.IsNil():
		f.cancelled[id.String()] = false
	case method == mcp.MethodNotificationCancelled && unanswered:
		f.cancelled[target.String()] = true
	}
}

// Write passes on one whole message from mcp-go, unless it answers a cancelled request.
func (f *stdioFilter) Write(message []byte) (int, error) {
	var id mcp.RequestId
	if match := responseID.FindSubmatch(message); match != nil && json.Unmarshal(match[1], &id) == nil {
		f.mu.Lock()
		cancelled := f.cancelled[id.String()]
		delete(f.cancelled, id.String())
		f.mu.Unlock()
		if cancelled {
			return len(message), nil
		}
	}
	return f.out.Write(message)
}
