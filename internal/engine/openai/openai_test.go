package openai

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

func TestOllamaURL(t *testing.T) {
	for host, want := range map[string]string{
		"": "http://127.0.0.1:11434/v1", "0.0.0.0": "http://127.0.0.1:11434/v1", ":8080": "http://127.0.0.1:8080/v1",
		"box.example": "http://box.example:11434/v1", "[::1]:9": "http://[::1]:9/v1",
		"https://box.example/llm/": "https://box.example/llm/v1", "http://box.example:1/v1": "http://box.example:1/v1",
	} {
		if got := ollamaURL(host); got != want {
			t.Errorf("%q gives %s, want %s", host, got, want)
		}
	}
}

// read returns the turn that a response makes of a prompt, and the notes on it.
func read(prompt string, status int, body string) (transport.Turn, []string) {
	spec := llm.Spec{Model: "lab:small"}
	c := &conversation{
		engine: &Engine{provider: Provider{Name: "lab"}}, spec: spec, session: transport.NewSession(transport.API{}, spec),
		messages: []sdk.ChatCompletionMessage{{Content: prompt}}, reasoning: map[int][]detail{},
	}
	c.session.Begin(llm.Message{}, nil)
	turn := (&call{conversation: c}).Read(&http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, func(llm.Event) {})
	reply, _ := c.session.End()
	return turn, reply.Notes
}

func TestFaults(t *testing.T) {
	for _, tt := range []struct {
		status  int
		body    string
		kind    fault.Kind
		retried bool
	}{
		{400, `{"code":"invalid-argument","error":"Incorrect API key provided."}`, fault.BadCredential, false},
		{403, `{"error":{"code":403,"message":"Your input was flagged."}}`, fault.Rejected, false},
		{402, `{"error":{"message":"Insufficient Balance"}}`, fault.QuotaExhausted, false},
		{429, `{"error":{"message":"Rate limit exceeded: free-models-per-day"}}`, fault.QuotaExhausted, false},
		{429, `{"error":{"message":"Request too large for small on tokens per min."}}`, fault.TooLarge, false},
		{429, ``, fault.RateLimited, true},
		{400, `{"object":"error","message":"This model's maximum context length is 8 tokens."}`, fault.TooLarge, false},
		{404, `{"error":{"message":"model 'small' not found"}}`, fault.UnknownModel, false},
		{404, `{"error":{"message":"No endpoints found that support tool use."}}`, fault.Rejected, false},
		{502, `<html>Bad gateway</html>`, fault.Unavailable, true},
		{200, `data: {"choices":[{"finish_reason":"error","error":{"code":502,"message":"Gone."}}]}`, fault.Unavailable, true},
		{200, `data: {"choices":[{"delta":{"refusal":"No."},"finish_reason":"stop"}]}`, fault.EmptyResponse, false},
		{200, `data: {"choices":[{"delta":{"content":"Looking."},"finish_reason":"tool_calls"}]}`, fault.EmptyResponse, true},
		{200, `data: [DONE]`, fault.EmptyResponse, true},
	} {
		turn, _ := read("", tt.status, tt.body)
		if turn.Err == nil || turn.Err.Kind != tt.kind || turn.Tries > 0 != tt.retried || !strings.Contains(turn.Err.Message, "lab") {
			t.Errorf("%d %s gives %+v after %d tries, want %s", tt.status, tt.body, turn.Err, turn.Tries, tt.kind)
		}
	}
}

func TestPromptThatTheServerCut(t *testing.T) {
	const notStreamed = `{"choices":[{"message":{"content":"Fine."},"finish_reason":"stop"}],"usage":{"prompt_tokens":4096}}`
	for words, want := range map[int]int{4000: 0, 40_000: 1} {
		if turn, notes := read(strings.Repeat("word ", words), 200, notStreamed); turn.Finish != llm.Complete || len(notes) != want {
			t.Errorf("%d words finish as %q, with the notes %q", words, turn.Finish, notes)
		}
	}
}

func TestASpentQuotaIsPaused(t *testing.T) {
	for said, want := range map[string]time.Duration{"Please try again in 7m12s.": 432 * time.Second, "No more requests per day.": 15 * time.Minute} {
		if turn, _ := read("", 429, said); turn.Err.Kind != fault.QuotaExhausted || !turn.Pause || turn.Wait != want {
			t.Errorf("%q gives %+v", said, turn.Failure)
		}
	}
}

func TestThoughtsAreNoPartOfTheAnswer(t *testing.T) {
	for contents, want := range map[string]string{
		`"\n<th" "ink>Hm.</th" "ink>Yes" "."`: "Yes.",
		`"<" "b> and <think>"`:                "<b> and <think>",
		`"<think>Hm."`:                        "",
		`[{"type":"thinking","thinking":[{"text":"Hm."}]}] [{"type":"text","text":"Yes"}] null "."`: "Yes.",
	} {
		var out output
		shown := ""
		for decoder := json.NewDecoder(strings.NewReader(contents)); decoder.More(); {
			var next delta
			if err := decoder.Decode(&next.Content); err != nil {
				t.Fatal(err)
			}
			out.addDelta(next, func(event llm.Event) { shown += event.Text })
		}
		if shown != want || out.text != want {
			t.Errorf("%s was shown as %q and kept as %q", contents, shown, out.text)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(200, `data: {"choices":[{"delta":{"content":"a","tool_calls":[{"index":0,"function":{"name":"list"}}],"reasoning_details":[{}]},"finish_reason":"stop"}]}`)
	f.Add(500, `{"error":{"error":"a","metadata":{"raw":1}}}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		if turn, _ := read("", status, body); turn.Err == nil && (turn.Finish == "" || !json.Valid(turn.Body)) {
			t.Errorf("neither a fault nor a whole turn: %+v", turn)
		}
	})
}
