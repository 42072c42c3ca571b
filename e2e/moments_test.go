package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	complaint       = "That didn't work, it still fails with the same error"
	secondComplaint = "Still broken, you did not fix it"
	firstPlan       = "1. Add a login page\n2. Use the implicit flow\n3. Test it"
	revisedPlan     = "1. Add a login page\n2. Use the code flow with PKCE\n3. Test it"
)

// momentsBed is a repository in which every moment may fire at once.
func momentsBed(t *testing.T) *testbed.Bed {
	b := dissentingBed(t)
	b.Setenv("GEMINI_AUTO_COOLDOWN=0")
	b.Write("CLAUDE.md", "Tokens never go in a URL.\n")
	b.Write(".claude/settings.json", `{"permissions":{"defaultMode":"default","allow":["Write",`+
		`"Bash(echo *)","`+pluginTool+`consult_gemini"]}}`)
	b.Git("init")
	b.Git("add", ".")
	b.Git("commit", "-m", "Start")
	return b
}

func writes(path, content string) claudeTurn {
	return claudeTurn{tool: "Write", input: testbed.JSON(map[string]string{"file_path": path, "content": content})}
}

// proposes writes a plan where Claude Code has said to, and presents it.
func proposes(plan string) []claudeTurn {
	return []claudeTurn{writes(planFile, plan), {tool: "ExitPlanMode", input: "{}"}}
}

// replayed returns the moments of each turn of the bed's first conversation, as detect sees them.
func replayed(t *testing.T, b *testbed.Bed) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(b.Home, ".claude", "projects", "*", "*.jsonl"))
	if len(files) != 1 {
		t.Fatalf("transcripts: %q", files)
	}
	var moments []string
	for _, turn := range testbed.Decode[struct{ Turns []autoconsult.Decision }](t,
		b.Run("", "detect", "--transcript", files[0], "--json").Stdout).Turns {
		moments = append(moments, strings.Join(turn.Moments, ","))
	}
	return strings.Join(moments, "|")
}

func wantReplayed(t *testing.T, b *testbed.Bed, want string) {
	t.Helper()
	if got := replayed(t, b); got != want {
		t.Errorf("detect gives %q, and the hooks gave %q", got, want)
	}
}

func TestMomentsOnScreen(t *testing.T) {
	t.Parallel()
	b := momentsBed(t)
	answered := make(chan struct{})
	api := startMessagesAPI(t, []claudeTurn{
		{text: claudeHedge}, {text: "Use PKCE, then."},
		writes(filepath.Join(b.Project, "auth.go"), "package auth // implicit flow\n"),
		{text: "I changed auth.go."}, {text: "I will use PKCE."},
		{tool: "Bash", input: `{"command":"echo looking"}`, wait: answered}, {text: "The redirect is mended."},
		{tool: pluginTool + "consult_gemini", input: `{"query":"Explain your objection"}`}, {text: "It has explained."},
		{tool: pluginTool + "consult_gemini", input: `{"query":"What do you recall?"}`}, {text: "It recalls nothing."},
	})
	s := claudeOnScreen(t, b, api, withPlugin...)

	s.say(claudeQuestion)
	s.waitFor("Gemini disagrees with Claude", geminiDissent, "history show c_", "sent to Google", "Use PKCE, then.")
	wantNotIn(t, s.String(), "check this against the code")
	wantGeminiAsked(t, b, 1)

	b.Say(testbed.Opinion("The token is in the URL.", `{"agreement":"disagree","confidence":"high"}`))
	s.say(complaint)
	s.waitFor("The token is in the URL.", "I will use PKCE.")
	wantGeminiAsked(t, b, 1)
	wantIn(t, b.Last().Text(), "root cause", complaint, "Use PKCE, then.", "+package auth // implicit flow")

	// Gemini is asked while Claude works, and its answer arrives with a tool's result.
	b.Say(testbed.Opinion("Both attempts keep the redirect.", `{"agreement":"disagree","confidence":"high"}`))
	s.say(secondComplaint)
	testbed.Eventually(t, "Gemini has answered", func() bool {
		return len(b.Requests()) > 0 && strings.Contains(b.Run("", "status").Stdout, "fired 2, disagreed 2")
	})
	close(answered)
	s.waitFor("Gemini disagrees with Claude's attempts", "The redirect is mended.")

	s.say("Ask Gemini to explain its objection")
	s.waitFor("It has explained.")
	wantGeminiAsked(t, b, 2)
	wantIn(t, b.Last().Text(), "Both attempts keep the redirect.")
	for i, opinion := range map[int]string{
		1: geminiDissent, 4: "The token is in the URL.", 6: "Both attempts keep the redirect.",
	} {
		if seen := api.seen(); strings.Contains(seen[i-1], opinion) || strings.Count(seen[i], opinion) != 1 {
			t.Errorf("Claude did not get %q once, in request %d", opinion, i)
		}
	}
	wantReplayed(t, b, "doubt|stuck|stuck|")
	if testing.Verbose() {
		t.Log("\n" + s.String())
	}

	s.say("/clear")
	testbed.Eventually(t, "the screen is cleared", func() bool {
		return !strings.Contains(s.String(), "It has explained.")
	})
	s.say("Ask Gemini what it recalls")
	s.waitFor("It recalls nothing.")
	wantNotIn(t, b.Last().Text(), "redirect", geminiDissent)
}

