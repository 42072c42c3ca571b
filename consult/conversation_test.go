package consult

import (
	"fmt"
	"maps"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

func TestUnloggedAutomaticConversationsEndWithTheServer(t *testing.T) {
	state := t.TempDir()
	for _, logged := range []bool{true, false} {
		s := New(Options{
			Engines:   map[string]llm.Engine{"": &fakeEngine{replies: map[string][]string{"flash": {"A" + disagrees}}}},
			Store:     history.New(state, "/project"),
			Workspace: workspaceWith(t, "", fmt.Sprintf(`{"log_consultations":%v}`, logged)),
		})
		if result := s.Consult(t.Context(), Request{
			Query: "q", Auto: "session", Mode: map[bool]string{true: "debug"}[logged],
		}); !result.Stored {
			t.Fatalf("got %+v", result)
		}
		s.Close()
	}
	store := history.New(state, "/project")
	defer store.Close()
	if entries, err := store.List(t.Context(), history.Filter{}); err != nil || len(entries) != 1 ||
		entries[0].Mode != "debug" {
		t.Errorf("only the logged entry should stay: %+v, %v", entries, err)
	}
}

func TestAThreadKeepsTheModelThatWasTheDefaultWhenItBegan(t *testing.T) {
	settings := config.Defaults()
	settings.Model.Value = "pro"
	engine := &fakeEngine{replies: map[string][]string{"flash": {"Of flash."}, "pro": {"Of pro.", "Of pro."}}}
	s := New(Options{
		Engines:   map[string]llm.Engine{"": engine},
		Workspace: &workspace.Workspace{Fixed: &settings},
	})
	defer s.Close()
	for range 2 {
		if result := s.Consult(t.Context(), Request{Query: "q", Thread: "t"}); result.Response != "Of pro." {
			t.Errorf("got %+v", result)
		}
		settings.Model.Value = "flash"
	}
}

func TestAThreadNeverLeavesItsProviderUnasked(t *testing.T) {
	state := t.TempDir()
	ask := func(request Request, providers map[string]llm.Engine) Result {
		gemini := &fakeEngine{replies: map[string][]string{"flash": {"Of flash."}}}
		engines := map[string]llm.Engine{"": gemini}
		maps.Copy(engines, providers)
		s := New(Options{Engines: engines, Store: history.New(state, "/project")})
		defer s.Close()
		request.Query = "q"
		return s.Consult(t.Context(), request)
	}
	local := &fakeEngine{replies: map[string][]string{"ollama:x": {"Of x."}}}
	first := ask(Request{Thread: "t", Model: "ollama:x"}, map[string]llm.Engine{"ollama": local})
	for _, request := range []Request{{Thread: "t"}, {BranchFrom: first.ConsultationID}} {
		if result := ask(request, nil); result.Error == nil || result.Error.Kind != fault.ModelNotAllowed {
			t.Errorf("got %+v", result)
		}
	}
	if result := ask(Request{Thread: "t", Model: "flash"}, nil); result.Response != "Of flash." {
		t.Errorf("got %+v", result)
	}
}

func TestAThreadThatCannotBeReadIsNotSentToTheUsualModel(t *testing.T) {
	gemini, store := &fakeEngine{replies: map[string][]string{"flash": {"Of flash."}}}, history.InMemory()
	s := New(Options{Engines: map[string]llm.Engine{"": gemini, "ollama": &fakeEngine{}}, Store: store})
	s.Close() // Every read of the store now fails.
	if result := s.Consult(t.Context(), Request{Query: "q", Thread: "t"}); result.Error == nil || gemini.sent != nil {
		t.Errorf("got %+v, and sent %q", result, gemini.sent)
	}
	if result := s.Consult(t.Context(), Request{Query: "q", Thread: "t", Model: "flash"}); result.Error != nil {
		t.Errorf("with a named model: %v", result.Error)
	}
}
