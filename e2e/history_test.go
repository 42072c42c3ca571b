package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestConsultationIsAResource(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	long := strings.Repeat("Every line counts. ", 5000) + "The end."
	b.Say(long)
	c := b.Stdio()
	read := func(id string) testbed.Message {
		return c.Request("resources/read", `{"uri":"gemini-consult://consultations/`+id+`"}`)
	}
	wantIn(t, string(c.Request("resources/templates/list", `{}`).Result), "gemini-consult://consultations/{id}")

	id := answered(t, c, `{"query":"Say a lot."}`).ConsultationID
	wantIn(t, string(read(id).Result), "text/markdown", "Say a lot.", long)

	c.Call("clear_gemini_history", `{}`)
	gone := read(id)
	if gone.Error == nil || gone.Error.Code != mcp.RESOURCE_NOT_FOUND {
		t.Fatalf("got %.200s and %+v, want resource not found", gone.Result, gone.Error)
	}
	wantIn(t, gone.Error.Message, "no such consultation", "history list")
}

func TestResourceIsConfinedToItsOwner(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_AUTH_SECRET_KEY=" + strings.Repeat("scratch-", 5))
	export := `{"format":"gemini-consult-history","version":1,"entries":[
		{"id":"c_1","owner":"ci","time":"2026-05-04T12:00:00Z","query":"Only for ci."}]}`
	wantIn(t, b.Run(export, "history", "import").Stdout, "Imported 1 ")
	server := b.HTTP()

	for subject, want := range map[string]string{"ci": "Only for ci.", "other": "no such consultation"} {
		token := strings.TrimSpace(b.Run("", "token", subject).Stdout)
		c, err := client.NewStreamableHttpClient(server.URL+"/mcp",
			transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + token}))
		testbed.Must(t, err)
		_, err = c.Initialize(t.Context(), mcp.InitializeRequest{})
		testbed.Must(t, err)
		result, err := c.ReadResource(t.Context(), mcp.ReadResourceRequest{
			Params: mcp.ReadResourceParams{URI: "gemini-consult://consultations/c_1"},
		})
		wantIn(t, fmt.Sprint(result, err), want)
		testbed.Must(t, c.Close())
	}
}

func TestAUsersModeNamedReviewLosesNoDismissal(t *testing.T) {
	b, _, run := verifyingBed(t)
	b.Write(filepath.Join(userSettings(b), "modes", "review.md"), "Review it.")
	run(0, 0, "--dismiss", run(3, 2, "--", "cart.go").Findings[0].ID)
	b.Say("Fine.")
	reviewEnds(t, b.Run("", "ask", "--mode", "review", "Is it good?"), 0)
	if report := run(0, 1); len(report.Dismissed) != 1 {
		t.Errorf("the dismissal was lost: %+v", report)
	}
}

func TestADismissalDuringAReviewHolds(t *testing.T) {
	b, _, run := verifyingBed(t)
	id := run(3, 2).Findings[0].ID
	b.Script(func(*standin.Request) standin.Reply {
		if out := b.Run("", "review", "--dismiss", id); out.Code != 0 {
			t.Errorf("dismissing gave %+v", out)
		}
		return standin.Reply{Text: rt.Answer(reviewBug())}
	})
	reviewEnds(t, b.Run("", "review", "--full", "--no-verify"), 0)
	if report := run(0, 0); len(report.Dismissed) != 1 {
		t.Errorf("the dismissal was lost: %+v", report)
	}
}

func TestACancelledConsultationIsNotAFailure(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	useEngine(b, "api")
	b.Replies(standin.Reply{Text: "Late.", Delay: time.Minute})
	c := b.Stdio()
	id, _ := c.Start("consult_gemini", `{"query":"Never mind"}`)
	testbed.Eventually(t, "the model is asked", func() bool { return b.Calls() == 1 })
	c.Notify("notifications/cancelled", fmt.Sprintf(`{"requestId":%d}`, id))
	testbed.Eventually(t, "it is counted", func() bool { return statusOf(c).Statistics.Cancelled == 1 })

	if errors := statusOf(c).Statistics.Errors; len(errors) > 0 {
		t.Errorf("errors: %v", errors)
	}
	wantIn(t, b.Run("", "history", "list").Stdout, "[cancelled] Never mind")
	wantIn(t, b.Run("", "history", "show", "last").Stdout, "Status: cancelled")
}
