package consult_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

const (
	secret   = "s3cret-0f-the-user-4711"
	disputes = "Use a queue.\n\n```json\n" +
		`{"agreement":"disagree","confidence":"high","disputed":["the size"],"recommendation":"Bound it."}` + "\n```"
)

// A setup holds the settings that these tests vary.
type setup struct {
	disabled, noHistory bool
	maxContext          int
	allowedModels       []string
}

// A world is a service with a project of its own.
type world struct {
	*consult.Service
	t       *testing.T
	project *reviewtest.Repo
	policy  workspace.Policy
	modes   string // the folder of the user's own modes
}

// newWorld is the only place in this file that builds a Service.
func newWorld(t *testing.T, engine llm.Engine, with setup) world {
	w := world{t: t, project: reviewtest.NewRepo(t), modes: filepath.Join(t.TempDir(), "modes")}
	testbed.Must(t, os.Mkdir(w.modes, 0o700))
	t.Setenv("HOME", t.TempDir())
	settings := config.Defaults()
	settings.Enabled.Value, settings.IncludeHistory.Value = !with.disabled, !with.noHistory
	settings.MaxContextLength.Value, settings.AllowedModels.Value = with.maxContext, with.allowedModels
	settings.UserDir, settings.ImageDir.Value = filepath.Dir(w.modes), t.TempDir()
	w.policy.Settings = settings
	w.Service = consult.New(consult.Options{
		Engines: map[string]llm.Engine{"": engine, "lab": engine}, Redactor: redact.New(secret),
		Workspace: &workspace.Workspace{Project: w.project.Dir, Fixed: &settings},
	})
	t.Cleanup(w.Close)
	return w
}

// answered consults, and ends the test unless that succeeds.
func (w world) answered(request consult.Request) consult.Result {
	w.t.Helper()
	result := w.Consult(w.t.Context(), request)
	if result.Status != "success" {
		w.t.Fatalf("got status %s: %v", result.Status, result.Error)
	}
	return result
}

func has(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in %.3000q", want, text)
		}
	}
}

func lacks(t *testing.T, text string, unwanted ...string) {
	t.Helper()
	for _, bad := range unwanted {
		if strings.Contains(text, bad) {
			t.Errorf("%q is in %.3000q", bad, text)
		}
	}
}

func notes(result consult.Result) string { return strings.Join(result.Notes, "\n") }

func TestABadRequestSendsNothing(t *testing.T) {
	type request = consult.Request
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{allowedModels: []string{"flash", "pro"}})
	w.project.Write(".env", "A=1\n")
	for kind, requests := range map[fault.Kind][]request{
		fault.InvalidArgument: {
			{Query: " \n"},
			{Query: "q", Mode: "../opinion"},
			{Query: "q", Thinking: "deep"},
			{Query: "q", Model: "a b"},
			{Query: "q", Models: []string{"flash"}},
			{Query: "q", Models: []string{"flash", "flash"}},
			{Query: "q", Models: []string{"flash", "pro"}, Model: "pro"},
			{Query: "q", SearchFrom: "yesterday"},
			{Query: "q", SearchFrom: "2026-02-01", SearchTo: "2026-01-01"},
			{Query: "q", CacheTTL: "1h"},
			{Query: "q", Thread: "two\nlines"},
			{Query: "q", Thread: secret},
		},
		fault.ModelNotAllowed: {{Query: "q", Model: "gemini-other"}, {Query: "q", Model: "unlisted:model"}},
		fault.NotFound:        {{Query: "q", BranchFrom: "c_none"}, {Query: "q", Files: []string{"missing.go"}}},
		fault.FileRefused:     {{Query: "q", Files: []string{".env"}}},
		fault.TooLarge: {
			{Query: "q", Context: strings.Repeat("a", consult.MaxText)},
			{Query: "q", Files: make([]string, 10_001)},
		},
	} {
		for i, r := range requests {
			failure := w.Consult(t.Context(), r).Error
			if failure == nil || failure.Kind != kind || failure.Hint == "" {
				t.Errorf("%s, request %d: got %+v", kind, i, failure)
			}
		}
	}
	if sent := engine.Sent(); len(sent) > 0 {
		t.Errorf("%d messages were sent", len(sent))
	}
}

