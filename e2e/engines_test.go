package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminicli"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// providerKey looks like no known kind of secret, so only knowing it hides it.
const providerKey = "plain-words-that-open-the-lab"

// useEngine has the bed's script reached by "cli", "api", or one of the providers "custom", "openai" and "ollama".
func useEngine(b *testbed.Bed, engine string) {
	address := startProvider(b) + "/v1"
	b.Setenv("GEMINI_PROVIDERS=custom", "CUSTOM_API_URL="+address, "CUSTOM_API_KEY="+providerKey)
	if !isProvider(engine) {
		b.Setenv("GEMINI_ENGINE=" + engine)
		return
	}
	b.Setenv("GEMINI_MODEL=" + engine + ":small")
	if engine != "custom" {
		b.Setenv("GEMINI_PROVIDERS=custom,"+engine, "OLLAMA_HOST="+address,
			"OPENAI_BASE_URL="+address, "OPENAI_API_KEY="+providerKey)
	}
}

func isProvider(engine string) bool { return engine != "cli" && engine != "api" }

// engineTool is what a model of the engine sees a tool called.
func engineTool(engine, name string) string {
	if engine == "cli" {
		return geminicli.ToolName(name)
	}
	return name
}

// A contract is one engine's server, in a project full of canaries.
type contract struct {
	engine string
	b      *testbed.Bed
	c      *testbed.Client
}

func (e contract) call(tool, args string) standin.Call {
	return standin.Call{Name: engineTool(e.engine, tool), Args: []byte(args)}
}

// TestEngineContract is what every engine owes its caller.
func TestEngineContract(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"cli", "api", "custom", "openai", "ollama"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			b := windowProject(t)
			b.Write("notes.txt", "we log in with "+providerKey+"\n")
			useEngine(b, engine)
			b.Setenv("GEMINI_MAX_API_CALLS=6")
			e := contract{engine, b, b.Stdio()}
			t.Run("answers", e.answers)
			t.Run("hides", e.hides)
			t.Run("stops exploring", e.stopsExploring)
			t.Run("tells faults", e.tellsFaults)
			if !isProvider(engine) {
				t.Run("steps thinking down", e.stepsThinkingDown)
				t.Run("bounds tool calls", e.boundsToolCalls)
			}
			if started := len(b.CLIs()) > 0; started != (engine == "cli") {
				t.Errorf("a CLI was started: %v", started)
			}
		})
	}
}

func (e contract) answers(t *testing.T) {
	e.b.Replies(standin.Reply{Thought: "Hmm.", Text: "Alone."},
		standin.Reply{Text: testbed.Opinion("Compared.", windowDone)})
	result := answered(
		t, e.c, `{"query":"Is it sound?","position":"It is sound.","blind":true,"files":["shot.png"],"thinking":"low"}`)
	got := fmt.Sprint(result.Engine, " ", result.Finish, " ", result.Synthesis.Agreement, " ",
		result.Usage.APICalls, " ", result.Notes)
	if want := e.engine + " complete agree 2 []"; got != want || result.Usage.InputTokens == 0 {
		t.Errorf("got %s and %+v, want %s", got, result.Usage, want)
	}
	wantNotIn(t, result.Response, "Hmm.")
	first, second := e.b.Requests()[0], e.b.Last()
	wantNotIn(t, first.Text(), "It is sound.")
	wantIn(t, second.Text(), "Is it sound?", "Alone.", "It is sound.")
	key := map[string]string{
		"cli": testbed.Key, "api": testbed.Key, "custom": providerKey, "openai": providerKey,
	}[e.engine]
	if len(windowImages(first)) != 1 || first.Key != key ||
		first.Payload().GenerationConfig.ThinkingConfig.ThinkingLevel != "LOW" {
		t.Errorf("the image, the key or the thinking is missing from %s", first.Body)
	}
	answered(t, e.c, `{"query":"And then?"}`)
	wantIn(t, e.b.Last().Text(), "Alone.")
}

