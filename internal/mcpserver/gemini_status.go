package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func (s *Server) geminiStatus() tool {
	declaration := mcp.NewTool("gemini_status",
		mcp.WithDescription(
			"Show the settings, the state of the Gemini CLI and the credential, models, recent threads and statistics. "+
				"Calls no model."),
		effects("Gemini status", true, false, true, false),
	)
	return declare(declaration, func(ctx context.Context, _ struct{}) (any, *fault.Error) {
		return s.Report(ctx), nil
	})
}