func TestPlansOnScreen(t *testing.T) {
	t.Parallel()
	b := momentsBed(t)
	api := startMessagesAPI(t, slices.Concat(proposes(firstPlan), proposes(revisedPlan),
		[]claudeTurn{{text: "The page is built."}},
		[]claudeTurn{{tool: "EnterPlanMode", input: "{}"}}, proposes(revisedPlan+" again"),
		[]claudeTurn{{text: "It is tested again."}}))
	s := claudeOnScreen(t, b, api, append([]string{"--permission-mode", "plan"}, withPlugin...)...)

	// Gemini would object to the revision too, but is not asked.
	s.say("Plan the login page")
	s.waitFor("Use the code flow with PKCE", planDialog)
	wantGeminiAsked(t, b, 1)
	wantIn(t, b.Last().Text(), "Plan the login page", firstPlan)
	wantIn(t, api.seen()[2], geminiDissent)
	s.approve()
	s.waitFor("Gemini disagrees with the plan", "The page is built.")
	wantIn(t, api.seen()[4], "approved your plan")

	b.Say(testbed.Opinion("The plan fits the code.", `{"agreement":"agree","confidence":"high"}`))
	s.say("Plan the tests")
	s.waitFor("Gemini agrees with the plan", "The plan fits the code.", planDialog)
	if testing.Verbose() {
		t.Log("\n" + s.String())
	}
	if n := len(api.seen()); n != 8 {
		t.Errorf("Claude went on without the user's approval: %d requests", n)
	}
	s.approve()
	s.waitFor("It is tested again.")
	_, approval, _ := strings.Cut(api.seen()[8][strings.LastIndex(api.seen()[8], `"tool_result"`):],
		"approved your plan")
	wantIn(t, approval, "Test it again")
	wantReplayed(t, b, "plan|plan")
}

