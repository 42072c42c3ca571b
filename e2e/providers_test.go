package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestProvidersMustBeChosen(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api", "CUSTOM_API_URL="+startProvider(b)+"/v1", "CUSTOM_API_KEY="+providerKey)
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

func TestAFailedQuestionToAProviderIsNotContinuedAtGoogle(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api", "GEMINI_PROVIDERS=custom", "CUSTOM_API_URL="+startProvider(b)+"/v1",
		"CUSTOM_API_KEY="+providerKey)
	failsOnce := func(args ...string) {
		b.Replies(standin.JSON(400, `{"error":{"message":"No."}}`), standin.Reply{Text: "Fine."})
		b.Run("", append([]string{"ask", "--comparison-mode=false"}, args...)...)
	}
	for _, failing := range [][]string{
		{"-m", "custom:small", "q"}, {"-c", "-m", "custom:small", "q"}, {"-m", "ollama:unlisted", "q"},
		{"-m", "custom:small", "q", "-f", "missing.go"}, {"q"},
		{"-m", "custom:small", "--branch-from", "nothing", "q"}, {"-c", "--thread", "other", "q"},
	} {
		b.Say("Fine.")
		b.Run("", "ask", "The last answered question.")
		failsOnce(failing...)
		wantIn(t, b.Run("", "ask", "-c", "Private words.").Stderr, "no stored consultation")
		for _, request := range b.Requests() {
			wantNotIn(t, string(request.Body), "Private words.")
		}
	}

	for input, args := range map[string][]string{
		"q": {"chat", "-m", "custom:small"}, "/model custom:small\nq": {"chat", "-c"},
	} {
		b.Say("Fine.")
		b.Run("", "ask", "The last answered question.")
		b.Replies(standin.JSON(400, `{"error":{"message":"No."}}`), standin.Reply{Text: "Fine."})
		b.Run(input, args...)
		wantIn(t, b.Run("", "ask", "-c", "Private words.").Stderr, "no stored consultation")
	}

	// A failed follow-up leaves the conversation as it was.
	b.Say("Fine.")
	b.Run("", "ask", "-m", "custom:small", "For the provider.")
	failsOnce("-c", "q")
	b.Run("", "ask", "--dry-run", "A failed preview changes nothing.", "-f", "missing.go")
	b.Run("/model pro\n/exit", "chat")
	wantIn(t, b.Run("", "ask", "-c", "Again.").Stdout, "Fine.")
	wantIn(t, b.Last().Text()+b.Last().Key, "For the provider.", providerKey)

	// So does a failure in a chat whose model has already answered.
	fine := standin.Reply{Text: "Fine."}
	b.Replies(fine, standin.JSON(400, `{"error":{"message":"No."}}`), standin.Reply{Text: "Yes."})
	b.Run("In a chat.\nThis fails.", "chat", "-m", "custom:small")
	wantIn(t, b.Run("", "ask", "-c", "Again.").Stdout, "Yes.")
	wantIn(t, b.Last().Text()+b.Last().Key, "In a chat.", providerKey)
}

func TestCallsThatReachNoAPIAreNotInTheUsage(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	testbed.Must(t, b.API.Close())
	wantIn(t, b.Run("", "ask", "q").Stderr, "the connection to the API failed")
	wantNotIn(t, b.Run("", "usage").Stdout, "gemini")
}

func TestProviderOfOnesOwn(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write(filepath.Join(userSettings(b), "gemini-config.json"),
		`{"providers":{"lab":{"base_url":"`+startProvider(b)+`/v1","key_env":"LAB_PASS"}},"fallback_model":"flash"}`)
	seen := filepath.Join(b.Temp, "environment")
	cli := b.Write(filepath.Join(b.Home, "cli"), "#!/bin/sh\nenv >"+seen+"\nexec gemini \"$@\"\n")
	b.Setenv("LAB_PASS="+providerKey, "GEMINI_CLI_COMMAND="+cli)
	c := b.Stdio()
	answered(t, c, `{"query":"The first question.","thread":"t"}`)
	wantNotIn(t, readFile(t, seen)+fmt.Sprint(b.Last().Header), providerKey)

	result := answered(t, c, `{"query":"q","thread":"t","model":"lab:org/small:8b"}`)
	wantIn(t, b.Last().Text(), "The first question.")
	wantNotIn(t, fmt.Sprint(b.Last().Header), testbed.Key)
	got := fmt.Sprint(result.Engine, " ", result.Model, " ", b.Last().Key)
	if got != "lab lab:org/small:8b "+providerKey {
		t.Errorf("the engine, the model and the key are %s", got)
	}

	b.Replies(standin.JSON(429, `{"error":{"type":"insufficient_quota","message":"No credit."}}`))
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
				return standin.JSON(400, `{"error":{"message":"`+refusal+`"}}`)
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
	result := refused(t, c, `{"query":"q","files":["shot.png"]}`, fault.Rejected)
	wantIn(t, result.Error.Message, "did not take the images")
}

