package transport

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// Run calls try until it gives a whole turn or no retry is left, and adds the outcome to the reply.
// Do is built on Run. An engine that does not make the HTTP requests itself calls Run directly.
func (s *Session) Run(ctx context.Context, purpose Purpose, try func(answerNow bool) Turn) Turn {
	turn := s.retry(ctx, purpose, try)
	s.record(ctx, purpose, turn)
	return turn
}

func (s *Session) retry(ctx context.Context, purpose Purpose, try func(answerNow bool) Turn) Turn {
	backoff := time.Second
	var forFallback time.Duration
	if s.spec.HasFallback {
		forFallback = s.spec.Budget.TimeLeft(ctx) / 2
	}
	for tries := 1; ; {
		allowed, err := s.admit(ctx, purpose)
		if err != nil {
			return failed(err)
		}
		turn := try(s.mustAnswer(ctx, purpose, allowed))
		s.count(purpose, allowed, turn)
		switch {
		case ctx.Err() != nil:
			return Turn{Model: turn.Model, Failure: Failure{Err: fault.From(context.Cause(ctx))}}
		case turn.Err == nil && !turn.Continues:
			return turn
		case turn.Err != nil && !purpose.Auxiliary:
			s.Emit(llm.Event{Kind: llm.ResetEvent})
		}
		if turn.Continues {
			continue
		}
		wait := turn.Wait
		// Waiting does not help a garbled turn.
		if wait == 0 && turn.Err.Kind != fault.EmptyResponse {
			wait = backoff + rand.N(backoff/5)
			backoff *= 2
		}
		// If there is no time to wait, this fault tells the user more than a timeout would.
		if tries >= turn.Tries || s.callsLeft(purpose) <= 0 || wait >= s.spec.Budget.TimeLeft(ctx)-forFallback {
			return turn
		}
		s.Status("Trying again in %.0f s (%s)", wait.Seconds(), turn.Err.Kind)
		if err := llm.Sleep(ctx, wait); err != nil {
			return failed(err)
		}
		if turn.Tries != triesWhenTold {
			tries++
		}
	}
}

// Status reports a line for a person who waits.
func (s *Session) Status(format string, args ...any) {
	s.Emit(llm.Event{Kind: llm.StatusEvent, Text: fmt.Sprintf(format, args...)})
}

// callsLeft returns how many calls purpose may still make. An auxiliary call must leave enough for the answers.
func (s *Session) callsLeft(purpose Purpose) int {
	if purpose.Auxiliary {
		return s.spec.Budget.CallsLeft() - 1 - s.reserved
	}
	return s.spec.Budget.CallsLeft()
}

// admit returns once a call may be made, and has counted it.
func (s *Session) admit(ctx context.Context, purpose Purpose) (permit, error) {
	budget := s.spec.Budget
	// Refuse to search after a search has failed, because the next would fail too. An empty result is no such failure.
	var searchErr *fault.Error
	s.update(func(p *pendingReply) { searchErr = cmp.Or(p.searchErrs...) })
	if purpose.Search && searchErr != nil && searchErr.Kind != fault.EmptyResponse {
		return permit{}, searchErr
	}
	if s.callsLeft(purpose) <= 0 {
		return permit{}, fault.New(fault.EmptyResponse,
			fmt.Sprintf("%s gave no answer within max_api_calls, which is %d", llm.Name(s.spec.Model), budget.MaxCalls),
			"ask a narrower question, attach the files that matter, or raise max_api_calls (GEMINI_MAX_API_CALLS)")
	}
	allowed, err := s.awaitQuota(ctx, purpose.Model)
	if err != nil {
		return permit{}, err
	}
	budget.Spend(1)
	s.update(func(p *pendingReply) {
		p.reply.Usage.APICalls++
		// The model is set now, because a reply may end before its turn is recorded.
		if !purpose.Auxiliary {
			p.reply.Model = purpose.Model
		}
	})
	return allowed, nil
}

// mustAnswer reports whether too few calls are left, or too little time, for another round of tools.
func (s *Session) mustAnswer(ctx context.Context, purpose Purpose, allowed permit) bool {
	if purpose.Auxiliary || s.spec.Tools == nil && !s.spec.Search {
		return false
	}
	forRetries := min(2, s.spec.Budget.MaxCalls/10)
	if s.spec.Budget.CallsLeft() <= forRetries+s.reserved || allowed.lastOfShare {
		s.noteHurry("the limit on API calls (max_api_calls)")
		return true
	}
	return s.ShortOfTime(ctx)
}

// ShortOfTime reports whether the model must stop using tools in order to answer before the timeout, and notes it
// if so. That is the case in the last quarter of the chat's time, or when the time left is less than three times the
// longest round so far. A round is the time between two calls of this method, so call it before each request.
func (s *Session) ShortOfTime(ctx context.Context) bool {
	left := s.spec.Budget.TimeLeft(ctx)
	s.mu.Lock()
	s.margin, s.lastLeft = max(s.margin, left/4, 3*(s.lastLeft-left)), left
	short := left < s.margin
	s.mu.Unlock()
	if short {
		s.noteHurry("the time limit (timeout)")
	}
	return short
}

func (s *Session) noteHurry(limit string) {
	s.Note("%s came near %s, and was told to answer with what it had.", llm.Name(s.spec.Model), limit)
}

// awaitQuota waits until the model's known limits allow a call. The timeout does not run meanwhile, so a free key
// is slow but succeeds.
func (s *Session) awaitQuota(ctx context.Context, model string) (allowed permit, err error) {
	for {
		s.limiter.updateQuota(model, func(q *quota) { allowed, err = q.claim(model, s.spec, time.Now()) })
		wait := allowed.wait
		if err != nil || wait <= 0 {
			return allowed, err
		}
		if wait >= s.spec.Budget.TimeLeft(ctx) {
			return allowed, fault.New(fault.RateLimited,
				fmt.Sprintf("the rate limit of %s allows no call for %.0f s", model, wait.Seconds()),
				"ask again then, or raise timeout (GEMINI_TIMEOUT) to have it waited for").After(wait)
		}
		s.Status("Waiting %.0f s for the rate limit of %s", wait.Seconds(), model)
		resume := s.spec.Budget.StopClock()
		err = llm.Sleep(ctx, wait)
		resume()
		if err != nil {
			return allowed, err
		}
	}
}

// count adds up what a try spent, and tells the limiter what the try showed about the limits.
func (s *Session) count(purpose Purpose, allowed permit, turn Turn) {
	// turn.Usage holds only the calls beyond the one that admit has counted.
	s.spec.Budget.Spend(turn.Usage.APICalls)
	s.update(func(p *pendingReply) { p.reply.Usage.Add(turn.Usage) })
	switch {
	case turn.Err == nil:
		if allowed.testsLimit {
			s.limiter.updateQuota(purpose.Model, func(q *quota) { q.learned = learned{} })
		}
	case turn.Err.Kind == fault.Network, turn.Err.Kind == fault.QuotaExhausted && purpose.Search:
		// A refused search says nothing about the model, because searching has a quota of its own.
		s.limiter.updateQuota(purpose.Model, (*quota).takeBack)
	case fault.Is(turn.Err, fault.RateLimited, fault.QuotaExhausted):
		s.limiter.updateQuota(purpose.Model, func(q *quota) {
			q.takeBack()
			q.learn(turn.Failure, time.Now())
		})
	}
}

func failed(err error) Turn { return Turn{Failure: Failure{Err: fault.From(err)}} }
