package mcpserver

import (
	"context"
	"errors"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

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