func TestAPlanWithNoOpinionOnScreen(t *testing.T) {
	t.Parallel()
	b := momentsBed(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Replies(standin.Reply{Text: "Too late.", Delay: time.Hour})
	api := startMessagesAPI(t, slices.Concat(proposes(firstPlan), proposes(revisedPlan)))
	s := claudeOnScreen(t, b, api, append([]string{"--permission-mode", "plan"}, withPlugin...)...)
	s.say("Plan the login page")
	testbed.Eventually(t, "Gemini is asked", func() bool { return len(b.Requests()) > 0 })
	s.press(escapeKey)
	testbed.Eventually(t, "it is cancelled", func() bool {
		return strings.Contains(b.Run("", "status").Stdout, "1 were cancelled")
	})
	wantNotIn(t, s.String(), "No second opinion", "Too late.")

	b.Replies(standin.Fail(400, "INVALID_ARGUMENT", "API key not valid."))
	s.say("Plan it again")
	s.waitFor("The plan was not checked", "API key not valid", planDialog)
}

func TestMomentsWithoutAScreen(t *testing.T) {
	t.Parallel()
	const command = `[{"hooks":[{"type":"command","command":"gemini-consult hook","timeout":180}]}]`
	for name, setUp := range map[string]func(*testbed.Bed) (flags []string){
		"plugin": func(*testbed.Bed) []string { return withPlugin },
		"hook command": func(b *testbed.Bed) []string {
			b.Write(".claude/settings.local.json", fmt.Sprintf(
				`{"hooks":{"UserPromptSubmit":%[1]s,"PreToolUse":%[1]s,"PostToolBatch":%[1]s,"Stop":%[1]s}}`, command))
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := momentsBed(t)
			flags := append(setUp(b), "--allowedTools", "Write")
			claudeSession(t, b, claudeQuestion, flags, claudeTurn{text: "Use OAuth."})
			flags = append(flags, "--continue")
			claudeSession(t, b, complaint, flags, writes(filepath.Join(b.Project, "auth.go"), "package auth\n"),
				claudeTurn{text: "Done."}, claudeTurn{text: "PKCE."})
			wantIn(t, b.Last().Text(), "+package auth", "Use OAuth.")

			// Claude uses no tool, so the opinion waits for Stop. A resumed conversation keeps its memory.
			_, requests := claudeSession(t, b, secondComplaint, flags, claudeTurn{text: "Try again."},
				claudeTurn{text: "PKCE, then."})
			wantGeminiAsked(t, b, 2)
			wantIn(t, b.Last().Text(), secondComplaint, geminiDissent)
			if before, after := strings.Count(requests[0], geminiDissent),
				strings.Count(requests[1], geminiDissent); after != before+1 {
				t.Errorf("Claude had the opinion %d times, and then %d", before, after)
			}
			wantReplayed(t, b, "|stuck|stuck")
		})
	}
}

func TestAScriptsOutputIsLeftAlone(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	b.Setenv("GEMINI_AUTO_HEADLESS=false")
	claudeSession(t, b, claudeQuestion, withPlugin, claudeTurn{text: claudeHedge})
	wantGeminiAsked(t, b, 0)
	wantIn(t, b.Run("", "status").Stdout, "skipped: 1 headless")
}

func TestAScriptsSkippedWorkCheckIsCounted(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	b.Setenv("GEMINI_AUTO_HEADLESS=false")
	claudeSession(t, b, claudeQuestion, append([]string{"--permission-mode", "acceptEdits"}, withPlugin...),
		writes(filepath.Join(b.Project, "auth.go"), "package auth\n"), claudeTurn{text: "Done."})
	wantGeminiAsked(t, b, 0)
	wantIn(t, b.Run("", "status").Stdout, "skipped: 1 headless")
}

// The first release installed one hook, and it passes no folder.
func TestAnOldInstallReadsTheWorktree(t *testing.T) {
	t.Parallel()
	b := momentsBed(t)
	b.Run("", "install")
	b.Write(".claude/settings.local.json", `{"hooks":{"Stop":[{"hooks":[{
		"type":"mcp_tool","server":"gemini-consult","tool":"on_claude_stop","timeout":180,"input":{
		"message":"${last_assistant_message}","stop_hook_active":"${stop_hook_active}",
		"session_id":"${session_id}","transcript_path":"${transcript_path}"}}]}]}}`)
	tree := filepath.Join(b.Project, ".claude", "worktrees", "login")
	claudeSession(t, b, claudeQuestion, []string{"--allowedTools", "Write,EnterWorktree"},
		claudeTurn{tool: "EnterWorktree", input: `{"name":"login"}`},
		writes(filepath.Join(tree, "auth.go"), "package auth // in the worktree\n"), claudeTurn{text: claudeHedge},
		claudeTurn{text: "Use PKCE."})
	wantIn(t, b.Last().Text(), "+++ b/auth.go", "in the worktree")
}

// transcriptRows builds a transcript from the JSON of each row's content, the user's and Claude's by turns.
func transcriptRows(contents ...string) string {
	var rows strings.Builder
	for i, content := range contents {
		fmt.Fprintf(&rows, `{"type":%q,"message":{"content":%s}}`+"\n", []string{"user", "assistant"}[i%2], content)
	}
	return rows.String()
}