func TestForceOverridesDisabled(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{disabled: true})
	result := w.Consult(t.Context(), consult.Request{Query: "q"})
	if result.Status != "disabled" || engine.Sent() != nil {
		t.Errorf("got %+v", result)
	}
	w.answered(consult.Request{Query: "q", Force: true})
}

func TestPreviewIsWhatIsSent(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{maxContext: 200})
	w.project.Write("a.go", "package a // "+secret+"\n")
	request := consult.Request{
		Query: "Is " + secret + " safe?", Context: "START" + strings.Repeat(" middle", 500) + " END",
		Position: "MINE", Blind: true, Files: []string{"a.go"},
	}
	preview, err := w.Preview(t.Context(), request)
	if err != nil || engine.Sent() != nil || len(preview.Tools) == 0 {
		t.Fatalf("got %+v, %v", preview, err)
	}
	result, sent := w.answered(request), engine.Sent()
	if len(sent) != 2 || sent[0].Text != preview.Prompt || sent[1].Text != preview.SecondTurn {
		t.Fatalf("previewed %+v, but sent %+v", preview, sent)
	}
	has(t, preview.Prompt, "package a", "START", "END")
	lacks(t, preview.Prompt, secret, "MINE", strings.Repeat(" middle", 100))
	has(t, preview.SecondTurn, "MINE")
	has(t, notes(result), "max_context_length")
	if result.Redactions != 2 || !slices.Equal(result.FilesRead, []string{"a.go"}) {
		t.Errorf("got %d redactions and the files %q", result.Redactions, result.FilesRead)
	}
}

func TestTheUsersOwnMode(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{})
	file := filepath.Join(w.modes, "terse.md")
	testbed.Must(t, os.WriteFile(file, []byte("\ufeff---\r\nthinking: low\r\n---\r\nBe terse."), 0o600))
	w.answered(consult.Request{Query: "q", Mode: "terse"})
	if has(t, engine.Last().Text, "Be terse."); engine.Last().Effort != "low" {
		t.Errorf("the effort was %q", engine.Last().Effort)
	}
	testbed.Must(t, os.WriteFile(file, []byte("---\nthinking: deep\n---\nBe terse."), 0o600))
	if _, err := w.Preview(t.Context(), consult.Request{Query: "q", Mode: "terse"}); !fault.Is(err, fault.BadSettings) {
		t.Errorf("a broken mode gave %v", err)
	}
}

func TestASearchHasNoToolsAndIncludesItsLastDay(t *testing.T) {
	engine := testbed.Saying(disputes)
	newWorld(t, engine, setup{}).answered(consult.Request{Query: "q", SearchFrom: "2026-01-01", SearchTo: "2026-01-31"})
	sent := engine.Last()
	if !sent.Search || sent.Tools != nil || sent.SearchBefore.Format(time.DateOnly) != "2026-02-01" {
		t.Errorf("got %+v", sent.Spec)
	}
}

func TestConversationsAreKeptApartUntilCleared(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{})
	w.answered(consult.Request{Query: "IN DEFAULT"})
	w.answered(consult.Request{Query: "IN THREAD", Thread: "t"})
	for thread, earlier := range map[string][2]string{
		"": {"IN DEFAULT", "IN THREAD"}, "t": {"IN THREAD", "IN DEFAULT"},
	} {
		own, other := earlier[0], earlier[1]
		w.Consult(consult.WithOwner(t.Context(), "another user"), consult.Request{Query: "q", Thread: thread})
		lacks(t, engine.Last().Text, own)

		w.answered(consult.Request{Query: "q", Thread: thread})
		has(t, engine.Last().Text, own, "Use a queue.", "Disputed: the size", "Recommendation: Bound it.")
		lacks(t, engine.Last().Text, other)

		if cleared, err := w.Clear(t.Context(), thread); cleared != 2 || err != nil {
			t.Errorf("thread %q: cleared %d, %v", thread, cleared, err)
		}
		w.answered(consult.Request{Query: "q", Thread: thread})
		lacks(t, engine.Last().Text, own)
	}
}

