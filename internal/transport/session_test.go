package transport

import (
	"context"
	"io"
	"net/http"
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
		return Turn{
			Failure: Failure{
				Err: fault.New(fault.RateLimited, "", ""), Tries: triesWhenTold, Wait: wait,
				Limits: llm.Limits{PerMinute: 5},
			},
		}
	}
	k.served = append(k.served, time.Now())
	return Turn{Finish: llm.Complete}
}

// begin returns a session with 200 s to spend, and the context that ends with them.
func begin(t *testing.T, limiter *Limiter, spec llm.Spec, calls int) (context.Context, *Session) {
	ctx, cancel := context.WithCancel(t.Context())
	spec.Budget = llm.NewBudget(calls, 200*time.Second, cancel)
	t.Cleanup(spec.Budget.Close)
	s := NewSession(limiter, spec)
	s.Begin(llm.Message{}, func(llm.Event) {})
	return ctx, s
}

func TestAFreeKeyIsSlowButSucceeds(t *testing.T) {
	state := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		var key freeKey
		var callers sync.WaitGroup
		for i := range 8 { // each as if in a process of its own
			ctx, s := begin(t, NewLimiter(state, "key"), llm.Spec{}, 30)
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
		quotas := NewLimiter(state, "key").Quotas()
		want := llm.Quota{Model: "m", CallsToday: 48, Limits: llm.Limits{PerMinute: 5}}
		if key.refused > 4 || len(quotas) != 1 || quotas[0] != want {
			t.Errorf("%d calls were refused, and the limiter holds %+v", key.refused, quotas)
		}
		if other := NewLimiter(state, "other key").Quotas(); len(other) > 0 {
			t.Errorf("another key has %+v", other)
		}
	})
}

func TestThrottlesLeaveTheTriesForAServersError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := begin(t, NewLimiter("", ""), llm.Spec{}, 30)
		calls := 0
		turn := s.Run(ctx, Purpose{}, func(bool) Turn {
			calls++
			if calls <= 6 {
				return Turn{Failure: APIError{Delay: time.Second}.Limited("m", false)}
			}
			return Turn{Finish: llm.Cut, Failure: APIError{Message: "busy"}.Overloaded("m")}
		})
		if reply, _ := s.End(); calls != 6+triesWhenOverloaded || len(reply.Notes) > 0 {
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
		if tt.refused && (err == nil || !strings.HasSuffix(err.Error(), ": Blocked Sign in.")) {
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
		"a call of its own": {Purpose{Search: true, Auxiliary: true}, nil, 0},
		"within the turn":   {Purpose{Search: true}, []llm.Source{{URL: "u"}}, 0},
		"none":              {Purpose{Search: true}, nil, 1},
	} {
		ctx, s := begin(t, NewLimiter("", ""), llm.Spec{Search: true}, 30)
		s.Run(ctx, tt.purpose, func(bool) Turn { return Turn{Sources: tt.sources} })
		s.Begin(llm.Message{}, func(llm.Event) {})
		if reply, _ := s.End(); len(reply.Notes) != tt.notes {
			t.Errorf("%s: the second reply has the notes %q", name, reply.Notes)
		}
	}
}
