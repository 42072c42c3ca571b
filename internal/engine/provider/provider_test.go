package provider

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

func TestFind(t *testing.T) {
	const azure = "https://ours.openai.azure.com/openai"
	for _, tt := range []struct{ name, address, variable, want string }{
		{"openai", "", "", "https://api.openai.com/v1 responses"},
		{"openai", "", "https://gateway.example/v1", "https://gateway.example/v1 responses"},
		{"openai", "", "${OPENAI_BASE_URL}", "https://api.openai.com/v1 responses"},
		{"openai", "https://own.example/v1", "https://gateway.example/v1", "https://own.example/v1 responses"},
		{"xai", "", "https://gateway.example/v1", "https://api.x.ai/v1 responses"},
		{"deepseek", "", "", "https://api.deepseek.com/v1 "},
		{"work", "https://api.openai.com/v1", "", "https://api.openai.com/v1 responses"},
		{"work", azure + "/v1", "", azure + "/v1 responses"},
		{"work", azure + "/deployments/d?api-version=1", "", azure + "/deployments/d?api-version=1 "},
		{"ollama", "", "", "http://127.0.0.1:11434/v1 ollama"},
		{"ollama", "", "0.0.0.0", "http://127.0.0.1:11434/v1 ollama"},
		{"ollama", "", ":8080", "http://127.0.0.1:8080/v1 ollama"},
		{"ollama", "", "box.example", "http://box.example:11434/v1 ollama"},
		{"ollama", "", "[::1]:9", "http://[::1]:9/v1 ollama"},
		{"ollama", "", "https://box.example/llm/", "https://box.example/llm/v1 ollama"},
		{"ollama", "http://box.example:1/v1", "other", "http://box.example:1/v1 ollama"},
	} {
		p := Find(tt.name, config.Provider{BaseURL: tt.address}, func(string) string { return tt.variable })
		if got := p.BaseURL + " " + p.API; got != tt.want {
			t.Errorf("%+v gives %s", tt, got)
		}
	}
}

// read returns the turn that a response makes of a prompt.
func read(format format, prompt string, status int, body string) (transport.Turn, *conversation) {
	c := &conversation{engine: &Engine{Provider: Provider{Name: "lab"}}, format: format, model: "small"}
	c.spec.Model = "lab:small"
	c.add(prompt, nil)
	response := &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}
	return c.Read(response, func(llm.Event) {}), c
}

