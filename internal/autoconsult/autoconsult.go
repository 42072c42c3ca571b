// Package autoconsult turns the end of one of Claude's turns into, sometimes, a
// second opinion: call [Hook.OnStop] with Claude Code's Stop event.
package autoconsult

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const (
	// promptLimit bounds, in characters, each of the user's prompts as it is sent.
	promptLimit = 20_000
	// remindAfter is how long a kind of failure, or a remark, goes unmentioned once it was told.
	remindAfter = 24 * time.Hour
	// remarksShown keeps a file full of unknown keys from filling the screen.
	remarksShown = 3
)

//go:embed instructions.md
var instructions string

// An Event is Claude Code's Stop event, in the form that a command hook gets.
type Event struct {
	Message string `json:"last_assistant_message"`
	// Active says that a Stop hook has already continued this turn.
	Active         bool   `json:"stop_hook_active"`
	SessionID      string `json:"session_id"`
	TranscriptPath string `json:"transcript_path"`
}

// Output is a hook's answer. The zero value lets Claude stop, in silence.
type Output struct {
	ToUser   string `json:"systemMessage,omitempty"`
	ToClaude struct {
		Event string `json:"hookEventName"`
		Text  string `json:"additionalContext"`
	} `json:"hookSpecificOutput,omitzero"`
}

func (o *Output) tell(line string) { o.ToUser = strings.TrimSpace(o.ToUser + "\n" + line) }

// A Hook handles Stop events. It is safe for concurrent use.
type Hook struct {
	Service  *consult.Service
	Detector *uncertainty.Detector

	Timeout  time.Duration // for the whole consultation, queue included
	Cooldown time.Duration
	PerHour  int
	// Demo says that nothing goes to Google.
	Demo bool

	// Recheck reads the project's settings as they are now, because a server
	// outlives an edit, and "off" must not wait for a restart.
	Recheck func() (off bool, remarks []string, err error)
}

// OnStop consults Gemini if the reply calls for it. It cannot fail: a fault
// becomes a line for the user, and Claude stops as usual.
func (h *Hook) OnStop(ctx context.Context, event Event) Output {
	// Most turns end here, before any file is opened.
	sendable := event.Message[:min(len(event.Message), consult.MaxText)]
	if event.Active || !h.Service.Enabled() || !h.Detector.Detect(sendable).Consult {
		return Output{}
	}
	if on, err := h.Service.AutoConsult(ctx); !on {
		return h.failed(ctx, fault.From(err))
	}
	off, remarks, err := h.Recheck()
	if off || err != nil { // a file that cannot be read may say off
		return h.failed(ctx, fault.From(err))
	}
	talk := readTranscript(event.TranscriptPath)
	if talk.usedGemini {
		return Output{}
	}
	if failure := h.Service.Health(); failure != nil {
		return h.failed(ctx, failure)
	}
	store := h.Service.Store()
	if claimed, err := store.ClaimAuto(ctx, time.Now(), h.Cooldown, h.PerHour); !claimed {
		return h.failed(ctx, fault.From(err))
	}

	out := h.consult(ctx, event, talk)
	// After a cancelled hook nobody would see the notice, so it waits for the next.
	if first, _ := store.Once(ctx, "auto-notice", time.Now(), 0); first && !h.Demo {
		out.tell(firstNotice)
	}
	// Claude Code shows nobody our stderr, and a misspelt key may be one that says off.
	for _, remark := range remarks[:min(len(remarks), remarksShown)] {
		if h.due(ctx, fmt.Sprint("auto-remark:", crc32.ChecksumIEEE([]byte(remark)))) {
			out.tell("gemini-consult: " + oneLine(remark))
		}
	}
	return out
}

func (h *Hook) consult(ctx context.Context, event Event, talk conversation) Output {
	limited, cancel := context.WithTimeoutCause(ctx, h.Timeout, &fault.Error{
		Kind: fault.Timeout, Message: fmt.Sprintf("Gemini did not answer within %v", h.Timeout),
		Hint: "raise auto_timeout (GEMINI_AUTO_TIMEOUT), or choose a quicker model",
	})
	defer cancel()
	result := h.Service.Consult(limited, h.request(event, talk))
	if result.Error != nil {
		return h.failed(ctx, result.Error)
	}
	if agreement := result.Synthesis.Agreement; agreement == "disagree" || agreement == "partial" {
		_ = h.Service.Store().CountDisagreement(ctx) // the result's notes already tell of a failing store
	}
	if len(talk.prompts) == 0 {
		result.Notes = append(result.Notes, "The question could not be read from the transcript, so Gemini judged the reply by itself.")
	}
	return present(result)
}

func (h *Hook) request(event Event, talk conversation) consult.Request {
	question, earlier := "(The user's question is not available: judge the reply by itself.)", []string(nil)
	for i, prompt := range talk.prompts {
		prompt = h.Service.Redact(prompt) // before the cut, which could halve a secret
		prompt, _ = text.Shorten(prompt, promptLimit)
		if i == len(talk.prompts)-1 {
			question = prompt
		} else {
			earlier = append(earlier, "Earlier, the user wrote:\n"+prompt)
		}
	}
	return consult.Request{
		Instructions: instructions, Query: question, Context: strings.Join(earlier, "\n\n"), Position: event.Message,
		Thinking: "low", Auto: cmp.Or(event.SessionID, "unknown"),
	}
}

// failed tells the user of a fault, unless it is nil or they were told lately.
func (h *Hook) failed(ctx context.Context, failure *fault.Error) Output {
	if failure == nil || !h.due(ctx, "auto-fault:"+string(failure.Kind)) {
		return Output{}
	}
	return Failure(failure)
}

// due reports whether to mention something now, and if so notes that it was.
func (h *Hook) due(ctx context.Context, key string) bool {
	if ctx.Err() != nil {
		return false
	}
	due, err := h.Service.Store().Once(ctx, key, time.Now(), remindAfter)
	return due || err != nil
}
