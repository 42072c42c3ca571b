package autoconsult

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// An outcome is what came of an event. The zero value is that no moment matched.
type outcome struct {
	moment  moment
	policy  workspace.Policy
	fires   bool            // Gemini is asked
	result  *consult.Result // nil until Gemini has answered
	failure *fault.Error
	// standDown says why a moment cannot run with this set-up. The user is told once.
	standDown string
	edits     []change.Edit // the edits that were sent
	recorded  bool          // the hooks have recorded this conversation's turns
}

// decide chooses the moment to run, if any, and takes it from the budget.
func (r *Runner) decide(ctx context.Context, s scene) (o outcome) {
	s.off = r.ranWhereOff(ctx, s) || s.off
	for _, m := range s.matching(r.moments) {
		o.moment = m
		skip, err := r.admit(ctx, s, &o)
		switch {
		case err != nil:
			o.failure = fault.From(err)
			r.count(ctx, m, "skipped:"+string(o.failure.Kind))
			return o
		case skip == "":
			o.fires, o.recorded = true, len(s.recorded) > 0
			r.count(ctx, m, "fired")
			if s.Name != ToolEvent {
				// A session that cannot be stored was reported at the prompt.
				_, _ = r.update(s.Event, false, func(s *session) { s.Consulted = true })
			}
			return o
		}
		r.count(ctx, m, "skipped:"+skip)
	}
	return o
}

// count adds to a moment's statistics. It ignores errors, because a consultation's notes report a failing store.
func (r *Runner) count(ctx context.Context, m moment, what string) {
	_ = r.Service.Store().CountMoment(ctx, m.name, what)
}

// markJudged records that Gemini has answered about a scene's edits. After a failure they go with the next check.
func (r *Runner) markJudged(at scene) {
	// A session that cannot be stored was reported at the prompt.
	_, _ = r.update(at.Event, false, func(s *session) {
		for _, judged := range at.recorded {
			if i := slices.IndexFunc(s.Turns, func(t turn) bool { return t.ID == judged.ID }); i >= 0 {
				s.Turns[i].Judged = max(s.Turns[i].Judged, len(judged.Edits))
			}
		}
	})
}

// admit returns a reason to skip the outcome's moment, or "". It fills in the policy.
func (r *Runner) admit(ctx context.Context, s scene, o *outcome) (skip string, err error) {
	m, store, t := o.moment, r.Service.Store(), s.turns.current()
	if skip := m.skip(s); skip != "" {
		return skip, nil
	}
	if m.repeated != "" {
		// At a plan, the transcript may not have the prompt yet.
		if s.Name == ToolEvent {
			t.ID = cmp.Or(s.PromptID, t.ID)
		}
		key := strings.Join([]string{"auto-turn", m.name, s.SessionID, t.ID}, ":")
		if first, err := store.Once(ctx, key, time.Now(), remindAfter); !first {
			return m.repeated, err
		}
	}
	if o.policy, skip, err = r.permit(ctx, cmp.Or(s.Dir, t.dir)); skip != "" || err != nil {
		return skip, err
	}
	model := modelOf(o.policy.Settings)
	switch {
	case s.off || !slices.Contains(o.policy.AutoMoments.Value, m.name):
		return "off", nil
	case m.judgesEdits && !sendsDiff(o.policy.Settings):
		o.standDown = fmt.Sprintf("The %s check is off, because auto_evidence or explore lets no diff be sent.", m.name)
		return "no_diff", nil
	case m.judgesEdits && r.Service.OnFreeTier(ctx, model):
		o.standDown = fmt.Sprintf("The %s check is off, to keep this free key's few calls for your questions.", m.name)
		return "free_key", nil
	}
	if failure := r.Service.Health(ctx, o.policy, model); failure != nil {
		return "", failure
	}
	return store.ClaimAuto(ctx, time.Now(), r.budget(m))
}

// permit loads the policy for a folder. It returns a reason if automatic consultations are not allowed there.
func (r *Runner) permit(ctx context.Context, dir string) (_ workspace.Policy, skip string, _ error) {
	if r.Headless && !r.Settings.AutoHeadless.Value {
		return workspace.Policy{}, "headless", nil
	}
	policy, err := r.Workspace.Policy(ctx, workspace.Where{Dir: dir})
	if on, err := r.Workspace.AutoConsult(ctx, policy); !on || !policy.Enabled.Value || len(r.moments) == 0 {
		return policy, "off", err
	}
	return policy, "", err
}

// isOffIn reports whether checks are off in any of dirs. That includes a folder whose settings cannot be read. It also
// includes a folder that no longer exists, because a settings file that opted out would have been deleted with it.
func (r *Runner) isOffIn(ctx context.Context, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, skip, err := r.permit(ctx, dir)
		return skip != "" || err != nil
	})
}

// ranWhereOff reports whether the transcript shows the current turn in a folder where checks are off. If so, it erases
// the session. A folder that was deleted does not count, because agents often work in a temporary folder and then
// remove it. If a hook ran in that folder, recordTool has already checked it.
func (r *Runner) ranWhereOff(ctx context.Context, s scene) bool {
	off := r.isOffIn(ctx, text.Filter(s.turns.current().dirs, paths.Exists)...)
	if off {
		// A session that cannot be stored was reported at the prompt.
		_, _ = r.update(s.Event, false, func(recorded *session) { recorded.turnOff(s.Event) })
	}
	return off
}

// budget reserves a fifth of the hourly budget, and at least one consultation, for each priority above the moment's.
func (r *Runner) budget(m moment) history.Budget {
	perHour, above := r.Settings.AutoPerHour.Value, map[int]bool{}
	for _, other := range r.moments {
		if other.priority > m.priority {
			above[other.priority] = true
		}
	}
	return history.Budget{
		Priority: m.priority, Cooldown: r.Settings.AutoCooldown.Value, PerHour: perHour - len(above)*max(1, perHour/5),
	}
}

// consult asks Gemini if the outcome's moment fires, and then returns o with a result or a failure.
func (r *Runner) consult(ctx context.Context, s scene, o outcome) outcome {
	if !o.fires {
		return o
	}
	if r.Resident && s.SessionID != "" && ctx.Err() == nil {
		r.Service.Join(s.SessionID)
	}
	if s.Name == StopEvent && len(s.recorded) > 0 {
		if s = r.withLastRows(ctx, s); r.ranWhereOff(ctx, s) {
			return outcome{}
		}
	}
	timeout := r.Settings.AutoTimeout.Value
	limited, cancel := context.WithTimeoutCause(ctx, timeout, fault.New(fault.Timeout,
		fmt.Sprintf("Gemini did not answer within %v", timeout),
		"raise auto_timeout (GEMINI_AUTO_TIMEOUT), or choose a quicker auto_model"))
	defer cancel()
	request := r.request(limited, s, o)
	result := r.Service.Consult(limited, request)
	if o.failure = result.Error; o.failure != nil {
		return o
	}
	if o.moment.judgesEdits {
		r.markJudged(s)
	}
	// The user may have turned automatic consultations off while this one ran.
	if _, skip, _ := r.permit(ctx, o.policy.Dir); skip != "" {
		return outcome{}
	}
	if s.turns.current().Prompt == "" {
		result.Notes = append(result.Notes, "The question could not be read, so Gemini judged the reply by itself.")
	}
	if slices.Contains([]string{"disagree", "partial"}, result.Synthesis.Agreement) {
		r.count(ctx, o.moment, "disagreed")
	}
	o.result, o.edits = &result, request.Work.Edits
	return o
}
