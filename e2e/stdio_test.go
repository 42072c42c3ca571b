package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestArgumentsWrittenAsStringsAreTaken(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_INCLUDE_HISTORY=false")
	b.Write("a.py", "FIRST-FILE")
	b.Write("[id].py", "SECOND-FILE")
	c := b.Stdio()
	for args, want := range map[string]string{
		`{"query":"q","files":"[\"a.py\"]","comparison_mode":"False"}`: "FIRST-FILE",
		`{"query":"q","files":"[id].py","blind":"false"}`:              "SECOND-FILE",
		`{"query":"[\"as it is\"]","files":""}`:                        `["as it is"]`,
	} {
		answered(t, c, args)
		wantIn(t, b.Last().Text(), want)
	}
	for _, enable := range []bool{false, false, true} {
		if c.Call("toggle_gemini_auto_consult", fmt.Sprintf(`{"enable":"%v"}`,
			enable)); statusOf(c).AutoConsult != enable {
			t.Errorf("%v was not taken", enable)
		}
	}
	wantIn(t, refused(t, c, `{"query":"q","blind":"maybe"}`, "invalid_argument").Error.Message,
		"blind must be true or false")
}

func TestAFloodIsBusyAndCancelledCallsAreNotAnswered(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_RATE_LIMIT=3600")
	b.Replies(standin.Reply{Pieces: []string{"It never", " ends."}, Gap: time.Hour})
	c := b.Stdio()
	const calls, waiting = 400, 64
	unanswered := map[int]<-chan testbed.Message{}
	for range calls {
		id, reply := c.Start("consult_gemini", `{"query":"q"}`)
		unanswered[id] = reply
	}
	testbed.Eventually(t, "all that cannot wait are refused", func() bool {
		for id, reply := range unanswered {
			if len(reply) > 0 {
				if m := <-reply; !strings.Contains(string(m.Result), `"kind":"busy"`) {
					t.Fatalf("got %s, %+v", m.Result, m.Error)
				}
				delete(unanswered, id)
			}
		}
		return len(unanswered) <= waiting+1
	})
	for id := range unanswered {
		c.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%d}`, id))
	}
	c.Request("ping", "{}")
	c.Close()
	for id, reply := range unanswered {
		if len(reply) > 0 && !strings.Contains(string((<-reply).Result), `"kind":"busy"`) {
			t.Errorf("the cancelled call %d was answered", id)
		}
	}
}