// TestProviderOnTheResponsesAPI relies on the stand-in, which refuses a request that would be stored, and a tool's
// result that comes without the reasoning before it.
func TestProviderOnTheResponsesAPI(t *testing.T) {
	t.Parallel()
	for entry, path := range map[string]string{
		`"openai":{}`:                                     "/v1/responses", // from OPENAI_BASE_URL
		`"xai":{"base_url":"URL/v1/"}`:                    "/v1/responses",
		`"lab":{"base_url":"URL/v1","api":"responses"}`:   "/v1/responses",
		`"lab":{"base_url":"URL/openai?api-version=2"}`:   "/openai/responses?api-version=2",
		`"openai":{"base_url":"URL/own/v1","api":"chat"}`: "/own/v1/chat/completions",
		`"lab":{"base_url":"URL","api":"ollama"}`:         "/api/chat",
	} {
		b := testbed.New(t)
		address, name := startProvider(b), strings.Split(entry, `"`)[1]
		b.Write(filepath.Join(userSettings(b), "gemini-config.json"),
			`{"providers":{`+strings.Replace(entry, "URL", address, 1)+`}}`)
		b.Setenv("OPENAI_BASE_URL="+address+"/v1", "OPENAI_API_KEY="+providerKey, "XAI_API_KEY="+providerKey)
		b.Write("a.txt", "the file's line\n")
		windowRounds(b, []standin.Call{{Name: "read_file", Args: []byte(`{"path":"a.txt"}`)}})
		out := b.Run("", "ask", "--json", "-m", name+":gpt-6.2-sol", "q")
		if out.Code != 0 || b.Calls() != 2 || "http://"+b.Last().URL != address+path {
			t.Fatalf("%s: %d calls, the last to %s, gave %s", entry, b.Calls(), b.Last().URL, out.Stdout)
		}
		wantIn(t, string(b.Last().Body), "the file's line", `"unknown_field":"kept"`)
	}
}

func TestProviderHeadersAreSentAndSecret(t *testing.T) {
	t.Parallel()
	const header, query = "words-that-open-the-gateway", "words-in-the-query-string"
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api", "GEMINI_MODEL=lab:small", "LAB_KEY="+providerKey)
	b.Write(filepath.Join(userSettings(b), "gemini-config.json"), `{"providers":{"lab":{"key_env":"LAB_KEY",
		"base_url":"`+startProvider(b)+`/openai/deployments/small?api-version=2024-10-21&code=`+query+`",
		"headers":{"x-gateway":"Token `+header+`"}}}}`)
	b.Replies(standin.JSON(401, `{"error":"Neither `+header+` nor `+query+` will do."}`))
	out := b.Run("", "ask", "Is "+header+" right for 2024-10-21?")
	sent := b.Last()
	wantIn(t, sent.URL, "/deployments/small/chat/completions?api-version=2024-10-21&code="+query)
	wantIn(t, fmt.Sprint(sent.Header), "X-Gateway:[Token "+header+"]", "Api-Key:["+providerKey+"]")
	wantIn(t, sent.Text(), "right for 2024-10-21")
	wantIn(t, out.Stderr, "will do")
	shown := fmt.Sprint(out, sent.Text(), b.Run("", "status", "--json"), b.Run("", "status"), b.Run("", "doctor"))
	wantNotIn(t, shown, header, query)
	if files := filesHolding(b, header); len(files) > 1 {
		t.Errorf("the header is in %q", files)
	}
}