func TestOnlyAThreadCarriesAnExchangeToAnotherProvider(t *testing.T) {
	engine := testbed.Saying("Yes.")
	w := newWorld(t, engine, setup{})
	for _, thread := range []string{"", "t"} {
		w.answered(consult.Request{Query: "FOR THE LAB", Model: "lab:own", Thread: thread})
		w.answered(consult.Request{Query: "q", Model: "lab:own", Thread: thread})
		has(t, engine.Last().Text, "FOR THE LAB")
		w.answered(consult.Request{Query: "q", Model: "flash", Thread: thread})
		if sent := strings.Contains(engine.Last().Text, "FOR THE LAB"); sent != (thread != "") {
			t.Errorf("in the thread %q, sent is %v", thread, sent)
		}
	}
}

func TestHistoryCanBeTurnedOff(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{noHistory: true})
	w.answered(consult.Request{Query: "FIRST", Thread: "t"})
	has(t, notes(w.answered(consult.Request{Query: "q", Thread: "t"})), "history off")
	lacks(t, engine.Last().Text, "FIRST")
}

func TestAFollowUpKeepsTheModelAndRereadsTheFiles(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{})
	w.project.Write("kept.go", "OLD TEXT\n", "gone.go", "GONE TEXT\n")
	w.answered(consult.Request{Query: "q", Thread: "t", Model: "pro", Files: []string{"kept.go", "gone.go"}})
	w.project.Write("kept.go", "NEW TEXT\n")
	testbed.Must(t, os.Remove(filepath.Join(w.project.Dir, "gone.go")))

	result := w.answered(consult.Request{Query: "And now?", Thread: "t"})
	has(t, engine.Last().Text, "NEW TEXT")
	lacks(t, engine.Last().Text, "OLD TEXT", "GONE TEXT")
	if has(t, notes(result), "gone.go"); result.Model != "pro" {
		t.Errorf("%s answered", result.Model)
	}
}

func TestOnlyTheCommandLineRereadsAFileOutsideTheProject(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{})
	outside := reviewtest.NewRepo(t).Write("notes.txt", "OUTSIDE TEXT\n").Dir
	w.answered(consult.Request{Query: "q", Thread: "t", Files: []string{"notes.txt"}, FilesFrom: outside})
	has(t, notes(w.answered(consult.Request{Query: "q", Thread: "t"})), "notes.txt")
	lacks(t, engine.Last().Text, "OUTSIDE TEXT")
	w.answered(consult.Request{Query: "q", Thread: "t", FilesFrom: w.project.Dir})
	has(t, engine.Last().Text, "OUTSIDE TEXT")
}

func TestABranchLeavesItsThreadAsItWas(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{})
	first := w.answered(consult.Request{Query: "FIRST", Thread: "t"})
	w.answered(consult.Request{Query: "SECOND", Thread: "t"})
	branch := w.answered(consult.Request{Query: "BRANCH", BranchFrom: first.ConsultationID})
	w.answered(consult.Request{Query: "q", Thread: branch.Thread})
	has(t, engine.Last().Text, "FIRST", "BRANCH")
	lacks(t, engine.Last().Text, "SECOND")
	w.answered(consult.Request{Query: "q", Thread: "t"})
	lacks(t, engine.Last().Text, "BRANCH")
}

func TestPanel(t *testing.T) {
	for name, tt := range map[string]struct {
		failing        []string // models, or "comparison"
		calls          int
		response, note string
	}{
		"all answer":           {nil, 4, "Compared.", "A is one, B is two, C is three"},
		"one fails":            {[]string{"one"}, 4, "Compared.", "one gave no answer"},
		"one answers":          {[]string{"one", "two"}, 3, "Use a queue.", "Only three answered"},
		"none answers":         {[]string{"one", "two", "three"}, 3, "", "three gave no answer"},
		"the comparison fails": {[]string{"comparison"}, 4, "## two\n\nUse a queue.", "could not be compared"},
	} {
		t.Run(name, func(t *testing.T) {
			engine := &testbed.Engine{Reply: func(_ context.Context, sent testbed.Sent) (llm.Reply, error) {
				role, answer := sent.Model, disputes
				if strings.Contains(sent.Text, "Answer A:") {
					role, answer = "comparison", testbed.Opinion("Compared.", `{"agreement":"agree"}`)
					has(t, sent.Text, "Use a queue.", "Bound it.")
				}
				if slices.Contains(tt.failing, role) {
					return llm.Reply{}, fault.New(fault.Rejected, "it failed", "")
				}
				return llm.Reply{Text: answer, Finish: llm.Complete}, nil
			}}
			request := consult.Request{Query: "q", Position: "p", Models: []string{"one", "two", "three"}}
			result := newWorld(t, engine, setup{}).Consult(t.Context(), request)
			has(t, result.Response, tt.response)
			has(t, notes(result), tt.note)
			failed := result.Error != nil
			if len(result.Opinions) != 3 || result.Usage.APICalls != tt.calls || failed != (tt.response == "") {
				t.Errorf("got %+v", result)
			}
		})
	}
}

