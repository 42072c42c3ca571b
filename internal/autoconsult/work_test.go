package autoconsult

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/workspace"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	faulty     = "return total / count\n"
	faultQuote = `{"path":"a.go","line":1,"quote":"return total / count"}`
	noCooldown = "GEMINI_AUTO_COOLDOWN=0"
)

func finding(agreement, confidence string, quotes ...string) string {
	return testbed.Opinion("It divides by zero.", fmt.Sprintf(`{"agreement":%q,"confidence":%q,"evidence":[%s]}`,
		agreement, confidence, strings.Join(quotes, ",")))
}

// event is one of the current turn, as today's hooks send it.
func (s *chat) event(name string) Event {
	return Event{Name: name, SessionID: "session", PromptID: fmt.Sprint(s.prompts), Recorded: true}
}

// turn sends a prompt, writes pairs of a file and its content, and stops. It returns what the user was told.
func (s *chat) turn(prompt, reply string, files ...string) string {
	s.prompts++
	start, stop := s.event(PromptEvent), s.event(StopEvent)
	start.Prompt, stop.Message = prompt, reply
	told := s.handle(start).ToUser
	s.project.Write(files...)
	return told + s.handle(stop).ToUser
}

// woken returns the text with which the last turn wakes Claude.
func (s *chat) woken() string { return Wait(s.t.Context(), s.event(StopEvent)) }

// heldEngine gives its answer once release is called.
func heldEngine(answer string) (_ *testbed.Engine, release func()) {
	released := make(chan struct{})
	return &testbed.Engine{Reply: func(ctx context.Context, _ testbed.Sent) (llm.Reply, error) {
		select {
		case <-released:
			return llm.Reply{Text: answer}, nil
		case <-ctx.Done():
			return llm.Reply{}, context.Cause(ctx)
		}
	}}, func() { close(released) }
}

func TestWorkWakesOnlyForASureAndProvenFault(t *testing.T) {
	const invented = `{"path":"a.go","quote":"return nothing at all"}`
	for answer, wakes := range map[string]bool{
		finding("disagree", "high", faultQuote):                                         true,
		finding("disagree", "high", faultQuote, invented):                               true,
		finding("disagree", "high", `{"path":"a.go","quote":"if count == 0 { return"}`): true, // a deleted line
		finding("disagree", "high", invented):                                           false,
		finding("disagree", "high"):                                                     false,
		finding("disagree", "medium", faultQuote):                                       false,
		finding("partial", "high", faultQuote):                                          false,
		finding("agree", "high", faultQuote):                                            false,
	} {
		s := newChat(t, testbed.Saying(answer))
		s.project.Write("a.go", "if count == 0 { return 0 }\n").Commit("first")
		if told := s.turn("Add an average", "Done.", "a.go", faulty); !strings.Contains(told, "has changed code") {
			t.Errorf("the first notice was %q", told)
		}
		if got := s.woken(); strings.Contains(got, "> It divides by zero.") != wakes {
			t.Errorf("%s: Claude got %q", answer, got)
		}
		if told := s.turn("Thanks", "Welcome."); (told != "") != wakes || strings.Count(told, "Gemini disagrees") > 1 {
			t.Errorf("%s: the user was told %q", answer, told)
		}
	}
}

func TestALateOpinionIsDropped(t *testing.T) {
	for name, tt := range map[string]struct {
		meanwhile func(*chat)
		wakes     bool
	}{
		"the code was changed": {func(s *chat) { s.project.Write("a.go", "return 0\n") }, false},
		"the code has moved":   {func(s *chat) { s.project.Write("a.go", "// Average.\n"+faulty) }, true},
		"the toggle went off":  {func(s *chat) { _, _ = s.Workspace.SetAutoConsult(s.t.Context(), new(false)) }, false},
		"/clear": {
			func(s *chat) { s.Handle(s.t.Context(), Event{Name: "SessionStart", SessionID: "new"}) }, false,
		},
	} {
		engine, release := heldEngine(finding("disagree", "high", faultQuote))
		s := newChat(t, engine)
		s.turn("Add an average", "Done.", "a.go", faulty)
		testbed.Eventually(t, "Gemini is asked", func() bool { return len(engine.Sent()) > 0 })
		tt.meanwhile(s)
		release()
		if got := s.woken(); (got != "") != tt.wakes {
			t.Errorf("%s: Claude got %q", name, got)
		}
	}
}

