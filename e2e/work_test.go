package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	workFault = "An empty list divides by zero."
	writeMean = "echo 'return total / count' >mean.go"
)

var workDissent = testbed.Opinion(workFault+"\n```go\n// Guard it.\nif count == 0 {\n```",
	`{"agreement":"disagree","confidence":"high","evidence":[{"path":"mean.go","line":1,"quote":"total / count"}]}`)

func runs(command string) claudeTurn {
	return claudeTurn{tool: "Bash", input: testbed.JSON(map[string]string{"command": command})}
}

// answerOnRelease makes Gemini hold its answer until the returned function is called.
func answerOnRelease(t *testing.T, b *testbed.Bed, answer string) (release func()) {
	released := make(chan struct{})
	b.Script(func(*standin.Request) standin.Reply {
		select {
		case <-released:
		case <-t.Context().Done():
		}
		return standin.Reply{Text: answer}
	})
	return func() { close(released) }
}

// waitForWaiters returns once no hook of the bed is left that could wake Claude.
func waitForWaiters(t *testing.T, binary string) {
	t.Helper()
	testbed.Eventually(t, "the waiting hook has ended", func() bool {
		return len(testbed.Processes(t, func(p testbed.Process) bool {
			return strings.Contains(p.Line, binary+" hook --wait")
		})) == 0
	})
}

