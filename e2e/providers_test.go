package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestProvidersMustBeChosen(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api", "CUSTOM_API_URL="+b.API.URL+"/v1", "CUSTOM_API_KEY="+providerKey)
	b.Write("gemini-config.json", `{"providers":["custom"],"model":"custom:small"}`)
	c := b.Stdio()
	refused(t, c, `{"query":"q","model":"custom:small"}`, fault.ModelNotAllowed)
	refused(t, c, `{"query":"q","models":["flash","custom:small"]}`, fault.ModelNotAllowed)
	b.Setenv("GEMINI_PROVIDERS=custom,openai", "GEMINI_ALLOWED_MODELS=flash,custom:small,openai:gpt")
	c = b.Stdio()
	refused(t, c, `{"query":"q","model":"custom:large"}`, fault.ModelNotAllowed)
	refused(t, c, `{"query":"q","model":"openai:gpt"}`, fault.NoCredential)
	refused(t, c, `{"query":"q","model":"custom:small","web_search":true}`, fault.InvalidArgument)
	wantIn(t, b.Run("", "ask", "--demo", "-m", "custom:small", "q").Stdout, "scripted")
	if b.Calls() != 0 {
		t.Errorf("%d calls were made", b.Calls())
	}
}

func TestProviderOfOnesOwn(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write(filepath.Join(b.UserSettings(), "gemini-config.json"),
		`{"providers":{"lab":{"base_url":"`+b.API.URL+`/v1","key_env":"LAB_PASS"}},"fallback_model":"flash"}`)
	seen := filepath.Join(b.Temp, "environment")
	b.Setenv("LAB_PASS="+providerKey, "GEMINI_CLI_COMMAND="+b.Write(filepath.Join(b.Home, "cli"), "#!/bin/sh\nenv >"+seen+"\nexec gemini \"$@\"\n"))
	c := b.Stdio()
	answered(t, c, `{"query":"The first question.","thread":"t"}`)
	wantNotIn(t, readFile(t, seen)+fmt.Sprint(b.Last().Header), providerKey)

	result := answered(t, c, `{"query":"q","thread":"t","model":"lab:org/small:8b"}`)
	wantIn(t, b.Last().Text(), "The first question.")
	wantNotIn(t, fmt.Sprint(b.Last().Header), testbed.Key)
	if got := fmt.Sprint(result.Engine, " ", result.Model, " ", b.Last().Key); got != "lab lab:org/small:8b "+providerKey {
		t.Errorf("the engine, the model and the key are %s", got)
	}

	b.Replies(rawJSON(429, `{"error":{"type":"insufficient_quota","message":"No credit."}}`))
	refused(t, c, `{"query":"q","model":"lab:small"}`, fault.QuotaExhausted)
	if calls := len(b.Requests()); calls != 1 {
		t.Errorf("a question for one provider went on to Google: %d calls", calls)
	}
}

func TestProviderRefusesOptions(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	useEngine(b, "custom")
	b.Setenv("GEMINI_TEMPERATURE=0")
	b.Write("shot.png", windowPNG)
	b.Script(func(request *standin.Request) standin.Reply {
		for field, refusal := range map[string]string{
			`"reasoning_effort"`: `\"small\" does not support thinking`,
			`"tools"`:            "registry.ollama.ai/library/small does not support tools",
			`"temperature":0`:    "Unsupported value: 'temperature' does not support 0 with this model.",
			`"image_url"`:        "image input is not supported",
		} {
			if strings.Contains(string(request.Body), field) {
				return rawJSON(400, `{"error":{"message":"`+refusal+`"}}`)
			}
		}
		return standin.Reply{Text: testbed.Opinion("Fine.", windowDone)}
	})
	c := b.Stdio()
	for _, calls := range []int{4, 1} {
		result := answered(t, c, `{"query":"q"}`)
		wantIn(t, notes(result), "custom:small takes no tools", "no level of thinking", "no temperature")
		if result.Usage.APICalls != calls {
			t.Errorf("%d calls, want %d", result.Usage.APICalls, calls)
		}
	}
	wantIn(t, refused(t, c, `{"query":"q","files":["shot.png"]}`, fault.Rejected).Error.Message, "did not take the images")
}

