package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// attempt makes one call that ends in failure, and reports whether the limiter let it reach the API.
func attempt(t *testing.T, limiter *Limiter, spec llm.Spec, failure Failure) (sent bool) {
	ctx, s := begin(t, limiter, spec, 30)
	s.Run(ctx, Purpose{Model: "m"}, func(bool) Turn {
		sent = true
		return Turn{Failure: failure}
	})
	return sent
}

func spentFor(wait time.Duration) Failure {
	failure := APIError{Delay: wait}.Limited("m", true)
	failure.PerDay, failure.PerMinute = 20, 5
	return failure
}

func TestASpentQuotaIsTestedAgain(t *testing.T) {
	var person llm.Spec
	forced, automatic := llm.Spec{Force: true}, llm.Spec{Automatic: true}
	synctest.Test(t, func(t *testing.T) {
		limiter, spent := NewLimiter("", ""), spentFor(14*time.Hour)
		for i, step := range []struct {
			after  time.Duration
			spec   llm.Spec
			result Failure
			sent   bool
		}{
			{0, person, spent, true},
			{time.Minute, person, spent, false},
			{0, forced, spent, true},
			{retestAfter, automatic, spent, false},
			{0, person, spent, true},
			{0, person, spent, false},
			{retestAfter, person, Failure{}, true}, // billing has been turned on
			{0, automatic, Failure{}, true},
		} {
			time.Sleep(step.after)
			if sent := attempt(t, limiter, step.spec, step.result); sent != step.sent {
				t.Errorf("step %d: sent is %v", i, sent)
			}
		}
		if got := limiter.Quotas()[0]; got.PerDay+got.PerMinute > 0 || !got.PausedUntil.IsZero() {
			t.Errorf("a success left %+v", got)
		}
	})
}

func TestAutomaticCallsStopAtHalfOfAKnownLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := NewLimiter("", "")
		attempt(t, limiter, llm.Spec{}, spentFor(time.Hour))
		for _, day := range []struct {
			after time.Duration
			want  int
		}{{24 * time.Hour, 10}, {limitLife, 15}} {
			time.Sleep(day.after)
			sent := 0
			for range 15 {
				if attempt(t, limiter, llm.Spec{Automatic: true}, Failure{}) {
					sent++
				}
			}
			if sent != day.want {
				t.Errorf("after %v, %d calls were sent", day.after, sent)
			}
		}
	})
}

func TestNoPauseIsLongerThanADay(t *testing.T) {
	if wait := RetryAfter(fmt.Sprint(time.Now().Unix() + 30)); wait <= 0 || wait > 30*time.Second {
		t.Errorf("a Unix time gives %v", wait)
	}
	for _, header := range []string{"999999", "1798761600000", "1e300", "Inf"} {
		wait := RetryAfter(header)
		if wait != longestPause {
			t.Errorf("%s gives %v", header, wait)
		}
	}
	throttled := APIError{Delay: 1000 * time.Hour}.Limited("m", false)
	for _, failure := range []Failure{spentFor(1000 * time.Hour), throttled} {
		if failure.Wait != longestPause || failure.Err.RetryAfter != longestPause.Seconds() {
			t.Errorf("got %+v", failure)
		}
	}
}

func TestCallsWhileOfflineCountNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := NewLimiter("", "")
		attempt(t, limiter, llm.Spec{}, Failure{})
		attempt(t, limiter, llm.Spec{}, Unreached(errors.New("no route to host")))
		if calls := limiter.Quotas()[0].CallsToday; calls != 1 {
			t.Errorf("%d calls were counted", calls)
		}
	})
}

func TestTheModelIsToldToAnswerInTime(t *testing.T) {
	for _, round := range []time.Duration{time.Second, 25 * time.Second, 90 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			ctx, s := begin(t, NewLimiter("", ""), llm.Spec{Search: true}, 10_000)
			started, told := time.Now(), false
			for !told && ctx.Err() == nil {
				s.Run(ctx, Purpose{}, func(answerNow bool) Turn {
					told = answerNow
					time.Sleep(round)
					return Turn{}
				})
			}
			reply, _ := s.End()
			if took := time.Since(started); ctx.Err() != nil || took < 150*time.Second ||
				!strings.Contains(reply.Notes[0], "timeout") {
				t.Errorf("rounds of %v ended after %v, with %q", round, took, reply.Notes)
			}
		})
	}
}

func TestRetriesStayWithinTheCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var told []bool
		ctx, s := begin(t, NewLimiter("", ""), llm.Spec{Search: true}, 3)
		turn := s.Run(ctx, Purpose{}, func(answerNow bool) Turn {
			told = append(told, answerNow)
			return Turn{Failure: Failure{Err: fault.New(fault.Unavailable, "", ""), Tries: triesWhenTold}}
		})
		if !fault.Is(turn.Err, fault.Unavailable) || !slices.Equal(told, []bool{false, false, true}) {
			t.Errorf("got %v; told to answer: %v", turn.Err, told)
		}
	})
}

// A silentAPI is a codec whose response never begins, or never goes on after its headers.
type silentAPI struct{ sendsHeaders bool }

func (a silentAPI) Send(ctx context.Context, _ bool) (*http.Response, error) {
	if a.sendsHeaders {
		return &http.Response{Request: new(http.Request).WithContext(ctx), Body: http.NoBody}, nil
	}
	<-ctx.Done()
	return nil, ctx.Err()
}

func (silentAPI) Read(response *http.Response, _ func(llm.Event)) Turn {
	<-response.Request.Context().Done()
	return Turn{Failure: Unreached(context.Canceled)}
}

func TestASilentAPILeavesTimeForTheFallback(t *testing.T) {
	for _, api := range []silentAPI{{sendsHeaders: false}, {sendsHeaders: true}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, s := begin(t, NewLimiter("", ""), llm.Spec{HasFallback: true}, 30)
			turn := s.Do(ctx, Purpose{Model: "m"}, api)
			if left := s.spec.Budget.TimeLeft(ctx); !fault.Is(turn.Err, fault.Unavailable) || left < 2*time.Minute {
				t.Errorf("got %v with %v left", turn.Err, left)
			}
		})
	}
}

func TestRetriesLeaveHalfTheTimeForTheFallback(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := begin(t, NewLimiter("", ""), llm.Spec{HasFallback: true}, 1000)
		whole := s.spec.Budget.TimeLeft(ctx)
		turn := s.Run(ctx, Purpose{Model: "m"}, func(bool) Turn {
			return Turn{Failure: APIError{Delay: 5 * time.Second}.Limited("m", false)}
		})
		if left := s.spec.Budget.TimeLeft(ctx); !fault.Is(turn.Err, fault.RateLimited) || left < whole/2 {
			t.Errorf("got %v with %v left", turn.Err, left)
		}
	})
}

func TestStartsAreKeptApart(t *testing.T) {
	state := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		const delay = 150 * time.Second // two waits are longer than the timeout
		processes := []*Limiter{NewLimiter(state, "key"), NewLimiter(state, "key")}
		var (
			mu     sync.Mutex
			starts []time.Duration
			chats  sync.WaitGroup
		)
		began := time.Now()
		for i, consultation := range []string{"panel", "b", "panel", "c", "d"} {
			time.Sleep(time.Second)
			spec := llm.Spec{Delay: delay, Consultation: consultation, Progress: func(string) {}}
			ctx, s := begin(t, processes[i%2], spec, 1)
			chats.Go(func() {
				if err := s.Start(ctx, nil); err != nil || ctx.Err() != nil {
					t.Errorf("%s: %v, %v", consultation, err, ctx.Err())
				}
				mu.Lock()
				defer mu.Unlock()
				starts = append(starts, time.Since(began)/delay)
			})
		}
		chats.Wait()
		if !slices.Equal(starts, []time.Duration{0, 0, 1, 2, 3}) {
			t.Errorf("the starts came after %d delays", starts)
		}
	})
}

func TestACancelledChatLeavesTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := NewLimiter("", "")
		start := func(ctx context.Context, consultation string) error {
			spec := llm.Spec{Delay: time.Minute, Consultation: consultation, Progress: func(string) {}}
			_, s := begin(t, limiter, spec, 1)
			return s.Start(ctx, nil)
		}
		began := time.Now()
		_ = start(t.Context(), "first")
		ctx, cancel := context.WithCancel(t.Context())
		for range maxWaiting {
			go start(ctx, "cancelled") //nolint:errcheck // The time of the last start shows the outcome.
		}
		synctest.Wait()
		if err := start(ctx, "too many"); !fault.Is(err, fault.Busy) {
			t.Errorf("got %v", err)
		}
		cancel()
		synctest.Wait()
		if err := start(t.Context(), "last"); err != nil || time.Since(began) != time.Minute {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestADamagedFileStartsAfresh(t *testing.T) {
	limiter := NewLimiter(t.TempDir(), "key")
	for _, content := range []string{"", "null", `{"models":{"m":null}}`, "\x00\x00", `{"m":{"spent":true}}`, ""} {
		if !attempt(t, limiter, llm.Spec{}, Failure{}) {
			t.Fatalf("no call was sent before %q", content)
		}
		if err := os.WriteFile(limiter.path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
