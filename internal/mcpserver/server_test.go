package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// newServer is the only place in this package that builds a Service. Its hook tells the user what event it got.
func newServer(t *testing.T, engine llm.Engine) (*Server, *reviewtest.Repo) {
	project := reviewtest.NewRepo(t)
	t.Setenv("HOME", t.TempDir())
	settings := config.Defaults()
	settings.ImageTool.Value, settings.ImageDir.Value = true, t.TempDir()
	w := &workspace.Workspace{Project: project.Dir, Fixed: &settings}
	service := consult.New(consult.Options{Engines: map[string]llm.Engine{"": engine}, Workspace: w})
	t.Cleanup(service.Close)
	return New(Options{
		Reporter: status.Reporter{
			Service: service, Workspace: w, Engines: map[string]llm.Engine{"": engine}, Version: "1.2.3",
		},
		Settings: settings,
		Hook: func(_ context.Context, e autoconsult.Event) autoconsult.Output {
			return autoconsult.Output{ToUser: e.Name + ": " + e.Prompt}
		},
	}), project
}

// A client speaks MCP to a server over pipes.
type client struct {
	t        *testing.T
	in       io.Writer
	out      *json.Decoder
	lastID   int
	progress []string
}

type message struct {
	ID     int
	Method string
	Params struct{ Message string }
	Error  struct{ Code int }
	Result struct {
		IsError  bool
		Content  []struct{ Text string }
		Contents []struct{ Text string }
	}
}

func connect(t *testing.T, server *Server) *client {
	stdin, toServer := io.Pipe()
	fromServer, stdout, err := os.Pipe()
	testbed.Must(t, err)
	testbed.Must(t, fromServer.SetReadDeadline(time.Now().Add(testbed.Patience)))
	ended := make(chan error)
	go func() { ended <- server.ServeStdio(t.Context(), stdin, stdout, log.New(io.Discard, "", 0)) }()
	t.Cleanup(func() {
		toServer.Close()
		fromServer.Close()
		testbed.Must(t, <-ended)
		stdout.Close()
	})
	c := &client{t: t, in: toServer, out: json.NewDecoder(fromServer)}
	c.request("initialize",
		`{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}`)
	return c
}

func (c *client) send(method, params string) {
	c.lastID++
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", c.lastID, method, params)
}

// request returns the response, which must be the next one that the server writes.
func (c *client) request(method, params string) message {
	c.t.Helper()
	c.send(method, params)
	for {
		var m message
		testbed.Must(c.t, c.out.Decode(&m))
		if m.Method != "" {
			c.progress = append(c.progress, m.Params.Message)
			continue
		}
		if m.ID != c.lastID {
			c.t.Fatalf("got a response to request %d, want %d", m.ID, c.lastID)
		}
		return m
	}
}

// call returns the text of a tool's result, which must contain each of wanted.
func (c *client) call(tool, args string, wanted ...string) string {
	c.t.Helper()
	params := fmt.Sprintf(`{"name":%q,"arguments":%s,"_meta":{"progressToken":1}}`, tool, args)
	result := c.request("tools/call", params).Result
	text := result.Content[0].Text
	if result.IsError != strings.HasPrefix(text, `{"status":"error"`) {
		c.t.Errorf("%s %s: isError is %v for %.300s", tool, args, result.IsError, text)
	}
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			c.t.Errorf("%s %s: %q is not in %.1000s", tool, args, want, text)
		}
	}
	return text
}

func TestEachToolAnswers(t *testing.T) {
	server, _ := newServer(t, testbed.Saying(testbed.Opinion("Use <a> queue.", `{"agreement":"disagree"}`)))
	c := connect(t, server)
	c.call("consult_gemini", `{"query":"q","position":"p","thread":"t"}`, "Use <a> queue.", `"agreement":"disagree"`)
	c.call("gemini_status", `{}`, `"version":"1.2.3"`)
	c.call("clear_gemini_history", `{"thread":"t"}`, `"cleared_entries":1`)
	c.call("toggle_gemini_auto_consult", `{"enable":true}`, `"auto_consult":true`)
	c.call("toggle_gemini_auto_consult", `{}`, `"auto_consult":false`)
	c.call("generate_image", `{"prompt":"a cat"}`, "made no image")
	c.call("on_claude_event", `{"event":"UserPromptSubmit","prompt":"hello"}`, "UserPromptSubmit: hello")
}

