package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxWaiting bounds the chats of one process that wait to start.
const maxWaiting = 64

// A Limiter decides when the API calls of one credential may be made. It delays a call for two reasons only:
//
//  1. Consultations start at least rate_limit_delay apart. See [Session.Start].
//  2. The API has named a limit in a 429 response. See [quota].
//
// The wait after a failed call is separate, and is in retry.go.
//
// All processes share its state through a file. If that file cannot be used, the limiter serves this process alone.
// It is safe for concurrent use.
type Limiter struct {
	path string // "" to keep the state in memory

	waiting atomic.Int32
	// head is held by the first chat in the queue, which alone may use the two fields below.
	// A rate.Limiter cannot give back several cancelled reservations, so only one chat at a time has one.
	head        *semaphore.Weighted
	starts      *rate.Limiter
	lastStarted string // the consultation that started last

	mu    sync.Mutex
	state limiterState
}

// limiterState is the content of the limiter's file.
type limiterState struct {
	LastStart time.Time         `json:"last_start,omitzero"`
	Models    map[string]*quota `json:"models"`
}

// NewLimiter returns the limiter of an account, whose name must hold no secret. stateDir may be "".
func NewLimiter(stateDir, account string) *Limiter {
	l := &Limiter{head: semaphore.NewWeighted(1), starts: rate.NewLimiter(rate.Inf, 1)}
	l.state.Models = map[string]*quota{}
	if stateDir != "" {
		l.path = filepath.Join(stateDir, "quota", account+".json")
	}
	return l
}

// Start returns when the chat may make its first call. Chats wait in the order of their arrival, and the timeout does
// not run meanwhile. The chats of one consultation, such as a panel's, do not wait for each other.
//
// open may be nil. It is called at the head of the queue, so a waiting chat holds no resources, and an engine that is
// slow to open cannot bring two calls closer together than the delay.
func (s *Session) Start(ctx context.Context, open func() error) error {
	if open == nil {
		open = func() error { return nil }
	}
	l, spec := s.limiter, s.spec
	defer l.waiting.Add(-1)
	ahead := int(l.waiting.Add(1) - 1)
	if ahead >= maxWaiting {
		return fault.New(fault.Busy,
			fmt.Sprintf("%d consultations are already waiting, which is the limit", maxWaiting),
			"ask again once some have ended, or lower rate_limit_delay").After(max(time.Second, spec.Delay))
	}
	if spec.Delay == 0 {
		return open()
	}
	if ahead > 0 {
		spec.Progress("Waiting behind " + text.Plural(ahead, "consultation"))
	}
	resume := spec.Budget.StopClock()
	err := l.head.Acquire(ctx, 1)
	resume()
	if err != nil {
		return context.Cause(ctx)
	}
	defer l.head.Release(1)
	if err := open(); err != nil || spec.Consultation == l.lastStarted {
		return err
	}
	defer spec.Budget.StopClock()()
	l.starts.SetLimit(rate.Every(spec.Delay))
	reservation := l.starts.Reserve()
	for wait := reservation.Delay(); ; {
		if wait > 0 {
			spec.Progress(fmt.Sprintf("Waiting %.1f s for the rate limit", wait.Seconds()))
		}
		if err := llm.Sleep(ctx, wait); err != nil {
			reservation.Cancel()
			return err
		}
		if wait = l.claimStart(spec.Delay); wait <= 0 {
			l.lastStarted = spec.Consultation
			return nil
		}
	}
}

// claimStart records a start, unless another process started less than delay ago. Then it returns the time to wait.
func (l *Limiter) claimStart(delay time.Duration) (wait time.Duration) {
	l.update(func() {
		now := time.Now()
		// A start in the future means that the clock was set back.
		if since := now.Sub(l.state.LastStart); since >= 0 && since < delay {
			wait = delay - since
		} else {
			l.state.LastStart = now
		}
	})
	return wait
}

// Quotas lists the models that were called today or have a known limit.
func (l *Limiter) Quotas() (quotas []llm.Quota) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if data, err := lockedfile.Read(l.path); err == nil {
		l.load(data)
	}
	for _, model := range slices.Sorted(maps.Keys(l.state.Models)) {
		q := l.quota(model)
		shown := llm.Quota{Model: model, CallsToday: q.Calls, Limits: q.Limits}
		if q.Spent {
			shown.PausedUntil = q.PausedUntil
		}
		if shown != (llm.Quota{Model: model}) {
			quotas = append(quotas, shown)
		}
	}
	return quotas
}

// quota returns a model's quota, without what has expired. The caller holds mu.
func (l *Limiter) quota(model string) *quota {
	if l.state.Models[model] == nil {
		l.state.Models[model] = &quota{}
	}
	q := l.state.Models[model]
	q.expire(time.Now())
	return q
}

func (l *Limiter) updateQuota(model string, edit func(*quota)) {
	l.update(func() { edit(l.quota(model)) })
}

// update reads the state from the file, calls edit and writes the state back, all under the file's lock.
func (l *Limiter) update(edit func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	edit = sync.OnceFunc(edit)
	if l.path != "" && os.MkdirAll(filepath.Dir(l.path), 0o700) == nil {
		_ = lockedfile.Transform(l.path, func(data []byte) ([]byte, error) {
			l.load(data)
			edit()
			return json.Marshal(l.state)
		})
	}
	// If the file could not be used, edit has not run yet, and changes only the copy in memory.
	edit()
}

// load ignores a damaged file, because all that it holds can be learned again.
func (l *Limiter) load(data []byte) {
	var state limiterState
	if json.Unmarshal(data, &state) == nil && state.Models != nil {
		l.state = state
	}
}
