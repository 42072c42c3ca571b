package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"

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
		c, err := client.NewStreamableHttpClient(server.URL+"/mcp", transport.WithHTTPHeaders(map[string]string{"Authorization": "Bearer " + token}))
		testbed.Must(t, err)
		_, err = c.Initialize(t.Context(), mcp.InitializeRequest{})
		testbed.Must(t, err)
		result, err := c.ReadResource(t.Context(), mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: "gemini-consult://consultations/c_1"}})
		wantIn(t, fmt.Sprint(result, err), want)
		testbed.Must(t, c.Close())
	}
}
