package geminicli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const (
	listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	readA     = `{"jsonrpc":"2.0","id":1,"method":"tools/call",` +
		`"params":{"name":"read_file","arguments":{"path":"a.txt"}}}`
)

func send(t testing.TB, method, url, bearer, body string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	testbed.Must(t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", "Bearer "+bearer)
	response, err := http.DefaultClient.Do(request)
	testbed.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testbed.Must(t, err)
	return response.StatusCode, string(text)
}

// echo is a toolbox whose results fill the space that they are given.
type echo string

func (echo) Tools() []llm.Tool {
	return []llm.Tool{{Name: "read_file", Schema: json.RawMessage(`{"type":"object"}`)}}
}

func (e echo) Call(_ context.Context, call llm.ToolCall) (string, error) {
	return string(e) + strings.Repeat("x", max(min(call.MaxBytes, 32<<10), 0)), nil
}

// offlineSession returns a process without a CLI, and its session "s".
func offlineSession(in profile) (*process, *session) {
	p := &process{engine: New(Options{}), token: "token", sessions: map[string]*session{}}
	p.life, p.stop = context.WithCancelCause(context.Background())
	return p, p.addTestSession("s", in)
}

func (p *process) addTestSession(name string, in profile) *session {
	s := &session{process: p, profile: in, id: name, key: name}
	s.toolServer = s.newToolServer()
	p.sessions[name] = s
	return s
}

func TestAKeyServesOneToolbox(t *testing.T) {
	in := profile{tools: testbed.JSON(echo("").Tools())}
	p, mine := offlineSession(in)
	theirs := p.addTestSession("t", in)
	testbed.Must(t, p.listen())
	defer p.stop(nil)
	want := func(method, bearer, body, words string) {
		t.Helper()
		status, got := send(t, method, p.url+"/mcp", bearer, body)
		if !strings.Contains(fmt.Sprint(status, " ", got), words) {
			t.Errorf("got %d %s, want %q", status, got, words)
		}
	}

	want(http.MethodPost, mine.key, listTools, "read_file")
	if !mine.listedTools.Load() || theirs.listedTools.Load() {
		t.Error("only one session has listed the tools")
	}
	want(http.MethodPost, mine.key, readA, "not open")
	mine.activate(&activePrompt{ctx: t.Context(), tools: echo("mine")})
	theirs.activate(&activePrompt{ctx: t.Context(), tools: echo("theirs")})
	want(http.MethodPost, mine.key, readA, "mine")

	mine.activate(nil)
	want(http.MethodPost, mine.key, readA, "not open")
	for _, bearer := range []string{p.token, "", "wrong"} {
		want(http.MethodPost, bearer, readA, "403")
	}
	want(http.MethodPost, theirs.key, readA, "theirs")
	want(http.MethodGet, theirs.key, "", "405")
}

func TestAProfilesSettingsAreJSON(t *testing.T) {
	full := profile{
		AuthType: "a", SearchModel: "m", SessionKey: "k", Lite: true, ThinkingModel: "m", Temperature: "0.3",
		Thinking: gemini.Thinking{Level: "LOW", Budget: 1}, MaxOutputTokens: 2, MaxTurns: 3,
	}
	for in, wantTools := range map[profile]string{{}: "[]", {ThinkingModel: "m"}: "[]", full: `["google_web_search"]`} {
		var text strings.Builder
		testbed.Must(t, settingsTemplate.Execute(&text, in))
		settings := testbed.Decode[struct {
			Tools struct{ Core json.RawMessage }
		}](t, text.String())
		if got := string(settings.Tools.Core); got != wantTools {
			t.Errorf("%+v allows the CLI's tools %s", in, got)
		}
	}
}

func TestResultsStayWithinWhatTheCLIKeeps(t *testing.T) {
	for prompt, most := range map[int]int{1000: 256<<10 - 1000, 150 << 10: 106 << 10, 1 << 20: 64 << 10} {
		b := &toolBudget{Toolbox: echo(""), maxCalls: transport.MaxToolCalls, text: prompt}
		if space := b.spaceFor("search"); prompt == 1<<20 && space > 2048 {
			t.Errorf("the CLI would later cut a search result of %d bytes", space)
		}
		total := 0
		for range 12 {
			result, _ := b.Call(t.Context(), llm.ToolCall{Name: "read_file"})
			total += len(result)
		}
		if total > most || total < most*3/4 {
			t.Errorf("after a prompt of %d bytes the results came to %d, want just under %d", prompt, total, most)
		}
	}
	if space := (&toolBudget{maxCalls: 3, calls: 3}).spaceFor("list"); space != 0 {
		t.Errorf("past the last call there are %d bytes", space)
	}
}

func TestTheRelayServesOnlyItsOwnCLI(t *testing.T) {
	p, _ := offlineSession(profile{})
	for token, want := range map[string]string{"": "unknown token", p.token: "no consultation"} {
		request := httptest.NewRequest(http.MethodPost, "/v1beta/models/m:generateContent",
			strings.NewReader(sessionMark("s")))
		request.Header.Set("X-Goog-Api-Key", token)
		response := httptest.NewRecorder()
		p.relay(response, request)
		if response.Code != http.StatusBadRequest || !strings.Contains(response.Body.String(), want) {
			t.Errorf("with %q: %d %s", token, response.Code, response.Body)
		}
	}
}
