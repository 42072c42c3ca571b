// Package autoconsult gets a coding agent a second opinion that nobody asked for, at the moments when one is likely
// to be needed. Call [Runner.Handle] with each hook event, or [Replay] to see what a transcript would fire.
//
// These rules decide when a consultation runs, and when its opinion arrives:
//
//  1. An event runs the first moment that it matches and that the settings and the budget allow.
//  2. A plan waits for its opinion.
//  3. In a server, a complaint starts its consultation at the prompt. The opinion goes with the next tool result, or
//     else takes the place of the one at the end of the turn. If the turn is interrupted, the opinion is dropped.
//  4. Each of the user's prompts has at most one consultation at the end of a turn, and a turn that a Stop hook has
//     continued has none. So no opinion can lead to another.
//  5. At the end of a turn, a server answers at once and wakes Claude later. The hook waits instead if nothing can
//     wake the agent: under a script, in a process of its own, and with the hooks of an earlier release.
//  6. An opinion is dropped if its conversation has ended, or if code that it quotes has changed.
package autoconsult

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"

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
	working sync.WaitGroup

	sessionMu sync.Mutex
	session   session // unless it is kept in a file

	mu     sync.Mutex
	active *activity
}

// An activity is the work between hooks for one conversation. Claude Code is in one conversation at a time.
// Runner.mu guards the last three fields.
type activity struct {
	sessionID string
	ctx       context.Context // ends with the conversation
	end       context.CancelFunc

	early  *check    // began at the prompt
	untold []outcome // ended in the background, and the user has yet to be told
	woke   bool      // Claude has been woken in this conversation
}

// A check is the decision on an event, and the consultation that may follow from it.
type check struct {
	promptID string
	cancel   context.CancelFunc
	// decision may be read once decided is closed, and outcome once done is closed.
	decided, done     chan struct{}
	decision, outcome outcome
	taken             atomic.Bool
}

// New returns a Runner, and starts nothing. Close it before the Service.
func New(options Options) *Runner {
	r := &Runner{Options: options, active: newActivity("")}
	if options.Settings.Enabled.Value {
		r.moments = momentsNamed(options.Settings.AutoMoments.Value)
	}
	return r
}

func newActivity(sessionID string) *activity {
	ctx, end := context.WithCancel(context.Background())
	return &activity{sessionID: sessionID, ctx: ctx, end: end}
}

// Close ends the work that runs between hooks. Call it after the last Handle has returned.
func (r *Runner) Close() {
	r.locked(func() { r.active.end() })
	r.working.Wait()
}

