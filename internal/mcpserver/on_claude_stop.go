package mcpserver

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
)

// A StopHook answers the Stop event of Claude Code.
type StopHook func(context.Context, autoconsult.Event) autoconsult.Output

func (s *Server) onClaudeStop() []tool {
	if s.Stop == nil {
		return nil
	}
	type arguments struct {
		Message        string          `json:"message"`
		Active         json.RawMessage `json:"stop_hook_active"` // Claude Code fills it in as "true" or "false"
		SessionID      string          `json:"session_id"`
		TranscriptPath string          `json:"transcript_path"`
	}
	declaration := mcp.NewTool("on_claude_stop",
		mcp.WithDescription("For Claude Code's Stop hook only. To ask Gemini, use consult_gemini."),
		effects("Automatic second opinion", true, false, false, true),
		mcp.WithString("message", mcp.Description("The reply that ended the turn.")),
		mcp.WithString("stop_hook_active", mcp.Description(`"true" if a Stop hook has already continued this turn.`)),
		mcp.WithString("session_id", mcp.Description("Claude's conversation.")),
		mcp.WithString("transcript_path", mcp.Description("The file that holds the user's question.")),
	)
	// This hides the tool from the model, but not from hooks.
	declaration.Meta = mcp.NewMetaFromMap(map[string]any{"ui": map[string][]string{"visibility": {"app"}}})
	return []tool{declare(declaration, func(ctx context.Context, args arguments) (any, *fault.Error) {
		if s.HTTP { // a caller could name anyone's transcript
			args.TranscriptPath = ""
		}
		return s.Stop(ctx, autoconsult.Event{
			Message: args.Message, Active: strings.Trim(string(args.Active), `"`) == "true",
			SessionID: args.SessionID, TranscriptPath: args.TranscriptPath,
		}), nil
	})}
}