func TestAPanelReportsTheFilesThatASlowMemberRead(t *testing.T) {
	engine := &testbed.Engine{Reply: func(ctx context.Context, sent testbed.Sent) (llm.Reply, error) {
		if sent.Model == "quick" {
			return llm.Reply{Text: disputes, Finish: llm.Complete}, nil
		}
		time.Sleep(500 * time.Millisecond)
		call := llm.ToolCall{Name: "read_file", Args: []byte(`{"path":"late.go"}`), MaxBytes: 1 << 16}
		if _, err := sent.Tools.Call(ctx, call); err != nil {
			t.Error(err)
		}
		return llm.Reply{}, fault.New(fault.Rejected, "it failed", "")
	}}
	w := newWorld(t, engine, setup{})
	w.project.Write("late.go", "// "+secret+"\n")
	w.Redact("This loads the rules, so that the quick member does not wait for them.")
	result := w.answered(consult.Request{Query: "q", Models: []string{"quick", "slow"}})
	if !slices.Equal(result.FilesRead, []string{"late.go"}) || result.Redactions != 1 {
		t.Errorf("got the files %q, and %d redactions", result.FilesRead, result.Redactions)
	}
}

func TestAnUnverifiedQuoteLowersTheConfidence(t *testing.T) {
	w := newWorld(t, testbed.Saying(testbed.Opinion("Yes.",
		`{"agreement":"agree","confidence":"high",
		"evidence":[{"path":"a.go","line":1,"quote":"invented()"}]}`)), setup{})
	w.project.Write("a.go", "package a\n")
	s := w.answered(consult.Request{Query: "q", Position: "p"}).Synthesis
	if s.Confidence != "medium" || s.Evidence[0].Verified {
		t.Errorf("got %+v", s)
	}
}

func TestAskSendsBothMessages(t *testing.T) {
	engine := testbed.Saying("An answer.")
	w := newWorld(t, engine, setup{})
	answer, err := w.Ask(t.Context(), consult.Question{Policy: w.policy,
		Instructions: "RULES", Text: "FIRST",
		FollowUp: func(first string) string { return "SECOND " + first },
	})
	sent := engine.Sent()
	if err != nil || len(sent) != 2 || answer.Text != "An answer." || answer.Usage.APICalls != 2 {
		t.Fatalf("got %+v, %v", answer, err)
	}
	has(t, sent[0].Text, "RULES", "FIRST")
	has(t, sent[1].Text, "SECOND An answer.")

	_, err = w.Ask(t.Context(), consult.Question{Policy: w.policy, Text: strings.Repeat("a", consult.MaxText+1)})
	if !fault.Is(err, fault.TooLarge) {
		t.Errorf("too long a question gave %v", err)
	}
}

func TestGenerateImage(t *testing.T) {
	const png = "\x89PNG\r\n\x1a\npixels"
	var drawn []llm.Image
	engine := &testbed.Engine{Reply: func(context.Context, testbed.Sent) (llm.Reply, error) {
		return llm.Reply{Text: "Here.", Images: drawn, Notes: []string{"The API said " + secret}}, nil
	}}
	w := newWorld(t, engine, setup{})
	for _, bad := range []consult.ImageRequest{{Prompt: " "}, {Prompt: "a cat", Temperature: new(3.0)}} {
		if image := w.GenerateImage(t.Context(), bad); image.Error == nil || engine.Sent() != nil {
			t.Errorf("%+v: got %+v", bad, image)
		}
	}
	request := consult.ImageRequest{Prompt: "a cat " + secret, Style: "ink"}
	for _, drawn = range [][]llm.Image{nil, {{MIME: "image/png", Data: []byte("#!/bin/sh")}}} {
		if image := w.GenerateImage(t.Context(), request); image.Error == nil || image.Path != "" {
			t.Errorf("%q: got %+v", drawn, image)
		}
	}
	drawn = []llm.Image{{Data: []byte(png)}}
	image := w.GenerateImage(t.Context(), request)
	if saved, err := os.ReadFile(image.Path); err != nil || string(saved) != png || filepath.Ext(image.Path) != ".png" {
		t.Errorf("got %+v, %v", image, err)
	}
	has(t, image.Notes[0], "The API said")
	lacks(t, image.Notes[0], secret)
	has(t, engine.Last().Text, "a cat", "ink")
	lacks(t, engine.Last().Text, secret)
}

