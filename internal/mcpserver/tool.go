package mcpserver

import (
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// A tool is an MCP declaration and its handler.
type tool struct {
	mcp.Tool
	call func(ctx context.Context, args json.RawMessage) (any, *fault.Error)
}

// newTool declares a tool whose handler takes typed arguments.
func newTool[Args any](name string, handle func(context.Context, Args) (any, *fault.Error), description string,
	options ...mcp.ToolOption,
) tool {
	declaration := mcp.NewTool(name, append(options, mcp.WithDescription(description))...)
	return tool{declaration, func(ctx context.Context, raw json.RawMessage) (any, *fault.Error) {
		var args Args
		if failure := decode(raw, &args, declaration); failure != nil {
			return failed(failure)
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

// failed is the result of a tool that has nothing to show but its error.
func failed(err error) (any, *fault.Error) {
	failure := fault.From(err)
	return failure.Result(), failure
}

// handler serves t over MCP.
func (s *Server) handler(t tool) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		ctx, stop := s.withProgress(ctx, request)
		result, failure := s.run(ctx, t, request.Params.RawArguments)
		stop()
		encoded := fit(result)
		reply := mcp.NewToolResultStructured(json.RawMessage(encoded), string(encoded))
		reply.IsError = failure != nil
		return reply, nil
	}
}
