package geminicli

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// A loopback is a server for the CLI that listens from its first use.
type loopback struct {
	handler http.Handler

	serverMu sync.Mutex
	server   *http.Server
	address  string
	closed   bool
}

func (l *loopback) url() (string, error) {
	l.serverMu.Lock()
	defer l.serverMu.Unlock()
	if l.closed {
		return "", errClosed()
	}
	if l.server == nil {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", fmt.Errorf("opening a loopback port for the Gemini CLI: %w", err)
		}
		l.address = listener.Addr().String()
		l.server = &http.Server{
			Handler: l.handler, ReadHeaderTimeout: 10 * time.Second,
			ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
		}
		go l.server.Serve(listener) //nolint:errcheck // Serve ends only at close.
	}
	return "http://" + l.address, nil
}

func (l *loopback) close() {
	l.serverMu.Lock()
	defer l.serverMu.Unlock()
	l.closed = true
	if l.server != nil {
		_ = l.server.Close()
	}
}
