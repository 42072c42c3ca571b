package main

import (
	"strings"
	"testing"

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

	// Neither another owner's copy nor a cleared one can be read.
	export := b.Run("", "history", "export").Stdout
	wantIn(t, b.Run(export, "history", "import", "--owner", "ci").Stdout, "Imported 1 ")
	c.Call("clear_gemini_history", `{}`)
	gone := read(id)
	if gone.Error == nil || gone.Error.Code != mcp.RESOURCE_NOT_FOUND {
		t.Fatalf("got %.200s and %+v, want resource not found", gone.Result, gone.Error)
	}
	wantIn(t, gone.Error.Message, "no such consultation", "history list")
}
