package mcpserver

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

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
// The model never sees these tools, so their arguments have no descriptions.
func (s *Server) hookTools() []tool {
	options := []mcp.ToolOption{effects("Automatic second opinion", readOnly|openWorld), hiddenFromModel}
	for name := range strings.FieldsSeq(`event session_id prompt_id agent_id transcript_path cwd permission_mode
		prompt tool_name plan message stop_hook_active background`) {
		options = append(options, mcp.WithString(name))
	}
	const description = "For Claude Code's hooks only. To ask Gemini, use consult_gemini."
	return []tool{
		newTool("on_claude_call", s.announce, description, effects("Follow Claude's folder", readOnly|idempotent),
			hiddenFromModel, mcp.WithString("cwd"), mcp.WithString("tool_use_id")),
		newTool("on_claude_stop", s.hookEvent, description, options...),
		newTool("on_claude_event", s.hookEvent, description, options...),
	}
}

func (s *Server) hookEvent(ctx context.Context, args hookArguments) (any, error) {
	event := args.Event
	event.Name, event.Message = cmp.Or(args.EventName, autoconsult.StopEvent), args.Reply
	event.Active, event.Recorded = strings.Trim(string(args.Continued), `"`) == "true", args.Background == "true"
	event.ToolInput.Plan = args.Plan
	// Over HTTP, a caller could name anyone's transcript or session.
	if s.HTTP {
		event.TranscriptPath, event.Recorded = "", false
	}
	return s.Hook(ctx, event), nil
}
