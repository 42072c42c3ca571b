package autoconsult

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

const (
	// remindAfter is how long a kind of failure, or a remark, goes unmentioned once it was told.
	remindAfter = 24 * time.Hour
	// remarksShown keeps a file full of unknown keys from filling the screen.
	remarksShown = 3
	// noticeKey changes whenever more is sent, so that everyone sees the notice again.
	noticeKey = "auto-notice:2"
)

// An outcome is what came of an event. Without a moment, nothing did.
type outcome struct {
	moment  Moment
	early   bool            // it began at the prompt
	result  *consult.Result // nil if Gemini was not asked
	failure *fault.Error
	permission
}

// A permission is what the settings allow now.
type permission struct {
	policy   workspace.Policy
	evidence evidence
	model    string
}

// run consults Gemini about a moment, unless something forbids it. Without one it opens no store.
func (r *Runner) run(ctx context.Context, m Moment, skip string, e Event, t Turn) outcome {
	if m == nil {
		return outcome{}
	}
	o := outcome{moment: m, early: e.Name == PromptEvent}
	store := r.Service.Store()
	// Doubt judges each reply that ends a turn. The others fire once in a turn, so no plan is sent back twice.
	if _, isDoubt := m.(doubt); skip == "" && !isDoubt {
		id := t.id
		if e.Name == ToolEvent {
			id = cmp.Or(e.PromptID, id)
		}
		first, err := store.Once(ctx, strings.Join([]string{"auto-turn", m.Name(), e.SessionID, id}, ":"), time.Now(), remindAfter)
		switch {
		case first:
		case err == nil && e.Name == ToolEvent:
			skip = "revision"
		default: // it was counted at the prompt
			o.failure = fault.From(err)
			return o
		}
	}
	if skip == "" {
		o.permission, skip, o.failure = r.permit(ctx, m, cmp.Or(e.Dir, t.dir))
	}
	if skip == "" && o.failure == nil {
		skip, o.failure = r.claim(ctx, m)
	}
	if o.failure != nil {
		skip = string(o.failure.Kind)
	}
	// Counts are not worth a message, and a consultation's notes tell of a failing store.
	if skip != "" {
		_ = store.CountMoment(ctx, m.Name(), "skipped:"+skip)
		return o
	}
	_ = store.CountMoment(ctx, m.Name(), "fired")
	r.follow(e)
	result := r.consult(ctx, m, e, t, o.permission)
	o.result, o.failure = &result, result.Error
	if result.Error == nil && slices.Contains([]string{"disagree", "partial"}, result.Synthesis.Agreement) {
		_ = store.CountDisagreement(ctx)
		_ = store.CountMoment(ctx, m.Name(), "disagreed")
	}
	return o
}

// permit returns a reason to skip a moment, or a failure, or else what may be sent.
func (r *Runner) permit(ctx context.Context, m Moment, dir string) (_ permission, skip string, _ *fault.Error) {
	if r.Headless && !r.Settings.AutoHeadless.Value {
		return permission{}, "headless", nil
	}
	policy, err := r.Workspace.Policy(ctx, workspace.Where{Dir: dir})
	if on, toggleErr := r.Workspace.AutoConsult(ctx, policy); !on || !policy.Enabled.Value {
		return permission{}, "off", fault.From(toggleErr)
	}
	if err != nil {
		return permission{}, "", fault.From(err)
	}
	if !slices.Contains(policy.AutoMoments.Value, m.Name()) {
		return permission{}, "off", nil
	}
	allowed := permission{policy, evidenceOf(policy.Settings), modelOf(policy.Settings)}
	return allowed, "", r.Service.Health(ctx, policy, allowed.model)
}

// claim takes a consultation from the budget, or says why it cannot. Doubt is
// the weakest sign, so it starts no cooldown for the others and leaves them a
// fifth of the hour's budget.
func (r *Runner) claim(ctx context.Context, m Moment) (skip string, _ *fault.Error) {
	store, now, perHour := r.Service.Store(), time.Now(), r.Settings.AutoPerHour.Value
	claim := store.ClaimUrgentAuto
	if _, isDoubt := m.(doubt); isDoubt {
		claim = store.ClaimAuto
		if len(r.moments) > 1 {
			perHour -= max(1, perHour/5)
		}
	}
	if claimed, err := claim(ctx, now, r.Settings.AutoCooldown.Value, perHour); claimed || err != nil {
		return "", fault.From(err)
	}
	if used, _ := store.AutoInHour(ctx, now); used >= perHour {
		return "hourly_limit", nil
	}
	return "cooldown", nil
}

func (r *Runner) consult(ctx context.Context, m Moment, e Event, t Turn, allowed permission) consult.Result {
	timeout := r.Settings.AutoTimeout.Value
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fault.New(fault.Timeout,
		fmt.Sprintf("Gemini did not answer within %v", timeout), "raise auto_timeout (GEMINI_AUTO_TIMEOUT), or choose a quicker auto_model"))
	defer cancel()
	result := r.Service.Consult(ctx, r.request(m, e, t, allowed))
	if t.prompt == "" {
		result.Notes = append(result.Notes, "The question could not be read from the transcript, so Gemini judged the reply by itself.")
	}
	return result
}

// deliver turns an outcome into the answer to a hook, with any notices that are due.
func (r *Runner) deliver(ctx context.Context, e Event, o outcome) (out Output) {
	// After a cancelled hook nobody would see a notice, so it waits for the next.
	if ctx.Err() != nil {
		return out
	}
	switch {
	case o.failure != nil && r.due(ctx, "auto-fault:"+string(o.failure.Kind)):
		out = Failure(o.failure)
	case o.failure == nil && o.result != nil:
		out = present(e.Name, o, r.Headless)
	}
	if o.result == nil || r.Demo {
		return out
	}
	if first, _ := r.Service.Store().Once(ctx, noticeKey, time.Now(), 0); first {
		out.tell("gemini-consult: " + notice(o.evidence, o.model) + " " + howToStop)
	}
	// Claude Code shows nobody our stderr, and a misspelt key may be one that says off.
	for _, remark := range o.policy.Remarks[:min(len(o.policy.Remarks), remarksShown)] {
		if r.due(ctx, fmt.Sprint("auto-remark:", crc32.ChecksumIEEE([]byte(remark)))) {
			out.tell("gemini-consult: " + oneLine(remark, lineLimit))
		}
	}
	return out
}

// due reports whether to mention something now, and if so notes that it was.
func (r *Runner) due(ctx context.Context, key string) bool {
	due, err := r.Service.Store().Once(ctx, key, time.Now(), remindAfter)
	return due || err != nil
}
