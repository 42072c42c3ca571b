// Package mcpserver declares the tools once, for every transport. Call [New],
// then [Server.ServeStdio], or hand the server to package httpmode.
package mcpserver

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

//go:embed instructions.md
var instructions string

// Options are what the tools work with.
type Options struct {
	status.Reporter
	// Settings are those at the start, which decide what the tools offer.
	Settings config.Settings
	// HTTP says that callers may be other users or machines.
	HTTP bool
	// Hook offers the tools that Claude Code's hooks call, unless it is nil.
	Hook Hook
}

// A Server holds the tools.
type Server struct {
	Options
	tools     []tool
	announced announcements
	mcp       *server.MCPServer
}

// New returns a server, and starts nothing.
func New(options Options) *Server {
	s := &Server{Options: options}
	s.tools = s.declareTools()
	s.mcp = server.NewMCPServer("gemini-consult", options.Version,
		server.WithInstructions(strings.TrimSpace(instructions)),
		server.WithToolCapabilities(false), server.WithRecovery())
	for _, t := range s.tools {
		s.mcp.AddTool(t.Tool, s.serveCall)
	}
	s.addResources()
	return s
}

// MCP is the server for a transport to serve.
func (s *Server) MCP() *server.MCPServer { return s.mcp }

// Tools lists the tools' declarations.
func (s *Server) Tools() []mcp.Tool {
	return text.Each(s.tools, func(t tool) mcp.Tool { return t.Tool })
}

// Call runs a tool without MCP around it. It returns a result even with a fault.
func (s *Server) Call(ctx context.Context, name string, args json.RawMessage) (any, *fault.Error) {
	i := slices.IndexFunc(s.tools, func(t tool) bool { return t.Name == name })
	if i < 0 {
		failure := fault.New(fault.UnknownTool, fmt.Sprintf("there is no tool %.100q", name),
			"GET /mcp/tools lists them; generate_image needs the image_tool setting")
		return failure.Result(), failure
	}
	result, err := s.tools[i].call(ctx, args)
	failure := s.Fault(err)
	if result == nil {
		result = failure.Result()
	}
	return result, failure
}

// Health returns what would stop a consultation, or nil.
func (s *Server) Health() *fault.Error {
	ctx := context.Background()
	p, err := s.Workspace.Policy(ctx, workspace.Where{})
	if err != nil && !fault.Is(err, fault.Disabled) {
		return s.Fault(err)
	}
	return s.Service.Health(ctx, p, "")
}

// consultationURI, followed by an id, names a stored consultation.
const consultationURI = "gemini-consult://consultations/"

// addResources serves stored consultations in full, since a tool's result is cut to maxResult.
func (s *Server) addResources() {
	const markdown = "text/markdown"
	template := mcp.NewResourceTemplate(consultationURI+"{id}", "consultation",
		mcp.WithTemplateDescription("An earlier consultation of Gemini, in full, by its consultation_id."),
		mcp.WithTemplateMIMEType(markdown),
	)
	read := func(ctx context.Context, request mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
		uri := request.Params.URI
		entry, err := s.Store().Get(ctx, consult.Owner(ctx), strings.TrimPrefix(uri, consultationURI))
		if err != nil {
			return nil, readError(ctx, err)
		}
		contents := mcp.TextResourceContents{URI: uri, MIMEType: markdown, Text: text.Plain(entry.Markdown())}
		return []mcp.ResourceContents{contents}, nil
	}
	s.mcp.AddResourceTemplate(template, read)
}

// readError gives err its hint, and the code that the client's revision of MCP expects.
func readError(ctx context.Context, err error) error {
	code := mcp.INTERNAL_ERROR
	if errors.Is(err, history.ErrNotFound) {
		code = mcp.RESOURCE_NOT_FOUND
		if mcp.IsModernProtocol(server.RequestProtocolVersion(ctx)) {
			code = mcp.INVALID_PARAMS
		}
	}
	return server.NewHandlerError(codedError{Code: code, Message: err.Error() + "; " + fault.From(err).Hint})
}

type codedError mcp.JSONRPCErrorDetails

func (e codedError) Error() string { return e.Message }

func (e codedError) JSONRPCError() mcp.JSONRPCError {
	return mcp.JSONRPCError{Error: mcp.JSONRPCErrorDetails(e)}
}
