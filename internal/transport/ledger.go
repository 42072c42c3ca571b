package transport

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

const (
	// minute has a margin, since a call reaches the API later than it is counted here.
	minute = time.Minute + time.Second
	// A limit is forgotten in time, because paced calls never learn that it was raised.
	minuteLimitLife = 24 * time.Hour
	dayLimitLife    = 30 * 24 * time.Hour
	// keepRecent calls are remembered before any limit is known, which covers a free key's.
	keepRecent = 30
)

// A Ledger keeps one credential's calls and known limits, for all processes and
// projects. If its file cannot be used, it serves this process alone.
type Ledger struct {
	path string // "" in memory

	mu     sync.Mutex
	models map[string]*use
}

// use is what is known of one model.
type use struct {
	Day   string `json:"day"`
	Calls int    `json:"calls"` // on that day

	PerMinute limit       `json:"per_minute,omitzero"`
	PerDay    limit       `json:"per_day,omitzero"`
	Recent    []time.Time `json:"recent,omitempty"` // calls of the last minute, oldest first

	Until time.Time `json:"until,omitzero"` // no call before then
	Spent bool      `json:"spent,omitempty"`
}

type limit struct {
	Calls   int       `json:"calls"`
	Expires time.Time `json:"expires"`
}

// NewLedger returns the ledger of an account, whose name holds no secret. With no stateDir it is kept in memory.
func NewLedger(stateDir, account string) *Ledger {
	l := &Ledger{models: map[string]*use{}}
	if stateDir != "" {
		l.path = filepath.Join(stateDir, "quota", account+".json")
	}
	return l
}

// Quotas lists the models that were called today or have a known limit.
func (l *Ledger) Quotas(now time.Time) []llm.Quota {
	l.mu.Lock()
	defer l.mu.Unlock()
	if data, err := lockedfile.Read(l.path); err == nil {
		l.load(data)
	}
	quotas := []llm.Quota{}
	for _, model := range slices.Sorted(maps.Keys(l.models)) {
		u := l.at(model, now)
		quota := llm.Quota{Model: model, CallsToday: u.Calls, PerDay: u.PerDay.Calls, PerMinute: u.PerMinute.Calls}
		if u.Spent {
			quota.PausedUntil = u.Until
		}
		if quota != (llm.Quota{Model: model}) {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

// A claim is a counted call, or else how long to wait before asking again.
type claim struct {
	wait      time.Duration
	leftToday int // for automatic consultations; negative if no limit is known
}

func (l *Ledger) claim(model string, now time.Time, automatic bool) (c claim, err error) {
	l.change(model, now, func(u *use) {
		share := u.PerDay.Calls / 2
		switch {
		case u.Spent:
			err = fault.New(fault.QuotaExhausted,
				fmt.Sprintf("the quota of %s is spent, so it is paused until %s", model, u.Until.Local().Format(time.DateTime)),
				"use another model or key, set fallback_model, or wait").After(u.Until.Sub(now))
		case automatic && u.PerDay.Calls > 0 && u.Calls >= share:
			err = fault.New(fault.QuotaExhausted,
				fmt.Sprintf("%s has had %d of its %d calls for today, and automatic consultations stop at half", model, u.Calls, u.PerDay.Calls),
				"the rest are kept for your own questions; set auto_model to a model with a larger quota, or turn on billing")
		case !u.Until.IsZero():
			c.wait = u.Until.Sub(now)
		case u.nextSlot().After(now):
			c.wait = u.nextSlot().Sub(now)
		default:
			u.Calls++
			c.leftToday = share - u.Calls
			u.Recent = append(u.Recent, now)
			u.Recent = u.Recent[max(len(u.Recent)-max(u.PerMinute.Calls, keepRecent), 0):]
		}
	})
	return c, err
}

// nextSlot is when the limit for a minute allows another call; zero if it does now.
func (u *use) nextSlot() time.Time {
	if u.PerMinute.Calls == 0 || len(u.Recent) < u.PerMinute.Calls {
		return time.Time{}
	}
	return u.Recent[len(u.Recent)-u.PerMinute.Calls].Add(minute)
}

// refused takes back a call that the API did not serve, and keeps what it said.
func (l *Ledger) refused(model string, now time.Time, f Failure) {
	l.change(model, now, func(u *use) {
		u.Calls = max(u.Calls-1, 0)
		u.Recent = u.Recent[:max(len(u.Recent)-1, 0)]
		if f.PerMinute > 0 {
			u.PerMinute = limit{f.PerMinute, now.Add(minuteLimitLife)}
			// The API's minute may have begun before our first call in it.
			earlier := max(u.nextSlot().Sub(now.Add(f.Wait+time.Second)), 0)
			for i, call := range u.Recent {
				u.Recent[i] = call.Add(-earlier)
			}
		}
		if f.PerDay > 0 {
			// Other programs may have used the key.
			u.PerDay, u.Calls = limit{f.PerDay, now.Add(dayLimitLife)}, max(u.Calls, f.PerDay)
		}
		if until := now.Add(f.Wait); f.Pause && until.After(u.Until) {
			u.Until, u.Spent = until, f.Err.Kind == fault.QuotaExhausted
		}
	})
}

// at returns a model's use with all that has expired taken out.
func (l *Ledger) at(model string, now time.Time) *use {
	u := l.models[model]
	if u == nil {
		u = &use{}
		l.models[model] = u
	}
	// Google's day ends at midnight Pacific time. In summer this is an hour late.
	if day := now.UTC().Add(-8 * time.Hour).Format(time.DateOnly); u.Day != day {
		u.Day, u.Calls = day, 0
	}
	// Calls that were served past the daily limit show that billing has been turned on.
	if u.PerDay.Calls > 0 && u.Calls > u.PerDay.Calls+1 {
		u.PerDay, u.PerMinute = limit{}, limit{}
	}
	for _, known := range []*limit{&u.PerMinute, &u.PerDay} {
		if now.After(known.Expires) {
			*known = limit{}
		}
	}
	if !now.Before(u.Until) {
		u.Until, u.Spent = time.Time{}, false
	}
	u.Recent = slices.DeleteFunc(u.Recent, func(call time.Time) bool { return now.Sub(call).Abs() >= minute })
	return u
}

// change edits a model's use under the file's lock.
func (l *Ledger) change(model string, now time.Time, edit func(*use)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edited := false
	if l.path != "" && os.MkdirAll(filepath.Dir(l.path), 0o700) == nil {
		_ = lockedfile.Transform(l.path, func(data []byte) ([]byte, error) { // the copy in memory stands in for it
			l.load(data)
			edit(l.at(model, now))
			edited = true
			return json.Marshal(l.models)
		})
	}
	if !edited {
		edit(l.at(model, now))
	}
}

// load ignores a damaged file: all that it holds can be learned again.
func (l *Ledger) load(data []byte) {
	var models map[string]*use
	if json.Unmarshal(data, &models) == nil && models != nil {
		l.models = models
	}
}
