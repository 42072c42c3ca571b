package autoconsult

import "strings"

// The hook events that a [Runner] acts on. Claude Code and Codex give them the same names.
const (
	PromptEvent   = "UserPromptSubmit"
	ToolEvent     = "PreToolUse"
	ToolDoneEvent = "PostToolUse"
	BatchEvent    = "PostToolBatch"
	StopEvent     = "Stop"
	EndEvent      = "SessionEnd"

	planTool = "ExitPlanMode"
)

// An Event is a hook event, in the form that a command hook gets.
type Event struct {
	Name           string `json:"hook_event_name,omitempty"`
	SessionID      string `json:"session_id"`
	PromptID       string `json:"prompt_id"` // the same throughout a turn
	TurnID         string `json:"turn_id"`   // Codex's name for PromptID
	AgentID        string `json:"agent_id"`  // set only inside a subagent
	TranscriptPath string `json:"transcript_path"`
	Dir            string `json:"cwd"`

	Prompt    string    `json:"prompt"`
	Tool      string    `json:"tool_name"`
	ToolInput ToolInput `json:"tool_input"`
	Message   string    `json:"last_assistant_message"`
	// Active says that a Stop hook has already continued this turn.
	Active bool `json:"stop_hook_active"`

	// Recorded says that the hooks want turns recorded, with snapshots. Those of earlier releases do not.
	Recorded bool `json:"-"`
}

// ToolInput holds the arguments that matter here, of any of the agent's tools.
type ToolInput struct {
	Plan     string `json:"plan"`
	Command  string `json:"command"`
	File     string `json:"file_path"`
	Notebook string `json:"notebook_path"`
}

// commandLine returns the command without any here-document. A here-document is usually the content of a file, and
// only the rules on files may decide whether that is sent.
func (input ToolInput) commandLine() string {
	line, _, _ := strings.Cut(input.Command, "<<")
	return line
}

// Output is a hook's answer. The zero value lets the agent go on, in silence.
type Output struct {
	ToUser   string `json:"systemMessage,omitempty"`
	ToClaude struct {
		Event string `json:"hookEventName"`
		Text  string `json:"additionalContext,omitempty"`
		// Decision is "deny" or "ask". It is never "allow": only the user approves a plan.
		Decision string `json:"permissionDecision,omitempty"`
		Reason   string `json:"permissionDecisionReason,omitempty"`
		// Claude Code shows the reason for "ask" only if Input is present. An empty Input changes nothing.
		Input *struct{} `json:"updatedInput,omitempty"`
	} `json:"hookSpecificOutput,omitzero"`
	// Decision is "block" to refuse the event: a prompt is dropped, and a turn goes on with Reason.
	Decision string `json:"decision,omitempty"`
	Reason   string `json:"reason,omitempty"`
}

// tell adds a line for the user. An empty line adds nothing.
func (o *Output) tell(line string) { o.ToUser = strings.TrimSpace(o.ToUser + "\n" + line) }

// decidePlan answers the hook that comes before a plan's approval. decision is "deny" or "ask".
func (o *Output) decidePlan(decision, reason string) {
	o.ToClaude.Event, o.ToClaude.Input = ToolEvent, &struct{}{}
	o.ToClaude.Decision, o.ToClaude.Reason = decision, reason
}

// An Agent is a coding agent whose hooks a [Runner] can answer.
type Agent struct {
	Name string
	// hasTranscript says that the agent's transcript can be read. Otherwise turns are known only from its events.
	hasTranscript bool
	// hasPlans says that the agent's hooks show its plans.
	hasPlans bool
	// takesContext says that a hook can add text to the agent's context. Otherwise an opinion is given as the reason
	// for which the agent may not stop.
	takesContext bool
}

// The agents.
var (
	Claude = Agent{Name: "Claude", hasTranscript: true, hasPlans: true, takesContext: true}
	Codex  = Agent{Name: "Codex"}
)
