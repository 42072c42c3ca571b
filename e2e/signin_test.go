package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// signIn puts the bed's API behind the envelopes of Code Assist, which is not relayed.
func signIn(t *testing.T, b *testbed.Bed) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, method, _ := strings.Cut(r.URL.Path, ":")
		if !strings.HasSuffix(method, "enerateContent") {
			fmt.Fprint(w, `{"currentTier":{"id":"standard-tier"},"cloudaicompanionProject":"p"}`)
			return
		}
		var envelope struct {
			Model   string
			Request json.RawMessage
		}
		_ = json.NewDecoder(r.Body).Decode(&envelope)
		response, err := http.Post(b.API.URL+"/models/"+envelope.Model+":"+method, "application/json",
			bytes.NewReader(envelope.Request))
		if err != nil {
			return
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		w.WriteHeader(response.StatusCode)
		for line := range bytes.Lines(body) {
			switch event, streamed := bytes.CutPrefix(bytes.TrimSpace(line), []byte("data: ")); {
			case response.StatusCode != http.StatusOK:
				fmt.Fprintf(w, "%s", line)
			case streamed:
				fmt.Fprintf(w, "data: {\"response\":%s}\n\n", event)
			case len(event) > 0:
				fmt.Fprintf(w, `{"response":%s}`, event)
			}
		}
	}))
	t.Cleanup(server.Close)
	// The proxy is a closed port, which keeps the CLI's look-up of the account on this machine.
	b.Setenv("GEMINI_API_KEY", "GOOGLE_GENAI_USE_GCA=true", "GOOGLE_CLOUD_ACCESS_TOKEN=dummy",
		"CODE_ASSIST_ENDPOINT="+server.URL, "HTTPS_PROXY=http://127.0.0.1:1")
}

func TestASignInIsNotRelayed(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	signIn(t, b)
	b.Setenv("GEMINI_MAX_API_CALLS=8", "GEMINI_INCLUDE_HISTORY=false")
	b.Write("a.txt", strings.Repeat("a line\n", 50))
	c := b.Stdio()

	for text, want := range map[string]llm.Finish{"Whole.\n[END]": llm.Complete, "Whole.": llm.Cut} {
		b.Say(text)
		result := answered(t, c, `{"query":"q","comparison_mode":false}`)
		if result.Response != "Whole." || result.Finish != want || result.Usage.APICalls != len(b.Requests()) {
			t.Errorf("%d calls gave %+v", len(b.Requests()), result)
		}
		wantIn(t, b.Last().Text(), "[END]")
	}

	b.Script(refusesXHigh)
	wantIn(t, notes(answered(t, c, `{"query":"q","model":"gemini-4-argon","thinking":"max"}`)), "xhigh")

	b.Script(explorer(3))
	if result := answered(t, c, `{"query":"q"}`); result.Usage.APICalls != 4 || result.Finish != llm.Complete {
		t.Errorf("four calls gave %+v", result)
	}
	b.Script(explorer(40))
	refused(t, c, `{"query":"q"}`, "empty_response")
	wantIn(t, strings.Join(b.Last().ToolResults(), ""), "answer now")
	if len(b.Requests()) > 8 {
		t.Errorf("%d calls", len(b.Requests()))
	}

	for want, found := range map[string]standin.Reply{
		"https://go.example": {Text: "Found.", Sources: []llm.Source{{Title: "Go", URL: "https://go.example"}}},
		"request failed":     standin.DailyQuota(),
	} {
		b.Script(func(r *standin.Request) standin.Reply {
			switch {
			case slices.Contains(r.Tools(), "googleSearch"):
				return found
			case len(r.ToolResults()) == 0:
				return standin.Reply{
					Calls: []standin.Call{{Name: "google_web_search", Args: []byte(`{"query":"anything"}`)}},
				}
			}
			return standin.Reply{Text: "Done."}
		})
		wantIn(t, testbed.JSON(answered(t, c, `{"query":"q","web_search":true}`)), want)
		if len(b.Requests()) != 3 {
			t.Errorf("%s: %d calls", want, len(b.Requests()))
		}
	}
}