func TestAPromptHasAtMostOneWakeUp(t *testing.T) {
	engine := testbed.Saying(finding("disagree", "high", faultQuote))
	s := newChat(t, engine, noCooldown)
	s.turn("Add an average", "Done.", "a.go", faulty)
	opinion := s.woken()
	s.turn("<task-notification>"+opinion, unsure, "b.go", "the fix\n")
	if again := s.woken(); opinion == "" || again != "" || len(engine.Sent()) != 1 {
		t.Errorf("Claude got %q, and then %q", opinion, again)
	}
	s.turn("Add a sum", "Done.", "c.go", "the sum\n")
	s.woken()
	if sent := engine.Last().Text; !strings.Contains(sent, "+the fix") || strings.Contains(sent, "+"+faulty) {
		t.Errorf("the next check should cover the fix, and not what was checked:\n%s", sent)
	}
	resumed := Event{Name: PromptEvent, SessionID: "another", Prompt: "<task-notification>" + opinion, Recorded: true}
	if out := s.Handle(t.Context(), resumed); out.Decision != "block" {
		t.Errorf("another conversation got %+v", out)
	}
}

func TestASkippedTurnIsCoveredAndWorkStarvesNothing(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	calls := func(want int, prompt, reply string, files ...string) {
		t.Helper()
		s.turn(prompt, reply, files...)
		if s.woken(); len(engine.Sent()) != want {
			t.Fatalf("%s: %d consultations, want %d", prompt, len(engine.Sent()), want)
		}
	}
	calls(0, "Write notes", "Done.", "notes.md", "prose\n")
	calls(1, "Add one", "Done.", "a.go", "first\n")
	calls(1, "Add two", "Done.", "b.go", "second\n")
	calls(2, "Add three", unsure, "c.go", "third\n")
	s.project.Write("user.go", "the user's own\n")
	s.Settings.AutoCooldown.Value = 0
	calls(3, "Add four", "Done.", "d.go", "fourth\n")
	for line, want := range map[string]bool{"+first": false, "+second": true, "+third": true, "user's own\n": false} {
		if strings.Contains(engine.Last().Text, line) != want {
			t.Errorf("%q should be sent: %v", line, want)
		}
	}
	for i := range 5 {
		calls(min(4+i, 6), "Add more", "Done.", "e.go", fmt.Sprintln(i))
	}
	calls(7, "Is it safe?", unsure)
}

func TestTheEditsOfAFailedCheckGoWithTheNext(t *testing.T) {
	engine := &testbed.Engine{Reply: func(context.Context, testbed.Sent) (llm.Reply, error) {
		return llm.Reply{}, fault.New(fault.Rejected, "it failed", "")
	}}
	s := newChat(t, engine, "GEMINI_AUTO_COOLDOWN=0")
	for _, name := range []string{"first", "second"} {
		s.turn("Add one more", "Done.", name+".go", name+"\n")
		s.woken()
	}
	if sent := engine.Last().Text; !strings.Contains(sent, "+first") || !strings.Contains(sent, "+second") {
		t.Errorf("sent %s", sent)
	}
}

func TestStuckFiresAgainWithoutATranscript(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine, "GEMINI_AUTO_COOLDOWN=0", "GEMINI_AUTO_MOMENTS=stuck")
	for i := range 4 {
		s.turn("It is still broken, same error", "Done.", "a.go", fmt.Sprintln(i))
		s.woken()
	}
	if n := len(engine.Sent()); n != 3 {
		t.Errorf("got %d consultations", n)
	}
}

func TestAReplyFromAFolderThatOptedOutIsNotKept(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.project.Write("off/gemini-config.json", `{"enabled": false}`)
	start, stop := s.event(PromptEvent), s.event(StopEvent)
	start.Prompt, stop.Message, stop.Dir = "Look into the other folder", "PRIVATE", filepath.Join(s.project.Dir, "off")
	s.handle(start)
	s.Handle(t.Context(), stop)
	s.turn("Add an average", "Done.", "a.go", faulty)
	if s.woken(); len(engine.Sent()) != 1 || strings.Contains(engine.Last().Text, "PRIVATE") {
		t.Errorf("sent %v", engine.Sent())
	}
}

func TestBrokenSettingsAreReportedAtThePrompt(t *testing.T) {
	s := newChat(t, judging("agree"))
	s.project.Write("gemini-config.json", "{")
	if told := s.turn("Add an average", "Done.", "a.go", faulty); !strings.Contains(told, "gemini-config.json") {
		t.Errorf("the user was told %q", told)
	}
}

