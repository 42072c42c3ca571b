package consult

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

func TestADraftNeverShowsTheClosingBlock(t *testing.T) {
	const object = `{"agreement":"agree","confidence":"high","recommendation":"Call f("a", "b").\n\nThen stop."}`
	proses := []string{
		"Yes.",
		"Use `{a}` or [b]:\n\n```json\n{\"port\": 80, \"tls\": {\"on\": true}}\n```\n\nDone.",
		"```json\n{\"confidence\": 0.9}\n```\nor\n```json\n{\"name\": ..., \"id\": 1}\n```\nor {\"evidence\": 1} in a line.",
		"```go\nfunc f() {\n\treturn\n}\n```",
	}
	for _, ending := range []string{
		"\n\n```json\n" + object + "\n```", "\r\n```JSON\r\n" + object + "\r\n```", "\n```\n" + object + "\n```", "\n" + object,
		"\n```json " + object + "```", "\n```jsonc\n[\n  " + object + "}\n]", "\n```json\n" + object + "\n```\nBye.",
		"\n```json\n{ // mine\n \"Agreement\": \"agree\",}\n```", "\n```json\n{\"summary\": {\"a\": 1}, \"agreement\": \"agree\"}\n```",
		"\n```json\n{'agreement': 'agree'}\n```", "\n{agreement: \"agree\"}", "\n[END]",
	} {
		for _, prose := range proses {
			draft := NewDraft(Request{})
			for _, c := range prose + ending {
				draft.Apply(llm.Event{Kind: llm.TextEvent, Text: string(c)})
				// An empty fence shows as nothing.
				if shown := strings.TrimRight(draft.Text(), "`\n"); !strings.HasPrefix(prose, shown) {
					t.Fatalf("of %q it showed %q", prose+ending, shown)
				}
			}
			if shown := draft.Text(); shown != prose {
				t.Errorf("of %q it ended with %q", prose+ending, shown)
			}
		}
	}
}

func TestTheFinalTextLosesOnlyABrokenBlock(t *testing.T) {
	for response, want := range map[string]string{
		"Yes.\n```json\n{\"agreement\":\"agr":             "Yes.",
		"Yes.\n```json\n{'agreement':'agree'}\n```\nBye.": "Yes.\n\nBye.",
		"Yes.\n```json\n{\"port\": 8":                     "Yes.\n```json\n{\"port\": 8",
		"```go\nf()\n```":                                 "```go\nf()\n```",
		"Write {\"agreement\": x} there, and then more.":  "Write {\"agreement\": x} there, and then more.",
	} {
		if got := NewDraft(Request{}).Final(Result{Response: response}); got != want {
			t.Errorf("%q became %q", response, got)
		}
	}
}

func TestAStoppedAnswerKeepsAnUnfinishedExample(t *testing.T) {
	for ending, kept := range map[string]bool{`{"port": 8`: true, `{"agr`: false, `{"confidence":"hi`: false, "": false} {
		got := NewDraft(Request{}).Final(Result{Response: "Yes.\n```json\n" + ending, Error: fault.New(fault.Cancelled, "", "")})
		if (got != "Yes.") != kept {
			t.Errorf("%q became %q", ending, got)
		}
	}
}

func TestADraftFollowsRetriesAndBlindAnswers(t *testing.T) {
	draft := NewDraft(Request{})
	for _, event := range []llm.Event{
		{Kind: llm.TextEvent, Text: "Of the first model."}, {Kind: llm.FollowUpEvent}, {Kind: llm.StartEvent},
		{Kind: llm.TextEvent, Text: "I will look."}, {Kind: llm.ToolEvent},
		{Kind: llm.TextEvent, Text: "A\x1b["}, {Kind: llm.TextEvent, Text: "2J"}, {Kind: llm.FollowUpEvent},
		{Kind: llm.TextEvent, Text: "Dropped."}, {Kind: llm.ResetEvent}, {Kind: llm.TextEvent, Text: "B"},
	} {
		draft.Apply(event)
	}
	if got := draft.Text(); got != "A"+comparisonHeading+"B" {
		t.Errorf("got %q", got)
	}
}

func FuzzADraftIsTheStartOfTheAnswer(f *testing.F) {
	f.Add("```go\nf()\n```\n[{ /* a */ \"port\": 1}\n\n```json\n{\"agreement\":\"agree\"}\n```\nBye.")
	f.Fuzz(func(t *testing.T, answer string) {
		if shown := beforeBlock(answer); !strings.HasPrefix(strings.TrimSpace(answer), shown) {
			t.Errorf("it showed %q", shown)
		}
		NewDraft(Request{}).Final(Result{Response: answer})
	})
}

func TestABlockThatWasNotAskedForIsLeftOut(t *testing.T) {
	const block = "```json\n" + `{"agreement":"agree","confidence":"high"}` + "\n```"
	const contract = "Here:\n```json\n" + `{"agreement":"lease","confidence":0.9}` + "\n```"
	for answer, want := range map[string]string{
		"Yes.\n\n" + block: "Yes.", block: block, contract: contract, "As in:\n" + block + "\nSee?": "As in:\n" + block + "\nSee?",
	} {
		s := New(Options{Engine: &fakeEngine{replies: map[string][]string{"flash": {answer}}}})
		request := Request{Query: "q", ComparisonMode: new(false)}
		result, draft := s.Consult(t.Context(), request), NewDraft(request)
		s.Close()
		draft.Apply(llm.Event{Kind: llm.TextEvent, Text: answer})
		if draft.Final(result) != want || result.Response != want || !strings.HasPrefix(want, draft.Text()) {
			t.Errorf("%q became %q, after %q", answer, result.Response, draft.Text())
		}
	}
}