func TestProviderKeyFollowsNoRedirect(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	mover := httptest.NewServer(http.RedirectHandler(startProvider(b)+"/v1/responses", http.StatusTemporaryRedirect))
	defer mover.Close()
	b.Setenv("GEMINI_PROVIDERS=openai", "GEMINI_MODEL=openai:small", "GEMINI_ENGINE=api", "GEMINI_API_KEY",
		"OPENAI_API_KEY="+providerKey, "OPENAI_BASE_URL="+mover.URL)
	wantIn(t, refused(t, b.Stdio(), `{"query":"q"}`, fault.Rejected).Error.Hint, "address")
	b.Run("", "status")
	if b.Calls() != 0 {
		t.Errorf("the redirect was followed to %s", b.Last().URL)
	}
}

func TestProviderNamedWithASlash(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Git("init", "-q")
	b.Write("a.txt", "private\n")
	b.Write(filepath.Join(userSettings(b), "gemini-config.json"),
		`{"providers":{"lab":{"base_url":"`+startProvider(b)+`"}}}`)
	check := func(meant string, args ...string) {
		t.Helper()
		if out := b.Run("", args...); out.Code != 2 || !strings.Contains(out.Stderr, meant) || b.Calls() != 0 {
			t.Errorf("%q made %d calls and gave %+v", args, b.Calls(), out)
		}
	}
	for written, meant := range map[string]string{
		"ollama/llama3": "ollama:llama3", "Ollama/qwen3:8b": "ollama:qwen3:8b", "lab/org/small": "lab:org/small",
		"ollama": "ollama:NAME", "ollama_chat/llama3": "ollama:llama3", "azure/gpt": "azure:gpt",
		"flash,openai/gpt": "openai:gpt", "models/xai/grok": "xai:grok",
	} {
		check(meant, "ask", "-m", written, "-f", "a.txt", "q")
		check(meant, "review", "-m", written)
	}
	for _, variable := range []string{"GEMINI_MODEL", "GEMINI_FALLBACK_MODEL", "GEMINI_AUTO_MODEL"} {
		b.Setenv(variable + "=ollama/llama3")
		check("ollama:llama3", "ask", "-f", "a.txt", "q")
		b.Setenv(variable)
	}

	// A project cannot write such a name, and a gateway's own names still work.
	b.Write("gemini-config.json", `{"fallback_model":"ollama/llama3"}`)
	if out := b.Run("", "ask", "-m", "google/gemini-flash", "q"); out.Code != 0 {
		t.Errorf("a gateway's model gave %+v", out)
	}
}

func TestProviderThatCutThePromptReviewsNothing(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	useEngine(b, "custom")
	b.Git("init", "-q")
	b.Write("a.go", "package a\n"+strings.Repeat("var total = price + tax // with the tax\n", 900))
	b.Replies(standin.JSON(200, `{"usage":{"prompt_tokens":4096},"choices":[{"finish_reason":"stop",
		"message":{"content":"{\"summary\":\"Fine.\",\"findings\":[]}"}}]}`))
	for calls := 1; calls <= 2; calls++ { // the first review is not remembered
		out := b.Run("", "review", "--format", "json")
		if out.Code == 0 || !strings.Contains(out.Stdout, "too_large") || b.Calls() != calls {
			t.Errorf("%d calls gave %+v", b.Calls(), out)
		}
	}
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
			const block = `{"agreement":"partial","confidence":"medium"}`
			return standin.Reply{Text: testbed.Opinion("A and B differ.", block)}
		}
		arrived.Done()
		arrived.Wait()
		view := fmt.Sprint("View ", len(request.Model), " of ", windowToken)
		return standin.Reply{Text: testbed.Opinion(view, windowDone)}
	})
	c := b.Stdio()
	result := answered(t, c, `{"query":"Which queue?","models":["flash","pro","custom:small"]}`)
	got := fmt.Sprint(result.Response, result.Synthesis.Agreement, len(result.Opinions), result.Usage.APICalls)
	if got != "A and B differ.partial3 4" {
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
	for _, models := range []string{
		`["flash"]`, `["pro","pro"]`, `["a","b","c","d","e","f"]`, `["a","b"],"model":"c"`,
	} {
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
		case strings.HasPrefix(request.Model, "bad"),
			request.Model == "shy" && strings.Contains(request.Text(), "<answer>"):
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
	result := refused(t, c, `{"query":"q","models":["bad","bad2"]}`, fault.QuotaExhausted)
	if len(result.Opinions) != 2 {
		t.Errorf("the opinions are %+v", result.Opinions)
	}
}

func TestAFailedChatIsContinuedEvenAfterAnotherTerminalsAnswer(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api", "GEMINI_PROVIDERS=custom", "CUSTOM_API_URL="+startProvider(b)+"/v1",
		"CUSTOM_API_KEY="+providerKey)
	b.Say("Fine.")
	chat := b.Command("chat", "-m", "custom:small")
	questions, err := chat.StdinPipe()
	testbed.Must(t, err)
	answers, err := chat.StdoutPipe()
	testbed.Must(t, err)
	testbed.Must(t, chat.Start())
	fmt.Fprintln(questions, "In a chat.")
	_, err = answers.Read(make([]byte, 100))
	testbed.Must(t, err)

	b.Run("", "ask", "To Google meanwhile.")
	b.Replies(standin.JSON(400, `{"error":{"message":"No."}}`), standin.Reply{Text: "Fine."})
	fmt.Fprintln(questions, "This fails.")
	if chat.Wait() == nil {
		t.Fatal("the chat did not fail")
	}
	b.Run("", "ask", "-c", "Private words.")
	wantIn(t, b.Last().Text()+b.Last().Key, "In a chat.", "Private words.", providerKey)
}

