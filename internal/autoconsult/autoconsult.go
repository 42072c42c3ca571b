// Package autoconsult turns the end of one of Claude's turns into, sometimes, a
// second opinion: call [Hook.OnStop] with Claude Code's Stop event.
package autoconsult

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const (
	// promptLimit bounds, in characters, each of the user's prompts as it is sent.
	promptLimit = 20_000
	// remindAfter is how long one kind of failure goes unmentioned once it was told.
	remindAfter = 24 * time.Hour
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

// A Hook handles Stop events. It is safe for concurrent use.
type Hook struct {
	Service  *consult.Service
	Detector *uncertainty.Detector

	Timeout  time.Duration // for the whole consultation, queue included
	Cooldown time.Duration
	PerHour  int
}

// OnStop consults Gemini if the reply calls for it. It cannot fail: a fault
// becomes a line for the user, and Claude stops as usual.
func (h *Hook) OnStop(ctx context.Context, event Event) Output {
	// Most turns end here, before any file is opened.
	if event.Active || !h.Service.Enabled() || !h.Detector.Detect(event.Message).Consult {
		return Output{}
	}
	if on, err := h.Service.AutoConsult(ctx); !on {
		return h.failed(ctx, consult.AsFault(err))
	}
	// Without the transcript the reply alone is still worth judging.
	talk, _ := readTranscript(event.TranscriptPath)
	if talk.usedGemini {
		return Output{}
	}
	if fault := h.Service.Health(); fault != nil {
		return h.failed(ctx, fault)
	}
	store := h.Service.Store()
	if claimed, err := store.ClaimAuto(ctx, time.Now(), h.Cooldown, h.PerHour); !claimed {
		return h.failed(ctx, consult.AsFault(err))
	}

	out := h.consult(ctx, h.request(event, talk))
	// After a cancelled hook nobody would see the notice, so it waits for the next.
	if first, _ := store.Once(ctx, "auto-notice", time.Now(), 0); first {
		out.ToUser = strings.TrimSpace(out.ToUser + "\n" + firstNotice)
	}
	return out
}

func (h *Hook) consult(ctx context.Context, request consult.Request) Output {
	limited, cancel := context.WithTimeoutCause(ctx, h.Timeout, &consult.Fault{
		Kind: "timeout", Message: fmt.Sprintf("Gemini did not answer within %v", h.Timeout),
		Hint: "raise auto_timeout (GEMINI_AUTO_TIMEOUT), or choose a quicker model",
	})
	defer cancel()
	result := h.Service.Consult(limited, request)
	if result.Error != nil {
		return h.failed(ctx, result.Error)
	}
	if agreement := result.Synthesis.Agreement; agreement == "disagree" || agreement == "partial" {
		_ = h.Service.Store().CountDisagreement(ctx) // the result's notes already tell of a failing store
	}
	return present(result)
}

func (h *Hook) request(event Event, talk conversation) consult.Request {
	question, earlier := "(The user's question is not available: judge the reply by itself.)", []string(nil)
	for i, prompt := range talk.prompts {
		prompt, _ = h.Service.Redactor().Redact(prompt) // before the cut, which could halve a secret
		prompt, _ = consult.Shorten(prompt, promptLimit)
		if i == len(talk.prompts)-1 {
			question = prompt
		} else {
			earlier = append(earlier, "Earlier, the user wrote:\n"+prompt)
		}
	}
	return consult.Request{
		Query: question + "\n\n" + instructions, Context: strings.Join(earlier, "\n\n"), Position: event.Message,
		Thinking: "low", Auto: cmp.Or(event.SessionID, "unknown"),
	}
}

// failed tells the user of a fault, unless it is nil or they were told lately.
func (h *Hook) failed(ctx context.Context, fault *consult.Fault) Output {
	if fault == nil || ctx.Err() != nil {
		return Output{}
	}
	if due, err := h.Service.Store().Once(ctx, "auto-fault:"+fault.Kind, time.Now(), remindAfter); !due && err == nil {
		return Output{}
	}
	return Failure(fault)
}
