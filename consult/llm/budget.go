package llm

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Budget is the time and the API calls that one consultation may spend, over
// all of its models and retries. It is safe for concurrent use.
type Budget struct {
	MaxCalls int

	calls atomic.Int64

	mu       sync.Mutex
	timer    *time.Timer
	deadline time.Time
	waiting  int // calls of StopClock that have not resumed yet
	stopped  time.Time
}

// NewBudget starts the clock, and calls expire when the time is spent.
func NewBudget(maxCalls int, timeout time.Duration, expire func()) *Budget {
	return &Budget{MaxCalls: maxCalls, timer: time.AfterFunc(timeout, expire), deadline: time.Now().Add(timeout)}
}

// Close stops the clock for good.
func (b *Budget) Close() { b.StopClock() }

// Spend counts API calls.
func (b *Budget) Spend(calls int) { b.calls.Add(int64(calls)) }

// CallsLeft is how many more API calls may be made.
func (b *Budget) CallsLeft() int { return b.MaxCalls - int(b.calls.Load()) }

// TimeLeft is the time until the budget or ctx ends.
func (b *Budget) TimeLeft(ctx context.Context) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	left := time.Until(b.deadline)
	if b.waiting > 0 {
		left = b.deadline.Sub(b.stopped)
	}
	if deadline, ok := ctx.Deadline(); ok {
		left = min(left, time.Until(deadline))
	}
	return left
}

// StopClock stops the timeout until resume is called. Time in a queue does not count toward the timeout.
func (b *Budget) StopClock() (resume func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waiting == 0 {
		b.timer.Stop()
		b.stopped = time.Now()
	}
	b.waiting++
	return b.resume
}

func (b *Budget) resume() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.waiting--
	if b.waiting == 0 {
		b.deadline = b.deadline.Add(time.Since(b.stopped))
		b.timer.Reset(time.Until(b.deadline))
	}
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Await waits for work that cannot be cancelled, such as a read, but no longer than ctx lasts.
func Await[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case err := <-done:
		return value, err
	}
}