func TestProviderGetsItsReasoningBack(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	useEngine(b, "custom")
	b.Replies(rawJSON(200, `
		{"choices":[{"delta":{"reasoning_content":"Let ","reasoning_details":[{"type":"reasoning.text","text":"Let "}]}}]}
		{"choices":[{"delta":{"reasoning_content":"me","reasoning_details":[{"type":"reasoning.text","text":"me","signature":"signed"}]}}]}
		{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"list"}},{"index":0,"id":"b","function":{"name":"search","arguments":"{\"pat"}}]}}]}
		{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"tern\":\"x\"}"}}]},"finish_reason":"tool_calls"}]}`),
		standin.Reply{Text: testbed.Opinion("Fine.", windowDone)})
	answered(t, b.Stdio(), `{"query":"q"}`)
	wantIn(t, string(b.Last().Body), `"reasoning_content":"Let me"`, `"text":"Let me","signature":"signed"`,
		`"arguments":"{\"pattern\":\"x\"}"`, `"tool_call_id":"a"`, `"tool_call_id":"b"`)
}

func TestPanel(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	useEngine(b, "cli")
	// Members that took turns would never all arrive.
	b.Setenv("GEMINI_RATE_LIMIT=3600")
	var arrived sync.WaitGroup
	arrived.Add(3)
	b.Script(func(request *standin.Request) standin.Reply {
		if strings.Contains(request.Text(), "<answer>") {
			return standin.Reply{Text: testbed.Opinion("A and B differ.", `{"agreement":"partial","confidence":"medium"}`)}
		}
		arrived.Done()
		arrived.Wait()
		return standin.Reply{Text: testbed.Opinion(fmt.Sprint("View ", len(request.Model), " of ", windowToken), windowDone)}
	})
	c := b.Stdio()
	result := answered(t, c, `{"query":"Which queue?","models":["flash","pro","custom:small"]}`)
	if got := fmt.Sprint(result.Response, result.Synthesis.Agreement, len(result.Opinions), result.Usage.APICalls); got != "A and B differ.partial3 4" {
		t.Fatalf("the response, the agreement, the opinions and the calls are %s: %+v", got, result)
	}
	comparison := b.Last()
	for i, opinion := range result.Opinions {
		wantIn(t, comparison.Text(), opinion.Response)
		wantNotIn(t, comparison.Text(), opinion.Model)
		wantNotIn(t, b.Requests()[i].Text(), "View ")
	}
	windowHeld(t, b)
	wantIn(t, notes(result), "A is "+comparison.Model, "C is custom:small")
	wantIn(t, b.Run("", "history", "show", result.ConsultationID, "--json").Stdout, "View 5")
	for _, models := range []string{`["flash"]`, `["pro","pro"]`, `["a","b","c","d","e","f"]`, `["a","b"],"model":"c"`} {
		refused(t, c, `{"query":"q","models":`+models+`}`, fault.InvalidArgument)
	}
}

func TestPanelWithFaults(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	useEngine(b, "api")
	b.Setenv("GEMINI_FALLBACK_MODEL=good", "GEMINI_INCLUDE_HISTORY=false")
	b.Script(func(request *standin.Request) standin.Reply {
		switch {
		case strings.HasPrefix(request.Model, "bad"), request.Model == "shy" && strings.Contains(request.Text(), "<answer>"):
			return standin.DailyQuota()
		case strings.HasPrefix(request.Model, "long"):
			return standin.Reply{Text: testbed.Opinion(strings.Repeat("Words. ", 9000), windowDone)}
		}
		return standin.Reply{Text: testbed.Opinion("Said "+request.Model+".", windowDone)}
	})
	c := b.Stdio()
	for _, tt := range []struct{ models, agreement, response, note string }{
		{`"bad","good","fine"`, "agree", "Said good.", "bad gave no answer"},
		{`"good","bad"`, "unknown", "Said good.", "Only good answered"},
		{`"shy","good"`, "unknown", "Said shy.\n\n## good", "could not be compared"},
		{`"long1","long2","long3"`, "agree", "Words.", "result was cut"},
	} {
		result := answered(t, c, `{"query":"q","position":"p","models":[`+tt.models+`]}`)
		wantIn(t, result.Response, tt.response)
		wantIn(t, notes(result), tt.note)
		if size := len(testbed.JSON(result)); result.Synthesis.Agreement != tt.agreement || size > 40_000 {
			t.Errorf("%s: the agreement is %s, in %d bytes", tt.models, result.Synthesis.Agreement, size)
		}
	}
	if result := refused(t, c, `{"query":"q","models":["bad","bad2"]}`, fault.QuotaExhausted); len(result.Opinions) != 2 {
		t.Errorf("the opinions are %+v", result.Opinions)
	}
}
