package geminicli

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult/llm"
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