func TestFaults(t *testing.T) {
	const begun = `data: {"type":"response.created","response":{"error":null}}` + "\n\ndata: "
	const retried = "" // in place of a hint
	for _, tt := range []struct {
		status int
		body   string
		kind   fault.Kind
		hint   string
	}{
		{400, `{"code":"invalid-argument","error":"Incorrect API key provided."}`, fault.BadCredential, "key"},
		{403, `{"error":{"code":403,"message":"Your input was flagged."}}`, fault.Rejected, "change"},
		{402, `{"error":{"message":"Insufficient Balance"}}`, fault.QuotaExhausted, "billing"},
		{429, `{"error":{"code":"1113","message":"Insufficient balance."}}`, fault.QuotaExhausted, "billing"},
		{402, `{"error":{"message":"... but can only afford 3919."}}`, fault.QuotaExhausted, "max_output_tokens"},
		{402, `{"error":{"message":"... but can only afford 0."}}`, fault.QuotaExhausted, "billing"},
		{429, `{"error":{"message":"Rate limit exceeded: free-models-per-day"}}`, fault.QuotaExhausted, "wait"},
		{429, `{"error":{"message":"Request too large for small on tokens per min."}}`, fault.TooLarge, "send less"},
		{429, ``, fault.RateLimited, retried},
		{400, `{"object":"error","message":"The maximum context length is 8 tokens."}`, fault.TooLarge, "send less"},
		{500, `{"error":"the input length exceeds the context length"}`, fault.TooLarge, "send less"},
		{500, `{"error":"model requires more system memory (9 GiB) than is available"}`, fault.TooLarge, "smaller"},
		{500, `{"error":{"type":"server_error","message":"tools param requires --jinja"}}`, fault.Rejected, "change"},
		{500, `{"error":{"message":"image input is not supported"}}`, fault.Rejected, "images"},
		{503, `{"error":{"code":"model_not_found","message":"No channel."}}`, fault.UnknownModel, "status"},
		{404, `{"error":"model 'small' not found"}`, fault.UnknownModel, "status"},
		{404, `{"error":{"message":"No endpoints found that support tool use."}}`, fault.Rejected, "change"},
		{404, `404 page not found`, fault.Rejected, "/v1"},
		{405, ``, fault.Rejected, "/v1"},
		{404, `{"error":{"message":"This model is only supported in v1/responses."}}`, fault.Rejected, `"api"`},
		{200, `{"error":"Unexpected endpoint or method. (POST /chat/completions)."}`, fault.Rejected, "/v1"},
		{200, `{"error":"No models loaded."}`, fault.Rejected, "change"},
		{200, `{"error":{"type":"overloaded_error","message":"Busy."}}`, fault.Unavailable, retried},
		{502, `<html>Bad gateway</html>`, fault.Unavailable, retried},
		{200, `data: {"choices":[{"error":{"code":502,"message":"Gone."}}]}`, fault.Unavailable, retried},
		{200, begun + `{"type":"error","code":"server_error","message":"Oops."}`, fault.Unavailable, retried},
		{200, begun + `{"type":"error","error":{"code":"insufficient_quota"}}`, fault.QuotaExhausted, "billing"},
		{200, begun + `{"response":{"error":{"code":"invalid_prompt","message":"No."}}}`, fault.Rejected, "change"},
		{200, `{"choices":[{"delta":{"refusal":"No."},"finish_reason":"stop"}]}`, fault.EmptyResponse, "other words"},
		{200, `{"choices":[{"delta":{"content":"So."},"finish_reason":"tool_calls"}]}`, fault.EmptyResponse, retried},
		{200, `data: [DONE]`, fault.EmptyResponse, retried},
	} {
		turn, _ := read(chatAPI{}, "", tt.status, tt.body)
		if turn.Err == nil || turn.Err.Kind != tt.kind || (turn.Tries > 0) != (tt.hint == retried) ||
			!strings.Contains(turn.Err.Message, "lab") || !strings.Contains(turn.Err.Hint, tt.hint) {
			t.Errorf("%d %s gives %#v after %d tries", tt.status, tt.body, turn.Err, turn.Tries)
		}
	}
}

func TestASpentQuotaIsPaused(t *testing.T) {
	for said, want := range map[string]time.Duration{
		"Please try again in 7m12s.": 432 * time.Second, "No more requests per day.": 15 * time.Minute,
	} {
		turn, _ := read(chatAPI{}, "", 429, said)
		if turn.Err.Kind != fault.QuotaExhausted || turn.Wait != want {
			t.Errorf("%q gives %+v", said, turn.Failure)
		}
	}
}

func TestPromptThatTheServerCut(t *testing.T) {
	for format, body := range map[format]string{
		chatAPI{}:   `{"choices":[{"message":{"content":"A"},"finish_reason":"stop"}],"usage":{"prompt_tokens":4096}}`,
		ollamaAPI{}: `{"message":{"content":"A"},"done":true,"done_reason":"stop","prompt_eval_count":4096}`,
		responsesAPI{}: `{"status":"completed","usage":{"input_tokens":4096},
			"output":[{"type":"message","content":[{"type":"output_text","text":"A"}]}]}`,
	} {
		for prompt, cut := range map[string]bool{
			strings.Repeat("word ", 4000):                         false,
			strings.Repeat("word ", 5000):                         true,
			strings.Repeat("文字", 40_000):                          true,
			strings.Repeat(strings.Repeat(" ", 80)+"end\n", 1000): false, // spaces take few tokens
		} {
			turn, _ := read(format, prompt, 200, body)
			if (turn.Err != nil && turn.Err.Kind == fault.TooLarge) != cut || (turn.Finish == llm.Complete) == cut {
				t.Errorf("%T: %d bytes of %.9q give %+v", format, len(prompt), prompt, turn)
			}
		}
	}
}

