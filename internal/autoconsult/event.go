package autoconsult

import "strings"

// The hook events that a [Runner] acts on, by Claude Code's names.
const (
	PromptEvent = "UserPromptSubmit"
	ToolEvent   = "PreToolUse"
	BatchEvent  = "PostToolBatch"
	StopEvent   = "Stop"

	planTool = "ExitPlanMode"
)

// An Event is one of Claude Code's hook events, in the form that a command hook gets.
type Event struct {
	Name           string `json:"hook_event_name,omitempty"`
	SessionID      string `json:"session_id"`
	PromptID       string `json:"prompt_id"` // the same throughout a turn
	AgentID        string `json:"agent_id"`  // set only inside a subagent
	TranscriptPath string `json:"transcript_path"`
	Dir            string `json:"cwd"`
	PermissionMode string `json:"permission_mode"`

	Prompt    string `json:"prompt"`
	Tool      string `json:"tool_name"`
	ToolInput struct {
		Plan string `json:"plan"`
	} `json:"tool_input"`
	Message string `json:"last_assistant_message"`
	// Active says that a Stop hook has already continued this turn.
	Active bool `json:"stop_hook_active"`
}

// Output is a hook's answer. The zero value lets Claude go on, in silence.
type Output struct {
	ToUser   string `json:"systemMessage,omitempty"`
	ToClaude struct {
		Event string `json:"hookEventName"`
		Text  string `json:"additionalContext,omitempty"`
		// Decision is "deny" or "ask". It is never "allow": only the user approves a plan.
		Decision string `json:"permissionDecision,omitempty"`
		Reason   string `json:"permissionDecisionReason,omitempty"`
		// Claude Code shows the reason for "ask" only if this is there, even though it is empty.
		Input *struct{} `json:"updatedInput,omitempty"`
	} `json:"hookSpecificOutput,omitzero"`
}

func (o *Output) tell(line string) { o.ToUser = strings.TrimSpace(o.ToUser + "\n" + line) }
