package mcpserver

import (
	"context"
	"encoding/json"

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
