package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func (s *Server) toggleAutoConsult() tool {
	type arguments struct {
		Enable *bool `json:"enable"`
	}
	declaration := mcp.NewTool("toggle_gemini_auto_consult",
		mcp.WithDescription("Turn automatic second opinions on or off for this project."),
		effects("Toggle automatic consultation", false, false, false, false),
		boolArgument("enable", "Leave out to flip."),
	)
	return declare(declaration, func(ctx context.Context, args arguments) (any, *fault.Error) {
		toggle, err := s.Workspace.SetAutoConsult(ctx, args.Enable)
		if err != nil {
			return failed(err)
		}
		return toggle, nil
	})
}
