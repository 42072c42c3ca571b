package geminicli

import (
	"bytes"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// readOutput returns what the ACP connection sees of stdout, and the answer that the session "s" gets.
func readOutput(t *testing.T, stdout string) (passed []byte, answer string) {
	var draft llm.Draft
	p, s := offlineSession(profile{SearchModel: "flash"})
	s.activate(&activePrompt{on: draft.Apply})
	passed, err := io.ReadAll(transport.FilterLines(strings.NewReader(stdout), p.filterOutput))
	testbed.Must(t, err)
	answer, _ = draft.Text()
	return passed, answer
}

func updateLine(update string) string {
	return `{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":` + update + "}}\n"
}

func chunk(text string) string {
	return updateLine(`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"` + text + `"}}`)
}

func TestTheAnswerIsWhatGeminiMeantToSay(t *testing.T) {
	const reply = `{"jsonrpc":"2.0","id":1,"result":{}}`
	toolCall := updateLine(`{"sessionUpdate":"tool_call","toolCallId":"google_web_search__1","content":[]}`)
	retry := updateLine(`{"sessionUpdate":"agent_thought_chunk","content":{"text":"Retrying"},"_meta":{"retry":true}}`)
	long := strings.Repeat("a", 301)
	for name, tt := range map[string]struct{ stdout, want string }{
		"chunks":    {chunk("One ") + chunk("two"), "One two"},
		"a burst":   {strings.Repeat(chunk("x"), 5000), strings.Repeat("x", 5000)},
		"noise":     {"Welcome {you}\n\x1b[32m" + chunk("One"), "One"},
		"a retry":   {chunk("Lost") + retry + chunk("One"), "One"},
		"narration": {chunk("Let me look.") + toolCall + chunk("One"), "One"},
		"substance": {chunk(long) + toolCall + chunk("One"), long + "\n\nOne"},
	} {
		passed, got := readOutput(t, tt.stdout+"\x1b[1m"+reply+"\x1b[0m")
		if string(passed) != reply+"\n" || got != tt.want {
			t.Errorf("%s: the connection got %q, and the answer is %.50q", name, passed, got)
		}
	}
}

func TestAPIErrors(t *testing.T) {
	for _, tt := range []struct {
		status     int
		text, kind string
		wait       time.Duration
	}{
		{429, "You have exhausted your daily quota on this model.", "quota_exhausted", 15 * time.Minute},
		{429, "Your quota will reset after 2h3m4s.", "quota_exhausted", 2*time.Hour + 3*time.Minute + 4*time.Second},
		{429, "Quota exceeded for metric: requests, limit: 0, model: x", "quota_exhausted", 0},
		{429, "Quota exceeded, limit: 10. Please retry in 7.5s.", "rate_limited", 7500 * time.Millisecond},
		{500, "You have exhausted your capacity. Your quota will reset after 1s.", "rate_limited", time.Second},
		{401, `[{"error":{"message":"{\"error\":{\"message\":\"Expired.\"}}"}}]`, "bad_credential", 0},
		{500, "exception TypeError: fetch failed sending request", "network", 0},
		{403, "IneligibleTierError: UNSUPPORTED_CLIENT", "unsupported_account", 0},
	} {
		got := explain(classify(&acp.RequestError{Code: tt.status, Message: tt.text}), gemini.Route{})
		if string(got.Err.Kind) != tt.kind || got.Wait != tt.wait || got.Err.Hint == "" ||
			strings.Contains(got.Err.Message, "{") {
			t.Errorf("%d %s: got %+v", tt.status, tt.text, got.Err)
		}
	}
}

func FuzzCLIOutput(f *testing.F) {
	f.Add(chunk("One") + "banner\n" + `{"jsonrpc":"2.0","id":1,"result":{}}`)
	f.Add(`{"toolCalls":[{"id":"1","name":"google_web_search",` +
		`"result":[{"functionResponse":{"response":{"output":"a\n\nSources:\n[1] T (https://x)"}}}]}]}`)
	f.Fuzz(func(t *testing.T, output string) {
		passed, _ := readOutput(t, output)
		for line := range bytes.Lines(passed) {
			var n notification
			if line[0] != '{' || json.Unmarshal(line, &n) == nil && n.Method == "session/update" {
				t.Errorf("%q was passed on", line)
			}
		}
		for _, search := range parseTranscript([]byte(output), map[string]bool{}).searches {
			for _, source := range search.sources {
				if !strings.HasPrefix(source.URL, "http") {
					t.Errorf("the source %q is no web address", source.URL)
				}
			}
		}
	})
}