func TestSmallCuts(t *testing.T) {
	const line = "\tif err := file.Close(); err != nil {\n" // 12 tokens for most models
	for name, tt := range map[string]struct {
		lines, counts []int // added before, and counted for, each request
		cut           bool  // of the last request
	}{
		"whole":                         {[]int{500, 100}, []int{6000, 7200}, false},
		"estimated from bytes":          {[]int{500, 100}, []int{4750, 5700}, false},
		"two fifths are missing":        {[]int{500}, []int{3600}, true},
		"the count stops at the limit":  {[]int{300, 100}, []int{3900, 4096}, true},
		"the question is dropped":       {[]int{300, 10}, []int{3900, 1200}, true},
		"another server counts less":    {[]int{3000, 1}, []int{36_000, 35_000}, false},
		"the server's count is a dummy": {[]int{100, 100}, []int{10, 10}, false},
		"the server counts nothing":     {[]int{3000}, []int{0}, false},
	} {
		var size promptSize
		for i, count := range tt.counts {
			size.add(strings.Repeat(line, tt.lines[i]))
			if got := size.wasCut(llm.Usage{InputTokens: count}); got != (tt.cut && i == len(tt.counts)-1) {
				t.Errorf("%s: request %d gives %v with %+v", name, i, got, size)
			}
		}
	}
}

func TestAnAddressesPasswordIsASecret(t *testing.T) {
	p := Provider{Provider: config.Provider{BaseURL: "https://me:porcupine@lab.example/v1?code=c"}}
	if secrets := p.Secrets(); !slices.Contains(secrets, "porcupine") || !slices.Contains(secrets, "c") {
		t.Errorf("got %q", secrets)
	}
}

func TestAPublicHeaderIsNoSecret(t *testing.T) {
	p := Provider{Provider: config.Provider{Headers: map[string]string{"HTTP-Referer": "https://a.io", "X-Key": "k"}}}
	if secrets := p.Secrets(); slices.Contains(secrets, "https://a.io") || !slices.Contains(secrets, "k") {
		t.Errorf("got %q", secrets)
	}
}

