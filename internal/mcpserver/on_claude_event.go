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
	Mode       string          `json:"permission_mode"` // unused, but an unknown argument would be refused
}

// hookTools declares the tools for Claude Code's hooks. Stop has a tool of its own because installed hooks name it.
func (s *Server) hookTools() []tool {
	options := []mcp.ToolOption{
		effects("Automatic second opinion", readOnly|openWorld),
		hiddenFromModel,
		stringArgument("event", "The hook's event; Stop by default."),
		stringArgument("session_id", "Claude's conversation."),
		stringArgument("prompt_id", "The turn."),
		stringArgument("agent_id", "The subagent that the event is from, if any."),
		stringArgument("transcript_path", "The file that holds the conversation."),
		stringArgument("cwd", "The folder that Claude works in."),
		stringArgument("permission_mode", "Ignored. The hooks of an earlier release pass it."),
		stringArgument("prompt", "What the user has typed."),
		stringArgument("tool_name", "The tool that Claude is about to use."),
		stringArgument("plan", "The plan that is about to go up for approval."),
		stringArgument("message", "The reply that ended the turn."),
		stringArgument("stop_hook_active", `"true" if a Stop hook has continued this turn.`),
		stringArgument("background", `"true" if a command hook waits to wake Claude.`),
	}
	const description = "For Claude Code's hooks only. To ask Gemini, use consult_gemini."
	return []tool{
		newTool("on_claude_stop", s.hookEvent, description, options...),
		newTool("on_claude_event", s.hookEvent, description, options...),
	}
}

func (s *Server) hookEvent(ctx context.Context, args hookArguments) (any, *fault.Error) {
	event := args.Event
	event.Name, event.Message = cmp.Or(args.EventName, autoconsult.StopEvent), args.Reply
	event.Active, event.Recorded = strings.Trim(string(args.Continued), `"`) == "true", args.Background == "true"
	event.ToolInput.Plan = args.Plan
	if s.HTTP { // a caller could name anyone's transcript or session
		event.TranscriptPath, event.Recorded = "", false
	}
	return s.Hook(ctx, event), nil
}