func TestEvidenceFollowsTheSettings(t *testing.T) {
	t.Parallel()
	b := momentsBed(t)
	b.Setenv("GEMINI_INCLUDE_HISTORY=false")
	b.Write(filepath.Join(userSettings(b), "gemini-config.json"), `{"auto_evidence":"output"}`)
	secret := "ghp_" + "Zk3vQ8rT1mXc7LpB" + "0aWn5YdHs2JfE9uGi4oK"
	b.Write(".geminiignore", "private.go\n")
	b.Write("untouched.go", "package untouched\n")
	var calls []string
	for file, content := range map[string]string{
		"auth.go": "package auth // " + secret, "private.go": "package private", ".env": "PORT=4711",
		b.Home + "/x.go": "package outside",
	} {
		calls = append(calls, `{"type":"tool_use","name":"Edit","input":{"file_path":`+
			testbed.JSON(b.Write(file, content+"\n"))+`}}`)
	}
	transcript := b.Write(b.Home+"/t.jsonl", transcriptRows(`"Add a login"`, `"An earlier reply"`, `"Go on"`,
		`[`+strings.Join(calls, ",")+`,{"type":"tool_use","id":"1","name":"Bash","input":{"command":"make check"}}]`,
		`[{"type":"tool_result","tool_use_id":"1","is_error":true,"content":"Exit code 1\nFAIL with `+secret+`"}]`))
	c := b.Stdio("--claude-hook")
	reply, diff, guidance, output := "An earlier reply", "+package auth", "Tokens never go", "FAIL with"
	for settings, sent := range map[string][]string{
		`{}`:                          {reply, diff, guidance, output},
		`{"auto_evidence":"changes"}`: {reply, diff, guidance},
		`{"explore":false}`:           {reply, output},
		`{"auto_evidence":"reply"}`:   nil,
	} {
		b.Write("gemini-config.json", settings)
		stopEvent(t, c, "one", transcript, claudeHedge)
		text := b.Last().Text()
		wantNotIn(t, text, secret, "package private", "4711", "package outside", "package untouched")
		for _, piece := range []string{reply, diff, guidance, output} {
			if strings.Contains(text, piece) != slices.Contains(sent, piece) {
				t.Errorf("%s: %q should be sent: %v", settings, piece, slices.Contains(sent, piece))
			}
		}
	}
}

func planEvent(t *testing.T, c *testbed.Client, turn, plan string) autoconsult.Output {
	t.Helper()
	return testbed.Call[autoconsult.Output](c, "on_claude_event", testbed.JSON(map[string]string{
		"event": "PreToolUse", "tool_name": "ExitPlanMode", "session_id": "one", "prompt_id": turn, "plan": plan,
	}))
}

func TestDoubtLeavesTheBudgetToAPlan(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	c := b.Stdio("--claude-hook")
	stopEvent(t, c, "one", "", claudeHedge)
	stopEvent(t, c, "one", "", claudeHedge)
	b.Replies(standin.Fail(400, "INVALID_ARGUMENT", "API key not valid."))
	for turn, plan := range []string{"Fix the typo.", firstPlan, firstPlan} {
		out := planEvent(t, c, fmt.Sprint(turn), plan)
		if (turn == 1) != strings.Contains(out.ToClaude.Reason, "The plan was not checked") {
			t.Errorf("the dialog should tell only of the failure: %+v", out)
		}
	}
	wantIn(t, b.Run("", "status").Stdout, "fired 1, disagreed 1, skipped: 1 cooldown\n",
		"fired 1, disagreed 0, skipped: 1 cooldown, 1 trivial")
}

func TestTheHookCommandSendsAPlanBackOnce(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	event := autoconsult.Event{Name: autoconsult.ToolEvent, Tool: "ExitPlanMode", SessionID: "one", PromptID: "1"}
	event.ToolInput.Plan = firstPlan
	for _, want := range []string{"deny", ""} {
		if out := testbed.Decode[autoconsult.Output](t,
			b.Run(testbed.JSON(event), "hook").Stdout); out.ToClaude.Decision != want {
			t.Errorf("want the decision %q, got %+v", want, out)
		}
	}
	wantIn(t, b.Run("", "status").Stdout, "fired 1, disagreed 1, skipped: 1 revision")
}

