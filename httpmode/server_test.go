package httpmode

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
	"go.uber.org/goleak"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// tools is a Backend. Over REST, "echo" returns its arguments, "wait" waits, and any
// other name fails with that kind. Over MCP there is only "wait".
type tools struct {
	mcp     *server.MCPServer
	health  *fault.Error
	waiting chan context.Context // receives the context of each wait
	release chan struct{}        // ends one wait
}

func newTools() *tools {
	b := &tools{
		mcp: server.NewMCPServer("test", "1"), waiting: make(chan context.Context, 1), release: make(chan struct{}),
	}
	b.mcp.AddTool(mcp.NewTool("wait"), func(ctx context.Context, _ mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := b.mcp.SendNotificationToClient(ctx, "notifications/progress",
			map[string]any{"progressToken": 1, "progress": 1})
		return mcp.NewToolResultText(b.wait(ctx)), err
	})
	return b
}

func (b *tools) wait(ctx context.Context) string {
	b.waiting <- ctx
	select {
	case <-ctx.Done():
		return "cancelled"
	case <-b.release:
		return "released"
	}
}

func (b *tools) MCP() *server.MCPServer { return b.mcp }
func (b *tools) Tools() []mcp.Tool      { return []mcp.Tool{mcp.NewTool("echo")} }
func (b *tools) Health() *fault.Error   { return b.health }

func (b *tools) Call(ctx context.Context, name string, args json.RawMessage) (any, *fault.Error) {
	switch name {
	case "echo":
		return json.RawMessage(cmp.Or(string(args), "{}")), nil
	case "wait":
		return b.wait(ctx), nil
	case "panic":
		panic("oops")
	case "quota_exhausted":
		return name, &fault.Error{Kind: fault.Kind(name), RetryAfter: 6.2}
	}
	return name, &fault.Error{Kind: fault.Kind(name)}
}

// site is a running server.
type site struct {
	t    *testing.T
	url  string
	stop func()
	*tools
}

func serve(t *testing.T, secret string) site {
	listener, err := Listen("localhost", 0, secret)
	if err != nil {
		t.Fatal(err)
	}
	backend := newTools()
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- listener.Serve(ctx, backend, "1.2.3") }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return site{t, "http://" + listener.Addr().String(), stop, backend}
}

// open sends "METHOD PATH" with headers of the form "Name: value"; "Name: " removes one.
func (s site) open(route, body string, headers ...string) *http.Response {
	method, path, _ := strings.Cut(route, " ")
	request, _ := http.NewRequest(method, s.url+path, strings.NewReader(body))
	request.Close = true
	for _, header := range append([]string{"Content-Type: application/json"}, headers...) {
		switch name, value, _ := strings.Cut(header, ": "); {
		case name == "Host":
			request.Host = value
		case name == "Transfer-Encoding":
			request.ContentLength = -1
		case value == "":
			request.Header.Del(name)
		default:
			request.Header.Set(name, value)
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Error(err)
		return &http.Response{Body: http.NoBody}
	}
	return response
}

func (s site) want(status int, words, route, body string, headers ...string) http.Header {
	s.t.Helper()
	response := s.open(route, body, headers...)
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != status || !strings.Contains(string(text), words) {
		s.t.Errorf("%s %q: got %d %.300s; want %d with %s", route, headers, response.StatusCode, text, status, words)
	}
	return response.Header
}

func TestRoutes(t *testing.T) {
	s := serve(t, "")
	s.want(200, `{"status":"healthy","server":"gemini-consult","version":"1.2.3"}`, "GET /health", "")
	s.want(200, `{"tools":[{`, "GET /mcp/tools", "")
	s.want(200, `{"q":"a<b"}`, "POST /mcp/tools/echo", `{"q":"a<b"}`)
	s.want(200, `{}`, "POST /mcp/tools/echo", "", "Content-Type: ")
	s.want(404, `{"status":"error","error":{"kind":"not_found"`, "GET /mcp/tools/", "")
	s.want(405, "takes POST", "GET /mcp/tools/echo", "")
	s.want(405, "method_not_allowed", "GET /mcp", "")
	s.want(500, "oops", "POST /mcp/tools/panic", "")
}

func TestFaultsGetTheirStatus(t *testing.T) {
	s := serve(t, "")
	for kind, want := range map[string]struct {
		status int
		retry  string
	}{
		"invalid_argument": {400, ""}, "unknown_tool": {404, ""}, "quota_exhausted": {429, "7"},
		"rate_limited": {429, "1"}, "busy": {503, "1"}, "bad_credential": {502, ""}, "no_credential": {503, ""},
		"timeout": {504, ""}, "new": {500, ""},
	} {
		if got := s.want(want.status, kind, "POST /mcp/tools/"+kind, "").Get("Retry-After"); got != want.retry {
			t.Errorf("%s: Retry-After %q", kind, got)
		}
	}
}

func TestListen(t *testing.T) {
	taken, err := Listen("", 0, "")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	for _, c := range []struct {
		host, secret, hint string
		port               int
	}{
		{host: "127.0.0.1", port: taken.Addr().(*net.TCPAddr).Port, hint: "--port"},
		{host: "127.0.0.1", port: 70000, hint: "65535"},
		{host: "127.0.0.1", secret: "short", hint: "GEMINI_AUTH_SECRET_KEY"},
		{host: "0.0.0.0", hint: "GEMINI_AUTH_SECRET_KEY"},
		{host: "[::]", hint: "GEMINI_AUTH_SECRET_KEY"},
	} {
		var got *fault.Error
		if _, err := Listen(c.host, c.port, c.secret); !errors.As(err, &got) || !strings.Contains(got.Hint, c.hint) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
	if _, err := Listen("", 0, "hush"); err == nil || strings.Contains(err.Error(), "hush") {
		t.Errorf("a short secret gave %v", err)
	}
}

func TestShutdownAnswersCallsInFlight(t *testing.T) {
	t.Parallel()
	s := serve(t, "")
	var call sync.WaitGroup
	call.Go(func() { s.want(200, "cancelled", "POST /mcp/tools/wait", "") })
	<-s.waiting
	s.stop()
	call.Wait()
}

func BenchmarkCall(b *testing.B) {
	for name, size := range map[string]int{"100B": 100, "1MB": 1 << 20} {
		b.Run(name, func(b *testing.B) {
			router := (&Listener{loopback: true}).router(newTools(), "")
			body := `{"query":"` + strings.Repeat("x", size) + `"}`
			for b.Loop() {
				request := httptest.NewRequest(http.MethodPost, "http://localhost/mcp/tools/busy",
					strings.NewReader(body))
				request.Header.Set("Content-Type", "application/json")
				router.ServeHTTP(httptest.NewRecorder(), request)
			}
		})
	}
}