func TestAThreadKeepsItsProviderWhileTheHistoryIsOff(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for _, settings := range []string{`{"include_history": false}`, `{"max_history_entries": 0}`} {
		google, lab := testbed.Saying(disputes), testbed.Saying(disputes)
		w := newWorld(t, google, setup{})
		root := w.project.Dir
		w.Service = consult.New(consult.Options{
			Engines:   map[string]llm.Engine{"": google, "lab": lab},
			Workspace: &workspace.Workspace{Project: root, Sources: config.Sources{ProjectRoot: root}},
		})
		t.Cleanup(w.Close)
		w.project.Write("a.go", "EARLIER file\n", "gemini-config.json", `{"rate_limit_delay": 0}`)
		w.answered(consult.Request{Query: "EARLIER question", Thread: "t", Model: "lab:m", Files: []string{"a.go"}})
		w.project.Write("gemini-config.json", `{"rate_limit_delay": 0, `+settings[1:])
		for range 2 {
			w.answered(consult.Request{Query: "next", Thread: "t"})
			if google.Sent() != nil || strings.Contains(lab.Last().Text, "EARLIER") {
				t.Errorf("%s: Google got %d requests, and the lab %q", settings, len(google.Sent()), lab.Last().Text)
			}
		}
	}
}

func TestAFollowUpFromAnotherRootRereadsTheSameFile(t *testing.T) {
	engine := testbed.Saying(disputes)
	w := newWorld(t, engine, setup{})
	w.project.Write("a.txt", "MINE\n").Commit("first")
	nested, linked := filepath.Join(w.project.Dir, "nested"), filepath.Join(t.TempDir(), "linked")
	w.project.Git("worktree", "add", linked)
	testbed.Files{"a.txt": "COPY\n"}.Write(t, linked)
	testbed.Commit(t, testbed.Files{"a.txt": "THEIRS\n", ".gitignore": "a.txt\n"}.Write(t, nested))
	follow := func(thread, dir, want string) {
		t.Helper()
		w.answered(consult.Request{Query: "next", Thread: thread, Dir: dir})
		for _, content := range []string{"MINE", "COPY", "THEIRS"} {
			if strings.Contains(engine.Last().Text, content) != (content == want) {
				t.Errorf("from %s, want only %s in:\n%s", dir, want, engine.Last().Text)
			}
		}
	}
	for _, thread := range []string{"nested", "linked"} {
		w.answered(consult.Request{Query: "first", Thread: thread, Files: []string{"a.txt"}})
	}
	follow("nested", nested, "MINE")
	follow("nested", w.project.Dir, "MINE")
	follow("linked", linked, "COPY")
	w.project.Git("worktree", "remove", "--force", linked)
	follow("linked", w.project.Dir, "MINE")
}

func TestAFollowUpFindsAnEntryWhereTheQuestionDid(t *testing.T) {
	w := newWorld(t, testbed.Saying(disputes), setup{})
	w.project.Write("top.rs", "top\n", "sub/x_a.txt", "a\n", "sub/y.txt", "y\n")
	dir := filepath.Join(w.project.Dir, "sub")
	for entry, want := range map[string]string{
		"*.rs": "top.rs", "x_*.txt": "sub/x_a.txt", "[y].txt": "sub/y.txt", "y.txt:1": "sub/y.txt",
	} {
		thread := consult.NewID()
		for _, files := range [][]string{{entry}, nil, nil} {
			result := w.answered(consult.Request{Query: "q", Thread: thread, Dir: dir, Files: files})
			if !slices.Equal(result.FilesRead, []string{want}) {
				t.Errorf("%s: read %q, with %q", entry, result.FilesRead, result.Notes)
			}
		}
	}
}
