package mcpserver

import (
	"context"
	"errors"
	"io"
	"log"

	"github.com/mark3labs/mcp-go/server"
)

const (
	// workers exceeds the queue of consultations, so that status answers while it is full.
	workers = 100
	// backlog holds a burst of calls until a worker can answer each, if only with "busy".
	// This is the largest queue that mcp-go accepts. It stops serving once twice as many calls are waiting.
	backlog = 10_000
)

// ServeStdio speaks MCP until stdin or ctx ends. Each message is one write to
// stdout, which must keep concurrent writes apart, as a file does.
func (s *Server) ServeStdio(ctx context.Context, stdin io.Reader, stdout io.Writer, errorLog *log.Logger) error {
	stdio := server.NewStdioServer(s.mcp)
	stdio.SetErrorLogger(errorLog)
	server.WithWorkerPoolSize(workers)(stdio)
	server.WithQueueSize(backlog)(stdio)
	responses := newResponseFilter(stdout)
	err := stdio.Listen(ctx, newLineLimiter(stdin, stdout, responses.note), responses)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
