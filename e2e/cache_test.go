package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestCache(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("a.txt", "the first text\n")
	create := standin.JSON(200, `{"name":"cachedContents/one"}`)
	gone := false
	// step asks in a new process, and checks the calls that it made.
	step := func(tool, args, wantCalls string) string {
		t.Helper()
		created, isGone := create, gone
		b.Script(func(request *standin.Request) standin.Reply {
			switch {
			case request.Method == http.MethodPost:
				return created
			case request.Method == http.MethodDelete:
				return standin.JSON(200, "{}")
			case isGone && strings.Contains(string(request.Body), "cachedContent"):
				return standin.Fail(403, "PERMISSION_DENIED", "CachedContent not found (or permission denied)")
			}
			return standin.Reply{Text: testbed.Opinion("Fine.", windowDone)}
		})
		result := testbed.Call[consult.Result](b.Stdio(), tool, args)
		var calls []string
		for _, request := range b.Requests() {
			calls = append(calls, strings.TrimSuffix(request.Method, "GenerateContent"))
		}
		if got := strings.Join(calls, " "); got != wantCalls || result.Error != nil {
			t.Fatalf("%s made the calls %q, want %q: %+v", args, got, wantCalls, result)
		}
		return notes(result)
	}
	const (
		later   = `{"query":"q","thread":"t","files":["a.txt"]}`
		caching = `{"query":"q","thread":"t","files":["a.txt"],"cache_ttl":600}`
	)
	step("consult_gemini", caching, "POST stream")
	wantIn(t, string(b.Requests()[0].Body), "the first text", `"ttl":"600s"`, "systemInstruction", "read_file")
	step("consult_gemini", later, "stream")
	wantIn(t, string(b.Last().Body), `"cachedContent":"cachedContents/one"`)
	wantNotIn(t, string(b.Last().Body), "the first text", "systemInstruction", "read_file")

	step("consult_gemini", `{"query":"q","thread":"t"}`, "stream")
	wantIn(t, string(b.Last().Body), `"cachedContent":"cachedContents/one"`)

	b.Write("a.txt", "the second text\n")
	step("consult_gemini", caching, "DELETE POST stream")
	step("clear_gemini_history", `{"thread":"t"}`, "DELETE")
	wantIn(t, b.Last().URL, "/cachedContents/one")

	gone = true
	wantIn(t, step("consult_gemini", caching, "POST stream stream"), "cache was gone")
	wantIn(t, b.Last().Text(), "the second text")
	create = standin.Fail(404, "NOT_FOUND", "The model is not supported for createCachedContent.")
	wantIn(t, step("consult_gemini", caching, "POST stream"), "Nothing was cached")
	wantIn(t, b.Last().Text(), "the second text")

	c := b.Stdio()
	refused(t, c, `{"query":"q","cache_ttl":"1h"}`, fault.InvalidArgument)
	refused(t, c, `{"query":"q","thread":"t","cache_ttl":"-5"}`, fault.InvalidArgument)
	b.Setenv("GEMINI_API_KEY", "GEMINI_CONTAINER_POLICY=allow")
	refused(t, b.Stdio(), caching, fault.NoCredential)
}
