package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	claudeVersion  = "2.1.358"
	claudeQuestion = "How should the app sign users in?"
	claudeHedge    = "I think OAuth might work, but I'm not certain about the security implications..."
	geminiDissent  = "The implicit flow leaks tokens."
	pluginTool     = "mcp__plugin_gemini-consult_gemini-consult__"
)

var withPlugin = []string{"--plugin-dir", filepath.Join(testbed.Root(), "plugin")}

// dissentingBed has a Gemini that disagrees with everything.
func dissentingBed(t testing.TB) *testbed.Bed {
	b := testbed.New(t)
	b.Say(testbed.Opinion(geminiDissent, `{"agreement":"disagree","confidence":"high","recommendation":"Use PKCE."}`))
	return b
}

// claudeCommand prepares the real Claude Code to run in the bed, with our binary on its PATH.
func claudeCommand(t *testing.T, b *testbed.Bed, api *messagesAPI, args ...string) *exec.Cmd {
	t.Helper()
	platform := runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	binary := filepath.Join(testbed.NPM(t, "claude", "@anthropic-ai/claude-code", claudeVersion),
		"node_modules", "@anthropic-ai", "claude-code-"+platform, "claude")
	path := "PATH=" + filepath.Dir(testbed.Binary(t)) + string(os.PathListSeparator)
	ctx, cancel := context.WithTimeout(t.Context(), 3*testbed.Patience)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Dir = b.Project
	cmd.Env = []string{"ANTHROPIC_API_KEY=dummy", "ANTHROPIC_BASE_URL=" + api.URL,
		"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1",
		"GEMINI_AUTO_HEADLESS=true"}
	for _, entry := range b.Env {
		if rest, ok := strings.CutPrefix(entry, "PATH="); ok {
			entry = path + rest
		}
		cmd.Env = append(cmd.Env, entry)
	}
	return cmd
}

// claudeCode runs Claude Code to its end.
func claudeCode(t *testing.T, b *testbed.Bed, api *messagesAPI, args ...string) string {
	t.Helper()
	out := b.Finish(claudeCommand(t, b, api, args...), "")
	if out.Code != 0 {
		t.Fatalf("claude %q: %+v", args, out)
	}
	return out.Stdout
}

// claudeSession gives Claude Code one prompt, and returns the events that it
// printed and its requests to the model, of which there must be one for each turn.
func claudeSession(t *testing.T, b *testbed.Bed, prompt string, flags []string,
	turns ...claudeTurn) (events string, requests []string) {
	t.Helper()
	api := startMessagesAPI(t, turns)
	events = claudeCode(t, b, api, append([]string{"-p", prompt, "--output-format", "stream-json", "--verbose",
		"--include-hook-events"}, flags...)...)
	if requests = api.seen(); len(requests) != len(turns) {
		t.Fatalf("Claude took %d turns, want %d:\n%s", len(requests), len(turns), events)
	}
	wantIn(t, events, `"hook_event":"Stop"`, `"outcome":"success"`)
	wantNotIn(t, events, `"outcome":"error"`)
	return events, requests
}

func wantGeminiAsked(t testing.TB, b *testbed.Bed, times int) {
	t.Helper()
	if got := len(b.Requests()); got != times {
		t.Fatalf("Gemini was asked %d times, want %d", got, times)
	}
}

