package mcpserver

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// maxResult is the most characters that an MCP client gets in one result.
const maxResult = 40_000

// A tool is an MCP declaration and its handler.
type tool struct {
	mcp.Tool
	call func(ctx context.Context, args json.RawMessage) (any, *fault.Error)
}

// A fitter is a result that can make itself fit maxResult. REST callers get it whole.
type fitter interface{ fit() any }

// declare joins a declaration to a handler with typed arguments.
func declare[Args any](declaration mcp.Tool, handle func(context.Context, Args) (any, *fault.Error)) tool {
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

// effects sets all of a tool's annotations, since MCP assumes the worst of any left out.
func effects(title string, readOnly, destructive, idempotent, openWorld bool) mcp.ToolOption {
	return mcp.WithToolAnnotation(mcp.ToolAnnotation{
		Title: title, ReadOnlyHint: &readOnly, DestructiveHint: &destructive, IdempotentHint: &idempotent,
		OpenWorldHint: &openWorld,
	})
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
		if f, ok := result.(fitter); ok {
			result = f.fit()
		}
		encoded := encode(result)
		return &mcp.CallToolResult{
			Content: []mcp.Content{mcp.NewTextContent(string(encoded))}, StructuredContent: encoded,
			IsError: failure != nil,
		}, nil
	}
}

// encode leaves <, > and & as they are, since a model reads the text.
func encode(result any) json.RawMessage {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		panic(err) // results are plain structs, and the server recovers
	}
	return bytes.TrimSpace(buffer.Bytes())
}
