// Package autoconsult gets a coding agent a second opinion that nobody asked for, at the moments when one is likely
// to be needed. Call [Runner.Handle] with each hook event, or [Replay] to see what a transcript would fire.
//
// These rules decide when a consultation runs, and when its opinion arrives:
//
//  1. An event runs the first moment that it matches and that the settings and the budget allow.
//  2. A plan waits for its opinion.
//  3. Each of the user's prompts has at most one consultation at the end of a turn, and a turn that a Stop hook has
//     continued has none. So no opinion can lead to another.
//  4. At the end of a turn, a server answers at once and wakes Claude later. The hook waits instead if nothing can
//     wake the agent: under a script, in a process of its own, and with the hooks of an earlier release.
//  5. An opinion is dropped if its conversation has ended, or if code that it quotes has changed.
package autoconsult

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

// Options are what a [Runner] works with.
type Options struct {
	Agent     Agent
	Service   *consult.Service
	Detector  *uncertainty.Detector
	Workspace *workspace.Workspace
	// Settings are those at the start. Each consultation reads them again.
	Settings config.Settings

	// Resident says that the process serves one Claude Code until that exits, so it can work between hooks.
	Resident bool
	// Headless says that a script, not a person, reads the agent's reply.
	Headless bool
	// Demo says that nothing goes to Google.
	Demo bool
}

// A Runner handles hook events. It is safe for concurrent use.
type Runner struct {
	Options
	moments []moment
	waking  sync.WaitGroup // the calls of wake that have not returned

	sessionMu sync.Mutex
	session   session // unused if sessions are kept in files

	mu      sync.Mutex
	current *background // Claude Code is in one conversation at a time
}

// A background is the state of the consultations that run between the hooks of one conversation.
type background struct {
	sessionID string
	ctx       context.Context // ends with the conversation
	end       context.CancelFunc

	// Runner.mu guards these.
	untold []outcome // the user is told of these at the next hook
	woke   bool      // Claude has been woken in this conversation
}

func newBackground(sessionID string) *background {
	ctx, end := context.WithCancel(context.Background())
	return &background{sessionID: sessionID, ctx: ctx, end: end}
}

// New returns a Runner, and starts nothing. Close the Runner before its Service.
func New(options Options) *Runner {
	r := &Runner{Options: options, current: newBackground("")}
	if options.Settings.Enabled.Value {
		r.moments = momentsNamed(options.Settings.AutoMoments.Value)
	}
	return r
}

// Close cancels the consultations that run in the background, and waits for them to end. Call it after the last
// Handle has returned.
func (r *Runner) Close() {
	r.mu.Lock()
	r.current.end()
	r.mu.Unlock()
	r.waking.Wait()
}

// Handle answers an event. It cannot fail: a fault becomes a line for the user, and the agent goes on as usual.
func (r *Runner) Handle(ctx context.Context, e Event) (out Output) {
	defer onPanic(func(failure *fault.Error) { out = Failure(failure) })
	if e.AgentID != "" {
		return out
	}
	e.PromptID = cmp.Or(e.PromptID, e.TurnID)
	b := r.backgroundOf(e)
	r.mu.Lock()
	untold, woke := b.untold, b.woke
	b.untold = nil
	r.mu.Unlock()

	switch {
	case e.Name == PromptEvent:
		out = r.onPrompt(ctx, e, woke)
	case e.Name == ToolEvent && e.Tool == planTool:
		recorded, _ := r.update(e, false, func(*session) {}) // if this fails, the transcript is all that is known
		out = r.waitForOpinion(ctx, r.withTranscript(scene{Event: e, recorded: recorded.Turns}))
	case e.Name == ToolDoneEvent:
		// A session that cannot be stored was reported at the prompt.
		_, _ = r.update(e, false, func(s *session) {
			s.Turns[len(s.Turns)-1].noteTool(e.Tool, r.excerpt(e.ToolInput.commandLine(), commandLimit))
		})
	case e.Name == StopEvent:
		out = r.onStop(ctx, b, e)
	case e.Name == EndEvent:
		r.forget(e)
	}
	for _, o := range untold {
		out.tell(r.summary(ctx, o))
	}
	return out
}

// onPanic, when deferred, passes on a panic as a fault.
func onPanic(report func(*fault.Error)) {
	if cause := recover(); cause != nil {
		report(fault.From(fmt.Errorf("panic: %v", cause)))
	}
}

// backgroundOf returns the background of an event's conversation. If that conversation is a new one, the previous
// conversation's consultations are cancelled and its session is erased.
func (r *Runner) backgroundOf(e Event) *background {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.Resident || e.SessionID == "" {
		return r.current
	}
	if e.SessionID != r.current.sessionID {
		r.current.end()
		r.current = newBackground(e.SessionID)
		r.forget(e)
	}
	// Stop does not join. If it is the only hook, joining would hide what the user asked Gemini in the first turn.
	if e.Name != StopEvent {
		r.Service.Join(e.SessionID)
	}
	return r.current
}

// onPrompt starts a turn. It blocks a wake-up that was meant for another conversation, which can arrive because no
// hook tells the server of /resume.
func (r *Runner) onPrompt(ctx context.Context, e Event, woke bool) (out Output) {
	typed := typedText(e.Prompt)
	if r.Resident && typed == "" && isOpinion(e.Prompt) && !woke {
		return Output{Decision: "block", Reason: "Gemini's opinion was for another conversation."}
	}
	if e.Recorded {
		out.tell(r.dailyWarning(ctx, r.recordPrompt(ctx, e, typed)))
	}
	return out
}

func (r *Runner) onStop(ctx context.Context, b *background, e Event) (out Output) {
	s, err := r.recordStop(ctx, e)
	switch {
	case e.Active:
	case r.Resident && e.Recorded && !r.Headless:
		s = r.completeStop(ctx, s)
		o := r.decide(ctx, s)
		out.tell(r.notices(ctx, o))
		if o.failure != nil {
			out.tell(r.summary(ctx, o))
		}
		r.waking.Go(func() { r.wake(b, s, o) })
	default:
		out = r.waitForOpinion(ctx, r.completeStop(ctx, s))
	}
	out.tell(r.dailyWarning(ctx, err))
	return out
}

// waitForOpinion holds a hook until the scene's consultation has ended, and returns the hook's answer.
func (r *Runner) waitForOpinion(ctx context.Context, s scene) (out Output) {
	o := r.decide(ctx, s)
	if o.fires {
		o = r.consult(ctx, s, o)
	}
	// Nobody would see the answer to a cancelled hook, so the notices are kept for a later hook.
	if ctx.Err() == nil {
		out = r.answer(ctx, s.Event, o)
		out.tell(r.notices(ctx, o))
	}
	return out
}

// wake runs the consultation of a turn that has ended, if one is due, and posts the turn's message for [Wait].
func (r *Runner) wake(b *background, s scene, o outcome) {
	tellLater := func(o outcome) {
		r.mu.Lock()
		defer r.mu.Unlock()
		b.untold, b.woke = append(b.untold, o), b.woke || o.failure == nil
	}
	defer onPanic(func(failure *fault.Error) { tellLater(outcome{failure: failure}) }) // Wait then times out
	message := ""
	if o.fires {
		switch o = r.consult(b.ctx, s, o); {
		case b.ctx.Err() != nil:
		case o.failure != nil:
			tellLater(o)
		case r.interrupts(o):
			message = r.opinion(s.Event, o)
			tellLater(o)
		}
	}
	if err := post(s.Event, message); err != nil {
		tellLater(outcome{failure: fault.From(err)})
	}
}
