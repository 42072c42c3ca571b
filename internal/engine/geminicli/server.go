package geminicli

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// serverName is unusual, because the CLI would start a user's own MCP server of the same name.
// It has no underscore, because the CLI splits a tool's name at the underscores.
const serverName = "consultwindow"

const maxToolRequest = 64 << 10

// ToolName is what the model sees a toolbox's tool called.
func ToolName(name string) string { return "mcp_" + serverName + "_" + name }

// listen starts the process's loopback server, which ends with the process.
// It serves the tools at /mcp, and the relay at every other path.
func (p *process) listen() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	p.url = "http://" + listener.Addr().String()
	mux := http.NewServeMux()
	mux.HandleFunc("/mcp", p.serveTools)
	mux.HandleFunc("/", p.relay)
	loopback := &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
	}
	go loopback.Serve(listener) //nolint:errcheck // Serve ends only at Close.
	context.AfterFunc(p.life, func() { _ = loopback.Close() })
	return nil
}

// serveTools passes a request to the MCP server of the session whose key it bears.
func (p *process) serveTools(w http.ResponseWriter, r *http.Request) {
	s := p.sessionByKey(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	if s == nil {
		// A 401 would send the CLI looking for an OAuth server.
		http.Error(w, "unknown token", http.StatusForbidden)
		return
	}
	s.toolServer.ServeHTTP(w, r)
}

// newToolServer offers the profile's tools as stateless MCP.
// They can be listed at any time, but run only during a prompt.
func (s *session) newToolServer() http.Handler {
	hooks := &server.Hooks{}
	hooks.AddAfterListTools(func(context.Context, any, *mcp.ListToolsRequest, *mcp.ListToolsResult) {
		s.listedTools.Store(true)
	})
	core := server.NewMCPServer(serverName, "1",
		server.WithToolCapabilities(false), server.WithRecovery(), server.WithHooks(hooks))
	for _, tool := range s.profile.declarations() {
		declaration := mcp.NewToolWithRawSchema(tool.Name, tool.Description, tool.Schema)
		declaration.Annotations.ReadOnlyHint = new(true)
		core.AddTool(declaration, s.callTool)
	}
	// A GET stream would hold a socket for each session, and keep the CLI from exiting.
	return server.NewStreamableHTTPServer(core, server.WithStateLess(true),
		server.WithDisableStreaming(true), server.WithMaxRequestBodyBytes(maxToolRequest))
}

func (s *session) callTool(_ context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.active == nil {
		return mcp.NewToolResultError("The project's files are not open to this consultation."), nil
	}
	call := llm.ToolCall{Name: request.Params.Name, Args: request.Params.RawArguments}
	result, err := s.active.tools.Call(s.active.ctx, call)
	if err != nil {
		return mcp.NewToolResultError(err.Error()), nil
	}
	return mcp.NewToolResultText(result), nil
}

// maxRequest is above what the limits on text and images can add up to.
const maxRequest = 128 << 20

// markPrefix is random, so that no file or question can contain it.
var markPrefix = "consultation-" + rand.Text() + "-"

// sessionMark goes into a session's prompt, and so into each of its requests. The relay takes the mark out.
func sessionMark(key string) string { return markPrefix + key + " " }

// localContext matches the context that the CLI puts before our prompt. It names the CLI's working folder, which would
// give each process's requests another prefix, and so defeat Google's cache. The relay leaves only today's date in it.
var localContext = regexp.MustCompile(`<session_context>.*?</session_context>`)

// relay is the API as the CLI sees it. It passes each request to the chat that the request
// belongs to. The CLI holds only the process's token, never the user's API key.
func (p *process) relay(w http.ResponseWriter, request *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	body, err := p.forward(request)
	switch {
	case err != nil:
		// The CLI neither retries a 400 nor answers it with another model.
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":{"code":400,"status":"INVALID_ARGUMENT","message":%q}}`, err)
	case isStreamed(request):
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: %s\n\n", body)
	default:
		// A write fails only if the CLI has gone.
		_, _ = w.Write(body)
	}
}

func isStreamed(request *http.Request) bool {
	return strings.HasSuffix(request.URL.Path, ":streamGenerateContent")
}

// forward returns the body of the answer to one of the CLI's requests.
func (p *process) forward(request *http.Request) ([]byte, error) {
	if subtle.ConstantTimeCompare([]byte(request.Header.Get("X-Goog-Api-Key")), []byte(p.token)) != 1 {
		return nil, errors.New("unknown token")
	}
	body, err := io.ReadAll(io.LimitReader(request.Body, maxRequest))
	if err != nil {
		return nil, err
	}
	if strings.HasSuffix(request.URL.Path, ":countTokens") {
		// The CLI asks only to estimate the size of images. The real call refuses what is too large.
		return []byte(`{"totalTokens":1}`), nil
	}
	// A search has no text of ours, so its profile's settings put the session's key in a header.
	key := request.Header.Get("X-Consult-Session")
	if before, after, ok := bytes.Cut(body, []byte(markPrefix)); ok {
		marked, _, _ := bytes.Cut(after, []byte(" "))
		key = string(marked)
		rest := bytes.ReplaceAll(body[len(before):], []byte(sessionMark(key)), nil)
		today := "<session_context>Today is " + time.Now().Format(time.DateOnly) + ".</session_context>"
		body = append(localContext.ReplaceAll(before, []byte(today)), rest...)
	}
	s := p.sessionByKey(key)
	if s != nil {
		s.mu.RLock()
		defer s.mu.RUnlock()
	}
	if s == nil || s.active == nil {
		return nil, errors.New("the request belongs to no consultation")
	}
	// The resource is the path after the API's version.
	_, resource, _ := strings.Cut(strings.TrimLeft(request.URL.Path, "/"), "/")
	response, err := s.active.api.Generate(s.active.ctx, gemini.Request{
		Resource: resource, Header: request.Header, Body: body, Auxiliary: !isStreamed(request),
	})
	if err != nil {
		// The transport keeps the cause for the caller.
		return nil, errors.New("the request failed")
	}
	return text.CompactJSON(response)
}
