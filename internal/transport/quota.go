package transport

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

const (
	// minute has a margin, because a call reaches the API later than it is counted here.
	minute = time.Minute + time.Second
	// limitLife is how long a limit is remembered after the API last named it.
	limitLife = 7 * 24 * time.Hour
	// retestAfter is how long a person's calls obey a limit before one of them tests it.
	retestAfter = 5 * time.Minute
	// clockError is how far the API's minute may differ from ours. A call that would wait for less than this does not
	// test the limits, because the API might serve it although they still hold.
	clockError = 5 * time.Second
	// keepRecent is how many calls are remembered before any limit is known. It is more than a free key's limit.
	keepRecent = 30
)

// A quota is the use of one model, and what 429 responses have taught us about its limits.
//
// What was learned is a hint and never a lock, because the user can turn on billing at any time. A call that the
// limits would hold back is made anyway if it is forced, or if a person asked for it and the limits were last tested
// five minutes ago. If the API serves that call, the limits are forgotten. They also expire after a week.
type quota struct {
	Day    string      `json:"day"`
	Calls  int         `json:"calls"`            // on that day
	Recent []time.Time `json:"recent,omitempty"` // the calls of the last minute, oldest first

	learned
}

type learned struct {
	llm.Limits
	PausedUntil time.Time `json:"paused_until,omitzero"`
	Spent       bool      `json:"spent,omitempty"` // the pause is too long to wait for
	Tested      time.Time `json:"tested,omitzero"`
}

// A permit allows a call, unless wait is positive. Then the caller must ask again after that time.
type permit struct {
	wait time.Duration
	// testsLimit says that the known limits would not have allowed this call.
	testsLimit bool
	// lastOfShare says that this is the last call that automatic consultations may make today.
	lastOfShare bool
}

// claim counts a call if it may be made now. Automatic consultations may use only half of a daily limit.
func (q *quota) claim(model string, spec llm.Spec, now time.Time) (permit, error) {
	share := q.PerDay / 2
	wait := max(q.PausedUntil.Sub(now), q.nextSlot().Sub(now))
	mayTest := spec.Force || !spec.Automatic && q.dueForTest(now)
	switch {
	case mayTest && (q.Spent || wait > clockError):
		q.Tested = now
	case q.Spent:
		until := q.PausedUntil.Local().Format(time.DateTime)
		return permit{}, fault.New(fault.QuotaExhausted,
			fmt.Sprintf("the quota of %s is spent, so it is paused until %s", model, until),
			"use another model or key, or set fallback_model; "+
				"after turning on billing, wait 5 minutes or run `ask --force`",
		).After(wait)
	case spec.Automatic && q.PerDay > 0 && q.Calls >= share:
		return permit{}, fault.New(fault.QuotaExhausted,
			fmt.Sprintf("%s has had %d of its %d calls for today, and automatic consultations stop at half",
				model, q.Calls, q.PerDay),
			"the rest are kept for your own questions; "+
				"set auto_model to a model with a larger quota, or turn on billing")
	case wait > 0:
		return permit{wait: wait}, nil
	}
	q.Calls++
	q.Recent = append(q.Recent, now)
	q.Recent = q.Recent[max(len(q.Recent)-max(q.PerMinute, keepRecent), 0):]
	// Our count can be off by one, so only the second call past the daily limit tests it.
	pastDailyLimit := q.PerDay > 0 && q.Calls > q.PerDay+1
	return permit{testsLimit: wait > 0 || pastDailyLimit, lastOfShare: spec.Automatic && q.Calls == share}, nil
}

// dueForTest reports whether a person's call may test the limits. It is false just after another call, because
// the test could overtake that call, be served in its place, and so wrongly clear the limits.
func (q *quota) dueForTest(now time.Time) bool {
	justCalled := len(q.Recent) > 0 && now.Sub(q.Recent[len(q.Recent)-1]) < time.Second
	return !justCalled && now.Sub(q.Tested).Abs() >= retestAfter
}

// nextSlot is when the limit for a minute allows another call. It is the zero time if that limit is not reached.
func (q *quota) nextSlot() time.Time {
	if q.PerMinute == 0 || len(q.Recent) < q.PerMinute {
		return time.Time{}
	}
	return q.Recent[len(q.Recent)-q.PerMinute].Add(minute)
}

// takeBack removes the last call from the counts, because the API did not serve it.
func (q *quota) takeBack() {
	q.Calls = max(q.Calls-1, 0)
	q.Recent = q.Recent[:max(len(q.Recent)-1, 0)]
}

// learn keeps the limits and the pause that a 429 response named.
func (q *quota) learn(f Failure, now time.Time) {
	q.Tested, q.FreeTier = now, q.FreeTier || f.FreeTier
	q.PerMinute, q.PerDay = cmp.Or(f.PerMinute, q.PerMinute), cmp.Or(f.PerDay, q.PerDay)
	// Other programs may have used the key.
	q.Calls = max(q.Calls, f.PerDay)
	if f.PerMinute > 0 && len(q.Recent) >= f.PerMinute {
		// Move our calls back, so that the oldest expires when the API's wait ends.
		earlier := max(q.Recent[0].Add(time.Minute).Sub(now.Add(f.Wait)), 0)
		for i, call := range q.Recent {
			q.Recent[i] = call.Add(-earlier)
		}
	}
	if f.Wait > 0 {
		q.PausedUntil, q.Spent = now.Add(f.Wait), f.Err.Kind == fault.QuotaExhausted
	}
}

// expire removes what is no longer true.
func (q *quota) expire(now time.Time) {
	// Google's day ends at midnight Pacific time. In summer this is an hour late.
	if day := now.UTC().Add(-8 * time.Hour).Format(time.DateOnly); q.Day != day {
		q.Day, q.Calls = day, 0
	}
	if now.Sub(q.Tested) > limitLife {
		q.learned = learned{}
	}
	if left := q.PausedUntil.Sub(now); left <= 0 || left > longestPause {
		q.PausedUntil, q.Spent = time.Time{}, false
	}
	q.Recent = slices.DeleteFunc(q.Recent, func(call time.Time) bool { return now.Sub(call).Abs() >= minute })
}
