package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
)

// A Hook answers the hook events of Claude Code.
type Hook func(context.Context, autoconsult.Event) autoconsult.Output

// hookArguments are what plugin/hooks/hooks.json passes. Claude Code fills each in as a string. Most have the names
// that they have in a command hook's event.
type hookArguments struct {
	autoconsult.Event
	EventName  string          `json:"event"`
	Plan       string          `json:"plan"`
	Reply      string          `json:"message"`
	Continued  json.RawMessage `json:"stop_hook_active"`
	Background string          `json:"background"`
}

func (s *Server) onClaudeEvents() []tool {
	return []tool{
		s.hookTool("on_claude_stop", "For Claude Code's Stop hook only.",
			mcp.WithString("message", mcp.Description("The reply that ended the turn.")),
			mcp.WithString("stop_hook_active", mcp.Description(`"true" if a Stop hook has continued this turn.`)),
		),
		s.hookTool("on_claude_event", "For Claude Code's other hooks only.",
			mcp.WithString("event", mcp.Description("The hook's event.")),
			mcp.WithString("agent_id", mcp.Description("The subagent, if it is one's event.")),
			mcp.WithString("permission_mode", mcp.Description("Claude's mode.")),
			mcp.WithString("prompt", mcp.Description("What the user has typed.")),
			mcp.WithString("tool_name", mcp.Description("The tool that Claude is about to use.")),
			mcp.WithString("plan", mcp.Description("The plan that is about to go up for approval.")),
		),
	}
}

func (s *Server) hookTool(name, description string, own ...mcp.ToolOption) tool {
	declaration := mcp.NewTool(name, append(own,
		mcp.WithDescription(description+" To ask Gemini, use consult_gemini."),
		effects("Automatic second opinion", true, false, false, true),
		hiddenFromModel,
		mcp.WithString("session_id", mcp.Description("Claude's conversation.")),
		mcp.WithString("prompt_id", mcp.Description("The turn.")),
		mcp.WithString("transcript_path", mcp.Description("The file that holds the conversation.")),
		mcp.WithString("background", mcp.Description(`"true" if a command hook waits to wake Claude.`)),
		mcp.WithString("cwd", mcp.Description("The folder that Claude works in.")),
	)...)
	return declare(declaration, func(ctx context.Context, args hookArguments) (any, *fault.Error) {
		event := args.Event
		event.Name, event.Message = cmp.Or(args.EventName, autoconsult.StopEvent), args.Reply
		event.Active, event.Recorded = strings.Trim(string(args.Continued), `"`) == "true", args.Background == "true"
		event.ToolInput.Plan = args.Plan
		if s.HTTP { // a caller could name anyone's transcript or session
			event.TranscriptPath, event.Recorded = "", false
		}
		return s.Hook(ctx, event), nil
	})
}

// hiddenFromModel leaves a tool for hooks to call.
func hiddenFromModel(declaration *mcp.Tool) {
	declaration.Meta = mcp.NewMetaFromMap(map[string]any{"ui": map[string][]string{"visibility": {"app"}}})
}
