//go:build !windows

package e2e

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func apiBed(t *testing.T) *testbed.Bed {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	return b
}

func TestAuthDoesNotEchoTheKey(t *testing.T) {
	b := apiBed(t)
	c := onTerminal(b, t, "auth")
	c.see("Paste it here")
	c.press("typed-key\r")
	wantIn(t, c.wait(), "The key works")
	wantNotIn(t, c.Raw(), "typed-key")
	wantIn(t, readFile(t, filepath.Join(b.Home, ".gemini", ".env")), "GEMINI_API_KEY=typed-key\n")
}

func TestInstallsNoticeFitsTheTerminal(t *testing.T) {
	c := onTerminal(apiBed(t), t, "install", "--dry-run")
	c.wait()
	notice := regexp.MustCompile(`(?s)When Claude.*checks the\s+set-up`).FindString(c.Raw())
	if notice == "" || regexp.MustCompile(`[^\r\n]{61}`).MatchString(notice) {
		t.Errorf("on 60 columns:\n%s", c.Raw())
	}
}

func TestUsageBooksEachModelsOwnCalls(t *testing.T) {
	b := apiBed(t)
	b.Script(func(request *standin.Request) standin.Reply {
		if request.Model == "gemini-3-spent" {
			return standin.DailyQuota()
		}
		return standin.Reply{Raw: &standin.Raw{Status: 200, ContentType: "text/event-stream", Body: `data: {` +
			`"candidates":[{"content":{"parts":[{"text":"Yes."}]},"finishReason":"STOP"}],` +
			`"usageMetadata":{"promptTokenCount":10,"candidatesTokenCount":940,"thoughtsTokenCount":4800}}` + "\n\n"}}
	})
	b.Run("", "ask", "q", "-m", "gemini-3-a,gemini-3-b")
	b.Setenv("GEMINI_FALLBACK_MODEL=gemini-3-b")
	out := b.Run("", "ask", "q", "-m", "gemini-3-spent")
	wantIn(t, out.Stderr, "10 tokens in, 940 out, 4800 thinking")

	type period struct {
		Total    llm.Usage
		ByModel  map[string]llm.Usage `json:"by_model"`
		BySource map[string]llm.Usage `json:"by_source"`
	}
	got := testbed.Decode[struct{ Today, Month period }](t, b.Run("", "usage", "--json").Stdout).Month
	two := llm.Usage{APICalls: 2, InputTokens: 20, OutputTokens: 1880, ThoughtTokens: 9600}
	if got.ByModel["gemini-3-a"] != two || got.ByModel["gemini-3-b"] != two || got.BySource["asked"] != got.Total ||
		got.ByModel["gemini-3-spent"].APICalls != 1 || got.Total.APICalls != b.Calls() {
		t.Errorf("%d calls gave %+v", b.Calls(), got)
	}
	wantIn(t, b.Run("", "usage").Stdout, "TODAY", "THIS MONTH", " 9600\n", "gemini-3-spent: 0 of 20 calls left today")
}

func TestAskPassesOverASilentSocket(t *testing.T) {
	b := apiBed(t)
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	testbed.Must(t, err)
	ours, theirs := os.NewFile(uintptr(ends[0]), "ours"), os.NewFile(uintptr(ends[1]), "theirs")
	defer ours.Close()
	defer theirs.Close()
	ask := func() string {
		cmd := b.Command("ask", "Why?")
		cmd.Stdin = theirs
		output, err := cmd.CombinedOutput()
		testbed.Must(t, err)
		return string(output)
	}
	wantIn(t, ask(), "The stand-in agrees.", "nothing came on stdin")

	// Input that has begun is read to its end, however long that takes.
	_, err = ours.WriteString("EARLY ")
	testbed.Must(t, err)
	time.AfterFunc(2*time.Second, func() {
		_, _ = ours.WriteString("LATE")
		_ = syscall.Shutdown(ends[0], syscall.SHUT_WR)
	})
	wantNotIn(t, ask(), "nothing came")
	wantIn(t, b.Last().Text(), "EARLY LATE")
}

