package e2e

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

func TestWhoseConversationIsWhose(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_MAX_HISTORY=3")
	one, two := b.Stdio(), b.Stdio()
	answered(t, one, `{"query":"WINDOW-ONE"}`)
	answered(t, two, `{"query":"WINDOW-TWO"}`)
	wantNotIn(t, b.Last().Text(), "WINDOW-ONE")

	root := answered(t, one, `{"query":"PLAN-1","thread":"plan"}`)
	answered(t, two, `{"query":"PLAN-2","thread":"plan","mode":"challenge"}`)
	wantIn(t, b.Last().Text(), "PLAN-1")
	wantNotIn(t, b.Last().Text(), "WINDOW-")

	branch := answered(t, two, `{"query":"BRANCH-1","branch_from":"`+root.ConsultationID+`"}`)
	answered(t, two, `{"query":"BRANCH-2","thread":"`+branch.Thread+`"}`)
	wantIn(t, b.Last().Text(), "PLAN-1", "BRANCH-1")
	wantNotIn(t, b.Last().Text(), "PLAN-2")
	refused(t, two, `{"query":"q","branch_from":"c_missing"}`, "not_found")

	answered(t, one, `{"query":"PLAN-3","thread":"plan"}`)
	answered(t, one, `{"query":"PLAN-4","thread":"plan"}`)
	if n := cleared(one, "{}"); n != 1 {
		t.Errorf("cleared %d entries, want only this server's one", n)
	}
	one.Close()
	b.Run("", "ask", "--thread", "plan", "PLAN-5")
	wantIn(t, b.Last().Text(), "PLAN-2", "PLAN-3", "PLAN-4")
	wantNotIn(t, b.Last().Text(), "PLAN-1", "BRANCH-")

	if threads := statusOf(two).Threads; len(threads) != 2 || threads[0].Name != "plan" || threads[0].Entries != 5 {
		t.Errorf("recent threads: %+v", threads)
	}
	if n := cleared(two, `{"thread":"plan"}`); n != 5 {
		t.Errorf("cleared %d entries of the thread", n)
	}
	answered(t, two, `{"query":"Still here?"}`)
	wantIn(t, b.Last().Text(), "WINDOW-TWO")
}

func TestWithoutALogNoTextOutlastsItsUse(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_LOG_CONSULTATIONS=false", "GEMINI_MAX_HISTORY=1")
	c := b.Stdio()
	answered(t, c, `{"query":"UNLOGGED-1"}`)
	answered(t, c, `{"query":"UNLOGGED-2"}`)
	wantIn(t, b.Last().Text(), "UNLOGGED-1")
	c.Close()
	b.Run("", "ask", "UNLOGGED-3")
	if files := filesHolding(b, "UNLOGGED-"); len(files) > 0 {
		t.Errorf("text is left in %q", files)
	}
}

func TestTheLimiterHoldsAcrossProcesses(t *testing.T) {
	t.Parallel()
	const delay = 700 * time.Millisecond
	b := testbed.New(t)
	b.Setenv("GEMINI_RATE_LIMIT="+delay.String(), "GEMINI_ENABLED=false")
	var (
		mu       sync.Mutex
		arrivals []time.Time
	)
	b.Script(func(*standin.Request) standin.Reply {
		mu.Lock()
		defer mu.Unlock()
		arrivals = append(arrivals, time.Now())
		return standin.Reply{Text: "Yes."}
	})
	servers := []*testbed.Client{b.Stdio(), b.Stdio()}
	if result := ask(servers[0], `{"query":"q"}`); result.Status != "disabled" || len(b.CLIs()) > 0 {
		t.Fatalf("got %+v", result)
	}
	const forced = `{"query":"q","force":true}`
	for _, c := range servers {
		answered(t, c, forced)
	}
	started := time.Now()
	var calls sync.WaitGroup
	for _, c := range slices.Concat(servers, servers) {
		_, reply := c.Start("consult_gemini", forced)
		calls.Go(func() { c.Await(reply) })
	}
	calls.Wait()
	mu.Lock()
	defer mu.Unlock()
	// Only a lower bound, which a slow machine cannot break.
	if len(arrivals) != 6 || arrivals[5].Sub(started) < 3*delay {
		t.Errorf("four starts took %v: %v", arrivals[len(arrivals)-1].Sub(started), arrivals)
	}
}

func TestToggle(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_AUTO_CONSULT=false")
	toggle := func(c *testbed.Client, args string) workspace.Toggle {
		return testbed.Call[workspace.Toggle](c, "toggle_gemini_auto_consult", args)
	}
	one, two := b.Stdio(), b.Stdio()
	if !toggle(one, "{}").AutoConsult || toggle(two, "{}").AutoConsult ||
		!toggle(two, `{"enable":true}`).AutoConsult || !statusOf(one).AutoConsult {
		t.Error("the toggle should beat the environment, in every process")
	}

	b.Setenv("GEMINI_AUTO_CONSULT=true", "GEMINI_ENABLED=true")
	b.Write("gemini-config.json", `{"enabled":false,"auto_consult":false}`)
	vetoed := b.Stdio()
	if result := toggle(vetoed, `{"enable":true}`); result.AutoConsult || len(result.Notes) == 0 {
		t.Errorf("the project's file should win, and say so: %+v", result)
	}
	if result := ask(vetoed, `{"query":"q","force":true}`); result.Status != "disabled" || len(b.Requests()) > 0 {
		t.Errorf("force beat the project's file: %+v", result)
	}
}

func TestWithTheLogOffNoOlderConsultationIsContinued(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	useEngine(b, "api")
	b.Run("", "ask", "An old question")
	b.Setenv("GEMINI_LOG_CONSULTATIONS=false")
	b.Run("", "ask", "A new question")
	if out := b.Run("", "ask", "-c", "And then?"); out.Code != 1 || b.Calls() != 2 {
		t.Errorf("%d calls gave %+v", b.Calls(), out)
	}
}