func TestTheMessageGoesBackAsItCame(t *testing.T) {
	const call = `"tool_calls":[{"id":"a","type":"function","function":{"name":"list","arguments":"{}"}`
	for deltas, want := range map[string]string{
		// DeepSeek wants its reasoning back even if it is empty.
		`{"content":null,"reasoning_content":""} {` + call + `}]}`: `"content":null,"reasoning_content":"",` +
			call + `}]`,
		`{` + call + `,"extra":{"google":{"sign":"s"}}}],"n":7,"list":[]}`: call +
			`,"extra":{"google":{"sign":"s"}}}],"n":7,"list":[]`,
		`{"role":"assistant","content":"ha","new":"a"} {"role":"assistant","content":"ha","new":"b"}`: `
			"content":"haha","new":"ab"`,
		`{"content":"<think>Hm.</think>Yes."}`: `"content":"<think>Hm.</think>Yes."`,
		`{"content":"A","notes":[{"type":"n","n":"1"}]} {"notes":[{"type":"n","n":"2"}]}`: `
			"content":"A","notes":[{"type":"n","n":"1"},{"type":"n","n":"2"}]`,
		`{"reasoning_details":[{"type":"t","index":0,"format":"f","text":"Let "}]}
			{"reasoning_details":[{"type":"t","index":0,"format":"f","text":"me","signature":"s"}]}
			{"reasoning_details":[{"type":"e","data":"1"},{"type":"e","data":"2"}],"content":"A"}`: `"content":"A",
			"reasoning_details":[{"type":"t","index":0,"format":"f","text":"Let me","signature":"s"},
			{"type":"e","data":"1"},{"type":"e","data":"2"}]`,
		`{"content":[{"type":"text","text":"Yes"}]} {"content":null} {"content":"."}`: `"content":"Yes."`,
		// The index is never raised, and one call has no arguments.
		`{"tool_calls":[{"index":0,"id":"a","function":{"name":"list"}}]}
			{"tool_calls":[{"index":0,"id":"b","function":{"name":"search","arguments":"{"}}]}
			{"tool_calls":[{"index":0,"id":"","function":{"name":"","arguments":"}"}}]}`: call +
			`},{"id":"b","type":"function","function":{"name":"search","arguments":"{}"}}]`,
		// Two calls arrive interleaved.
		`{"tool_calls":[{"index":0,"id":"a","function":{"name":"list"}}]}
			{"tool_calls":[{"index":1,"id":"b","function":{"name":"list"}},{"index":0,"function":{"arguments":"{}"}}]}
			{"tool_calls":[{"index":1,"function":{"arguments":"[]"}}]}`: call +
			`},{"id":"b","type":"function","function":{"name":"list","arguments":"[]"}}]`,
	} {
		turn, c := read(chatAPI{}, "", 200, chatStream(t, deltas))
		var wanted any
		if err := json.Unmarshal([]byte(`{"role":"assistant",`+want+`}`), &wanted); err != nil {
			t.Fatal(err)
		}
		if got := convert[any](c.history[len(c.history)-1]); turn.Err != nil || !reflect.DeepEqual(got, wanted) {
			t.Errorf("%s\ngoes back as %v (%v)", deltas, got, turn.Err)
		}
	}
}

// chatStream returns a whole turn that is made of some deltas.
func chatStream(t *testing.T, deltas string) (stream string) {
	for decoder := json.NewDecoder(strings.NewReader(deltas)); decoder.More(); {
		var delta json.RawMessage
		if err := decoder.Decode(&delta); err != nil {
			t.Fatal(err)
		}
		stream += fmt.Sprintf("data: {\"choices\":[{\"delta\":%s}]}\n\n", delta)
	}
	return stream + `data: {"choices":[{"finish_reason":"stop"}]}`
}

func TestThoughtsAreNoPartOfTheAnswer(t *testing.T) {
	const whole = "all of it"
	for pieces, want := range map[string]string{
		"\n<th|ink>Hm.</th|ink>Yes|.":         "Yes.",
		"<think>Hm.":                          "",
		"Let me see.\n</th|ink>\n\nYes.":      "Yes.",
		"Let me see.</think>Yes.":             "Yes.",
		"Is `a` nil? </think>\nYes.":          "Yes.",
		"<think>Hm.</think>Write a</think>.":  "Write a</think>.",
		"<|b> and <think>":                    whole,
		"It is:\n\n    a</think>b\n\nFix it.": whole,
		"Split on it</think> and go on.":      whole,
		`{"quote":"hm</think>ans"}`:           whole,
		"hm `a\n</think>\n\nYes.":             "Yes.",
		"Strip `</think>` first.":             whole,
		"The </think> tag is kept.":           whole,
		"Use <think>a</think> here.":          whole,
		"See:\n```\n</think>\n```":            whole,
		`{"quote":"cut(\"</think>\")"}`:       whole,
	} {
		var draft llm.Draft
		out := output{on: draft.Apply}
		for piece := range strings.SplitSeq(pieces, "|") {
			out.write(piece)
		}
		if want == whole {
			want = strings.ReplaceAll(pieces, "|", "")
		}
		answer := out.answer()
		if shown, _ := draft.Text(); strings.TrimSpace(shown) != want || answer != want {
			t.Errorf("%q was shown as %q and kept as %q", pieces, shown, answer)
		}
	}
}

