package consult

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A fakeEngine gives each model's replies in turn. A reply of "!KIND" is that
// fault, and one that ends in "..." never ends.
type fakeEngine struct {
	replies map[string][]string
	sent    []string
}

type fakeChat struct {
	*fakeEngine
	model  string
	budget *llm.Budget
}

func (*fakeEngine) Info(context.Context) (llm.Info, error) { return llm.Info{}, nil }
func (*fakeEngine) Close() error                           { return nil }
func (fakeChat) Close()                                    {}

func (e *fakeEngine) Open(_ context.Context, spec llm.Spec) (llm.Chat, error) {
	return fakeChat{e, spec.Model, spec.Budget}, nil
}

func (c fakeChat) Send(ctx context.Context, message llm.Message, _ func(llm.Event)) (llm.Reply, error) {
	c.sent = append(c.sent, strings.Join(message.Texts, ""))
	c.budget.Spend(1)
	next := c.replies[c.model][0]
	c.replies[c.model] = c.replies[c.model][1:]
	reply := llm.Reply{Model: c.model, Usage: llm.Usage{APICalls: 1}}
	if kind, failed := strings.CutPrefix(next, "!"); failed {
		return reply, fault.New(fault.Kind(kind), "it failed", "")
	}
	reply.Text = next
	if strings.HasSuffix(next, "...") {
		<-ctx.Done()
		return reply, context.Cause(ctx)
	}
	reply.Finish = llm.Complete
	return reply, nil
}

const disagrees = "\n" + `{"agreement":"disagree","confidence":"high"}`

func TestFallbackAndBlind(t *testing.T) {
	for name, tt := range map[string]struct {
		blind       bool
		main, spare []string
		want, note  string // want is the model, the calls, the finish, and the fault or the agreement and the response
	}{
		"no need": {false, []string{"A" + disagrees}, nil, "main 1 complete disagree A", ""},
		"spent": {
			false, []string{"!quota_exhausted"}, []string{"B" + disagrees},
			"spare 2 complete disagree B",
			"quota of main is spent",
		},
		"unavailable": {
			false, []string{"!unavailable"}, []string{"B" + disagrees},
			"spare 2 complete disagree B", "main is unavailable",
		},
		"both fail":   {false, []string{"!unavailable"}, []string{"!rejected"}, "spare 2  rejected ", "fallback"},
		"no fallback": {false, []string{"!bad_credential"}, nil, "main 1  bad_credential ", ""},
		"timeout":     {false, []string{"So far..."}, nil, "main 1 cut timeout So far...", ""},
		"blind": {
			true, []string{"A", "C" + disagrees}, nil,
			"main 2 complete disagree A" + ComparisonHeading + "C", "",
		},
		"half blind": {
			true, []string{"A", "!rejected"}, nil, "main 2 complete unknown A", "comparison with the position failed",
		},
		"blind, spare": {
			true, []string{"A", "!quota_exhausted"}, []string{"B", disagrees},
			"spare 4 complete disagree B", "fallback",
		},
		"blind, failed": {
			true, []string{"A", "!quota_exhausted"}, []string{"!unavailable"},
			"main 3 complete unknown A", "comparison",
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			engine := &fakeEngine{replies: map[string][]string{"main": tt.main, "spare": tt.spare}}
			w := workspaceWith(t, "", `{"fallback_model":"spare","timeout":60}`)
			s := New(Options{Engines: map[string]llm.Engine{"": engine}, Workspace: w})
			defer s.Close()
			r := s.Consult(t.Context(), Request{Query: "q", Position: "MINE", Blind: tt.blind, Model: "models/main"})
			outcome := ""
			if r.Error != nil {
				outcome = string(r.Error.Kind)
			} else {
				outcome = r.Synthesis.Agreement
			}
			got := fmt.Sprintf("%s %d %s %s %s", r.Model, r.Usage.APICalls, r.Finish, outcome, r.Response)
			if got != tt.want || !strings.Contains(strings.Join(r.Notes, " "), tt.note) ||
				tt.note == "" && len(r.Notes) > 0 {
				t.Errorf("%s: got %q with %q", name, got, r.Notes)
			}
			if strings.Contains(engine.sent[0], "MINE") == tt.blind {
				t.Errorf("%s: the first message was %q", name, engine.sent[0])
			}
		})
	}
}

func TestVerdictsAreWholeWords(t *testing.T) {
	for written, want := range map[string]string{
		"Agree": "agree", "agrees": "agree", "Strongly DISAGREE.": "disagree",
		"Partially agree":            "partial",
		"agree, but not on the lock": "unknown", "mostly agree": "partial", "agree with caveats": "unknown",
		"partial_agreement":         "partial",
		"agreement is not possible": "unknown", "do not agree": "unknown", "agree|partial|disagree": "unknown",
		"agreeable": "unknown",
	} {
		if got := verdictOf(written, agreements); got != want {
			t.Errorf("%q is %s, want %s", written, got, want)
		}
	}
	for written, want := range map[string]string{
		"HIGH": "high", "very high": "high", "Moderate": "medium", "highly uncertain": "unknown",
		"not high": "unknown", "high|low": "unknown",
	} {
		if got := verdictOf(written, confidences); got != want {
			t.Errorf("%q is %s, want %s", written, got, want)
		}
	}
}

