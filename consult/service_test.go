package consult

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestGoroutinesStayFlatAndEndWithTheService(t *testing.T) {
	b := testbed.New(t)
	before := goleak.IgnoreCurrent()
	s := New(Options{
		Settings: Settings{Enabled: true, Timeout: testbed.Patience, Model: "flash", Explore: true},
		Environ:  b.Env, Project: b.Project, Store: history.InMemory(), Redactor: redact.New(), Log: slog.New(slog.DiscardHandler),
	})
	consult := func(n int) int {
		for range n {
			if result := s.Consult(t.Context(), Request{Query: "q"}); result.Error != nil {
				t.Fatal(result.Error)
			}
		}
		return runtime.NumGoroutine()
	}
	early := consult(1)
	consult(20)
	// The CLI keeps its connections for a few seconds.
	testbed.Eventually(t, "the goroutines are back to their number", func() bool { return runtime.NumGoroutine() <= early })
	ctx, cancel := context.WithCancel(t.Context())
	b.Script(func(*standin.Request) standin.Reply {
		cancel()
		return standin.Reply{Delay: time.Hour}
	})
	if result := s.Consult(ctx, Request{Query: "q"}); result.Error == nil || result.Error.Kind != "cancelled" {
		t.Errorf("got %+v", result)
	}
	s.Close()
	goleak.VerifyNone(t, before)
}

func TestCancelledWaitersCostTheOthersNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := history.InMemory()
		defer store.Close()
		p, started := newPacer(2*time.Second, store), time.Now()
		wait := func(ctx context.Context) error { return p.wait(ctx, func(string) {}, func() error { return nil }) }
		testbed.Must(t, wait(t.Context()))
		for range 3 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			go wait(ctx) //nolint:errcheck // It is meant to give up.
		}
		time.Sleep(1500 * time.Millisecond)
		testbed.Must(t, wait(t.Context()))
		if took := time.Since(started); took != 2*time.Second {
			t.Errorf("the second start came after %v", took)
		}
	})
}

func TestRetriesEndWithinTheirBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fault, tries, started := &gemini.Error{Retries: 100}, 0, time.Now()
		err := retry(t.Context(), func(string) {}, func() error { tries++; return fault })
		if took := time.Since(started); !errors.Is(err, fault) || tries < 4 || took > retryFor {
			t.Errorf("%d tries in %v gave %v", tries, took, err)
		}
	})
}

func TestADefaultConversationGoesStale(t *testing.T) {
	var c conversations
	now := time.Now()
	first, _ := c.resume("", now)
	same, _ := c.resume("", now.Add(staleAfter-1))
	other, _ := c.resume("someone", now)
	fresh, stale := c.resume("", now.Add(2*staleAfter))
	if same != first || other == first || fresh == first || len(stale) != 1 || stale[0] != first {
		t.Errorf("got %v, %v, %v, then %v in place of %v", first, same, other, fresh, stale)
	}
}

func TestHistoryKeepsToItsBudget(t *testing.T) {
	entry := func(query string, size int) history.Entry {
		return history.Entry{Query: query, Response: strings.Repeat("語", size/3)}
	}
	text, shown, cut := fitHistory([]history.Entry{entry("old", historyBudget/2), entry("newer", historyBudget/2), entry("newest", 9)})
	if shown != 2 || cut || strings.Contains(text, "old") || strings.Index(text, "newer") > strings.Index(text, "newest") {
		t.Errorf("%d shown, cut %v", shown, cut)
	}
	if text, shown, cut = fitHistory([]history.Entry{entry("huge", 5*historyBudget)}); shown != 1 || !cut || len(text) > historyBudget {
		t.Errorf("%d shown in %d bytes, cut %v", shown, len(text), cut)
	}
}