type twoTools struct{}

func (twoTools) Tools() []llm.Tool {
	return []llm.Tool{{Name: "list", Schema: []byte(`{}`)}, {Name: "read_file", Schema: []byte(`{}`)}}
}

func (twoTools) Call(context.Context, llm.ToolCall) (string, error) { return "a.txt", nil }

// ask sends a prompt to a server that answers each request's body with a status and a body.
func ask(t *testing.T, api, prompt string, serve func(string) (int, string)) (llm.Reply, []string, error) {
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		requests = append(requests, string(request))
		status, body := serve(string(request))
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}))
	defer server.Close()
	entry := config.Provider{BaseURL: server.URL, API: api}
	engine := New(Provider{Name: "lab", Provider: entry}, transport.Network{}, "")
	defer engine.Close()
	ctx, budget := t.Context(), llm.NewBudget(20, time.Hour, func() {})
	defer budget.Close()
	chat, err := engine.Open(ctx, llm.Spec{
		Model: "lab:small-thinking", Effort: "high", Temperature: new(0.0), MaxOutputTokens: 99, Tools: twoTools{},
		Budget: budget,
	})
	if err != nil {
		t.Fatal(err)
	}
	reply, err := chat.Send(ctx, llm.Message{Texts: []string{prompt}}, func(llm.Event) {})
	return reply, requests, err
}

// saying returns a whole turn that each of the three formats can read.
func saying(text string) string {
	return fmt.Sprintf(`{"choices":[{"message":{"content":%[1]q},"finish_reason":"stop"}],
		"status":"completed","output":[{"content":[{"type":"output_text","text":%[1]q}]}],"done":true}`, text)
}

func TestAnOptionThatIsNamedIsLeftOut(t *testing.T) {
	for _, tt := range []struct{ api, field, complaint, stays string }{
		{"chat", `"stream_options"`, "Extra inputs are not permitted: stream_options", `"stream":true`},
		{"chat", `"max_tokens"`, "Use 'max_completion_tokens', not 'max_tokens'.", `"max_completion_tokens":99`},
		{"chat", `"temperature":0`, "'temperature' is not supported with reasoning.", `"reasoning_effort"`},
		{"chat", `"reasoning_effort"`, "Function tools with reasoning_effort are not supported.", `"tools"`},
		{"chat", `"tools"`, "small-thinking does not support tools", `"reasoning_effort"`},
		{"chat", `"tools"`, "'auto' tool choice requires --enable-auto-tool-choice", `"temperature":0`},
		{"responses", `"reasoning"`, "The model does not support parameter reasoningEffort.", `"store":false`},
		{"responses", `"include"`, "Encrypted content is not supported with this model.", `"strict":false`},
		{"responses", `"include"`, "Unsupported include: reasoning.encrypted_content", `"effort":"high"`},
		{"responses", `"stream"`, "Your organization must be verified to stream this model.", `"temperature":0`},
		{"responses", `"max_output_tokens"`, "Invalid 'max_output_tokens': below minimum.", `"tools"`},
	} {
		reply, requests, err := ask(t, tt.api, "q", func(request string) (int, string) {
			if strings.Contains(request, tt.field) {
				return 400, `{"error":{"message":"` + tt.complaint + `"}}`
			}
			return 200, saying("Fine.")
		})
		if err != nil || reply.Text != "Fine." || len(requests) != 2 || !strings.Contains(requests[1], tt.stays) {
			t.Errorf("%q gives %+v and %v after %q", tt.complaint, reply, err, requests)
		}
	}
	for _, complaint := range []string{"Unknown parameter: 'store'.", "The input must include a message.", "Bad."} {
		_, requests, err := ask(t, "responses", "q", func(string) (int, string) { return 400, complaint })
		if !fault.Is(err, fault.Rejected) || !strings.Contains(requests[len(requests)-1], `"store":false`) ||
			len(requests) > 2 {
			t.Errorf("%q gives %v after %q", complaint, err, requests)
		}
	}
}

