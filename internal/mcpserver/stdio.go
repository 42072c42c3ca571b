package mcpserver

import (
	"context"
	"errors"
	"io"
	"log"

	"github.com/mark3labs/mcp-go/server"
)

// workers exceeds the queue of consultations, so that status answers while it is full.
const workers = 100

// ServeStdio speaks MCP until stdin or ctx ends. Each message is one write to
// stdout, which must keep concurrent writes apart, as a file does.
func (s *Server) ServeStdio(ctx context.Context, stdin io.Reader, stdout io.Writer, errorLog *log.Logger) error {
	stdio := server.NewStdioServer(s.mcp)
	stdio.SetErrorLogger(errorLog)
	server.WithWorkerPoolSize(workers)(stdio)
	err := stdio.Listen(ctx, newLineLimiter(stdin, stdout), stdout)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