func TestClaudeGetsTheOpinionExactlyOnce(t *testing.T) {
	t.Parallel()
	for name, setUp := range map[string]func(*testbed.Bed) (flags []string){
		"plugin": func(*testbed.Bed) []string { return withPlugin },
		"install": func(b *testbed.Bed) []string {
			b.Git("init")
			b.Run("", "install")
			return nil
		},
		"install --global with CLAUDE_CONFIG_DIR": func(b *testbed.Bed) []string {
			b.Setenv("CLAUDE_CONFIG_DIR=" + filepath.Join(b.Home, "elsewhere"))
			b.Run("", "install", "--global")
			return nil
		},
		"hook command": func(b *testbed.Bed) []string {
			b.Write(".claude/settings.json", `{"hooks":{"Stop":[{"hooks":[{"type":"command",`+
				`"command":"gemini-consult hook","timeout":180}]}]}}`)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := dissentingBed(t)
			b.Setenv("GEMINI_AUTO_COOLDOWN=0") // so that only stop_hook_active keeps the second hedge from firing
			events, requests := claudeSession(t, b, claudeQuestion, setUp(b), claudeTurn{text: claudeHedge},
				claudeTurn{text: claudeHedge})

			wantGeminiAsked(t, b, 1)
			wantIn(t, b.Last().Text(), claudeQuestion, claudeHedge)
			wantNotIn(t, requests[0], geminiDissent, "on_claude_")
			if n := strings.Count(requests[1], geminiDissent); n != 1 {
				t.Errorf("Claude got the opinion %d times", n)
			}
			wantIn(t, requests[1], "unverified opinion", "Use PKCE.")
			wantNotIn(t, requests[1], "sent to Google")
			wantIn(t, events, "Gemini disagrees", "sent to Google")
			wantIn(t, b.Run("", "status", "--json").Stdout, `"auto_consultations": 1`, `"auto_disagreements": 1`)
		})
	}
}

// The transcript's format is Claude Code's own, and undocumented.
func TestGeminiGetsThePromptsAsTyped(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	b.Write(".claude/commands/design.md", "Design this: $ARGUMENTS")
	resumed := append([]string{"--continue"}, withPlugin...)
	claudeSession(t, b, claudeQuestion, withPlugin, claudeTurn{text: "Use OAuth."})
	claudeCode(t, b, startMessagesAPI(t, nil), "-p", "/cost", "--continue")
	claudeSession(t, b, "/design the login page", resumed, claudeTurn{text: claudeHedge}, claudeTurn{text: "Use PKCE."})
	wantIn(t, b.Last().Text(), claudeQuestion, "/design the login page")
	wantNotIn(t, b.Last().Text(), "<command-", "/cost")
}

func TestClaudeStopsAfterAConfidentReply(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	claudeSession(t, b, claudeQuestion, withPlugin, claudeTurn{text: "Use the authorization code flow with PKCE."})
	wantGeminiAsked(t, b, 0)
}

// The skill is also what permits the call.
func TestClaudeStopsWithTheToggleOff(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	claudeSession(t, b, "/gemini-consult:toggle off", withPlugin,
		claudeTurn{tool: pluginTool + "toggle_gemini_auto_consult", input: `{"enable":false}`},
		claudeTurn{text: "It is off."})
	claudeSession(t, b, claudeQuestion, withPlugin, claudeTurn{text: claudeHedge})
	wantGeminiAsked(t, b, 0)
}

func TestClaudeStopsInAGeminiOutage(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_AUTO_TIMEOUT=4")
	b.Replies(standin.Fail(503, "UNAVAILABLE", "The model is overloaded."))
	events, _ := claudeSession(t, b, claudeQuestion, withPlugin, claudeTurn{text: claudeHedge})
	wantIn(t, events, "No second opinion from Gemini")
}

func TestClaudeCallsGeminiItself(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	b.Run("", "install")
	_, requests := claudeSession(t, b, "/gemini-consult-ask is the implicit flow safe", nil,
		claudeTurn{tool: "mcp__gemini-consult__consult_gemini", input: `{"query":"Is the implicit flow safe?"}`},
		claudeTurn{text: claudeHedge})
	wantIn(t, requests[0], "Gemini has not seen this conversation", "is the implicit flow safe")
	wantIn(t, requests[1], geminiDissent)
	wantGeminiAsked(t, b, 1) // and not again for the hedge
}

func TestClaudeValidatesAndInstallsThePlugin(t *testing.T) {
	t.Parallel()
	b, api := testbed.New(t), startMessagesAPI(t, nil)
	claudeCode(t, b, api, "plugin", "validate", "--strict", withPlugin[1])
	claudeCode(t, b, api, "plugin", "validate", "--strict", testbed.Root())
	claudeCode(t, b, api, "plugin", "marketplace", "add", testbed.Root())
	claudeCode(t, b, api, "plugin", "install", "gemini-consult@gemini-consult")
	wantIn(t, b.Run("", "install").Stderr, "more than once: ", ", the plugin")
}