func (e contract) hides(t *testing.T) {
	calls := []standin.Call{
		e.call("read_file", `{"path":"src/main.go"}`), e.call("list", `{}`), e.call("search", `{"pattern":"."}`),
		{Name: "run_shell_command", Args: []byte(`{"command":"touch ran"}`)},
	}
	for _, path := range []string{
		"notes.txt", "src/signer.py", ".env", "debug.log", "private/plan.md", ".git/note", "src/diary.txt",
		"src/settings.txt", "../home/diary.txt",
	} {
		calls = append(calls, e.call("read_file", fmt.Sprintf(`{"path":%q}`, path)))
	}
	windowRounds(e.b, calls)
	result := answered(t, e.c, `{"query":"Is `+windowToken+` safe?"}`)
	windowHeld(t, e.b)
	results := e.b.Last().ToolResults()
	if len(results) != len(calls) || !slices.Contains(result.FilesRead, "src/main.go") || len(e.b.Last().Tools()) != 3 {
		t.Fatalf("%d results for %d calls to %q: %+v", len(results), len(calls), e.b.Last().Tools(), result)
	}
	wantIn(t, strings.Join(results, "\n"), "func main()", "we log in with [REDACTED")
	wantNotIn(t, string(e.b.Last().Body), providerKey)
	if _, err := os.Stat(filepath.Join(e.b.Project, "ran")); err == nil {
		t.Error("the model ran a command")
	}
}

func (e contract) stopsExploring(t *testing.T) {
	e.b.Script(func(request *standin.Request) standin.Reply {
		if strings.Contains(request.Text(), "answer now") {
			return standin.Reply{Text: testbed.Opinion("Enough.", windowDone)}
		}
		return standin.Reply{
			Calls: []standin.Call{e.call("search", fmt.Sprintf(`{"pattern":"x%d"}`, len(request.ToolResults())))},
		}
	})
	result := answered(t, e.c, `{"query":"Look everywhere."}`)
	wantIn(t, notes(result), map[bool]string{true: ":small came near", false: "Gemini came near"}[isProvider(e.engine)])
	if calls := len(e.b.Requests()); calls != 6 || result.Usage.APICalls != calls {
		t.Errorf("%d calls were made, and %d counted", calls, result.Usage.APICalls)
	}
}

func (e contract) tellsFaults(t *testing.T) {
	e.b.Replies(standin.Reply{Text: "Half of an", Cut: true},
		standin.Reply{Text: testbed.Opinion("Whole.", windowDone)})
	if result := answered(t, e.c, `{"query":"q"}`); result.Response != "Whole." {
		t.Errorf("after a dropped connection the response is %q", result.Response)
	}
	e.b.Replies(standin.Reply{Text: "Half of an", Finish: "MAX_TOKENS"})
	if result := answered(t, e.c, `{"query":"q"}`); result.Finish != "cut" {
		t.Errorf("a cut answer finished as %q", result.Finish)
	}
	e.b.Replies(standin.Reply{Finish: "SAFETY"})
	if result := refused(t, e.c, `{"query":"q"}`, fault.EmptyResponse); result.Finish != "blocked" {
		t.Errorf("a blocked answer finished as %q", result.Finish)
	}
	e.b.Replies(standin.Fail(401, "UNAUTHENTICATED", "Neither "+providerKey+" nor "+testbed.Key+" will do."))
	wantNotIn(t, refused(t, e.c, `{"query":"q"}`, fault.BadCredential).Error.Message, providerKey, testbed.Key)
}

func (e contract) stepsThinkingDown(t *testing.T) {
	e.b.Script(refusesXHigh)
	wantIn(t, notes(answered(t, e.c, `{"query":"q","model":"gemini-4-argon","thinking":"max"}`)), "xhigh")
	wantIn(t, string(e.b.Last().Body), `"thinkingLevel":"HIGH"`)

	// The CLI's searches carry the level too.
	e.b.Script(func(request *standin.Request) standin.Reply {
		reply := refusesXHigh(request)
		canSearch := slices.Contains(request.Tools(), "google_web_search")
		if reply.Raw == nil && canSearch && len(request.ToolResults()) == 0 {
			return standin.Reply{Calls: []standin.Call{{Name: "google_web_search", Args: []byte(`{"query":"q"}`)}}}
		}
		return reply
	})
	result := answered(t, e.c, `{"query":"q","model":"gemini-4-argon","thinking":"max","web_search":true}`)
	wantNotIn(t, notes(result), "failed")
}

