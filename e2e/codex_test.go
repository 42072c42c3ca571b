package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const codexVersion = "0.177.4"

// startResponsesAPI stands in for OpenAI's Responses API. It plays the turns in order, and the last one repeats.
func startResponsesAPI(t *testing.T, turns ...claudeTurn) *messagesAPI {
	api := &messagesAPI{turns: turns}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /responses", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		api.mu.Lock()
		defer api.mu.Unlock()
		api.requests = append(api.requests, string(body))
		n := len(api.requests)
		turn := turns[min(n, len(turns))-1]
		item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":` +
			testbed.JSON(turn.text) + `}]}`
		if turn.tool != "" {
			item = fmt.Sprintf(`{"type":"function_call","call_id":"c%d",%s,"arguments":%s}`,
				n, turn.tool, testbed.JSON(turn.input))
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "data: {\"type\":\"response.output_item.done\",\"item\":%s}\n\n", item)
		fmt.Fprintf(w, "data: {\"type\":\"response.completed\",\"response\":{\"id\":\"r%d\"}}\n\n", n)
	})
	api.Server = httptest.NewServer(mux)
	t.Cleanup(api.Close)
	return api
}

func TestCodex(t *testing.T) {
	t.Parallel()
	codex := filepath.Join(testbed.NPM(t, "codex", "@openai/codex", codexVersion), "node_modules", ".bin", "codex")
	for name, install := range map[string][]string{"project": {}, "global": {"--global"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := momentsBed(t)
			b.Setenv("GEMINI_ENGINE=api")
			b.Say(workDissent)
			api := startResponsesAPI(t,
				claudeTurn{tool: `"name":"exec_command"`, input: testbed.JSON(map[string]string{"cmd": writeMean})},
				claudeTurn{text: "The mean is added."},
				claudeTurn{
					tool:  `"namespace":"mcp__gemini_consult","name":"consult_gemini"`,
					input: `{"query":"How should I guard it?"}`,
				},
				claudeTurn{text: claudeHedge})
			b.Write(filepath.Join(b.Home, ".codex", "config.toml"), fmt.Sprintf(`model = "stand-in"
model_provider = "local"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics = { enabled = false }
features = { plugins = false, apps = false }
model_providers.local = { name = "local", base_url = %q, wire_api = "responses" }
projects.%q.trust_level = "trusted"
`, api.URL, b.Project))
			wantIn(t, b.Run("", append([]string{"install", "codex"}, install...)...).Stdout,
				"When Codex has changed code")
			wantIn(t, b.Run("", "doctor").Stdout, "until you trust them")

			// The flag stands in for the user's accepting our hooks.
			finishProgram(b, b.Project, "", codex, "exec", "--dangerously-bypass-hook-trust", "Add a mean")
			requests := api.seen()
			if len(requests) != 4 {
				t.Fatalf("Codex took %d turns, want 4", len(requests))
			}
			wantGeminiAsked(t, b, 2)
			wantIn(t, b.Requests()[0].Text(), "Add a mean", "Codex ran: "+writeMean, "+return total / count")
			wantIn(t, requests[2], "disagrees with Codex's work", workFault)
			wantIn(t, b.Last().Text(), "How should I guard it?")
			if left, _ := filepath.Glob(filepath.Join(b.State, "sessions", "*")); left != nil {
				t.Errorf("the session's snapshot is left in %q", left)
			}
		})
	}
}
