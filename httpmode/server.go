// Package httpmode serves the tools over HTTP: call [Listen], then [Listener.Serve]. Token
// makes the tokens that a server with a secret asks for.
//
// The routes are GET /health, GET /mcp/tools, POST /mcp/tools/NAME, and MCP
// Streamable HTTP at /mcp and /.
package httpmode

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// shutdownGrace is how long calls in flight get to finish, and then to say that
// they were cancelled.
const shutdownGrace = 2 * time.Second

// Backend is the table of tools to serve.
type Backend interface {
	MCP() *server.MCPServer
	Tools() []mcp.Tool
	// Call returns the body of the response, even with a fault. args may be empty.
	Call(ctx context.Context, name string, args json.RawMessage) (any, *fault.Error)
	// Health returns nil if a consultation could run.
	Health() *fault.Error
}

// A Listener is an open address that is safe to serve on: it is a loopback address, or its callers need tokens.
type Listener struct {
	net.Listener
	secret   string
	loopback bool
}

// Listen opens the address to serve on. With a secret, all routes but /health need a token made with it. Without
// one, the address must be a loopback address.
func Listen(host string, port int, secret string) (*Listener, error) {
	host = cmp.Or(strings.Trim(host, "[]"), "127.0.0.1")
	addr, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	switch {
	case err != nil:
		return nil, fault.Wrap(fault.BadSettings, err,
			"give --host an address of this machine, and --port a number up to 65535")
	case secret != "":
		if err := checkSecret(secret); err != nil {
			return nil, err
		}
	case !addr.IP.IsLoopback():
		return nil, fault.New(fault.BadSettings,
			"serving on "+addr.String()+" would let other machines in without a token",
			"leave the host at 127.0.0.1, or "+secretHint)
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fault.Wrap(fault.BadSettings, err,
			fmt.Sprintf("if another program has port %d, stop it or choose another with --port", port))
	}
	return &Listener{listener, secret, addr.IP.IsLoopback()}, nil
}

// Serve answers until ctx ends, and closes the listener. Calls in flight then get
// a moment to finish before they are cancelled. Without a secret it answers only
// the process's own user and root, if [KnowsCallers]. /health shows the version.
func (l *Listener) Serve(ctx context.Context, backend Backend, version string) error {
	defer l.Close()
	calls, cancelCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelCalls()
	// The read timeouts end with the request's body. There is none for writing: a
	// consultation has its own deadline, which may be minutes away.
	web := &http.Server{
		Handler:           l.router(backend, version),
		BaseContext:       func(net.Listener) context.Context { return calls },
		ConnContext:       withCaller,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    32 << 10,
	}
	defer web.Close()

	failed := make(chan error, 1)
	go func() { failed <- web.Serve(l) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(shutdownGrace, cancelCalls).Stop()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*shutdownGrace)
	defer cancel()
	// If the deadline passes, Close ends the calls that are left.
	_ = web.Shutdown(deadline)
	return nil
}