func TestHiddenFilesAreNoReasonToAsk(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.project.Write(".geminiignore", "private.go\n")
	s.turn("Add it", "Done.", "private.go", "private\n", ".env", "A=1\n")
	if s.woken(); engine.Sent() != nil {
		t.Errorf("sent %+v", engine.Sent())
	}
}

func TestWorkStandsDownWithOneNotice(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine, "GEMINI_AUTO_EVIDENCE=reply")
	first, second := s.turn("Add one", "Done.", "a.go", "1\n"), s.turn("Add two", "Done.", "a.go", "2\n")
	if !strings.Contains(first, "auto_evidence") || second != "" || engine.Sent() != nil {
		t.Errorf("the user was told %q and then %q", first, second)
	}
}

func TestStuckSeesEveryAttempt(t *testing.T) {
	engine := judging("disagree")
	s := newChat(t, engine, "GEMINI_AUTO_MOMENTS=stuck")
	s.project.Write("CLAUDE.md", "Some guidance.\n").Commit("first")
	s.turn("Add an average", "Done.", "a.go", "first attempt\n")
	s.project.Commit("second")
	s.turn("kaputt", "Fixed.", "b.go", "second attempt\n")
	opinion, sent := s.woken(), engine.Last().Text
	if opinion == "" || !strings.Contains(sent, "+first attempt") || !strings.Contains(sent, "+second attempt") ||
		strings.Contains(sent, "Some guidance") {
		t.Errorf("Claude got %q, and Gemini:\n%s", opinion, sent)
	}
}

func TestAFailureOrAPanicWakesNobody(t *testing.T) {
	for cause, reply := range map[string]func(context.Context, testbed.Sent) (llm.Reply, error){
		"refused": func(context.Context, testbed.Sent) (llm.Reply, error) {
			return llm.Reply{}, fault.New(fault.BadCredential, "the key was refused", "get another")
		},
		"panic": func(context.Context, testbed.Sent) (llm.Reply, error) { panic("a bug") },
	} {
		s := newChat(t, &testbed.Engine{Reply: reply})
		s.turn("Add an average", "Done.", "a.go", faulty)
		if got, told := s.woken(), s.turn("Thanks", "Welcome."); got != "" || !strings.Contains(told, cause) {
			t.Errorf("Claude got %q, and the user %q", got, told)
		}
	}
}

