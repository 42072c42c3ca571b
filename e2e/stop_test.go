package e2e

import (
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// stopEvent calls the tool as Claude Code does, and reads only the text, as it does.
func stopEvent(t testing.TB, c *testbed.Client, session, transcript, message string) autoconsult.Output {
	t.Helper()
	result := c.Call("on_claude_stop", testbed.JSON(map[string]string{
		"message": message, "stop_hook_active": "false", "session_id": session, "transcript_path": transcript,
	}))
	if result.IsError {
		t.Fatalf("an error would look like a broken hook: %+v", result)
	}
	return testbed.Decode[autoconsult.Output](t, result.Content[0].Text)
}

func TestStopTool(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	b.Setenv("GEMINI_AUTO_COOLDOWN=0", "GEMINI_AUTO_PER_HOUR=7")
	b.Write("auth.go", "package auth // implicit flow\n")
	secret := "ghp_" + "Zk3vQ8rT1mXc7LpB" + "0aWn5YdHs2JfE9uGi4oK"
	transcript := b.Write(b.Home+"/t.jsonl", `{"type":"user","message":{"content":"Sign in with `+secret+`"}}`+
		"\n"+`{"type":"user","message":{"content":"Go on"}}`)
	c := b.Stdio("--claude-hook")

	stopEvent(t, c, "one", transcript, "It works.")
	wantIn(t, c.Call("gemini_status", "{}").Content[0].Text, `"running":false`)

	wantIn(t, stopEvent(t, c, "one", transcript, claudeHedge).ToUser, "disagrees", "sent to Google")
	wantIn(t, b.Last().Text(), "Sign in with", "Go on")
	wantNotIn(t, b.Last().Text(), secret)

	// Each of Claude's conversations has its own memory.
	b.Write("gemini-config.json", `{"auto_consul":false}`)
	out := stopEvent(t, c, "one", "", claudeHedge)
	told := out.ToClaude.Text + out.ToUser
	wantIn(t, told, "question could not be read", "auto_consul")
	wantNotIn(t, told, "sent to Google")
	wantIn(t, b.Last().Text(), geminiDissent, "question is not available")
	wantNotIn(t, stopEvent(t, c, "two", "", claudeHedge).ToUser, "auto_consul") // said once
	wantNotIn(t, b.Last().Text(), geminiDissent)

	b.Replies(
		standin.Reply{Calls: []standin.Call{{Name: "mcp_consultwindow_read_file", Args: []byte(`{"path":"auth.go"}`)}}},
		standin.Reply{
			Text: testbed.Opinion(
				"See the file.", `{"agreement":"partial","evidence":[{"path":"auth.go","line":9,"quote":"package `+
					`auth // implicit flow"}]}`),
		},
	)
	wantIn(t, stopEvent(t, c, "two", "", claudeHedge).ToClaude.Text, "(quote found): auth.go:1")

	b.Replies(standin.Fail(400, "INVALID_ARGUMENT", "API key not valid."))
	if first, second := stopEvent(t, c, "two", "", claudeHedge), stopEvent(t, c, "two", "",
		claudeHedge); first.ToUser == "" || first.ToClaude.Text != "" || second != (autoconsult.Output{}) {
		t.Errorf("want one word to the user, got %+v and then %+v", first, second)
	}

	b.Say("The last of the hour's budget is not for doubt.")
	stopEvent(t, c, "two", "", claudeHedge)
	wantGeminiAsked(t, b, 0)
	wantIn(t, c.Call("gemini_status", "{}").Content[0].Text, `"auto_consultations":6`, `"auto_disagreements":4`,
		`"doubt":{"fired":6,"disagreed":4,"skipped":{"hourly_limit":1}}`)
	wantNotIn(t, c.Call("clear_gemini_history", "{}").Content[0].Text, `"cleared_entries":0`)
}

func TestStopToolEndsWithinItsTimeout(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_AUTO_TIMEOUT=0.2")
	b.Replies(standin.Reply{Text: "Too late.", Delay: time.Hour})
	wantIn(t, stopEvent(t, b.Stdio("--claude-hook"), "one", "", claudeHedge).ToUser, "within 200ms", "auto_timeout")
}

func TestStopToolObeysTheProject(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	wantNotIn(t, string(b.Stdio().Request("tools/list", "{}").Result), "on_claude_stop")
	b.Write("gemini-config.json", `{"auto_consult":false}`)
	b.Setenv("GEMINI_AUTO_CONSULT=true")
	c := b.Stdio("--claude-hook")
	c.Call("toggle_gemini_auto_consult", `{"enable":true}`)
	stopEvent(t, c, "one", "", claudeHedge)
	wantGeminiAsked(t, b, 0)
}

func TestStopToolReadsNoTranscriptOverHTTP(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	transcript := b.Write(b.Home+"/t.jsonl", `{"type":"user","message":{"content":"Another project's prompt"}}`)
	b.HTTP("--claude-hook", "--project-root", ".").Post("/mcp/tools/on_claude_stop",
		testbed.JSON(map[string]string{"message": claudeHedge, "transcript_path": transcript}))
	wantGeminiAsked(t, b, 1)
	wantNotIn(t, b.Last().Text(), "Another project")
}

// The first notice tells the user to make this edit.
func TestStopToolSeesOffWithoutARestart(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	c := b.Stdio("--claude-hook")
	stopEvent(t, c, "one", "", "It works.")
	for _, settings := range []string{`{"auto_consult":false}`, `{"enabled":false}`} {
		b.Write("gemini-config.json", settings)
		if out := stopEvent(t, c, "one", "", claudeHedge); out != (autoconsult.Output{}) {
			t.Errorf("%s: got %+v", settings, out)
		}
	}
	b.Write("gemini-config.json", `{"auto_consult":False}`)
	wantIn(t, stopEvent(t, c, "one", "", claudeHedge).ToUser, "gemini-config.json: line 1")
	wantGeminiAsked(t, b, 0)
}