func TestWorkOnScreen(t *testing.T) {
	t.Parallel()
	b := momentsBed(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Write("mine.go", "the user's earlier work\n")
	api := startMessagesAPI(t, []claudeTurn{
		runs(writeMean + " && git add mean.go && git -c user.name=C -c user.email=c@example.com commit -qm Mean"),
		{text: "The mean is added."}, {text: "It is Tuesday."}, {text: "I have guarded it."},
		runs("echo sum >sum.go"), {text: "The sum is added."},
		runs("echo max >max.go"), {text: "The maximum is added."}, {text: "A fresh start."},
		runs("echo min >min.go"), {text: "The minimum is added."}, {text: "You are welcome."},
		runs("echo mode >mode.go"), {text: "The mode is added."},
	})
	binary := filepath.Join(b.Temp, "gemini-consult")
	testbed.Must(t, os.Symlink(testbed.Binary(t), binary))
	skipOnboarding(b)
	finishProgram(b, b.Project, "", binary, "install")
	s := claudeOnScreen(t, b, api, "--allowedTools", "Bash")
	asked := func() { testbed.Eventually(t, "Gemini is asked", func() bool { return len(b.Requests()) > 0 }) }
	wantTurns := func(want int) {
		t.Helper()
		waitForWaiters(t, binary)
		if got := len(api.seen()); got != want {
			t.Fatalf("Claude took %d turns, want %d", got, want)
		}
	}

	// The prompt is free while Gemini thinks, and Claude is woken later.
	release := answerOnRelease(t, b, workDissent)
	s.say("Add a mean")
	s.waitFor("The mean is added.", "has changed code")
	asked()
	wantIn(t, b.Last().Text(), "Add a mean", "+return total / count", "git add mean.go", "The mean is added.")
	wantNotIn(t, b.Last().Text(), "earlier work")
	s.say("What day is it?")
	s.waitFor("It is Tuesday.")
	release()
	s.waitFor("Gemini disagrees with Claude's work", workFault, "I have guarded it.")
	wantIn(t, api.seen()[3], `// Guard it.\n> if count == 0 {`)
	wantNotIn(t, s.String(), "check this against the code")
	wantTurns(4)

	// Agreement is silent.
	b.Say(testbed.Opinion("It is fine.", `{"agreement":"agree","confidence":"high"}`))
	s.say("Add a sum")
	s.waitFor("The sum is added.")
	asked()
	wantTurns(6)
	wantNotIn(t, s.String(), "Gemini agrees", "It is fine.")
	if n := strings.Count(s.String(), "Gemini disagrees"); n != 1 {
		t.Errorf("the verdict shows %d times", n)
	}
	if testing.Verbose() {
		t.Log("\n" + s.String())
	}

	// A cleared conversation is not woken.
	release = answerOnRelease(t, b, workDissent)
	s.say("Add a maximum")
	s.waitFor("The maximum is added.")
	asked()
	s.say("/clear")
	wantTurns(8)
	release()
	s.say("Start afresh")
	s.waitFor("A fresh start.")
	wantNotIn(t, api.seen()[8]+s.String(), workFault)

	// A broken key is reported at the next prompt.
	b.Replies(standin.Fail(400, "INVALID_ARGUMENT", "API key not valid."))
	s.say("Add a minimum")
	s.waitFor("The minimum is added.")
	asked()
	wantTurns(11)
	s.say("Thank you")
	s.waitFor("No second opinion", "You are welcome.")

	// A binary that exits with 2, as after a panic, wakes nobody.
	testbed.Must(t, os.Remove(binary))
	testbed.Must(t, os.WriteFile(binary, []byte("#!/bin/sh\ntouch \"$0.ran\"; echo panic >&2; exit 2\n"), 0o700))
	s.say("Add a mode")
	s.waitFor("The mode is added.")
	testbed.Eventually(t, "the broken binary has run", func() bool { return os.Remove(binary+".ran") == nil })
	time.Sleep(time.Second) // a wake-up would take less
	wantTurns(14)
}

func TestWorkUnderAScript(t *testing.T) {
	t.Parallel()
	b := momentsBed(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Say(workDissent)
	_, requests := claudeSession(t, b, "Add a mean", append([]string{"--allowedTools", "Bash"}, withPlugin...),
		runs(writeMean), claudeTurn{text: "Done."}, claudeTurn{text: "Guarded."})
	wantIn(t, b.Last().Text(), "+return total / count", writeMean)
	wantIn(t, requests[2], workFault)
}

// hookTurn sends one turn's events to the hook command, each to a new process, and returns the answer to Stop.
func hookTurn(b *testbed.Bed, client, content string) autoconsult.Output {
	e := autoconsult.Event{Name: autoconsult.PromptEvent, SessionID: "one", Dir: b.Project, Prompt: "Add a mean"}
	b.Run(testbed.JSON(e), "hook", "--client", client)
	b.Write("mean.go", content)
	e.Name, e.Message = autoconsult.StopEvent, "Done."
	return testbed.Decode[autoconsult.Output](b.T, b.Run(testbed.JSON(e), "hook", "--client", client).Stdout)
}

func TestWorkStandsDownOnAFreeKey(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"api", "cli"} {
		b := momentsBed(t)
		b.Setenv("GEMINI_ENGINE=" + engine)
		b.Say(workDissent)
		wantIn(t, hookTurn(b, "claude", "return total / count\n").ToClaude.Text, workFault)
		b.Replies(standin.DailyQuota())
		b.Run("", "ask", "Is it spent?")
		b.Say(workDissent)
		wantIn(t, hookTurn(b, "claude", "two\n").ToUser, "free key")
		wantNotIn(t, hookTurn(b, "claude", "three\n").ToUser, "free key")
		wantGeminiAsked(t, b, 0)
		wantIn(t, b.Run("", "status").Stdout, "work", "fired 1, disagreed 1, skipped: 2 free_key")
	}
}

// BenchmarkSnapshots is what the hooks add to a prompt, and to a stop after an edit, as the repository grows.
func BenchmarkSnapshots(b *testing.B) {
	for _, files := range []int{1000, 10_000, 30_000} {
		bed := testbed.New(b)
		bed.Setenv("GEMINI_ENGINE=api", "GEMINI_AUTO_COOLDOWN=3600")
		for i := range files {
			bed.Write(fmt.Sprintf("p%d/f%d.go", i/50, i), fmt.Sprintf("package p // %d\n", i))
		}
		time.Sleep(time.Second) // git reads every file that is as new as its index
		bed.Git("init")
		bed.Git("add", ".")
		bed.Git("commit", "-qm", "Start")
		c := bed.Stdio("--claude-hook")
		for name, send := range map[string]func(event string){
			"server": func(event string) {
				c.Call("on_claude_event", testbed.JSON(map[string]string{
					"event": event, "session_id": "s", "cwd": bed.Project, "prompt": "Add a cache",
					"background": "true",
				}))
			},
			"command": func(event string) {
				e := autoconsult.Event{Name: event, SessionID: "s", Dir: bed.Project, Prompt: "Add a cache"}
				bed.Run(testbed.JSON(e), "hook", "--client", "codex")
			},
		} {
			b.Run(fmt.Sprintf("%d/%s", files, name), func(b *testing.B) {
				var atPrompt, atStop time.Duration
				for i := 0; b.Loop(); i++ {
					started := time.Now()
					send(autoconsult.PromptEvent)
					atPrompt += time.Since(started)
					bed.Write(fmt.Sprintf("p%d/f%d.go", i/50, i), fmt.Sprintln("package", name))
					started = time.Now()
					send(autoconsult.StopEvent)
					atStop += time.Since(started)
				}
				b.ReportMetric(float64(atPrompt.Milliseconds())/float64(b.N), "ms/prompt")
				b.ReportMetric(float64(atStop.Milliseconds())/float64(b.N), "ms/stop")
			})
		}
	}
}
