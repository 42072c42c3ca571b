// Package autoconsult gets Claude a second opinion that nobody asked for, at the
// moments when one is likely to be needed: call [Runner.Handle] with each of
// Claude Code's hook events, or [Replay] to see what a transcript would fire.
package autoconsult

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

// Options are what a [Runner] works with.
type Options struct {
	Service   *consult.Service
	Detector  *uncertainty.Detector
	Workspace *workspace.Workspace
	// Settings are those at the start. Each consultation reads them again.
	Settings config.Settings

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
	toolsRan  *time.Time          // in this turn; nil if no hook tells of tools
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
	r.mu.Lock()
	r.cancel()
	r.mu.Unlock()
	r.working.Wait()
}

// Handle answers an event. It cannot fail: a fault becomes a line for the user,
// and Claude goes on as usual.
func (r *Runner) Handle(ctx context.Context, e Event) Output {
	// With only a Stop hook, this would part the user from what they asked in the first turn.
	if e.Name != StopEvent {
		r.follow(e)
	}
	if e.AgentID != "" || !r.Settings.Enabled.Value || len(r.moments) == 0 {
		return Output{}
	}
	switch {
	case e.Name == StopEvent && !e.Active:
		return r.onStop(ctx, e)
	case e.Name == ToolEvent && e.Tool == planTool:
		return r.judge(ctx, e)
	case !r.Resident: // nothing would outlive this hook, so what a prompt starts is left to Stop
	case e.Name == PromptEvent:
		e.Prompt = typedText(e.Prompt)
		r.onPrompt(e)
	case e.Name == BatchEvent:
		return r.onBatch(ctx, e)
	}
	return Output{}
}

func (r *Runner) follow(e Event) {
	if r.Resident && e.SessionID != "" {
		r.Service.Join(e.SessionID)
	}
}

// judge finds the moment that a Stop or a plan is, if any, and acts on it.
func (r *Runner) judge(ctx context.Context, e Event) Output {
	transcript := r.transcript(e)
	t := transcript.turn()
	m, skip := match(r.moments, e, t)
	// The last rows may not be written yet. They are waited for only if they could hold the prompt or an edit that is needed.
	lacksPrompt := m != nil && (e.PromptID == "" || e.PromptID != t.promptID)
	mayLackEdit := (m != nil || t.complaints() > 0) && r.toolsJustRan(transcript)
	if e.Name == StopEvent && e.TranscriptPath != "" && (lacksPrompt || mayLackEdit) {
		t, _ = transcript.await(ctx, func(t Turn) bool { return strings.TrimSpace(t.reply) == strings.TrimSpace(e.Message) })
		m, skip = match(r.moments, e, t)
	}
	return r.deliver(ctx, e, r.run(ctx, m, skip, e, t))
}

// toolsJustRan goes by the file's last change where no hook tells of tools.
func (r *Runner) toolsJustRan(t *transcript) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Since(*cmp.Or(r.toolsRan, new(t.modified()))) < maxLag
}

func (r *Runner) transcript(e Event) *transcript {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.followed == nil || r.followed.path != e.TranscriptPath {
		r.followed = &transcript{path: e.TranscriptPath, detector: r.Detector}
	}
	return r.followed
}