func TestAPromptStartsGeminiWithoutAWait(t *testing.T) {
	t.Parallel()
	b := dissentingBed(t)
	b.Replies(standin.Reply{Text: "Too late.", Delay: time.Hour})
	transcript := b.Write(b.Home+"/t.jsonl", transcriptRows(`"Add a login"`, `"Done."`, testbed.JSON(complaint),
		`"Try again."`))
	c := b.Stdio("--claude-hook")
	quiet := func(event, turn, prompt string) {
		t.Helper()
		args := map[string]string{
			"event": event, "session_id": "one", "prompt_id": turn, "prompt": prompt, "transcript_path": transcript,
		}
		if out := testbed.Call[autoconsult.Output](c, "on_claude_event",
			testbed.JSON(args)); out != (autoconsult.Output{}) {
			t.Errorf("%s: got %+v", event, out)
		}
	}
	quiet(autoconsult.PromptEvent, "3", secondComplaint)
	testbed.Eventually(t, "Gemini is asked", func() bool { return len(b.Requests()) > 0 })
	wantIn(t, b.Last().Text(), complaint, secondComplaint, "Try again.")
	quiet(autoconsult.BatchEvent, "3", "")

	// A new turn with no Stop before it follows an Esc.
	quiet(autoconsult.PromptEvent, "4", "Write the docs")
	testbed.Eventually(t, "it is cancelled", func() bool {
		return strings.Contains(b.Run("", "status").Stdout, "1 were cancelled")
	})
}

// BenchmarkQuietHook is what each hook costs Claude Code when it has nothing to do. Before
// each call the transcript grows by a turn, which has a tool's result of 20 KB.
func BenchmarkQuietHook(b *testing.B) {
	reply := strings.Repeat(
		"I changed `Load` so that it returns the **cached** entry if the file is unchanged.\n\n", 49)
	turn := transcriptRows(`"Add a cache"`, `[{"type":"tool_use","id":"1","name":"Edit","input":{"file_path":"a.go"}}]`,
		`[{"tool_use_id":"1","type":"tool_result","content":`+testbed.JSON(strings.Repeat(reply, 5))+`}]`,
		testbed.JSON(reply))
	for _, megabytes := range []int{1, 100} {
		bed := testbed.New(b)
		path := bed.Write(bed.Home+"/t.jsonl", strings.Repeat(turn, megabytes<<20/len(turn)))
		file, err := os.OpenFile(path, os.O_APPEND|os.O_WRONLY, 0)
		testbed.Must(b, err)
		c := bed.Stdio("--claude-hook")
		event := func(name string) string {
			return c.Call("on_claude_event", testbed.JSON(map[string]string{"event": name, "transcript_path": path,
				"prompt": "Add a cache"})).Content[0].Text
		}
		for _, hook := range []struct {
			name string
			call func() string
		}{
			{"prompt", func() string { return event(autoconsult.PromptEvent) }},
			{"batch", func() string { return event(autoconsult.BatchEvent) }},
			{"stop", func() string { return testbed.JSON(stopEvent(b, c, "one", path, reply)) }},
			{"command", func() string {
				return bed.Run(testbed.JSON(autoconsult.Event{Message: reply, TranscriptPath: path}), "hook").Stdout
			}},
		} {
			b.Run(fmt.Sprintf("%dMB/%s", megabytes, hook.name), func(b *testing.B) {
				for b.Loop() {
					_, _ = file.WriteString(turn)
					if out := hook.call(); strings.TrimSpace(out) != "{}" {
						b.Fatal(out)
					}
				}
			})
		}
		testbed.Must(b, file.Close())
	}
}

func TestTheEventsOfAnEarlierReleasesHooksAreAccepted(t *testing.T) {
	t.Parallel()
	c := dissentingBed(t).Stdio("--claude-hook")
	for _, event := range []string{autoconsult.PromptEvent, autoconsult.BatchEvent} {
		result := c.Call("on_claude_event", `{"event":"`+event+`","prompt_id":"1","permission_mode":"plan"}`)
		if result.IsError || result.Content[0].Text != "{}" {
			t.Errorf("%s: got %+v", event, result)
		}
	}
}
