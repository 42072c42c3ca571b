package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A tool is an MCP declaration and its handler. With an error, the handler returns either no result, or one that
// shows the error, made safe by [consult.Service.Fault].
type tool struct {
	mcp.Tool
	call func(ctx context.Context, args json.RawMessage) (any, error)
}

// newTool declares a tool whose handler takes typed arguments.
func newTool[Args any](name string, handle func(context.Context, Args) (any, error), description string,
	options ...mcp.ToolOption,
) tool {
	declaration := mcp.NewTool(name, append(options, mcp.WithDescription(description))...)
	return tool{declaration, func(ctx context.Context, raw json.RawMessage) (any, error) {
		var args Args
		if err := decode(raw, &args, declaration); err != nil {
			return nil, err
		}
		return handle(ctx, args)
	}}
}

func stringArgument(name, description string, more ...mcp.PropertyOption) mcp.ToolOption {
	return mcp.WithString(name, append(more, mcp.Description(description))...)
}

func boolArgument(name, description string, more ...mcp.PropertyOption) mcp.ToolOption {
	return mcp.WithBoolean(name, append(more, mcp.Description(description))...)
}

func listArgument(name, description string) mcp.ToolOption {
	return mcp.WithArray(name, mcp.WithStringItems(), mcp.Description(description))
}

// These flags are the hints in a tool's annotations.
const (
	readOnly = 1 << iota
	destructive
	idempotent
	openWorld
)

// effects sets all of a tool's annotations, since MCP assumes the worst of any that is left out.
func effects(title string, flags int) mcp.ToolOption {
	has := func(flag int) *bool { return new(flags&flag != 0) }
	return mcp.WithToolAnnotation(mcp.ToolAnnotation{
		Title: title, ReadOnlyHint: has(readOnly), DestructiveHint: has(destructive), IdempotentHint: has(idempotent),
		OpenWorldHint: has(openWorld),
	})
}

// alwaysLoaded spares Claude Code from looking a tool up before its first use.
func alwaysLoaded(declaration *mcp.Tool) {
	declaration.Meta = mcp.NewMetaFromMap(map[string]any{"anthropic/alwaysLoad": true})
}

// hiddenFromModel leaves a tool for hooks to call.
func hiddenFromModel(declaration *mcp.Tool) {
	declaration.Meta = mcp.NewMetaFromMap(map[string]any{"ui": map[string][]string{"visibility": {"app"}}})
}

// serveCall serves a call of any tool over MCP. A client that has to be asked for its folders gets a question in place
// of a result, and then repeats the call.
func (s *Server) serveCall(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	roots, mustAsk := s.roots(ctx, request)
	if mustAsk {
		return server.NewInputRequestBuilder("roots").Roots("roots").ToolResult(), nil
	}
	ctx = workspace.WithClient(ctx, workspace.Client{Dir: s.announced.dir(request.Params.Meta), Opened: folders(roots)})
	ctx, stop := s.withProgress(ctx, request)
	result, failure := s.Call(ctx, request.Params.Name, request.Params.RawArguments)
	stop()
	encoded := fit(result)
	reply := mcp.NewToolResultStructured(json.RawMessage(encoded), string(encoded))
	reply.IsError = failure != nil
	return reply, nil
}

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
