package testbed

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// A Client speaks JSON-RPC, a message a line, to a child process.
type Client struct {
	Cmd *exec.Cmd

	t        testing.TB
	stdin    io.WriteCloser
	stderr   recording
	ended    chan struct{}
	progress Log[string]

	mu      sync.Mutex
	lastID  int
	waiting map[int]chan Message
}

// A Message is a reply or a notification.
type Message struct {
	ID     int
	Method string
	Params struct{ Message string }
	Result json.RawMessage
	Error  *struct {
		Code    int
		Message string
	}
}

// Stdio starts gemini-consult as an MCP server and initializes it.
func (b *Bed) Stdio(args ...string) *Client {
	b.T.Helper()
	return Connect(b.T, b.Command(args...)).Initialize()
}

// Connect starts cmd. Any line on its stdout that is not JSON fails the test.
func Connect(t testing.TB, cmd *exec.Cmd) *Client {
	t.Helper()
	c := &Client{Cmd: cmd, t: t, waiting: map[int]chan Message{}, ended: make(chan struct{})}
	stdout, err := cmd.StdoutPipe()
	Must(t, err)
	c.stdin, err = cmd.StdinPipe()
	Must(t, err)
	cmd.Stderr = &c.stderr
	Must(t, cmd.Start())
	go func() {
		defer close(c.ended)
		c.read(bufio.NewReader(stdout))
		_ = cmd.Wait()
	}()
	t.Cleanup(func() {
		c.Close()
		checkRace(t, c.Stderr())
	})
	return c
}

func (c *Client) read(stdout *bufio.Reader) {
	for {
		line, err := stdout.ReadBytes('\n')
		if err != nil {
			return
		}
		var m Message
		if err := json.Unmarshal(line, &m); err != nil {
			c.t.Errorf("not JSON on stdout: %.200q", line)
		}
		c.mu.Lock()
		if m.Method == "notifications/progress" {
			c.progress.Add(m.Params.Message)
		} else if reply := c.waiting[m.ID]; reply != nil && m.Method == "" {
			reply <- m
			delete(c.waiting, m.ID)
		}
		c.mu.Unlock()
	}
}

// Initialize does MCP's handshake.
func (c *Client) Initialize() *Client {
	c.t.Helper()
	c.Request("initialize",
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
	c.Notify("notifications/initialized", "{}")
	return c
}

// writeLine sends one message. Concurrent lines do not mix, because a file is locked for the whole of a write.
// A server that has ended shows as a missing reply.
func (c *Client) writeLine(line string) {
	_, _ = io.WriteString(c.stdin, line+"\n")
}

// Notify sends a notification.
func (c *Client) Notify(method, params string) {
	c.writeLine(fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, params))
}

// Send sends a request, and returns its id and where its reply will come.
func (c *Client) Send(method, params string) (id int, reply <-chan Message) {
	replies := make(chan Message, 1)
	c.mu.Lock()
	c.lastID++
	id = c.lastID
	c.waiting[id] = replies
	c.mu.Unlock()
	c.writeLine(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params))
	return id, replies
}

// Await waits for a reply from Send. Without one it fails the test, and may do so from any goroutine.
func (c *Client) Await(reply <-chan Message) Message {
	c.t.Helper()
	select {
	case m := <-reply:
		return m
	case <-c.ended:
		if len(reply) > 0 {
			return <-reply
		}
		c.t.Errorf("the server ended without a reply:\n%s", c.Stderr())
	case <-time.After(Patience):
		c.t.Errorf("no reply in %v:\n%s", Patience, c.Stderr())
	}
	return Message{}
}

// Request sends a request and waits for its reply.
func (c *Client) Request(method, params string) Message {
	c.t.Helper()
	_, reply := c.Send(method, params)
	return c.Await(reply)
}

// Start calls a tool, asking for progress, and does not wait.
func (c *Client) Start(tool, args string) (id int, reply <-chan Message) {
	args = strings.ReplaceAll(args, "\n", " ")
	return c.Send("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":{"progressToken":%d}}`, tool, args,
		time.Now().UnixMicro()))
}

// A ToolResult is what a tool call gave.
type ToolResult struct {
	Content           []struct{ Text string }
	StructuredContent json.RawMessage
	IsError           bool
}

// Call calls a tool with arguments in JSON, and waits for its result.
func (c *Client) Call(tool, args string) ToolResult {
	c.t.Helper()
	_, reply := c.Start(tool, args)
	m := c.Await(reply)
	if m.Error != nil {
		c.t.Fatalf("%s: %s", tool, m.Error.Message)
	}
	return Decode[ToolResult](c.t, string(m.Result))
}

// Call calls a tool and decodes its structured result.
func Call[T any](c *Client, tool, args string) T {
	c.t.Helper()
	return Decode[T](c.t, string(c.Call(tool, args).StructuredContent))
}

// Progress returns the progress messages so far.
func (c *Client) Progress() []string { return c.progress.All() }

// Stderr returns what the child has logged.
func (c *Client) Stderr() string { return c.stderr.Raw() }

// Close ends the child's input and waits for it to exit.
func (c *Client) Close() {
	_ = c.stdin.Close()
	select {
	case <-c.ended:
	case <-time.After(Patience):
		c.t.Error("the server outlived its input")
		_ = c.Cmd.Process.Kill()
	}
}
