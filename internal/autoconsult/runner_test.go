package autoconsult

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

const unsure = "I'm not sure that it is."

func judging(agreement string) *testbed.Engine {
	return testbed.Saying(testbed.Opinion("Use a queue.", `{"agreement":"`+agreement+`","confidence":"high"}`))
}

// A chat is one conversation of Claude's, in a project of its own.
type chat struct {
	*Runner
	t          *testing.T
	project    *reviewtest.Repo
	transcript string
	prompts    int // sent so far by turn
}

// newChat is the only place in this package that builds a Service. env holds settings as NAME=value.
func newChat(t *testing.T, engine llm.Engine, env ...string) *chat {
	s := &chat{t: t, project: reviewtest.NewRepo(t)}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	for _, setting := range env {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	w := &workspace.Workspace{Project: s.project.Dir, Sources: config.Sources{ProjectRoot: s.project.Dir}}
	settings, err := config.Load(w.Sources)
	testbed.Must(t, err)
	service := consult.New(consult.Options{Engines: map[string]llm.Engine{"": engine}, Workspace: w})
	t.Cleanup(service.Close)
	s.Runner = New(Options{
		Agent: Claude, Service: service, Detector: detector(t), Settings: settings, Workspace: w, Resident: true,
	})
	t.Cleanup(s.Close)
	return s
}

// write replaces the transcript.
func (s *chat) write(rows ...string) {
	s.transcript = transcriptOf(s.t, rows...)
}

func (s *chat) handle(e Event) Output {
	e.SessionID, e.TranscriptPath, e.Dir = "session", s.transcript, s.project.Dir
	return s.Handle(s.t.Context(), e)
}

// reply ends a turn of one prompt and one reply.
func (s *chat) reply(message string) Output {
	s.write(typed("Is the cache safe?"), said(message))
	return s.handle(Event{Name: StopEvent, Message: message})
}

func TestDoubtGetsAnOpinionAndOneNotice(t *testing.T) {
	engine := judging("disagree")
	s := newChat(t, engine, "GEMINI_AUTO_COOLDOWN=0")
	if out := s.reply("Done."); out != (Output{}) || engine.Sent() != nil {
		t.Fatalf("a sure reply got %+v", out)
	}
	first, second := s.reply(unsure), s.reply(unsure)
	if sent := engine.Last().Text; !strings.Contains(sent, "Is the cache safe?") || !strings.Contains(sent, unsure) {
		t.Errorf("sent %q", sent)
	}
	if !strings.Contains(first.ToUser, "sent to Google") || strings.Contains(second.ToUser, "sent to Google") {
		t.Errorf("the user was told %q and then %q", first.ToUser, second.ToUser)
	}
	if !strings.Contains(second.ToClaude.Text, "> Use a queue.") {
		t.Errorf("Claude was told %q", second.ToClaude.Text)
	}
}

func TestSettingsLimitTheConsultations(t *testing.T) {
	for name, tt := range map[string]struct {
		env     []string
		project string
		want    int
	}{
		"the cooldown": {want: 1},
		"the hourly limit": {
			env: []string{"GEMINI_AUTO_COOLDOWN=0", "GEMINI_AUTO_PER_HOUR=2", "GEMINI_AUTO_MOMENTS=doubt"}, want: 2,
		},
		"off for the user": {env: []string{"GEMINI_AUTO_CONSULT=false"}},
		"off in a project": {project: `{"auto_consult": false}`},
		"another moment":   {project: `{"auto_moments": ["plan"]}`},
		"a broken file":    {project: `{"auto_consult": fal`},
	} {
		t.Run(name, func(t *testing.T) {
			engine := judging("agree")
			s := newChat(t, engine, tt.env...)
			if tt.project != "" {
				s.project.Write("gemini-config.json", tt.project)
			}
			for range 3 {
				s.reply(unsure)
			}
			if got := len(engine.Sent()); got != tt.want {
				t.Errorf("got %d consultations, want %d", got, tt.want)
			}
		})
	}
}

func TestAFailureIsToldOnceAndNeverStopsClaude(t *testing.T) {
	s := newChat(t, &testbed.Engine{Reply: func(context.Context, testbed.Sent) (llm.Reply, error) {
		return llm.Reply{}, fault.New(fault.BadCredential, "the key was refused", "get another")
	}}, "GEMINI_AUTO_COOLDOWN=0")
	if out := s.reply(unsure); !strings.Contains(out.ToUser, "the key was refused") || out.ToClaude.Text != "" {
		t.Errorf("got %+v", out)
	}
	if out := s.reply(unsure); out != (Output{}) {
		t.Errorf("the second time: got %+v", out)
	}
}

func TestAPlanIsSentBackAtMostOnce(t *testing.T) {
	for agreement, want := range map[string]string{"disagree": "deny", "agree": "ask"} {
		s := newChat(t, judging(agreement), "GEMINI_AUTO_COOLDOWN=0")
		s.write(typed("Plan a cache."))
		e := Event{Name: ToolEvent, Tool: planTool, PromptID: "1"}
		e.ToolInput.Plan = "1. a\n2. b\n3. c"
		if got := s.handle(e).ToClaude.Decision; got != want {
			t.Errorf("%s: got the decision %q, want %q", agreement, got, want)
		}
		if out := s.handle(e); out != (Output{}) {
			t.Errorf("%s: the revised plan got %+v", agreement, out)
		}
	}
}

func TestASecondComplaintIsAnsweredWhileClaudeWorks(t *testing.T) {
	for evidence, wantsDiff := range map[string]bool{"reply": false, "output": true} {
		t.Run(evidence, func(t *testing.T) {
			engine := judging("disagree")
			s := newChat(t, engine, "GEMINI_AUTO_EVIDENCE="+evidence)
			s.project.Write("a.go", "package a\n").Commit("first")
			s.project.Write("a.go", "package a // EDITED\n")
			s.write(typed("add a cache"), said("Done."), typed("kaputt"),
				used("Edit", `{"file_path":`+testbed.JSON(filepath.Join(s.project.Dir, "a.go"))+`}`),
				said("Fixed."), typed("kaputt again"))
			if out := s.handle(Event{Name: PromptEvent, PromptID: "3", Prompt: "kaputt again"}); out != (Output{}) {
				t.Errorf("the prompt got %+v", out)
			}
			testbed.Eventually(t, "Claude gets the opinion", func() bool {
				return strings.Contains(s.handle(Event{Name: BatchEvent, PromptID: "3"}).ToClaude.Text, "Use a queue.")
			})
			if out := s.handle(Event{Name: StopEvent, PromptID: "3", Message: unsure}); out != (Output{}) {
				t.Errorf("the end of the turn got %+v", out)
			}
			if sent := engine.Sent(); len(sent) != 1 || strings.Contains(sent[0].Text, "EDITED") != wantsDiff {
				t.Errorf("sent %+v", sent)
			}
		})
	}
}