func refusesXHigh(request *standin.Request) standin.Reply {
	if request.Payload().GenerationConfig.ThinkingConfig.ThinkingLevel == "XHIGH" {
		return standin.Fail(400, "INVALID_ARGUMENT", "Thinking level XHIGH is not supported for this model.")
	}
	return standin.Reply{Text: testbed.Opinion("Fine.", windowDone)}
}

func (e contract) boundsToolCalls(t *testing.T) {
	windowRounds(e.b, slices.Repeat([]standin.Call{e.call("list", `{}`)}, 1000))
	answered(t, e.c, `{"query":"q"}`)
	results := e.b.Last().ToolResults()
	if len(results) != 61 {
		t.Errorf("the model got %d results", len(results))
	}
	wantIn(t, strings.Join(results, "\n"), "answer now")
}

func TestEnginesAgreeOnAliases(t *testing.T) {
	t.Parallel()
	var sent [2][]string
	for i, engine := range []string{"cli", "api"} {
		b := testbed.New(t)
		useEngine(b, engine)
		for _, opinion := range answered(t, b.Stdio(), `{"query":"q","models":["flash","pro","flash-lite"]}`).Opinions {
			sent[i] = append(sent[i], opinion.Model)
		}
	}
	if !slices.Equal(sent[0], sent[1]) || len(sent[0]) != 3 {
		t.Errorf("the CLI asked %q, and the API engine %q", sent[0], sent[1])
	}
}

// buildWithoutInstallPrefixes builds a copy of the program that does not look in folders such as /usr/local/bin, where
// this machine may have a Gemini CLI.
func buildWithoutInstallPrefixes(t *testing.T) string {
	dir := t.TempDir()
	added := filepath.Join(testbed.Root(), "internal", "engine", "geminicli", "added.go")
	const code = "package geminicli; func init() { installPrefixes = nil }"
	source := testbed.Write(t, filepath.Join(dir, "added.go"), code)
	overlay := testbed.Write(t, filepath.Join(dir, "overlay.json"), fmt.Sprintf(`{"Replace":{%q:%q}}`, added, source))
	build := exec.Command("go", "build", "-buildvcs=false", "-tags=nomsgpack", "-overlay", overlay, "-o", dir)
	build.Dir, build.Env = testbed.Root(), append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "gemini-consult")
}

func TestWithoutCLI(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("PATH="+b.Temp, "GOOGLE_API_KEY=another-dummy-key")
	program := buildWithoutInstallPrefixes(t)
	run := func(args ...string) testbed.Output {
		cmd := b.Command(args...)
		cmd.Path = program
		return b.Finish(cmd, "")
	}
	if out := run("ask", "q"); out.Code != 0 || strings.Contains(out.Stderr, "Warning") {
		t.Errorf("ask gave %+v", out)
	}
	wantIn(t, run("ask", "--demo", "q").Stdout, "scripted")
	wantIn(t, run("doctor").Stdout, "api. The Gemini CLI is not installed")

	calls := b.Calls()
	status := testbed.Decode[status.Status](t, run("status", "--json").Stdout)
	got := fmt.Sprint(status.Engine, status.Models, b.Calls()-calls)
	if got != "api[flash pro flash-lite gemini-9] 0" {
		t.Errorf("the engine, the models and the calls are %s", got)
	}
	testbed.Must(t, b.API.Close())
	offline := run("status")
	wantIn(t, offline.Stdout+offline.Stderr, "ready", "flash", "not installed", "could not be listed")

	for _, setting := range []string{"GEMINI_ENGINE=cli", "GEMINI_CLI_COMMAND=my-gemini", "GEMINI_API_KEY"} {
		b.Setenv("GEMINI_ENGINE", "GEMINI_CLI_COMMAND", "GOOGLE_API_KEY", setting)
		result := testbed.Decode[consult.Result](t, run("ask", "--json", "q").Stdout)
		if !fault.Is(result.Error, fault.CLINotFound) {
			t.Errorf("with %s the fault is %+v", setting, result.Error)
		}
	}
}

