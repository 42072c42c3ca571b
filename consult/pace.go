package consult

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxWaiting bounds the callers that have not yet started.
const maxWaiting = 64

// A pacer keeps the starts at one provider apart: in this process with a limiter, and across
// processes through the store.
type pacer struct {
	provider string // "" for Google
	delay    time.Duration
	limiter  *rate.Limiter
	store    *history.Store
	waiting  atomic.Int32
	// Only the head of the queue holds a reservation: the limiter cannot give
	// back several that are cancelled.
	head chan struct{}
}

func newPacer(provider string, delay time.Duration, store *history.Store) *pacer {
	return &pacer{provider: provider, delay: delay, limiter: rate.NewLimiter(rate.Every(delay), 1), store: store, head: make(chan struct{}, 1)}
}

// open returns a chat once it may start. The chat is opened at the head of the
// queue, so that a slow start of the engine does not bring two requests together.
func (p *pacer) open(ctx context.Context, engine llm.Engine, spec llm.Spec, progress func(string)) (llm.Chat, error) {
	defer p.waiting.Add(-1)
	ahead := p.waiting.Add(1) - 1
	if ahead >= maxWaiting {
		return nil, fault.New(fault.Busy, fmt.Sprintf("%d consultations are already waiting, which is the limit", maxWaiting),
			"ask again once some have ended, or lower rate_limit_delay").After(max(time.Second, p.delay))
	}
	if ahead > 0 && p.delay > 0 {
		progress("Waiting behind " + text.Plural(int(ahead), "consultation"))
	}
	var chat llm.Chat
	err := p.wait(ctx, spec.Budget, progress, func() (err error) {
		chat, err = engine.Open(ctx, spec)
		return err
	})
	if err != nil && chat != nil {
		chat.Close()
	}
	return chat, err
}

// wait returns when a request may be sent, and calls atHead, unless it is nil, on
// reaching the head of the queue. The timeout does not cover the waiting.
func (p *pacer) wait(ctx context.Context, budget *llm.Budget, progress func(string), atHead func() error) error {
	if p.delay > 0 {
		if err := p.reachHead(ctx, budget); err != nil {
			return err
		}
		defer func() { <-p.head }()
	}
	if atHead != nil {
		if err := atHead(); err != nil {
			return err
		}
	}
	if p.delay == 0 {
		return nil
	}
	defer budget.StopClock()()
	return p.claim(ctx, progress)
}

func (p *pacer) reachHead(ctx context.Context, budget *llm.Budget) error {
	defer budget.StopClock()()
	select {
	case p.head <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *pacer) claim(ctx context.Context, progress func(string)) error {
	reservation := p.limiter.Reserve()
	for pause := reservation.Delay(); ; {
		if pause > 0 {
			progress(fmt.Sprintf("Waiting %.1f s for the rate limit", pause.Seconds()))
			if err := llm.Sleep(ctx, pause); err != nil {
				reservation.Cancel()
				return err
			}
		}
		// Without the store the limiter still paces this process, and recording the result reports the fault.
		if pause, _ = p.store.ClaimStart(ctx, p.provider, time.Now(), p.delay); pause <= 0 {
			return nil
		}
	}
}
