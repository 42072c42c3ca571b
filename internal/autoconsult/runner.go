// Package autoconsult gets Claude a second opinion that nobody asked for, at the
// moments when one is likely to be needed: call [Runner.Handle] with each of
// Claude Code's hook events, or [Replay] to see what a transcript would fire.
package autoconsult

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

// Options are what a [Runner] works with.
type Options struct {
	Service  *consult.Service
	Detector *uncertainty.Detector
	Settings config.Settings
	// Reload reads the settings of a project's root as they are now, so that an
	// edit which sends less need not wait for a restart.
	Reload func(root string) (config.Settings, error)

	// Resident says that the process serves one Claude Code until that exits, so it can work between hooks.
	Resident bool
	// Headless says that a script, not a person, reads Claude's reply.
	Headless bool
	// Demo says that nothing goes to Google.
	Demo bool
}

// A Runner handles hook events. It is safe for concurrent use.
type Runner struct {
	Options
	moments []Moment

	background context.Context // ends at Close
	cancel     context.CancelFunc
	working    sync.WaitGroup

	mu        sync.Mutex
	followed  *transcript         // Claude Code is in one conversation at a time
	pending   map[string]*pending // by session
	warmedFor string              // a turn's id
}

// pending is a consultation that began at a prompt, and runs while Claude works.
type pending struct {
	promptID string
	cancel   context.CancelFunc
	done     chan struct{}
	outcome  outcome
	handOver sync.Once
}

// New returns a Runner, and starts nothing. Close it before the Service.
func New(options Options) *Runner {
	r := &Runner{
		Options: options, moments: moments(options.Settings.AutoMoments.Value, options.Detector),
		pending: map[string]*pending{},
	}
	r.background, r.cancel = context.WithCancel(context.Background())
	return r
}

// Close ends the work that runs between hooks.
func (r *Runner) Close() {
	r.cancel()
	r.working.Wait()
}

// Handle answers an event. It cannot fail: a fault becomes a line for the user,
// and Claude goes on as usual.
func (r *Runner) Handle(ctx context.Context, e Event) Output {
	if r.Resident && e.SessionID != "" {
		r.Service.Follow(e.SessionID)
	}
	if e.AgentID != "" || !r.Service.Enabled() || len(r.moments) == 0 {
		return Output{}
	}
	switch {
	case e.Name == StopEvent && !e.Active:
		return r.onStop(ctx, e)
	case e.Name == ToolEvent && e.Tool == planTool:
		return r.deliver(ctx, e, r.run(ctx, e, r.turn(ctx, e)))
	case !r.Resident: // nothing would outlive this hook, so what a prompt starts is left to Stop
	case e.Name == PromptEvent && !isGenerated(e.Prompt):
		r.onPrompt(e)
	case e.Name == BatchEvent:
		return r.onBatch(ctx, e)
	}
	return Output{}
}

func (r *Runner) onPrompt(e Event) {
	ctx, cancel := context.WithCancel(r.background)
	p := &pending{promptID: e.PromptID, cancel: cancel, done: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	if old := r.pending[e.SessionID]; old != nil {
		if e.PromptID != "" && old.promptID == e.PromptID { // typed while Claude works, so the turn goes on
			cancel()
			return
		}
		old.cancel() // no Stop came for it, so the user pressed Esc
		delete(r.pending, e.SessionID)
	}
	complaint := r.Detector.IsComplaint(e.Prompt)
	if complaint {
		r.pending[e.SessionID] = p
	}
	r.working.Go(func() {
		defer cancel()
		defer close(p.done)
		if !complaint {
			r.warm(ctx, e, r.transcript(e).turn()) // reading now also spares Stop the wait
			return
		}
		t := r.promptTurn(ctx, e)
		r.warm(ctx, e, t)
		p.outcome = r.run(ctx, e, t)
	})
}

// promptTurn waits for the prompt's own row, which alone shows whether the user has rewound.
func (r *Runner) promptTurn(ctx context.Context, e Event) Turn {
	t, written := r.transcript(e).await(ctx, func(t Turn) bool {
		return t.id == e.PromptID && t.id != "" || t.prompt == e.Prompt && t.reply == ""
	})
	if written || t.id == "" {
		return t
	}
	previous := t
	previous.earlier = nil
	return newParser(r.Detector).begin(&previous, cmp.Or(e.PromptID, "after "+t.id), e.Prompt).snapshot()
}

func (r *Runner) onBatch(ctx context.Context, e Event) (out Output) {
	r.working.Go(func() { r.warm(r.background, e, r.transcript(e).turn()) })
	r.mu.Lock()
	p := r.pending[e.SessionID]
	r.mu.Unlock()
	if p == nil {
		return out
	}
	select {
	case <-p.done:
		p.handOver.Do(func() { out = r.deliver(ctx, e, p.outcome) })
	default:
	}
	return out
}

func (r *Runner) onStop(ctx context.Context, e Event) (out Output) {
	r.mu.Lock()
	p := r.pending[e.SessionID]
	delete(r.pending, e.SessionID)
	r.mu.Unlock()
	if p != nil {
		defer context.AfterFunc(ctx, p.cancel)()
		<-p.done
		if p.outcome.moment != nil {
			p.handOver.Do(func() { out = r.deliver(ctx, e, p.outcome) })
			return out
		}
	}
	return r.deliver(ctx, e, r.run(ctx, e, r.turn(ctx, e)))
}

// turn waits for a transcript that lags behind the event, but only where that could change what is done.
func (r *Runner) turn(ctx context.Context, e Event) Turn {
	transcript := r.transcript(e)
	t := transcript.turn()
	// Claude Code itself gives each turn an id, and only its transcript is still being written.
	if e.Name != StopEvent || e.PromptID == "" || t.complaints() == 0 {
		return t
	}
	t, _ = transcript.await(ctx, func(t Turn) bool { return strings.TrimSpace(t.reply) == strings.TrimSpace(e.Message) })
	return t
}

func (r *Runner) transcript(e Event) *transcript {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.followed == nil || r.followed.path != e.TranscriptPath {
		r.followed = &transcript{path: e.TranscriptPath, detector: r.Detector}
	}
	return r.followed
}

// warm starts the engine at the first sign of a moment: plan mode, a complaint, or an edit after one.
func (r *Runner) warm(ctx context.Context, e Event, t Turn) {
	var likely Moment
	switch editing := e.Name == BatchEvent && len(t.edits) > 0; {
	case e.PermissionMode == "plan":
		likely = plan{}
	case e.Name == PromptEvent && t.complaint && t.reply == "", editing && t.complaints() > 0:
		likely = stuck{}
	default:
		return
	}
	r.mu.Lock()
	first := r.warmedFor != e.PromptID || e.PromptID == ""
	r.warmedFor = e.PromptID
	r.mu.Unlock()
	if first {
		if _, skip, failure := r.permit(ctx, likely, cmp.Or(e.Dir, t.dir)); skip == "" && failure == nil {
			request := likely.Ask(e, t)
			r.Service.Expect(r.Settings.AutoModel.Value, request.Thinking)
		}
	}
}
