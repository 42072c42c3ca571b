// Package autoconsult gets a coding agent a second opinion that nobody asked for, at the moments when one is likely
// to be needed. Call [Runner.Handle] with each hook event, or [Replay] to see what a transcript would fire.
//
// These rules decide when a consultation runs, and when its opinion arrives:
//
//  1. An event runs the first moment that it matches and that the settings and the budget allow.
//  2. A plan waits for its opinion.
//  3. In a server, a second complaint starts its consultation at the prompt. The opinion goes with the next tool
//     result, or else takes the place of the one at the end of the turn. It is dropped if the turn is interrupted.
//  4. Each of the user's prompts has at most one consultation at the end of a turn, and a turn that a Stop hook has
//     continued has none. So no opinion can lead to another.
//  5. At the end of a turn, a server answers at once and wakes Claude later. The hook waits instead if nothing can
//     wake the agent: under a script, in a process of its own, and with the hooks of an earlier release.
//  6. An opinion is dropped if its conversation has ended, or if code that it quotes has changed.
//  7. If any part of a turn ran in a folder where checks are off, nothing of that turn is sent, then or later.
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
	running sync.WaitGroup // the goroutines that work between hooks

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
	early  *earlyCheck // nil unless the current turn began with a complaint
	untold []outcome   // the user is told of these at the next hook
	woke   bool        // Claude has been woken in this conversation
}

// An earlyCheck is the work that a complaint starts at the prompt. Each channel gets at most one outcome and is then
// closed, so an opinion is handed over only once.
type earlyCheck struct {
	promptID         string
	cancel           context.CancelFunc
	decision, result chan outcome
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
	r.running.Wait()
}

// Handle answers an event. It cannot fail: a fault becomes a line for the user, and the agent goes on as usual.
func (r *Runner) Handle(ctx context.Context, e Event) (out Output) {
	defer onPanic(func(o outcome) { out = Failure(o.failure) })
	if e.AgentID != "" {
		return out
	}
	e.PromptID = cmp.Or(e.PromptID, e.TurnID)
	b := r.backgroundOf(e)
	r.mu.Lock()
	untold, woke, early := b.untold, b.woke, b.early
	b.untold = nil
	r.mu.Unlock()

	if e.Name == ToolDoneEvent || e.Name == BatchEvent {
		r.recordTool(ctx, e)
	}
	switch {
	case e.Name == PromptEvent:
		out = r.onPrompt(ctx, b, e, woke)
	case e.Name == ToolEvent && e.Tool == planTool:
		s := r.sceneOf(e)
		out = r.deliver(ctx, e, r.consult(ctx, s, r.decide(ctx, s)))
	case e.Name == BatchEvent && early != nil:
		select {
		case o := <-early.result:
			out = r.deliver(ctx, e, o)
		default:
		}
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

// onPanic, when deferred, passes on a panic as a failed outcome.
func onPanic(report func(outcome)) {
	if cause := recover(); cause != nil {
		report(outcome{failure: fault.From(fmt.Errorf("panic: %v", cause))})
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
	// A Stop event does not switch the Service to this conversation. If Stop is the only hook, switching then would
	// hide the questions that the user asked Gemini in the first turn.
	if e.Name != StopEvent {
		r.Service.Join(e.SessionID)
	}
	return r.current
}

// onPrompt starts a turn. It blocks a wake-up that was meant for another conversation, which can arrive because no
// hook tells the server of /resume.
func (r *Runner) onPrompt(ctx context.Context, b *background, e Event, woke bool) (out Output) {
	typed := typedText(e.Prompt)
	if r.Resident && typed == "" && isOpinion(e.Prompt) && !woke {
		return Output{Decision: "block", Reason: "Gemini's opinion was for another conversation."}
	}
	if e.Recorded {
		out.tell(r.dailyWarning(ctx, r.recordPrompt(ctx, e, typed)))
	}
	// In a process of its own, nothing outlives the hook, so a complaint is left to the end of the turn.
	if r.Resident && typed != "" && len(r.moments) > 0 {
		e.Prompt = typed
		r.startEarly(b, e)
	}
	return out
}

// startEarly starts an earlyCheck if the prompt is a complaint. If the previous turn still has one, no Stop came for
// that turn. The user has then interrupted it, so its check is cancelled.
func (r *Runner) startEarly(b *background, e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if b.early != nil {
		// A prompt that is typed while Claude works has the id of the running turn.
		if e.PromptID != "" && e.PromptID == b.early.promptID {
			return
		}
		b.early.cancel()
		b.early = nil
	}
	if !r.Detector.IsComplaint(e.Prompt) {
		return
	}
	ctx, cancel := context.WithCancel(b.ctx)
	early := &earlyCheck{e.PromptID, cancel, make(chan outcome, 1), make(chan outcome, 1)}
	b.early = early
	r.running.Go(func() {
		defer cancel()
		defer close(early.decision)
		defer close(early.result)
		defer onPanic(func(o outcome) { early.result <- o })
		s := r.sceneOfComplaint(ctx, e)
		o := r.decide(ctx, s)
		early.decision <- o
		early.result <- r.consult(ctx, s, o)
	})
}

// onStop ends a turn. If Claude can be woken later, the hook delivers only the decision, and does not wait for Gemini.
func (r *Runner) onStop(ctx context.Context, b *background, e Event) (out Output) {
	s, err := r.recordStop(ctx, e)
	if !e.Active {
		o, finish := r.decideStop(ctx, b, s)
		if r.Resident && e.Recorded && !r.Headless {
			r.running.Go(func() { r.wake(b, e, o, finish) })
		} else {
			o = finish(ctx)
		}
		out = r.deliver(ctx, e, o)
	}
	out.tell(r.dailyWarning(ctx, err))
	return out
}

// decideStop returns the decision on a turn that has ended, and a function that waits for the final outcome. A
// consultation that began at the turn's prompt takes the place of a new one.
func (r *Runner) decideStop(ctx context.Context, b *background, s scene) (outcome, func(context.Context) outcome) {
	r.mu.Lock()
	early := b.early
	b.early = nil
	r.mu.Unlock()
	if early != nil {
		if o := <-early.decision; o.fires || o.failure != nil {
			return o, func(ctx context.Context) outcome {
				defer context.AfterFunc(ctx, early.cancel)()
				return <-early.result
			}
		}
	}
	// Without recorded turns, the transcript's last rows may decide which moment matches. They are worth waiting for
	// only if a match is possible.
	s = r.withTranscript(s)
	if !s.off && len(s.recorded) == 0 && (s.turns.complaints() > 0 || len(s.matching(r.moments)) > 0) {
		s = r.withLastRows(ctx, s)
	}
	o := r.decide(ctx, s)
	return o, func(ctx context.Context) outcome { return r.consult(ctx, s, o) }
}

// wake runs the consultation of a turn that has ended, if one is due, and posts the turn's message for [Wait].
func (r *Runner) wake(b *background, e Event, o outcome, finish func(context.Context) outcome) {
	tellLater := func(o outcome) {
		r.mu.Lock()
		defer r.mu.Unlock()
		b.untold, b.woke = append(b.untold, o), b.woke || o.failure == nil
	}
	message := ""
	defer func() {
		if err := post(e, message); err != nil {
			tellLater(outcome{failure: fault.From(err)})
		}
	}()
	defer onPanic(tellLater)
	if o.fires {
		switch o := finish(b.ctx); {
		case b.ctx.Err() != nil:
		case o.failure != nil:
			tellLater(o)
		case r.interrupts(o):
			message = r.opinion(e, o)
			tellLater(o)
		}
	}
}
