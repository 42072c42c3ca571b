package consult

import (
	"testing"

	"github.com/geminiconsult/gemini-consult/history"
)

func TestUnloggedAutomaticConversationsEndWithTheServer(t *testing.T) {
	state := t.TempDir()
	for _, logged := range []bool{true, false} {
		s := New(Options{
			Engine: &fakeEngine{replies: map[string][]string{"flash": {"A" + disagrees}}}, Store: history.New(state, "/project"),
			Settings: Settings{LogConsultations: logged, IncludeHistory: true, MaxHistory: 5},
		})
		if result := s.Consult(t.Context(), Request{Query: "q", Auto: "session", Mode: map[bool]string{true: "debug"}[logged]}); !result.Stored {
			t.Fatalf("got %+v", result)
		}
		s.Close()
	}
	store := history.New(state, "/project")
	defer store.Close()
	if entries, err := store.List(t.Context(), history.Filter{}); err != nil || len(entries) != 1 || entries[0].Mode != "debug" {
		t.Errorf("only the logged entry should stay: %+v, %v", entries, err)
	}
}

func TestAThreadKeepsTheModelThatWasTheDefaultWhenItBegan(t *testing.T) {
	current := "pro"
	s := New(Options{
		Engine:   &fakeEngine{replies: map[string][]string{"flash": {"Of flash."}, "pro": {"Of pro.", "Of pro."}}},
		Settings: Settings{Model: "flash", CurrentModel: func() string { return current }, IncludeHistory: true, MaxHistory: 5},
	})
	defer s.Close()
	for range 2 {
		if result := s.Consult(t.Context(), Request{Query: "q", Thread: "t"}); result.Response != "Of pro." {
			t.Errorf("got %+v", result)
		}
		current = "flash"
	}
}