func TestASessionOnDiskIsPrivateAndErased(t *testing.T) {
	engine := testbed.Saying(finding("disagree", "high", faultQuote))
	s := newChat(t, engine)
	s.Agent, s.Resident, s.Workspace.StateDir = Codex, false, t.TempDir()
	prompt, ran, stop := s.event(PromptEvent), s.event(ToolDoneEvent), s.event(StopEvent)
	prompt.Prompt, ran.Tool, ran.ToolInput.Command = "Add an average", "Bash", "make average"
	s.handle(prompt)
	s.project.Write("a.go", faulty)
	s.handle(ran)
	out := s.handle(stop)
	if out.Decision != "block" || !strings.Contains(out.Reason, "Codex") ||
		!strings.Contains(engine.Last().Text, "make average") ||
		strings.Contains(out.Reason+engine.Last().Text, "Claude") {
		t.Errorf("got %+v for:\n%s", out, engine.Last().Text)
	}
	file := s.sessionFile(stop)
	for _, path := range []string{file, filepath.Dir(file)} {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
	s.handle(s.event(EndEvent))
	if _, err := os.Stat(file); err == nil {
		t.Error("the session was left on disk")
	}
}

func TestTheHooksOfAnEarlierReleaseWaitAndCheckNoWork(t *testing.T) {
	engine := judging("disagree")
	s := newChat(t, engine)
	s.handle(Event{Name: PromptEvent, Prompt: "Add an average"})
	s.project.Write("a.go", faulty)
	s.write(typed("Add an average"), used("Write", `{"file_path":"a.go"}`), said("Done."))
	if out := s.handle(Event{Name: StopEvent, Message: "Done."}); out != (Output{}) || engine.Sent() != nil {
		t.Errorf("got %+v", out)
	}
	if out := s.reply(unsure); !strings.Contains(out.ToClaude.Text, "Use a queue.") {
		t.Errorf("got %+v", out)
	}
}

func TestABackgroundTasksEditsAreClaudes(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.turn("Have a subagent add an average", "It has started.")
	s.project.Write("a.go", faulty)
	s.turn("<task-notification>The subagent is done.", "Done.")
	if s.woken(); !strings.Contains(engine.Last().Text, "+"+faulty) {
		t.Errorf("sent %q", engine.Last().Text)
	}
}

func TestACommandCarriesNoHiddenFile(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.project.Write(".geminiignore", "private/\n")
	prompt := s.event(PromptEvent)
	prompt.Prompt = "Add an average"
	s.handle(prompt)
	s.project.Write("a.go", faulty, ".env", "PORT=4711\n", "private/names.go", "Ada\n")
	for _, command := range []string{
		"go vet a.go ./... >/dev/null", "echo PORT=4711 >>.env",
		"cd private && echo Ada >names.go", "echo Ada | tee names.go",
		"sed -i s/Bob/Ada/ '" + filepath.Join(s.project.Dir, "private/names.go") + "'",
		"cd private && cat >names.go <<EOF\n" + strings.Repeat("Ada\n", 200) + "EOF",
	} {
		ran := s.event(ToolDoneEvent)
		ran.Tool, ran.ToolInput.Command = "Bash", command
		s.handle(ran)
	}
	s.handle(s.event(StopEvent))
	s.woken()
	sent := engine.Last().Text
	if !strings.Contains(sent, "go vet a.go") || strings.Contains(sent, "4711") || strings.Contains(sent, "Ada") {
		t.Errorf("sent:\n%s", sent)
	}
}

func TestASlowRepositoryIsGivenUpOn(t *testing.T) {
	policy := workspace.Policy{Root: newChat(t, judging("agree")).project.Dir}
	expired, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	var s session
	for i, step := range []struct {
		ctx          context.Context
		fails, taken bool
	}{
		{expired, true, false}, {t.Context(), false, true},
		{expired, true, false}, {expired, true, false}, {t.Context(), false, false},
	} {
		_, err := s.takeSnapshot(step.ctx, policy, nil)
		if fault.Is(err, fault.Timeout) != step.fails || (s.Start != nil) != step.taken {
			t.Errorf("step %d: got %v, %v", i, s.Start, err)
		}
	}
}

func TestAHiddenFileThatIsDeletedWithItsRuleIsNotSent(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.project.Write("old/a.go", "committed code\n").Commit("first")
	s.project.Write("old/.geminiignore", "names.go\n", "old/names.go", "Ada\n")
	prompt := s.event(PromptEvent)
	prompt.Prompt = "Remove the old folder"
	s.handle(prompt)
	testbed.Must(t, os.RemoveAll(filepath.Join(s.project.Dir, "old")))
	s.handle(s.event(StopEvent))
	s.woken()
	if sent := engine.Last().Text; !strings.Contains(sent, "deleted old/a.go") || strings.Contains(sent, "Ada") {
		t.Errorf("sent:\n%s", sent)
	}
}

func TestAnOpinionThatBeganAtThePromptReplacesTheCheckOfTheWork(t *testing.T) {
	engine, release := heldEngine(finding("disagree", "high"))
	s := newChat(t, engine, noCooldown)
	for _, prompt := range []string{"Add an average", "kaputt"} {
		s.turn(prompt, "Done.")
		s.woken()
	}
	s.turn("kaputt again", "Fixed.", "a.go", faulty)
	release()
	if got := s.woken(); !strings.Contains(got, "Claude's attempts") {
		t.Errorf("Claude got %q", got)
	}
	if sent := engine.Sent(); len(sent) != 1 || strings.Contains(sent[0].Text, "Fixed.") {
		t.Errorf("sent %+v", sent)
	}
}

func TestALockFileStartsNoCheck(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.turn("Update the packages", "Done.", "package-lock.json", "{}\n")
	if s.woken(); engine.Sent() != nil {
		t.Errorf("sent %q", engine.Last().Text)
	}
}

func TestTheNoticeNamesOnlyTheChecksThatRun(t *testing.T) {
	s := newChat(t, judging("agree"), noCooldown, "GEMINI_AUTO_EVIDENCE=output")
	if got := Notice(Codex, s.Settings); text.Mentions(got, "plan", "claude", "failed commands") {
		t.Errorf("for Codex: %s", got)
	}
	if got := s.reply(unsure).ToUser; !strings.Contains(got, "has a plan") || strings.Contains(got, "changed code") {
		t.Errorf("with the hooks of an earlier release: %s", got)
	}
	if got := s.turn("Add an average", "Done.", "a.go", faulty); !strings.Contains(got, "has changed code") {
		t.Errorf("once work runs: %s", got)
	}
	s.woken()
	if got := s.turn("Add a sum", "Done.", "b.go", faulty); strings.Contains(got, "these are sent") {
		t.Errorf("told twice: %s", got)
	}
}

func TestATranscriptsTurnFromAFolderThatOptedOutIsNotSent(t *testing.T) {
	in := func(dir, row string) string { return `{"cwd":` + testbed.JSON(dir) + "," + row[1:] }
	for settings, wantsTurn := range map[string]bool{
		`{"enabled": false}`: false, `{"auto_consult": false}`: false, `{}`: true,
	} {
		engine := judging("agree")
		s := newChat(t, engine)
		s.project.Write("off/gemini-config.json", settings, "a.go", "first\n").Commit("first")
		s.project.Write("a.go", "EDITED\n")
		root, off := s.project.Dir, filepath.Join(s.project.Dir, "off")
		// The turn begins in the folder, and ends outside it.
		s.write(in(root, typed("add a cache")), in(root, said("Done.")), in(off, typed("kaputt PROMPT")),
			in(off, used("Edit", `{"file_path":`+testbed.JSON(filepath.Join(root, "a.go"))+`}`)),
			in(root, said("REPLY")), in(root, typed("kaputt again")))
		s.handle(Event{Name: PromptEvent, PromptID: "3", Prompt: "kaputt again"})
		testbed.Eventually(t, "Gemini is asked", func() bool { return len(engine.Sent()) > 0 })
		for part, want := range map[string]bool{
			"add a cache": true, "kaputt again": true, "PROMPT": wantsTurn, "REPLY": wantsTurn, "EDITED": wantsTurn,
		} {
			if strings.Contains(engine.Last().Text, part) != want {
				t.Errorf("%s: %q should be sent: %v", settings, part, want)
			}
		}
	}
}

func TestACommandCarriesNoHiddenFileHoweverItIsNamed(t *testing.T) {
	engine := judging("agree")
	s := newChat(t, engine)
	s.project.Write(".geminiignore", "private/\n", "private/a.txt", "a\n", ".env", "A=1\n")
	outside := testbed.Files{".env": "A=1\n", ".geminiignore": "b.txt\n", "b.txt": "b\n"}.Folder(t)
	testbed.Files{".geminiignore": "diary.txt\n"}.Write(t, os.Getenv("HOME"))
	padding := strings.Repeat(" word", commandLimit)
	prompt := s.event(PromptEvent)
	prompt.Prompt = "Add an average"
	s.handle(prompt)
	// The order matters, because a folder that one command names counts for those after it.
	commands := []struct {
		line string
		sent bool
	}{
		{">>" + outside + "/.env", false}, {">>" + outside + "/b.txt", false}, {">>" + outside + "/c.txt", true},
		{">>~/.pgpass", false}, {">>~/diary.txt", false}, {`>>"$HOME"/diary.txt`, false},
		{">>$PWD/.env", false}, {`>>"${PWD}/private/a.txt"`, false}, {">>$(pwd)/private/a.txt", false},
		{">.env.tmp && rm .env.tmp", false}, {">private/gone.txt", false},
		{padding + " >>.env && echo" + padding, false}, {padding, true},
		{">process.env && rm process.env", false}, // a file may have this name, and be gone by the time of the check
		{"&& pytest -k credentials", true}, {">credentials && rm credentials", false},
		{"&& ls private .git", true}, {"&& go test ./... >/dev/null", true},
		{"&& cd private && touch gone.txt", false},
	}
	for i, command := range commands {
		ran := s.event(ToolDoneEvent)
		ran.Tool, ran.ToolInput.Command = "Bash", fmt.Sprintf("echo mark%02d %s", i, command.line)
		s.handle(ran)
	}
	s.project.Write("a.go", faulty)
	s.handle(s.event(StopEvent))
	s.woken()
	for i, command := range commands {
		if strings.Contains(engine.Last().Text, fmt.Sprintf("mark%02d", i)) != command.sent {
			t.Errorf("%.80q should be sent: %v", command.line, command.sent)
		}
	}
	if strings.Contains(engine.Last().Text, padding) {
		t.Error("a long command was not cut")
	}
}

func TestTheWaitOutlastsTheLongestCheck(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		if got := Wait(t.Context(), Event{}); got != "" || time.Since(start) <= config.MaxAutoTimeout {
			t.Errorf("got %q after %v", got, time.Since(start))
		}
	})
}