func TestAToolCallWrittenAsText(t *testing.T) {
	const object = `{"name": "read_file", "arguments": {"path": "a.go"}}`
	for written, isCall := range map[string]bool{
		object:                         true,
		"```json\n" + object + "\n```": true,
		`{"arguments": {"path": "a.go"}, "name": "read_file"}`:                  true,
		"Let me look.\n\n<tool_call>\n" + object + "\n</tool_call>":             true,
		"<function=read_file>\n<parameter=path>a.go</parameter>\n</function>":   true,
		`[TOOL_CALLS]read_file[ARGS]{"path":"a.go"}`:                            true,
		`<｜tool▁calls▁begin｜>read_file<｜tool▁sep｜>{}`:                           true,
		`<｜DSML｜invoke name="list">`:                                            true,
		`[read_file(path="a.go")]`:                                              true,
		`read_file({"path":"a.go"})`:                                            true,
		`{"findings":[{"quote":"cut(s, \"<tool_call>\")"}]}`:                    false,
		"Parse the `<tool_call>` tag.":                                          false,
		"Use a Map<Invoker> and [function calls](https://a.example).":           false,
		"It sends\n\n" + object + "\n\n```json\n{\"confidence\":\"high\"}\n```": false,
	} {
		reply, requests, err := ask(t, "chat", "q", func(request string) (int, string) {
			if strings.Contains(request, `"tools"`) {
				return 200, saying(written)
			}
			return 200, saying("Fine.")
		})
		if err != nil || (reply.Text == "Fine.") != isCall || (len(reply.Notes) == 1) != isCall {
			t.Errorf("%q gives %+v and %v after %d requests", written, reply, err, len(requests))
		}
	}
	_, requests, err := ask(t, "chat", "q", func(string) (int, string) { return 200, saying(object) })
	if !fault.Is(err, fault.EmptyResponse) || len(requests) != 2 {
		t.Errorf("a model that only writes calls gives %v after %d requests", err, len(requests))
	}
}