func (r *Runner) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// Handle answers an event. It cannot fail: a fault becomes a line for the user, and the agent goes on as usual.
func (r *Runner) Handle(ctx context.Context, e Event) (out Output) {
	defer onPanic(func(failure *fault.Error) { out = Failure(failure) })
	e.PromptID = cmp.Or(e.PromptID, e.TurnID)
	a := r.follow(e)
	switch {
	case e.AgentID != "":
		return out
	case e.Name == PromptEvent:
		out = r.onPrompt(ctx, a, e)
	case e.Name == ToolEvent && e.Tool == planTool:
		s := r.sceneOf(e)
		out = r.await(ctx, e, r.start(ctx, e, func(context.Context) scene { return s }))
	case e.Name == ToolDoneEvent:
		// A session that cannot be stored was reported at the prompt.
		_, _ = r.update(e, false, func(s *session) {
			s.Turns[len(s.Turns)-1].used(e.Tool, r.excerpt(e.ToolInput.Command, commandLimit))
		})
	case e.Name == BatchEvent:
		out = r.onBatch(ctx, a, e)
	case e.Name == StopEvent:
		out = r.onStop(ctx, a, e)
	case e.Name == EndEvent:
		r.forget(e)
	}
	var untold []outcome
	r.locked(func() { untold, a.untold = a.untold, nil })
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

// follow returns the activity of an event's conversation. An event from another conversation ends the last one.
func (r *Runner) follow(e Event) *activity {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.Resident || e.SessionID == "" {
		return r.active
	}
	if e.SessionID != r.active.sessionID {
		r.active.end()
		r.active = newActivity(e.SessionID)
		r.forget(e)
	}
	// With only a Stop hook, this would part the user from what they asked Gemini in the first turn.
	if e.Name != StopEvent {
		r.Service.Join(e.SessionID)
	}
	return r.active
}

// start begins a check of the scene that see returns.
func (r *Runner) start(ctx context.Context, e Event, see func(context.Context) scene) *check {
	ctx, cancel := context.WithCancel(ctx)
	c := &check{promptID: e.PromptID, cancel: cancel, decided: make(chan struct{}), done: make(chan struct{})}
	decided := sync.OnceFunc(func() { close(c.decided) })
	r.working.Go(func() {
		defer cancel()
		defer close(c.done)
		defer decided()
		defer onPanic(func(failure *fault.Error) { c.outcome.failure = failure })
		s := see(ctx)
		c.decision = r.decide(ctx, s)
		c.outcome = c.decision
		decided()
		c.outcome = r.consult(ctx, s, c.decision)
	})
	return c
}

// await holds a hook until a check is done, and returns its answer.
func (r *Runner) await(ctx context.Context, e Event, c *check) (out Output) {
	defer context.AfterFunc(ctx, c.cancel)()
	<-c.done
	// Nobody would see the answer to a cancelled hook, so its notices are kept for a later one.
	if ctx.Err() == nil && c.take() {
		out = r.answer(ctx, e, c.outcome)
		out.tell(r.notices(ctx, c.outcome))
	}
	return out
}

// take reports true only once, so that an opinion is handed over only once.
func (c *check) take() bool { return c.taken.CompareAndSwap(false, true) }

func (r *Runner) onPrompt(ctx context.Context, a *activity, e Event) (out Output) {
	typed := typedText(e.Prompt)
	if e.Recorded {
		out = r.failed(ctx, r.recordPrompt(ctx, e, typed))
	}
	if !r.Resident { // nothing would outlive this hook, so a complaint is left to the end of the turn
		return out
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.warm(a, e)
	switch {
	case typed == "" && isOpinion(e.Prompt) && !a.woke: // as after /resume, of which no hook tells the server
		return Output{Decision: "block", Reason: "Gemini's opinion was for another conversation."}
	case typed == "" || a.early != nil && e.PromptID != "" && a.early.promptID == e.PromptID:
		return out
	case a.early != nil: // no Stop came for it, so the user pressed Esc
		a.early.cancel()
		a.early = nil
	}
	if e.Prompt = typed; len(r.moments) > 0 && r.Detector.IsComplaint(typed) {
		a.early = r.start(a.ctx, e, func(ctx context.Context) scene { return r.sceneOfComplaint(ctx, e) })
	}
	return out
}

func (r *Runner) onBatch(ctx context.Context, a *activity, e Event) Output {
	r.warm(a, e)
	var early *check
	r.locked(func() { early = a.early })
	if early != nil {
		select {
		case <-early.done:
			return r.await(ctx, e, early)
		default:
		}
	}
	return Output{}
}

// warm starts the engine while Claude plans, because the user will wait for the check of the plan.
func (r *Runner) warm(a *activity, e Event) {
	if !r.Resident || e.PermissionMode != "plan" {
		return
	}
	r.working.Go(func() {
		likely := scene{Event: Event{Name: ToolEvent, Tool: planTool}}.matching(r.moments)
		if policy, skip, err := r.permit(a.ctx, e.Dir); len(likely) > 0 && skip == "" && err == nil {
			r.Service.Prewarm(policy, modelOf(policy.Settings), likely[0].thinking)
		}
	})
}

func (r *Runner) onStop(ctx context.Context, a *activity, e Event) Output {
	s, consulted, err := r.recordStop(ctx, e)
	out := r.failed(ctx, err)
	if e.Active {
		return out
	}
	var c *check
	r.locked(func() { c, a.early = a.early, nil })
	if c != nil {
		<-c.decided
	}
	inBackground, parent := r.Resident && e.Recorded && !r.Headless, ctx
	if inBackground {
		parent = a.ctx
	}
	if c == nil || !c.decision.fires && c.decision.failure == nil {
		s.Active = consulted // which matches no moment
		c = r.start(parent, e, func(ctx context.Context) scene { return r.sceneOfStop(ctx, s) })
		<-c.decided
	}
	if !inBackground {
		told := out.ToUser
		out = r.await(ctx, e, c)
		out.tell(told)
		return out
	}
	r.working.Go(func() { r.wake(a, e, c) })
	out.tell(r.notices(ctx, c.decision))
	if c.decision.failure != nil && c.take() {
		out.tell(r.summary(ctx, c.decision))
	}
	return out
}

// wake waits for the check of a turn that has ended, and posts the turn's message.
func (r *Runner) wake(a *activity, e Event, c *check) {
	defer onPanic(func(*fault.Error) {}) // the waiting hook then gives up by itself
	<-c.done
	o, message := c.outcome, ""
	fresh := a.ctx.Err() == nil && o.fires && c.take()
	if fresh && r.interrupts(o) {
		message = r.opinion(e, o)
	}
	if fresh && (message != "" || o.failure != nil) {
		r.locked(func() { a.untold, a.woke = append(a.untold, o), a.woke || message != "" })
	}
	if err := post(e, message); err != nil {
		r.locked(func() { a.untold = append(a.untold, outcome{failure: fault.From(err)}) })
	}
}
