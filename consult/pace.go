package consult

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxWaiting bounds the callers that have not yet started.
const maxWaiting = 64

// A pacer keeps starts apart: in this process with a limiter, and across
// processes through the store.
type pacer struct {
	delay   time.Duration
	limiter *rate.Limiter
	store   *history.Store
	waiting atomic.Int32
	// Only the head of the queue holds a reservation: the limiter cannot give
	// back several that are cancelled.
	head chan struct{}
}

func newPacer(delay time.Duration, store *history.Store) *pacer {
	return &pacer{delay: delay, limiter: rate.NewLimiter(rate.Every(delay), 1), store: store, head: make(chan struct{}, 1)}
}

// wait returns when the caller may start. It calls prepare at the head of the
// queue, so that a slow start of the CLI does not bring two requests together.
func (p *pacer) wait(ctx context.Context, progress func(string), prepare func() error) error {
	defer p.waiting.Add(-1)
	ahead := p.waiting.Add(1) - 1
	if ahead >= maxWaiting {
		return &fault.Error{Kind: fault.Busy, Message: fmt.Sprintf("%d consultations are already waiting, which is the limit", maxWaiting),
			Hint: "ask again once some have ended, or lower rate_limit_delay", RetryAfter: max(1, wholeSeconds(p.delay))}
	}
	if p.delay == 0 {
		return prepare()
	}
	if ahead > 0 {
		progress("Waiting behind " + text.Plural(int(ahead), "consultation"))
	}
	select {
	case p.head <- struct{}{}:
		defer func() { <-p.head }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := prepare(); err != nil {
		return err
	}
	reservation := p.limiter.Reserve()
	for pause := reservation.Delay(); ; {
		if pause > 0 {
			progress(fmt.Sprintf("Waiting %.1f s for the rate limit", pause.Seconds()))
			select {
			case <-time.After(pause):
			case <-ctx.Done():
				reservation.Cancel()
				return context.Cause(ctx)
			}
		}
		// Without the store the limiter still paces this process, and recording the result reports the fault.
		if pause, _ = p.store.ClaimStart(ctx, time.Now(), p.delay); pause <= 0 {
			return nil
		}
	}
}