func TestASynthesisSurvivesAFlaw(t *testing.T) {
	s, flaw, ok := parseSynthesis([]byte(`{"agreement":"DISAGREE","confidence":0.9,"agreed":"all","disputed":null,
		"alternatives":[{"use":"x"}],"recommendation":["Stop.","Go."]}`))
	if !ok || flaw != "confidence" || fmt.Sprint(s) != "{disagree unknown [all] [] [{\"use\":\"x\"}] Stop.\nGo. [] }" {
		t.Errorf("got %+v, %q, %v", s, flaw, ok)
	}
}

func TestEvidenceIsVerifiedAgainstWhatTheModelCouldSee(t *testing.T) {
	project := t.TempDir()
	for name, content := range map[string]string{
		"a.go": "func Less(a, b int) bool {\n\treturn a < b\n}\n", "b.go": "var unseen = true\n",
	} {
		if err := os.WriteFile(filepath.Join(project, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const answer = `Yes. {"agreement":"agree","evidence":[{"path":"","line":1,"quote":""},
		{"path":"a.go:2","quote":"a &lt; b"},
		{"path":"a.go","line":"9","quote":"func Less(...) bool { ... }"},{"path":"a.go","line":3,"quote":"}"},
		{"path":"b.go","line":1,"quote":"var unseen"}]}`
	for explore, want := range map[bool]string{true: "true", false: "false"} {
		s := New(Options{
			Engines:   map[string]llm.Engine{"": &fakeEngine{replies: map[string][]string{"flash": {answer}}}},
			Workspace: workspaceWith(t, project, fmt.Sprintf(`{"explore":%v}`, explore)),
		})
		defer s.Close()
		got := ""
		for _, e := range s.Consult(t.Context(), Request{Query: "q", Files: []string{"a.go"}}).Synthesis.Evidence {
			got += fmt.Sprintf("%s:%d %v, ", e.Path, e.Line, e.Verified)
		}
		if got != "a.go:2 true, a.go:1 true, a.go:3 false, b.go:1 "+want+", " {
			t.Errorf("with explore %v: %s", explore, got)
		}
	}
}

func FuzzMode(f *testing.F) {
	f.Add("---\r\nthinking: 'Low'\r\n---\r\nBe brief.")
	f.Fuzz(func(t *testing.T, text string) {
		m := mode{thinking: "high"}
		if err := m.parse([]byte(text)); err == nil && (m.instructions == "" || m.thinking == "") {
			t.Errorf("accepted %+v", m)
		}
	})
}

func TestMessagesNameTheFallbackThatTheyAreAbout(t *testing.T) {
	for reply, want := range map[string]string{
		"So far...": "lab:spare did not answer", `A {"agreement":"?"}`: "lab:spare did not say",
	} {
		synctest.Test(t, func(t *testing.T) {
			engine := &fakeEngine{replies: map[string][]string{"flash": {"!quota_exhausted"}, "lab:spare": {reply}}}
			s := New(Options{
				Engines:   map[string]llm.Engine{"": engine, "lab": engine},
				Workspace: workspaceWith(t, "", `{"fallback_model":"Lab:spare"}`),
			})
			defer s.Close()
			r := s.Consult(t.Context(), Request{Query: "q", Position: "p"})
			if said := fmt.Sprint(r.Notes, r.Error); !strings.Contains(said, want) {
				t.Errorf("got %s, want %q", said, want)
			}
		})
	}
}

func TestNoFallbackIsClaimedOnceTheCallsAreSpent(t *testing.T) {
	engine := &fakeEngine{replies: map[string][]string{"flash": {"!unavailable"}}}
	s := New(Options{
		Engines:   map[string]llm.Engine{"": engine},
		Workspace: workspaceWith(t, "", `{"fallback_model":"pro","max_api_calls":1}`),
	})
	defer s.Close()
	if r := s.Consult(t.Context(), Request{Query: "q"}); len(r.Notes) != 1 ||
		!strings.Contains(r.Notes[0], "was not used") {
		t.Errorf("got %q", r.Notes)
	}
}

func TestAProviderThatIsNotRunningSendsNothingToGoogle(t *testing.T) {
	for kind, want := range map[string]string{"!network": "", "!rate_limited": "", "!quota_exhausted": "spare"} {
		engine := &fakeEngine{replies: map[string][]string{"lab:own": {kind}, "flash": {"spare"}}}
		s := New(Options{
			Engines:   map[string]llm.Engine{"": engine, "lab": engine},
			Workspace: workspaceWith(t, "", `{"model":"lab:own","fallback_model":"flash"}`),
		})
		defer s.Close()
		if r := s.Consult(t.Context(), Request{Query: "q"}); r.Response != want {
			t.Errorf("after %s, got %q", kind, r.Response)
		}
	}
}

func TestCacheTTL(t *testing.T) {
	s := New(Options{Engines: map[string]llm.Engine{"": &fakeEngine{}}})
	defer s.Close()
	for written, want := range map[Duration]time.Duration{
		"": 0, "90": 90 * time.Second, "2h": 2 * time.Hour, "7d": maxCacheTTL, "8d": -1, "d": -1,
	} {
		c := consultation{request: Request{Thread: "t", CacheTTL: written}}
		if err := s.setCache(t.Context(), &c); c.spec.CacheTTL != max(want, 0) || (err != nil) != (want < 0) {
			t.Errorf("%q gives %v, %v", written, c.spec.CacheTTL, err)
		}
	}
}

// workspaceWith returns a workspace whose only settings are those in the JSON text.
func workspaceWith(t *testing.T, project, settings string) *workspace.Workspace {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", home)
	file := filepath.Join(home, "settings.json")
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return &workspace.Workspace{Project: project, Sources: config.Sources{File: file}}
}
