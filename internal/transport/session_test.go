package transport

import (
	"context"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// freeKey serves five calls in any minute.
type freeKey struct {
	mu      sync.Mutex
	served  []time.Time
	refused int
}

func (k *freeKey) call(bool) Turn {
	k.mu.Lock()
	defer k.mu.Unlock()
	if n := len(k.served); n >= 5 && time.Since(k.served[n-5]) < time.Minute {
		k.refused++
		wait := time.Until(k.served[n-5].Add(time.Minute))
		return Turn{Failure: Failure{Err: fault.New(fault.RateLimited, "", ""), Tries: triesWhenTold, Wait: wait, Pause: true, PerMinute: 5}}
	}
	k.served = append(k.served, time.Now())
	return Turn{Finish: llm.Complete}
}

// begin returns a session with 200 s to spend, and the context that ends with them.
func begin(t *testing.T, ledger *Ledger, spec llm.Spec, calls int) (context.Context, *Session) {
	ctx, cancel := context.WithCancel(t.Context())
	spec.Budget = llm.NewBudget(calls, 200*time.Second, cancel)
	t.Cleanup(spec.Budget.Close)
	s := NewSession(API{Ledger: ledger}, spec)
	s.Begin(llm.Message{}, func(llm.Event) {})
	return ctx, s
}

func TestAFreeKeyIsSlowButSucceeds(t *testing.T) {
	state := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		var key freeKey
		var callers sync.WaitGroup
		for i := range 8 { // each as if in a process of its own
			ctx, s := begin(t, NewLedger(state, "key"), llm.Spec{}, 30)
			callers.Go(func() {
				time.Sleep(time.Duration(i) * 3 * time.Second)
				for range 6 {
					time.Sleep(2 * time.Second)
					if turn := s.Run(ctx, Purpose{Model: "m"}, key.call); turn.Err != nil {
						t.Errorf("got %+v", turn.Err)
					}
				}
			})
		}
		callers.Wait()
		quotas := NewLedger(state, "key").Quotas(time.Now())
		if key.refused > 1 || len(quotas) != 1 || quotas[0] != (llm.Quota{Model: "m", CallsToday: 48, PerMinute: 5}) {
			t.Errorf("%d calls were refused, and the ledger holds %+v", key.refused, quotas)
		}
		if other := NewLedger(state, "other key").Quotas(time.Now()); len(other) > 0 {
			t.Errorf("another key has %+v", other)
		}
	})
}

func TestADailyLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ledger, calls := NewLedger("", ""), 0
		run := func(automatic bool, failure Failure) *fault.Error {
			ctx, s := begin(t, ledger, llm.Spec{Automatic: automatic}, 30)
			return s.Run(ctx, Purpose{Model: "m"}, func(bool) Turn {
				calls++
				return Turn{Failure: failure}
			}).Err
		}
		_ = run(false, Failure{Err: fault.New(fault.QuotaExhausted, "", ""), Wait: 17 * time.Hour, Pause: true, PerDay: 20})
		time.Sleep(16 * time.Hour)
		if err := run(false, Failure{}); err == nil || err.RetryAfter != 3600 || calls != 1 {
			t.Fatalf("during the pause: %+v after %d calls", err, calls)
		}

		time.Sleep(time.Hour)
		for range 15 {
			_ = run(true, Failure{})
		}
		if err := run(false, Failure{}); err != nil || calls != 1+10+1 {
			t.Errorf("automatic calls should stop at half: %v after %d calls", err, calls)
		}

		for range 12 { // billing has been turned on
			_ = run(false, Failure{})
		}
		if err := run(true, Failure{}); err != nil {
			t.Errorf("a limit that no longer holds gave %v", err)
		}
	})
}

func TestRetriesArePacedAndBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paced, told := 0, []bool{}
		ctx, s := begin(t, NewLedger("", ""), llm.Spec{Pace: func(context.Context) error {
			paced++
			return nil
		}}, 3)
		turn := s.Run(ctx, Purpose{}, func(answerNow bool) Turn {
			told = append(told, answerNow)
			return Turn{Failure: Failure{Err: fault.New(fault.Unavailable, "", ""), Tries: triesWhenTold}}
		})
		if !fault.Is(turn.Err, fault.Unavailable) || paced != 2 || len(told) != 3 || told[1] || !told[2] {
			t.Errorf("got %v after %d paced retries; told to answer: %v", turn.Err, paced, told)
		}
	})
}

func TestADamagedLedgerStartsAfresh(t *testing.T) {
	ledger := NewLedger(t.TempDir(), "key")
	for _, content := range []string{"", "null", `{"m":null}`, "\x00\x00"} {
		if _, err := ledger.claim("m", time.Now(), false); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(ledger.path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func TestThrottlesLeaveTheTriesForAServersError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := begin(t, NewLedger("", ""), llm.Spec{}, 30)
		calls := 0
		turn := s.Run(ctx, Purpose{}, func(bool) Turn {
			calls++
			if calls <= 6 {
				return Turn{Failure: Throttled(fault.New(fault.RateLimited, "", ""), time.Second)}
			}
			return Turn{Finish: llm.Cut, Failure: Failure{Err: fault.New(fault.Unavailable, "", ""), Tries: TriesWhenOverloaded}}
		})
		if reply, _ := s.End(); calls != 6+TriesWhenOverloaded || len(reply.Notes) > 0 {
			t.Errorf("got %v after %d calls, with %q", turn.Err, calls, reply.Notes)
		}
	})
}

func TestAWebPageIsNeitherAnAnswerNorABadKey(t *testing.T) {
	const page = "<html><style>p {}</style><h1>Blocked</h1>\n<p>Sign in.</p>"
	for _, tt := range []struct {
		status  int
		body    string
		refused bool
	}{{200, page, true}, {403, page, true}, {502, page, false}, {200, "data: {}", false}, {403, "", false}} {
		response := &http.Response{StatusCode: tt.status, Body: io.NopCloser(strings.NewReader(tt.body))}
		err := refuseWebPage(response)
		if tt.refused && (err == nil || !strings.HasSuffix(err.Message, ": Blocked Sign in.")) {
			t.Errorf("%d gives %v", tt.status, err)
		}
		if !tt.refused && (err != nil || string(ErrorBody(response)) != tt.body) {
			t.Errorf("%d %q was not left whole: %v", tt.status, tt.body, err)
		}
	}
}

func TestOneSearchServesTheWholeChat(t *testing.T) {
	for name, tt := range map[string]struct {
		purpose Purpose
		sources []llm.Source
		notes   int
	}{
		"a call of its own": {Purpose{Search: true, Aside: true}, nil, 0},
		"within the turn":   {Purpose{Search: true}, []llm.Source{{URL: "u"}}, 0},
		"none":              {Purpose{Search: true}, nil, 1},
	} {
		ctx, s := begin(t, NewLedger("", ""), llm.Spec{Search: true}, 30)
		s.Run(ctx, tt.purpose, func(bool) Turn { return Turn{Sources: tt.sources} })
		s.Begin(llm.Message{}, func(llm.Event) {})
		if reply, _ := s.End(); len(reply.Notes) != tt.notes {
			t.Errorf("%s: the second reply has the notes %q", name, reply.Notes)
		}
	}
}
