package bench

import (
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// A slow model takes 10 s: it starts to write after firstText, and streams the rest.
const (
	modelTime = 10 * time.Second
	firstText = 2 * time.Second
)

func slowReply(block string) standin.Reply {
	pieces := append([]string{answer + " "}, slices.Repeat([]string{"More follows. "}, 15)...)
	pieces = append(pieces, testbed.Opinion("", block))
	return standin.Reply{Delay: firstText, Pieces: pieces, Gap: (modelTime - firstText) / time.Duration(len(pieces)-1)}
}

func engines() []string { return []string{"cli", "api"} }

// BenchmarkWaits measures what people wait for when the model is slow.
func BenchmarkWaits(b *testing.B) {
	table("Engine", "`ask`: first text", "`ask`: all", "Claude held: `doubt`", "`plan`",
		"`stuck`, at the prompt", "`stuck`, at Stop after 15 s of work")
	for _, engine := range engines() {
		slowBed := func() *testbed.Bed {
			bed := newBed(b)
			bed.Setenv("GEMINI_ENGINE=" + engine)
			bed.Replies(slowReply(agrees))
			return bed
		}
		first, all := onTerminal(b, slowBed())
		atPrompt, atStop := heldWhenStuck(b, slowBed())
		doubt := heldBy(b, slowBed(), "on_claude_stop", map[string]string{
			"message": "I'm not sure why it fails. I suspect the pool, but it might be the cache.",
		})
		plan := heldBy(b, slowBed(), "on_claude_event", map[string]string{
			"event": "PreToolUse", "tool_name": "ExitPlanMode",
			"plan": strings.Repeat("1. Move the cache into `store.go`, and lock it in `Load`.\n", 30),
		})
		row(engine, ms(first), ms(all), ms(doubt), ms(plan), ms(atPrompt), ms(atStop))
	}
}

func onTerminal(b *testing.B, bed *testbed.Bed) (first, all time.Duration) {
	cmd := bed.Command("ask", "Ready?")
	started := time.Now()
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 80, Rows: 24})
	testbed.Must(b, err)
	defer terminal.Close()
	for seen := ""; !strings.Contains(seen, "short"); {
		buffer := make([]byte, 4096)
		n, err := terminal.Read(buffer)
		testbed.Must(b, err)
		seen += string(buffer[:n])
	}
	first = time.Since(started)
	_, _ = io.Copy(io.Discard, terminal) // it ends with an error when the program does
	testbed.Must(b, cmd.Wait())
	return first, time.Since(started)
}

// heldBy times a hook that consults, on a server that has not done so before.
func heldBy(b *testing.B, bed *testbed.Bed, tool string, event map[string]string) time.Duration {
	c := bed.Stdio("--claude-hook")
	defer c.Close()
	event["session_id"], event["prompt_id"] = "s", "p"
	held := timed(func() { c.Call(tool, testbed.JSON(event)) })
	if bed.Calls() != 1 {
		b.Errorf("%s made %d calls", tool, bed.Calls())
	}
	return held
}

func heldWhenStuck(b *testing.B, bed *testbed.Bed) (atPrompt, atStop time.Duration) {
	const complaint = "That didn't work, it still fails with the same error."
	turn := func(prompt string) string {
		return `{"type":"user","message":{"content":` + testbed.JSON(prompt) + "}}\n" +
			`{"type":"assistant","message":{"stop_reason":"end_turn","content":[{"type":"text","text":"Done."}]}}` +
			"\n"
	}
	transcript := bed.Write(filepath.Join(bed.Home, "t.jsonl"), turn("Add a cache.")+turn(complaint))
	event := map[string]string{
		"session_id": "s", "prompt_id": "p", "transcript_path": transcript, "event": "UserPromptSubmit",
		"prompt": complaint,
	}
	c := bed.Stdio("--claude-hook")
	defer c.Close()
	atPrompt = timed(func() { c.Call("on_claude_event", testbed.JSON(event)) })
	time.Sleep(15 * time.Second)
	bed.Write(transcript, turn("Add a cache.")+turn(complaint)+turn(complaint))
	event["event"], event["message"] = "Stop", "Done."
	var reply testbed.ToolResult
	atStop = timed(func() { reply = c.Call("on_claude_stop", testbed.JSON(event)) })
	if bed.Calls() != 1 || !strings.Contains(string(reply.StructuredContent), "Gemini") {
		b.Errorf("stuck made %d calls, and gave %s", bed.Calls(), reply.StructuredContent)
	}
	return atPrompt, atStop
}

