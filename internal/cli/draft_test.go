package cli

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

func TestADraftNeverShowsAFencedClosingBlock(t *testing.T) {
	const object = "{\n" + `"agreement":"agree","recommendation":"Run:\n` + "```" + `\nmake\n` + "```\"\n}"
	for _, ending := range []string{"\n\n```json\n" + object + "\n```\n", "\r\n  ```JSON\r\n" + object + "\r\n  ```"} {
		for _, prose := range []string{
			"Yes.",
			"Write ```json for this:\n\n```json\n{\"port\": 80}\n```\n\nDone.",
			"```go\nf()\n```",
		} {
			var d draft
			for _, c := range prose + ending {
				d.apply(llm.Event{Kind: llm.TextEvent, Text: string(c)})
				if !strings.HasPrefix(prose, d.text()) {
					t.Fatalf("of %q it showed %q", prose+ending, d.text())
				}
			}
			if d.text() != prose {
				t.Errorf("of %q it ended with %q", prose+ending, d.text())
			}
		}
	}
}

func TestADraftFollowsRetriesAndBlindAnswers(t *testing.T) {
	var d draft
	for _, event := range []llm.Event{
		{Kind: llm.TextEvent, Text: "Of the first model."}, {Kind: llm.FollowUpEvent}, {Kind: llm.StartEvent},
		{Kind: llm.TextEvent, Text: "I will look."}, {Kind: llm.ToolEvent},
		{Kind: llm.TextEvent, Text: "A\n[END]"}, {Kind: llm.FollowUpEvent},
		{Kind: llm.TextEvent, Text: "Dropped."}, {Kind: llm.ResetEvent}, {Kind: llm.TextEvent, Text: "B"},
	} {
		d.apply(event)
	}
	if got := d.text(); got != "A"+consult.ComparisonHeading+"B" {
		t.Errorf("got %q", got)
	}
}
