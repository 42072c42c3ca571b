package mcpserver

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func (s *Server) clearHistory() tool {
	type arguments struct {
		Thread string `json:"thread"`
	}
	type result struct {
		Status  string   `json:"status"`
		Cleared int      `json:"cleared_entries"`
		Notes   []string `json:"notes,omitempty"`
	}
	declaration := mcp.NewTool("clear_gemini_history",
		mcp.WithDescription("Erase what Gemini remembers of this server's conversation, or of one named thread."),
		effects("Clear Gemini history", false, true, true, false),
		stringArgument("thread", "The thread to erase. Leave out for the default and automatic conversations."),
	)
	return declare(declaration, func(ctx context.Context, args arguments) (any, *fault.Error) {
		cleared, err := s.Service.Clear(ctx, args.Thread)
		if err != nil {
			return failed(err)
		}
		return result{"success", cleared, s.Service.Store().Notices()}, nil
	})
}
