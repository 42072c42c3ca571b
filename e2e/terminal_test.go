//go:build !windows

package e2e

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// A console is the program on a terminal of 60 columns and 10 rows, which answers no query.
type console struct {
	*testbed.Emulator
	t        *testing.T
	keyboard *os.File
	// wait returns the text once the program has ended.
	wait func() string
}

func onTerminal(b *testbed.Bed, t *testing.T, args ...string) *console {
	cmd := b.Command(args...)
	keyboard, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 60, Rows: 10})
	testbed.Must(t, err)
	c := &console{Emulator: testbed.NewEmulator(60, 10), t: t, keyboard: keyboard}
	drained := make(chan struct{})
	go func() {
		_, _ = io.Copy(c, keyboard) // it ends with an error when the program does
		close(drained)
	}()
	c.wait = func() string {
		_ = cmd.Wait()
		<-drained
		_ = keyboard.Close()
		return c.Text()
	}
	return c
}

func (c *console) see(text string) {
	c.t.Helper()
	testbed.Eventually(c.t, "the terminal shows "+text, func() bool { return strings.Contains(c.Text(), text) })
}

func (c *console) press(keys string) {
	_, err := c.keyboard.WriteString(keys)
	testbed.Must(c.t, err)
}

func TestAnAnswerStreamsToATerminal(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("TERM=xterm")
	var pieces []string
	for i := range 20 {
		pieces = append(pieces, fmt.Sprintf("Point **%d** holds.\n\n", i))
	}
	ending := []string{"Done\x1b", "]0;title\a.\n\n``", "`json\n{\"agree",
		"ment\":\"agree\",\"confidence\":\"high\"}\n```"}
	const gap = 20 * time.Millisecond
	b.Replies(standin.Reply{Pieces: pieces[:15], Gap: gap, Cut: true},
		standin.Reply{Pieces: append(pieces, ending...), Gap: gap})
	c := onTerminal(b, t, "ask", "Why?", "--position", "Because.")
	want := strings.ReplaceAll(strings.Join(pieces, ""), "**", "") +
		"Done.\n\nAgreement:      agree\nConfidence:     high\n"
	summary, ok := strings.CutPrefix(c.wait(), want)
	footer := regexp.MustCompile(`^gemini\S+ · [\d.]+ s · 2 API calls · \d+ tokens in, \d+ out · c_\w+$`)
	if !ok || !footer.MatchString(strings.ReplaceAll(summary, "\n", " · ")) {
		t.Errorf("the terminal shows:\n%s", c.Text())
	}
	wantNotIn(t, c.Raw(), "\x1b]", `"agree`, "```")

	b.Setenv("NO_COLOR=1")
	c = onTerminal(b, t, "history", "show", "last")
	wantIn(t, c.wait(), "│ Point **19** holds.", "• Agreement: agree")
	if regexp.MustCompile(`\x1b\[[\d;]*m`).MatchString(c.Raw()) {
		t.Errorf("there is colour in %q", c.Raw())
	}
}

func TestCtrlCKeepsWhatCame(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Replies(standin.Reply{Pieces: []string{"An unfinished paragraph", "never"}, Gap: time.Hour})
	c := onTerminal(b, t, "ask", "Why?")
	c.see("An unfinished paragraph")
	c.press("typed ahead\r\r")
	c.press("\x03")
	shown := c.wait()
	if !strings.HasPrefix(shown, "An unfinished paragraph\n") || strings.Count(shown, "unfinished") != 1 {
		t.Errorf("the terminal shows:\n%s", shown)
	}
	wantNotIn(t, c.Raw(), "typed ahead")
}

func TestABlindAnswerStreamsAboveItsComparison(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Replies(standin.Reply{Text: "Mine."}, standin.Reply{Pieces: []string{"Yours too.", "never"}, Gap: time.Hour})
	c := onTerminal(b, t, "ask", "Why?", "--blind", "--position", "Because.")
	c.see("Yours too.")
	wantIn(t, c.Text(), "Mine.\n\nCompared with the position\n\nYours too.")
	c.press("\x03")
	c.wait()
}

func TestChat(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Write("crash.log", "THE-LOG\n")
	b.Replies(standin.Reply{Text: "First answer."}, standin.Reply{Pieces: []string{"Half", "never"}, Gap: time.Hour},
		standin.Reply{Text: "Third answer."})
	c := onTerminal(b, t, "chat", "-m", "pro", "-f", "crash.log")
	prompted := func() {
		t.Helper()
		testbed.Eventually(t, "there is a prompt", func() bool { return strings.HasSuffix(c.Text(), "\n>") })
	}
	prompted()
	c.press("is this\x01What \x05: \x1b[200~one\r\ntwo\x1b[201~\r")
	c.see("First answer.")
	wantIn(t, b.Last().Text(), "What is this: one\ntwo")
	prompted()
	c.press("Stop me\r")
	c.see("Half")
	c.press("\x03")
	prompted()
	c.press("\x1b[A later\r")
	c.see("Third answer.")
	prompted()
	c.press("\x04")
	wantIn(t, c.wait(), "Half")
	wantIn(t, b.Last().Text(), "THE-LOG", "First answer.", "Stop me later")
	wantIn(t, b.Last().Model, "pro")
	if n := len(b.Requests()); n != 3 {
		t.Errorf("%d requests", n)
	}
}

func TestAPasteDuringAnAnswerIsOneWholeQuestion(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api")
	b.Replies(standin.Reply{Pieces: []string{"Half", " and the rest."}, Gap: time.Second},
		standin.Reply{Text: "Second answer."})
	c := onTerminal(b, t, "chat")
	c.see(">")
	c.press("First\r")
	c.see("Half")
	long := strings.Repeat("word ", 2000) + "end"
	c.press("\x1b[200~" + long + "\rtwo\x1b[201~\r")
	c.see("Second answer.")
	c.press("exit\r")
	c.wait()
	wantIn(t, b.Last().Text(), long+"\ntwo")
}

func TestAConversationThatIsNotLoggedIsNeverWritten(t *testing.T) {
	t.Parallel()
	b := testbed.New(t)
	b.Setenv("GEMINI_ENGINE=api", "GEMINI_LOG_CONSULTATIONS=false")
	b.Run("", "ask", "--thread", "kept", "IN-A-THREAD")
	answered(t, b.Stdio(), `{"query":"UNLOGGED-1"}`)

	chat := b.Command("chat")
	stdin, err := chat.StdinPipe()
	testbed.Must(t, err)
	testbed.Must(t, chat.Start())
	_, err = io.WriteString(stdin, "UNLOGGED-2\nUNLOGGED-3\n")
	testbed.Must(t, err)
	testbed.Eventually(t, "the chat goes on", func() bool { return b.Calls() == 4 })
	wantIn(t, b.Last().Text(), "UNLOGGED-2", "UNLOGGED-3")
	testbed.Must(t, chat.Process.Kill())
	_ = chat.Wait()

	if files := filesHolding(b, "UNLOGGED-"); len(files) > 0 {
		t.Errorf("text is in %q", files)
	}
	wantIn(t, b.Run("", "history", "list").Stdout, "IN-A-THREAD")
}
