package transport

import (
	"context"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// Run calls try until it gives a whole turn or fails for good, and adds the
// outcome to the reply. RoundTrip is built on it; an engine whose requests cannot
// be seen calls it directly.
func (s *Session) Run(ctx context.Context, purpose Purpose, try func(answerNow bool) Turn) Turn {
	turn := s.retry(ctx, purpose, try)
	s.record(ctx, purpose, turn)
	return turn
}

func (s *Session) retry(ctx context.Context, purpose Purpose, try func(answerNow bool) Turn) Turn {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.Multiplier, pauses.RandomizationFactor = time.Second, 2, 0.2
	for tries := 1; ; {
		answerNow, err := s.admit(ctx, purpose)
		if err != nil {
			return Turn{Failure: Failure{Err: fault.From(err)}}
		}
		turn := try(answerNow)
		s.count(purpose, turn)
		switch {
		case ctx.Err() != nil:
			return Turn{Model: turn.Model, Failure: Failure{Err: fault.From(context.Cause(ctx))}}
		case turn.Err == nil && turn.Continues:
			continue
		case turn.Err == nil:
			return turn
		}
		if !purpose.Aside {
			s.Emit(llm.Event{Kind: llm.ResetEvent})
		}
		wait := turn.Wait
		if wait == 0 && turn.Err.Kind != fault.EmptyResponse { // a garbled turn says nothing of the next
			wait = pauses.NextBackOff()
		}
		// The fault says more than a timeout would.
		if tries >= turn.Tries || s.callsLeft(purpose) <= 0 || wait >= s.spec.Budget.TimeLeft(ctx) {
			return turn
		}
		if err := s.pause(ctx, wait, turn.Err.Kind); err != nil {
			return Turn{Failure: Failure{Err: fault.From(err)}}
		}
		if turn.Tries != triesWhenTold {
			tries++
		}
	}
}

func (s *Session) pause(ctx context.Context, wait time.Duration, cause fault.Kind) error {
	s.status("Trying again in %.0f s (%s)", wait.Seconds(), cause)
	if err := llm.Sleep(ctx, wait); err != nil || s.spec.Pace == nil {
		return err
	}
	return s.spec.Pace(ctx)
}

func (s *Session) status(format string, args ...any) {
	s.Emit(llm.Event{Kind: llm.StatusEvent, Text: fmt.Sprintf(format, args...)})
}

// callsLeft keeps an aside from taking the call that the answer needs.
func (s *Session) callsLeft(purpose Purpose) int {
	if purpose.Aside {
		return s.spec.Budget.CallsLeft() - 1 - s.reserved()
	}
	return s.spec.Budget.CallsLeft()
}

func (s *Session) reserved() (calls int) {
	s.update(func(e *exchange) { calls = e.reserved })
	return calls
}

// admit returns once a call may be made, and has counted it. answerNow says that
// too few are left for another round of tools.
func (s *Session) admit(ctx context.Context, purpose Purpose) (answerNow bool, err error) {
	budget := s.spec.Budget
	if err := s.lastingSearchFailure(); err != nil && purpose.Search {
		return false, err
	}
	if s.callsLeft(purpose) <= 0 {
		return false, fault.New(fault.EmptyResponse,
			fmt.Sprintf("%s gave no answer within max_api_calls, which is %d", llm.Name(s.spec.Model), budget.MaxCalls),
			"ask a narrower question, attach the files that matter, or raise max_api_calls (GEMINI_MAX_API_CALLS)")
	}
	leftToday, err := s.awaitQuota(ctx, purpose.Model)
	if err != nil {
		return false, err
	}
	budget.Spend(1)
	s.update(func(e *exchange) {
		e.reply.Usage.APICalls++
		if !purpose.Aside { // a reply may end before its turn is recorded
			e.reply.Model = purpose.Model
		}
	})

	forRetries := min(2, budget.MaxCalls/10)
	answerNow = budget.CallsLeft() <= forRetries+s.reserved() || s.spec.Automatic && leftToday == 0
	if answerNow && !purpose.Aside && (s.spec.Tools != nil || s.spec.Search) {
		s.Note("%s came near the limit on API calls (max_api_calls), and was told to answer with what it had.", llm.Name(s.spec.Model))
	}
	return answerNow, nil
}

// lastingSearchFailure is why a further search would fail as an earlier one did, or nil.
func (s *Session) lastingSearchFailure() (err error) {
	s.update(func(e *exchange) {
		if e.searchErr != nil && e.searchErr.Kind != fault.EmptyResponse {
			err = e.searchErr
		}
	})
	return err
}

// awaitQuota waits until the model's known limits allow a call. This is a queue,
// so the clock stops: a free key is slow, but succeeds.
func (s *Session) awaitQuota(ctx context.Context, model string) (leftToday int, err error) {
	for {
		claim, err := s.api.Ledger.claim(model, time.Now(), s.spec.Automatic)
		if err != nil || claim.wait <= 0 {
			return claim.leftToday, err
		}
		if claim.wait >= s.spec.Budget.TimeLeft(ctx) {
			return 0, fault.New(fault.RateLimited, fmt.Sprintf("the rate limit of %s allows no call for %.0f s", model, claim.wait.Seconds()),
				"ask again then, or raise timeout (GEMINI_TIMEOUT) to have it waited for").After(claim.wait)
		}
		s.status("Waiting %.0f s for the rate limit of %s", claim.wait.Seconds(), model)
		resume := s.spec.Budget.StopClock()
		err = llm.Sleep(ctx, claim.wait)
		resume()
		if err != nil {
			return 0, err
		}
	}
}

// count adds what a try spent, and keeps what it taught of the limits.
func (s *Session) count(purpose Purpose, turn Turn) {
	s.spec.Budget.Spend(turn.Usage.APICalls) // those beyond the one that was admitted
	s.update(func(e *exchange) { e.reply.Usage.Add(turn.Usage) })
	if turn.Err == nil || !fault.Is(turn.Err, fault.RateLimited, fault.QuotaExhausted) {
		return
	}
	failure := turn.Failure
	if purpose.Search && failure.Err.Kind == fault.QuotaExhausted {
		failure = Failure{Err: failure.Err} // searching has a quota of its own
	}
	s.api.Ledger.refused(purpose.Model, time.Now(), failure)
}