func TestANewThreadInAChatKeepsTheInheritedModels(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api", "GEMINI_PROVIDERS=ollama", "OLLAMA_HOST="+startProvider(b))
	for models, calls := range map[string]int{"ollama:small": 1, "ollama:small,ollama:large": 3} {
		b.Say("Fine.")
		b.Run("", "ask", "-m", models, "The first question.")
		b.Say("Fine.")
		out := b.Run("/new\nPrivate words.", "chat", "-c")
		if len(b.Requests()) != calls {
			t.Errorf("%s: %d calls gave %+v", models, len(b.Requests()), out)
		}
		for _, request := range b.Requests() {
			wantIn(t, request.URL, "/api/chat")
			wantNotIn(t, request.Text(), "The first question.")
		}
	}
}

func TestNoFailedCommandForAProviderIsContinuedAtGoogle(t *testing.T) {
	t.Parallel()
	b, _ := reviewBed(t)
	b.Setenv("GEMINI_ENGINE=api", "GEMINI_PROVIDERS=ollama", "OLLAMA_HOST="+startProvider(b))
	continueAfter := func(stdin, command string) testbed.Output {
		b.Say("Fine.")
		b.Run("", "ask", "The last answered question.")
		b.Replies(standin.JSON(404, `{"error":"model not found"}`))
		if out := b.Run(stdin, strings.Fields(command)...); out.Code == 0 {
			t.Errorf("%s gave %+v", command, out)
		}
		b.Say("Fine.")
		return b.Run("", "ask", "-c", "Private words.")
	}
	for command, stdin := range map[string]string{
		"review -m ollama:down":                "",
		"review -m ollama:small --base nosuch": "",
		"chat -m ollama:small -f nosuch":       "",
		"chat -c":                              "/model ollama:small\n/file nosuch",
		"ask -m ollama:small q":                "\x00\xff\x00\x00\xfe",
		"ask -m ollama:small --query q twice":  "",
	} {
		out := continueAfter(stdin, command)
		if !strings.Contains(out.Stderr, "no stored consultation") || len(b.Requests()) > 0 {
			t.Errorf("after %s, -c gave %+v", command, out)
		}
	}
	for _, command := range []string{"review --dismiss no", "review --dry-run --base no", "chat -c -f nosuch"} {
		wantIn(t, continueAfter("", command).Stdout, "Fine.")
	}

	// A review that fails its gate has answered.
	b.Say(rt.Answer(reviewBug()))
	reviewEnds(t, b.Run("", "review", "-m", "ollama:small", "--fail-on", "high"), 3)
	b.Run("", "ask", "-c", "Why?")
	wantIn(t, b.Last().URL+b.Last().Text(), "/api/chat", "Why?")
}