func TestAskWaitsForASlowPipe(t *testing.T) {
	b := apiBed(t)
	cmd := b.Command("ask", "Why?")
	stdin, err := cmd.StdinPipe()
	testbed.Must(t, err)
	stderr := testbed.NewEmulator(200, 10)
	cmd.Stderr = stderr
	testbed.Must(t, cmd.Start())
	testbed.Eventually(t, "it waits", func() bool { return strings.Contains(stderr.Text(), "still reading") })
	_, err = io.WriteString(stdin, "SLOW-INPUT")
	testbed.Must(t, err)
	testbed.Must(t, stdin.Close())
	testbed.Must(t, cmd.Wait())
	wantIn(t, b.Last().Text(), "SLOW-INPUT")
}

func TestClaudeCodesBashToolCanAskWithAHereDocument(t *testing.T) {
	b := apiBed(t)
	command := "gemini-consult ask \"$(cat <<'END'\nIs this safe?\nEND\n)\""
	api := startMessagesAPI(t, []claudeTurn{
		{tool: "Bash", input: `{"command":` + testbed.JSON(command) + `}`}, {text: "Done."},
	})
	claudeCode(t, b, api, "-p", "Ask Gemini.", "--allowedTools", "Bash", "--permission-mode", "acceptEdits")
	wantIn(t, api.seen()[1], "The stand-in agrees.")
}

func TestChatRecallsEarlierChats(t *testing.T) {
	b := apiBed(t)
	c := onTerminal(b, t, "chat")
	c.see(">")
	c.press("/file missing.go\r/mdl pro\rone\ntwo\x1b\rthree " + githubToken + "\r/exit\r")
	wantIn(t, c.wait(), "missing.go", "is not a command", "The stand-in agrees.")
	wantIn(t, b.Last().Text(), "one\ntwo\nthree ")
	if b.Calls() != 1 {
		t.Errorf("%d calls", b.Calls())
	}
	recalled := func() string {
		c := onTerminal(b, t, "chat")
		c.see(">")
		c.press("\x1b[A END")
		c.see("END")
		shown := c.Text()
		c.press("\x03\x04")
		c.wait()
		return shown
	}
	shown := recalled()
	wantIn(t, shown, "> one\ntwo\nthree ")
	wantNotIn(t, shown, githubToken)
	b.Setenv("GEMINI_LOG_CONSULTATIONS=false")
	wantNotIn(t, recalled(), "three")
	b.Setenv("GEMINI_LOG_CONSULTATIONS")
	b.Run("", "history", "clear", "--all")
	wantNotIn(t, recalled(), "three")
}

func TestAPanelsAnswersCanBeRead(t *testing.T) {
	b := apiBed(t)
	b.Script(func(request *standin.Request) standin.Reply {
		if strings.Contains(request.Text(), "Answer A") {
			return standin.Reply{Text: "They differ."}
		}
		return standin.Reply{Text: "First.\n\nSaid by " + request.Model + ".\n\n```go\nopen fence"}
	})
	args := []string{"ask", "q", "-m", "gemini-3-a,gemini-3-b", "--comparison-mode=false"}
	answers := []string{"Said by gemini-3-a.", "Said by gemini-3-b."}
	shown := onTerminal(b, t, args...).wait()
	wantIn(t, shown, append(answers, "\nComparison\n\nThey differ.")...)
	wantIn(t, b.Run("", "history", "show", "last").Stdout, answers...)
	piped := b.Run("", args...)
	wantIn(t, piped.Stderr, answers...)
	if piped.Stdout != "They differ.\n" {
		t.Errorf("the pipe got %q", piped.Stdout)
	}
}

func TestEveryHelpFitsEightyColumns(t *testing.T) {
	b := apiBed(t)
	listed := regexp.MustCompile(`(?m)^  ([a-z]+): `)
	var check func(command ...string) string
	check = func(command ...string) string {
		help := b.Run("", append(command, "--help")...).Stdout
		wantIn(t, help, "\nUSAGE\n  "+strings.Join(append([]string{"gemini-consult"}, command...), " "))
		for line := range strings.SplitSeq(help, "\n") {
			if utf8.RuneCountInString(line) > 80 {
				t.Errorf("%q has the long line %q", command, line)
			}
		}
		for _, sub := range listed.FindAllStringSubmatch(help, -1) {
			check(append(command, sub[1])...)
		}
		return help
	}
	first := listed.FindAllString(check(), 4)
	if got := strings.Join(first, ""); got != "  ask:   review:   chat:   install: " {
		t.Errorf("the first commands are %q", got)
	}
}