func TestOllamaIsAskedForAContextThatFits(t *testing.T) {
	_, requests, err := ask(t, "ollama", strings.Repeat("word ", 12_000), func(string) (int, string) {
		return 400, `{"error":"the input length exceeds the context length"}`
	})
	if !fault.Is(err, fault.TooLarge) || len(requests) != 2 {
		t.Fatalf("%d requests gave %v", len(requests), err)
	}
	for i, size := range []string{"32768", "131072"} {
		if _, end, _ := strings.Cut(requests[i], `"think"`); end != `:"high","truncate":false,"shift":false,`+
			`"options":{"num_ctx":`+size+`,"num_predict":99,"temperature":0}}` {
			t.Errorf("request %d ends in %s", i, end)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(200, `data: {"choices":[{"delta":{"content":"a","tool_calls":[{"index":0,"function":{"name":"list"}}],
		"reasoning_details":[{}]},"finish_reason":"stop"}]}`)
	f.Add(200, `{"message":{"content":[{"text":"a"}],"tool_calls":[1,{"function":{"arguments":{}}}]},"done":true}`)
	f.Add(200, saying("a</think>b"))
	f.Add(500, `{"error":{"error":"a","metadata":{"raw":1}}}`)
	f.Fuzz(func(t *testing.T, status int, body string) {
		for _, format := range []format{chatAPI{}, responsesAPI{}, ollamaAPI{}} {
			turn, c := read(format, "", status, body)
			if _, err := json.Marshal(c.history); err != nil || turn.Err == nil && turn.Finish == "" {
				t.Errorf("%T gives neither a fault nor a whole turn: %+v, %v", format, turn, err)
			}
		}
	})
}

func TestACountMustGrowWithTheToolResults(t *testing.T) {
	const call = `{"choices":[{"message":{"tool_calls":[{"id":"a","function":{"name":"list"}}]},
		"finish_reason":"tool_calls"}],"usage":{"prompt_tokens":4000}}`
	for count, wantCut := range map[int]bool{4020: false, 3000: true} {
		_, _, err := ask(t, "chat", "q", func(request string) (int, string) {
			if !strings.Contains(request, "a.txt") {
				return 200, call
			}
			return 200, fmt.Sprintf(`{"usage":{"prompt_tokens":%d},%s`, count, saying("Fine.")[1:])
		})
		if fault.Is(err, fault.TooLarge) != wantCut || !wantCut && err != nil {
			t.Errorf("a count of %d after 4000 gives %v", count, err)
		}
	}
}

func TestAModelThatIsReasoningIsNotSilent(t *testing.T) {
	for name, tt := range map[string]struct{ api, piece, answer string }{
		"field":     {"chat", `{"choices":[{"delta":{"reasoning":"Hm. "}}]}`, "Fine."},
		"tags":      {"chat", `{"choices":[{"delta":{"content":"<think>"}}]}`, "</think>Fine."},
		"responses": {"responses", `{"type":"response.reasoning_text.delta","delta":"Hm. "}`, "Fine."},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				for range 25 {
					fmt.Fprintf(w, "data: %s\n\n", tt.piece)
					_ = http.NewResponseController(w).Flush()
					time.Sleep(100 * time.Millisecond)
				}
				fmt.Fprintf(w, "data: %s\n\n", strings.ReplaceAll(saying(tt.answer), "\n", ""))
			}))
			defer server.Close()
			entry := config.Provider{BaseURL: server.URL, API: tt.api}
			engine := New(Provider{Name: "lab", Provider: entry}, transport.Network{}, "")
			budget := llm.NewBudget(20, 6*time.Second, func() {})
			defer budget.Close()
			chat, err := engine.Open(t.Context(), llm.Spec{Model: "lab:big", HasFallback: true, Budget: budget})
			if err != nil {
				t.Fatal(err)
			}
			events := 0
			reply, err := chat.Send(t.Context(), llm.Message{Texts: []string{"q"}}, func(llm.Event) { events++ })
			if err != nil || reply.Text != "Fine." || events > 5 {
				t.Errorf("got %+v and %v after %d events", reply, err, events)
			}
		})
	}
}

func TestAnAnswerThatNamesNoToolIsNoCall(t *testing.T) {
	const schema = "```json\n" + `{"name":"weather","description":"A list","parameters": {"type":"object"}}` + "\n```"
	for _, answer := range []string{schema, "O(n)", "It walks the list once.\n\nO(n)", "listen(8080)"} {
		reply, requests, err := ask(t, "chat", "q", func(string) (int, string) { return 200, saying(answer) })
		if err != nil || reply.Text != answer || len(requests) != 1 {
			t.Errorf("%q gives %+v and %v after %d requests", answer, reply, err, len(requests))
		}
	}
	if turn, _ := read(chatAPI{}, "", 200, saying(`{"name":"list","arguments":{}}`)); turn.Err != nil {
		t.Errorf("a chat without tools gives %v", turn.Err)
	}
}

func TestATaggedCallIsNoAnswerWhateverItNames(t *testing.T) {
	for _, reply := range []string{
		`<tool_call> read_file {"path":"a.go"}`, `[TOOL_CALLS] read_file {"path":"a.go"}`,
		`<tool_call>{"name":"grep","arguments":{}}</tool_call>`, `<function=list_files>{}</function>`,
	} {
		if !endsInWrittenCall(reply, twoTools{}.Tools()) {
			t.Errorf("%q was taken for an answer", reply)
		}
	}
}
