// Package httpmode serves the tools over HTTP: call Listen, then Serve. Token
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

// Options adjust Serve.
type Options struct {
	Secret  string // if set, all routes but /health need a token made with it
	Version string // shown by /health
}

// Listen opens the address to serve on. Without a secret it must be a loopback one.
func Listen(host string, port int, secret string) (net.Listener, error) {
	host = cmp.Or(strings.Trim(host, "[]"), "127.0.0.1")
	addr, err := net.ResolveTCPAddr("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, fault.Wrap(fault.BadSettings, err,
			"give --host an address of this machine, and --port a number up to 65535")
	}
	if err := checkExposure(addr, secret); err != nil {
		return nil, err
	}
	listener, err := net.ListenTCP("tcp", addr)
	if err != nil {
		return nil, fault.Wrap(fault.BadSettings, err,
			fmt.Sprintf("if another program has port %d, stop it or choose another with --port", port))
	}
	return listener, nil
}

func checkExposure(addr net.Addr, secret string) error {
	switch {
	case secret != "":
		return checkSecret(secret)
	case !isLoopback(addr):
		return fault.New(fault.BadSettings,
			"serving on "+addr.String()+" would let other machines in without a token",
			"leave the host at 127.0.0.1, or "+secretHint)
	}
	return nil
}

func isLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// Serve answers on listener until ctx ends, and closes it. Calls in flight then get
// a moment to finish before they are cancelled. Without a secret it answers only
// the process's own user and root, if [KnowsCallers].
func Serve(ctx context.Context, listener net.Listener, backend Backend, options Options) error {
	defer listener.Close()
	if err := checkExposure(listener.Addr(), options.Secret); err != nil {
		return err
	}
	calls, cancelCalls := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelCalls()
	// The read timeouts end with the request's body. There is none for writing: a
	// consultation has its own deadline, which may be minutes away.
	web := &http.Server{
		Handler:           newRouter(backend, options, isLoopback(listener.Addr())),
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
	go func() { failed <- web.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	defer time.AfterFunc(shutdownGrace, cancelCalls).Stop()
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*shutdownGrace)
	defer cancel()
	_ = web.Shutdown(deadline) // Close ends whatever is left
	return nil
}