// BenchmarkPanel compares three slow models with one.
func BenchmarkPanel(b *testing.B) {
	table("Engine", "One model", "A panel of three, and its comparison")
	for _, engine := range engines() {
		bed := newBed(b)
		bed.Setenv("GEMINI_ENGINE="+engine, "GEMINI_RATE_LIMIT")
		bed.Replies(slowReply(agrees))
		cells := []string{engine}
		for _, models := range []string{"flash", "flash,pro,flash-lite"} {
			cells = append(cells, ms(timed(func() {
				check(b, subject{name: "panel"}, bed.Run("", "ask", "-m", models, "Ready?").Stdout)
			})))
		}
		row(cells...)
	}
}

// spent returns the API calls and bytes that do cost.
func spent(bed *testbed.Bed, script standin.Script, do func()) string {
	var calls, bytes atomic.Int64
	bed.Script(func(r *standin.Request) standin.Reply {
		calls.Add(1)
		bytes.Add(int64(len(r.Body)))
		return script(r)
	})
	do()
	return fmt.Sprintf("%d, %.1f KB", calls.Load(), float64(bytes.Load())/1000)
}

// BenchmarkSpending counts the API calls and bytes of what people do twice.
func BenchmarkSpending(b *testing.B) {
	table("Engine", "Three rounds of reading", "The same, with a 503 on the last call", "A question on 20 KB",
		"Its follow-up",
		"A review of 25 files", "The same again", "After a change to one file")
	for _, engine := range engines() {
		bed := newBed(b)
		bed.Setenv("GEMINI_ENGINE=" + engine)
		writeChange(b, bed, 25, 8_000)
		bed.Write("big.go", question(b, 20_000))
		bed.Write(".gitignore", "big.go\n")
		run := func(args ...string) func() {
			return func() { check(b, subject{name: args[0]}, bed.Run("", args...).Stdout) }
		}
		opinion := func(*standin.Request) standin.Reply { return standin.Reply{Text: testbed.Opinion(answer, agrees)} }
		findings := func(*standin.Request) standin.Reply { return standin.Reply{Text: testbed.Opinion("", noFindings)} }
		row(engine,
			spent(bed, reader(false), run("ask", "Why?")), spent(bed, reader(true), run("ask", "Why?")),
			spent(bed, opinion, run("ask", "-f", "big.go", "Why?")), spent(bed, opinion, run("ask", "-c", "And then?")),
			spent(bed, findings, run("review")), spent(bed, findings, run("review")),
			spent(bed, findings, func() {
				bed.Write("file0.go", question(b, 8_100))
				run("review")()
			}))
	}
}

// reader reads three files and answers. If it fails, the first try at its answer meets a 503.
func reader(fails bool) standin.Script {
	return func(r *standin.Request) standin.Reply {
		switch done := len(r.ToolResults()); {
		case done < 3:
			tools := r.Tools()
			name := tools[slices.IndexFunc(tools, func(tool string) bool {
				return strings.HasSuffix(tool, "read_file")
			})]
			return standin.Reply{
				Calls: []standin.Call{{Name: name, Args: fmt.Appendf(nil, `{"path":"file%d.go"}`, done)}},
			}
		case fails:
			fails = false
			return standin.Fail(503, "UNAVAILABLE", "Overloaded.")
		}
		return standin.Reply{Text: testbed.Opinion(answer, agrees)}
	}
}

// writeChange makes a repository with uncommitted files of real code.
func writeChange(b *testing.B, bed *testbed.Bed, files, bytesEach int) {
	bed.Git("init")
	bed.Git("commit", "--allow-empty", "-m", "Start")
	code := strings.ReplaceAll(question(b, files*bytesEach), "generated", "made")
	for i := range files {
		bed.Write(fmt.Sprintf("file%d.go", i), strings.ToValidUTF8(code[len(code)*i/files:len(code)*(i+1)/files], ""))
	}
}