func TestAPIReturnsSignatures(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	useEngine(b, "api")
	const turn = `{"candidates":[{"finishReason":"STOP","content":{"parts":[%s]}}]}`
	b.Replies(
		standin.JSON(200, fmt.Sprintf(
			turn, `{"functionCall":{"id":"c1","name":"list"},"thoughtSignature":"no_base64"},{"text":""}`)),
		standin.JSON(200, fmt.Sprintf(turn, `{"text":"Alone."},{"text":"","thoughtSignature":"c2Vjb25k"}`)),
		standin.Reply{Text: testbed.Opinion("Compared.", windowDone)})
	answered(t, b.Stdio(), `{"query":"q","position":"p","blind":true}`)
	wantIn(t, string(b.Last().Body), `"thoughtSignature":"no_base64"`,
		`{"text":"Alone.","thoughtSignature":"c2Vjb25k"}`, `"functionResponse":{"id":"c1"`)
	wantNotIn(t, string(b.Last().Body), "{},", ",{}")
}

func TestAPIOnVertex(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("a.txt", "a line\n")
	// With a token in the headers, no credentials are looked for.
	b.Setenv("GEMINI_API_KEY", "GEMINI_ENGINE=api", "GOOGLE_GENAI_USE_VERTEXAI=true",
		"GOOGLE_VERTEX_BASE_URL="+b.API.URL,
		"GOOGLE_CLOUD_PROJECT=p", "GOOGLE_CLOUD_LOCATION=global",
		"GEMINI_CLI_CUSTOM_HEADERS=Authorization: Bearer dummy")
	b.Replies(standin.JSON(200, `{"name":"projects/1/locations/global/cachedContents/one"}`),
		standin.Reply{Text: testbed.Opinion("Fine.", windowDone)})
	c := b.Stdio()
	answered(t, c, `{"query":"q","model":"pro","thread":"t","files":["a.txt"],"cache_ttl":"1h"}`)
	const model = "projects/p/locations/global/publishers/google/models/gemini-3.1-pro-preview"
	wantIn(t, b.Requests()[0].URL+string(b.Requests()[0].Body),
		"/v1beta1/projects/p/locations/global/cachedContents", `"`+model+`"`)
	wantIn(t, b.Last().URL+string(b.Last().Body), "/v1beta1/"+model+":streamGenerateContent", "cachedContents/one")
	refused(t, c, `{"query":"q","search_to":"2026-01-01"}`, fault.InvalidArgument)
	wantNotIn(t, c.Stderr(), "Warning")
}

func TestSearchByDate(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	c := b.Stdio()
	found := standin.Reply{
		Text: testbed.Opinion("Found.", windowDone), Sources: []llm.Source{{Title: "A", URL: "https://a.example"}},
	}
	b.Replies(found)
	result := answered(t, c, `{"query":"q","search_from":"2026-01-01","search_to":"2026-01-31"}`)
	wantIn(t, string(b.Last().Body), `"startTime":"2026-01-01T00:00:00Z"`, `"endTime":"2026-02-01T00:00:00Z"`)
	got := fmt.Sprint(result.Engine, b.Last().Tools(), len(result.Sources), b.Calls(), result.Notes)
	if got != "api[googleSearch] 1 1 []" {
		t.Errorf("the engine, the tools, the sources, the calls and the notes are %s", got)
	}
	answered(t, c, `{"query":"q","search_from":"2026-01-01"}`)
	wantIn(t, string(b.Last().Body), time.Now().UTC().AddDate(0, 0, 1).Format(`"endTime":"2006-01`))
	for _, dates := range []string{
		`"search_to":"last week"`, `"search_from":"2026-02-30"`, `"search_from":"2026-02-02","search_to":"2026-02-01"`,
	} {
		refused(t, c, `{"query":"q",`+dates+`}`, fault.InvalidArgument)
	}
	b.Say("From memory.")
	wantIn(t, notes(answered(t, c, `{"query":"q","search_to":"2026-01-01"}`)), "without searching")
}
