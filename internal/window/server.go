package window

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// ServerName is the name to give the CLI for a Server. It is unusual because a
// user's own MCP server of the same name would be started, and has no
// underscore because the CLI splits its names for tools at one.
const ServerName = "consultwindow"

const maxRequestBytes = 64 << 10

// Server offers Gemini the tools of visits, as stateless MCP on a loopback
// port. It is safe for concurrent use.
type Server struct {
	mu     sync.Mutex
	http   *http.Server
	url    string
	closed bool
	grants map[string]*grant
}

// A grant is what one token may do.
type grant struct {
	listed atomic.Bool
	visit  atomic.Pointer[Visit]
	alive  context.Context
	revoke context.CancelFunc
	calls  sync.RWMutex // held by each running tool, so that Revoke can wait for them
}

type grantKey struct{}

// NewServer returns a server that listens from its first Admit.
func NewServer() *Server { return &Server{grants: map[string]*grant{}} }

// Admit returns the endpoint and a new bearer token for it. The token can list
// the tools at once, but reads nothing until Bind.
func (s *Server) Admit() (url, token string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return "", "", errors.New("the window's server is closed")
	}
	if s.http == nil {
		if err := s.listen(); err != nil {
			return "", "", fmt.Errorf("opening a loopback port for Gemini's file tools: %w", err)
		}
	}
	g := &grant{}
	g.alive, g.revoke = context.WithCancel(context.Background())
	token = rand.Text()
	s.grants[token] = g
	return s.url, token, nil
}

// Listed reports whether the token has listed the tools. A CLI that has not
// done so by the end of session/new goes on silently without them.
func (s *Server) Listed(token string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.grants[token]
	return g != nil && g.listed.Load()
}

// Bind lets the token read through v. A token is a new conversation, so a visit
// that is being retried gets its whole budget again.
func (s *Server) Bind(token string, v *Visit) {
	v.adjust(func(b *budget) { b.calls, b.spent = 0, 0 })
	s.mu.Lock()
	defer s.mu.Unlock()
	if g := s.grants[token]; g != nil {
		g.visit.Store(v)
	}
}

// Revoke ends a token and its calls. Once it returns, the token changes its
// visit no more and reports no more progress.
func (s *Server) Revoke(token string) {
	s.mu.Lock()
	g := s.grants[token]
	delete(s.grants, token)
	s.mu.Unlock()
	if g != nil {
		g.revoke()
		g.calls.Lock()
		defer g.calls.Unlock()
		g.visit.Store(nil)
	}
}

// Close stops the server, which ends every call.
func (s *Server) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	if s.http == nil {
		return nil
	}
	return s.http.Close()
}

func (s *Server) listen() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	hooks := &server.Hooks{}
	hooks.AddAfterListTools(func(ctx context.Context, _ any, _ *mcp.ListToolsRequest, _ *mcp.ListToolsResult) {
		grantOf(ctx).listed.Store(true)
	})
	core := server.NewMCPServer(ServerName, "1", server.WithToolCapabilities(false), server.WithRecovery(), server.WithHooks(hooks))
	core.AddTools(tools()...)
	// A GET stream would hold a socket for each session, and keep the CLI from exiting.
	transport := server.NewStreamableHTTPServer(core, server.WithStateLess(true),
		server.WithDisableStreaming(true), server.WithMaxRequestBodyBytes(maxRequestBytes))

	s.url = "http://" + listener.Addr().String() + "/mcp"
	s.http = &http.Server{Handler: s.guard(transport), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = s.http.Serve(listener) }() // it fails only when closed; Listed shows any other cause
	return nil
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		g := s.grants[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")]
		s.mu.Unlock()
		switch {
		case r.Method != http.MethodPost:
			w.Header().Set("Allow", http.MethodPost)
			http.Error(w, "only POST is served", http.StatusMethodNotAllowed)
		case g == nil: // not 401, which would send the CLI looking for an OAuth server
			http.Error(w, "unknown token", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), grantKey{}, g)))
		}
	})
}

func grantOf(ctx context.Context) *grant { return ctx.Value(grantKey{}).(*grant) }

// handler runs a tool on the visit that the request's token is bound to.
func handler[C call]() server.ToolHandlerFunc {
	return mcp.NewTypedToolHandler(func(ctx context.Context, _ mcp.CallToolRequest, c C) (*mcp.CallToolResult, error) {
		g := grantOf(ctx)
		g.calls.RLock()
		defer g.calls.RUnlock()
		visit := g.visit.Load()
		if visit == nil {
			return mcp.NewToolResultError("The project's files are not open to this consultation."), nil
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(g.alive, cancel)()
		text, err := visit.call(ctx, c)
		if err != nil {
			return mcp.NewToolResultError(err.Error()), nil
		}
		return mcp.NewToolResultText(text), nil
	})
}