func TestBadArgumentsAreNamed(t *testing.T) {
	server, _ := newServer(t, testbed.Saying("Yes."))
	for args, want := range map[string]string{
		``:                            "query is required",
		`{"querry":"q"}`:              `no argument "querry"`,
		`{"query":1}`:                 "query must be a string",
		`{"query":"q","blind":"yes"}`: "blind must be true or false",
		`{"query":"q","files":{}}`:    "files must be a list of strings",
		`[]`:                          "must be an object",
		`{"query":`:                   "not valid JSON",

		`{"query":"q","files":` + strings.Repeat("[", 1_000_000): "exceeded max depth",
	} {
		_, failure := server.Call(t.Context(), "consult_gemini", json.RawMessage(args))
		if failure == nil || failure.Kind != fault.InvalidArgument || !strings.Contains(failure.Message, want) {
			t.Errorf("%.100s: got %v, want %q", args, failure, want)
		}
	}
	_, failure := server.Call(t.Context(), "no_such_tool", nil)
	if failure == nil || failure.Kind != fault.UnknownTool {
		t.Errorf("an unknown tool gave %v", failure)
	}
}

func TestArgumentsMayBeWrittenAsStrings(t *testing.T) {
	server, project := newServer(t, testbed.Saying("Yes."))
	project.Write("a.go", "package a\n")
	c := connect(t, server)
	for _, files := range []string{`["a.go"]`, `"a.go"`, `"[\"a.go\"]"`} {
		c.call("consult_gemini", `{"query":"q","blind":"true","files":`+files+`}`, `"files_read":["a.go"]`, "blind:")
	}
}

func TestALongAnswerIsCutAndCanBeReadWhole(t *testing.T) {
	long := strings.TrimSpace(strings.Repeat("A sentence. ", maxResult/10))
	points := strings.Repeat(`"`+long[:1000]+`",`, 50)
	server, _ := newServer(t, testbed.Saying(testbed.Opinion(long, `{"agreement":"agree","agreed":[`+points+`"x"]}`)))
	c := connect(t, server)
	text := c.call("consult_gemini", `{"query":"q"}`, "This result was cut", consultationURI)
	if len([]rune(text)) > maxResult {
		t.Errorf("the result has %d characters", len([]rune(text)))
	}
	id := testbed.Decode[consult.Result](t, text).ConsultationID
	whole := c.request("resources/read", `{"uri":"`+consultationURI+id+`"}`).Result.Contents
	if len(whole) != 1 || !strings.Contains(whole[0].Text, long) {
		t.Error("the resource does not hold the whole answer")
	}
	if code := c.request("resources/read", `{"uri":"`+consultationURI+`c_none"}`).Error.Code; code != -32002 {
		t.Errorf("an unknown id gave the code %d", code)
	}
}

func TestACallReportsProgressAndCanBeCancelled(t *testing.T) {
	cancelled := make(chan struct{})
	engine := &testbed.Engine{Reply: func(ctx context.Context, _ testbed.Sent) (llm.Reply, error) {
		<-ctx.Done()
		close(cancelled)
		return llm.Reply{}, ctx.Err()
	}}
	server, _ := newServer(t, engine)
	c := connect(t, server)
	c.send("tools/call", `{"name":"consult_gemini","arguments":{"query":"q"},"_meta":{"progressToken":1}}`)
	call := c.lastID
	testbed.Eventually(t, "the model is asked and progress arrives", func() bool {
		c.request("ping", `{}`)
		return engine.Sent() != nil && c.progress != nil
	})
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", call)
	<-cancelled
	c.call("gemini_status", `{}`) // This fails if the cancelled call is answered first.
}

func TestReviewChanges(t *testing.T) {
	bug := reviewtest.Bug("a.go", 1, "a / b", "Division by zero")
	server, project := newServer(t, testbed.Saying(reviewtest.Answer(bug)))
	project.Commit("first")
	project.Write("a.go", "var c = a / b\n")
	c := connect(t, server)
	c.call("review_changes", `{}`, `"status":"success"`, "Division by zero")
	c.call("review_changes", `{"base":"missing"}`, "bad_diff")
	c.call("review_changes", `{"models":["pro"]}`, "invalid_argument")
}

func TestACallReadsTheWorktreeThatWasAnnouncedForIt(t *testing.T) {
	engine := testbed.Saying("Yes.")
	server, project := newServer(t, engine)
	project.Write("a.go", "COMMITTED\n").Commit("first")
	tree := t.TempDir()
	project.Write("a.go", "EDITED\n").Git("worktree", "add", "--detach", tree)
	c := connect(t, server)
	c.call("on_claude_call", `{"tool_use_id":"in-tree","cwd":`+testbed.JSON(tree)+`}`)
	for id, want := range map[string]string{"in-tree": "COMMITTED", "other": "EDITED"} {
		c.request("tools/call", `{"name":"consult_gemini","arguments":{"query":"q","files":["a.go"]},`+
			`"_meta":{"claudecode/toolUseId":"`+id+`"}}`)
		if !strings.Contains(engine.Last().Text, want) {
			t.Errorf("call %s sent %q", id, engine.Last().Text)
		}
	}
}
