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
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	listTools = `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`
	readA     = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"read_file","arguments":{"path":"a.txt"}}}`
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

func TestATokenServesOneToolbox(t *testing.T) {
	s := newToolServer()
	defer s.close()
	url, err := s.url()
	testbed.Must(t, err)
	in := room{tools: testbed.JSON(echo("").Tools())}
	mine, theirs := s.admit(in), s.admit(in)
	want := func(method, bearer, body, words string) {
		t.Helper()
		if status, got := send(t, method, url, bearer, body); !strings.Contains(fmt.Sprint(status, " ", got), words) {
			t.Errorf("got %d %s, want %q", status, got, words)
		}
	}

	want(http.MethodPost, mine, listTools, "read_file")
	if !s.listed(mine) || s.listed(theirs) {
		t.Error("only one token has listed the tools")
	}
	want(http.MethodPost, mine, readA, "not open")
	s.bind(mine, echo("mine"))
	s.bind(theirs, echo("theirs"))
	want(http.MethodPost, mine, readA, "mine")

	s.revoke(mine)
	for _, bearer := range []string{mine, "", "wrong"} {
		want(http.MethodPost, bearer, readA, "403")
	}
	want(http.MethodPost, theirs, readA, "theirs")
	want(http.MethodGet, theirs, "", "405")
}

func TestResultsStayWithinWhatTheCLIKeeps(t *testing.T) {
	for prompt, most := range map[int]int{1000: 256<<10 - 1000, 150 << 10: 106 << 10, 1 << 20: 64 << 10} {
		b := &toolBudget{Toolbox: echo(""), maxCalls: maxToolCalls, text: prompt}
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
	r := newRelay()
	for token, want := range map[string]string{"": "unknown token", "guess": "unknown token", r.token: "no consultation"} {
		request := httptest.NewRequest(http.MethodPost, "/v1beta/models/m:generateContent", strings.NewReader(r.mark("ended")))
		request.Header.Set("X-Goog-Api-Key", token)
		response := httptest.NewRecorder()
		r.ServeHTTP(response, request)
		if response.Code != http.StatusBadRequest || !strings.Contains(response.Body.String(), want) {
			t.Errorf("with %q: %d %s", token, response.Code, response.Body)
		}
	}
}
