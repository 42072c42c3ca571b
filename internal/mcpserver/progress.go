package mcpserver

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
)

// heartbeat keeps clients from giving up on a call that is silent for long.
const heartbeat = 5 * time.Second

type progressKey struct{}

// progress returns the function that tells the caller how a call is going. It
// never blocks, and does nothing for a caller who did not ask.
func progress(ctx context.Context) func(message string) {
	if report, ok := ctx.Value(progressKey{}).(func(string)); ok {
		return report
	}
	return func(string) {}
}

// withProgress sends progress for request until stop is called.
func (s *Server) withProgress(ctx context.Context, request mcp.CallToolRequest) (_ context.Context, stop func()) {
	if request.Params.Meta == nil || request.Params.Meta.ProgressToken == nil {
		return ctx, func() {}
	}
	messages, done := make(chan string, 128), make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		started, last := time.Now(), "Working"
		for step := 1.0; ; step++ {
			var message string
			select {
			case last = <-messages:
				message = last
			case <-time.After(heartbeat):
				message = fmt.Sprintf("%s (%.0f s)", last, time.Since(started).Seconds())
			case <-done:
				return
			}
			// A client that cannot take progress still gets the result.
			notification := mcp.NewProgressNotification(request.Params.Meta.ProgressToken, step, nil, &message)
			_ = s.mcp.SendProgressNotificationToClient(ctx, notification)
		}
	})
	report := func(message string) {
		select {
		case messages <- message:
		default:
		}
	}
	return context.WithValue(ctx, progressKey{}, report), func() {
		close(done)
		sending.Wait()
	}
}
