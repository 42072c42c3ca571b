package geminicli

import (
	"context"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// serverName is unusual because a user's own MCP server of the same name would be
// started, and has no underscore because the CLI splits its names for tools at one.
const serverName = "consultwindow"

const maxToolRequest = 64 << 10

// ToolName is what the model sees a toolbox's tool called.
func ToolName(name string) string { return "mcp_" + serverName + "_" + name }

// A toolServer offers each session its toolbox, as stateless MCP.
type toolServer struct {
	loopback

	mu       sync.Mutex
	grants   map[string]*grant       // by token
	handlers map[string]http.Handler // by room.tools
}

// A grant is what one token may do.
type grant struct {
	handler http.Handler
	listed  atomic.Bool
	alive   context.Context
	revoke  context.CancelFunc

	calls   sync.RWMutex // held by each running tool, so that revoke can wait for them
	toolbox llm.Toolbox
}

type grantKey struct{}

func newToolServer() *toolServer {
	s := &toolServer{grants: map[string]*grant{}, handlers: map[string]http.Handler{}}
	s.handler = s
	return s
}

// admit returns a new token, which can list the room's tools at once but call none until bind.
func (s *toolServer) admit(r room) (token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handlers[r.tools] == nil {
		s.handlers[r.tools] = newHandler(r.declarations())
	}
	g := &grant{handler: s.handlers[r.tools]}
	g.alive, g.revoke = context.WithCancel(context.Background())
	token = rand.Text()
	s.grants[token] = g
	return token
}

func (s *toolServer) grant(token string) *grant {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.grants[token]
}

// listed reports whether the token has listed the tools. A CLI that has not goes on silently without them.
func (s *toolServer) listed(token string) bool {
	g := s.grant(token)
	return g != nil && g.listed.Load()
}

func (s *toolServer) bind(token string, toolbox llm.Toolbox) {
	if g := s.grant(token); g != nil {
		g.calls.Lock()
		defer g.calls.Unlock()
		g.toolbox = toolbox
	}
}

// revoke ends a token. Once it returns, none of the token's calls is running.
func (s *toolServer) revoke(token string) {
	if g := s.grant(token); g != nil {
		g.revoke()
	}
	s.bind(token, nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.grants, token)
}

func (s *toolServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch g := s.grant(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")); {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		http.Error(w, "only POST is served", http.StatusMethodNotAllowed)
	case g == nil: // not 401, which would send the CLI looking for an OAuth server
		http.Error(w, "unknown token", http.StatusForbidden)
	default:
		g.handler.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), grantKey{}, g)))
	}
}

func newHandler(tools []llm.Tool) http.Handler {
	hooks := &server.Hooks{}
	hooks.AddAfterListTools(func(ctx context.Context, _ any, _ *mcp.ListToolsRequest, _ *mcp.ListToolsResult) {
		ctx.Value(grantKey{}).(*grant).listed.Store(true)
	})
	core := server.NewMCPServer(serverName, "1", server.WithToolCapabilities(false), server.WithRecovery(), server.WithHooks(hooks))
	for _, tool := range tools {
		declaration := mcp.NewToolWithRawSchema(tool.Name, tool.Description, tool.Schema)
		declaration.Annotations.ReadOnlyHint = new(true)
		core.AddTool(declaration, callTool)
	}
	// A GET stream would hold a socket for each session, and keep the CLI from exiting.
	return server.NewStreamableHTTPServer(core, server.WithStateLess(true),
		server.WithDisableStreaming(true), server.WithMaxRequestBodyBytes(maxToolRequest))
}

// callTool runs a tool in the toolbox that the request's token is bound to.
func callTool(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	g := ctx.Value(grantKey{}).(*grant)
	g.calls.RLock()
	defer g.calls.RUnlock()
	if g.toolbox == nil {
		return mcp.NewToolResultError("The project's files are not open to this consultation."), nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(g.alive, cancel)()
	result, err := g.toolbox.Call(ctx, llm.ToolCall{Name: request.Params.Name, Args: request.Params.RawArguments})
	if err != nil {
		return mcp.NewToolResultError(err.Error()), nil
	}
	return mcp.NewToolResultText(result), nil
}
