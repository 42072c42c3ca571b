package autoconsult

import (
	"cmp"
	"context"
	"sync"
	"time"
)

// pending is a consultation that began at a prompt, and runs while Claude works.
type pending struct {
	promptID string
	cancel   context.CancelFunc
	done     chan struct{}
	outcome  outcome
	handOver sync.Once
}

// start runs work in the background, unless the Runner is closed. The caller holds mu.
func (r *Runner) start(work func()) bool {
	if r.background.Err() != nil {
		return false
	}
	r.working.Go(work)
	return true
}

func (r *Runner) onPrompt(e Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.toolsRan = &time.Time{}
	old := r.pending[e.SessionID]
	typedMidTurn := old != nil && e.PromptID != "" && old.promptID == e.PromptID
	if e.Prompt == "" || typedMidTurn {
		return
	}
	if old != nil { // no Stop came for it, so the user pressed Esc
		old.cancel()
		delete(r.pending, e.SessionID)
	}
	if !r.Detector.IsComplaint(e.Prompt) {
		r.start(func() { r.prepare(e) })
		return
	}
	ctx, cancel := context.WithCancel(r.background)
	p := &pending{promptID: e.PromptID, cancel: cancel, done: make(chan struct{})}
	started := r.start(func() {
		defer cancel()
		defer close(p.done)
		p.outcome = r.onComplaint(ctx, e)
	})
	if started {
		r.pending[e.SessionID] = p
	}
}

func (r *Runner) onComplaint(ctx context.Context, e Event) outcome {
	transcript := r.transcript(e)
	t := transcript.turn()
	if t.complaint || t.reply != "" { // otherwise it is the conversation's first prompt
		r.warm(ctx, stuck{}, e, t)
	}
	if t.complaints() == 0 {
		return outcome{}
	}
	// Only the prompt's own row shows whether the user has rewound.
	t, written := transcript.await(ctx, func(t Turn) bool {
		return t.id == e.PromptID && t.complaint || t.prompt == e.Prompt && t.reply == ""
	})
	if !written {
		if e.PromptID != "" && t.promptID == e.PromptID { // Claude has yet to take it up, or the user did not write it
			return outcome{}
		}
		next := Turn{id: cmp.Or(e.PromptID, "after "+t.id), prompt: e.Prompt, complaint: true, previous: new(t)}
		t = next.snapshot()
	}
	m, skip := match(r.moments, e, t)
	return r.run(ctx, m, skip, e, t)
}

func (r *Runner) onBatch(ctx context.Context, e Event) (out Output) {
	r.mu.Lock()
	r.toolsRan = new(time.Now())
	r.start(func() { r.prepare(e) })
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
		if p.outcome.result != nil || p.outcome.failure != nil {
			p.handOver.Do(func() { out = r.deliver(ctx, e, p.outcome) })
			return out
		}
	}
	return r.judge(ctx, e)
}

// prepare reads the transcript, so that Stop need not, and looks for the first sign of a moment.
func (r *Runner) prepare(e Event) {
	switch t := r.transcript(e).turn(); {
	case e.PermissionMode == "plan":
		r.warm(r.background, plan{}, e, t)
	case e.Name == BatchEvent && t.editedAfterComplaint():
		r.warm(r.background, stuck{}, e, t)
	}
}

// warm starts the engine, once in a turn, for a moment that is likely to come.
func (r *Runner) warm(ctx context.Context, likely Moment, e Event, t Turn) {
	r.mu.Lock()
	first := r.warmedFor != e.PromptID || e.PromptID == ""
	r.warmedFor = e.PromptID
	r.mu.Unlock()
	if !first {
		return
	}
	if allowed, skip, failure := r.permit(ctx, likely, cmp.Or(e.Dir, t.dir)); skip == "" && failure == nil {
		r.Service.Prewarm(allowed.policy, allowed.model, likely.Ask(e, t).Thinking)
	}
}
