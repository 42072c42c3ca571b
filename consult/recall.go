package consult

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// historyBudget bounds, in bytes, the earlier exchanges in a prompt.
const historyBudget = 96 << 10

// recall returns the earlier exchanges as text for the prompt.
func (s *Service) recall(ctx context.Context, c *consultation) (string, error) {
	options, r := s.options, c.request
	if !options.IncludeHistory || options.MaxHistory == 0 {
		if r.BranchFrom != "" {
			return "", fault.Invalid("turn include_history on", "branch_from needs the history, which the settings turn off")
		}
		if r.Thread != "" {
			c.note("The settings turn the history off, so Gemini saw nothing earlier of this thread.")
		}
		return "", nil
	}
	if c.conversation.Kind == history.None {
		return "", nil
	}
	entries, err := options.Store.Recall(ctx, c.conversation, r.BranchFrom, options.MaxHistory)
	switch {
	case errors.Is(err, history.ErrNotFound):
		short, _ := text.Shorten(r.BranchFrom, 100)
		return "", &fault.Error{Kind: fault.NotFound, Message: fmt.Sprintf("there is no answered consultation %q to branch from", short),
			Hint: "use a consultation_id from a result or from `gemini-consult history list`"}
	case err != nil && r.BranchFrom != "":
		return "", err
	case err != nil:
		c.note("The history could not be read, so Gemini saw nothing earlier: %v", err)
	}
	content, shown, cut := fitHistory(entries)
	if left := len(entries) - shown; left > 0 {
		c.note("To keep the history small, Gemini did not see the oldest %s.", text.Plural(left, "exchange"))
	}
	if cut {
		c.note("To keep the history small, Gemini saw only the two ends of the last exchange.")
	}
	return tagged("earlier_exchanges", content), nil
}

// fitHistory keeps the newest exchanges that fit the budget, and always some of the last.
func fitHistory(entries []history.Entry) (content string, shown int, cut bool) {
	var exchanges []string
	left := historyBudget
	for _, e := range slices.Backward(entries) {
		exchange := tagged("files_seen", strings.Join(e.Files, ", ")) + tagged("context", e.Context) +
			tagged("question", e.Query) + tagged("position", e.Position) + tagged("your_answer", e.Response+conclusion(e))
		if len(exchange) > left {
			if len(exchanges) == 0 {
				exchange, cut = text.Shorten(exchange, historyBudget/utf8.UTFMax)
				exchanges = append(exchanges, exchange)
			}
			break
		}
		left -= len(exchange)
		exchanges = append(exchanges, exchange)
	}
	slices.Reverse(exchanges)
	return strings.TrimSpace(strings.Join(exchanges, "\n")), len(exchanges), cut
}

// conclusion is what the closing block of an answer added to its prose.
func conclusion(e history.Entry) string {
	var result struct{ Synthesis Synthesis }
	_ = json.Unmarshal(e.Result, &result) // an imported entry may have none
	var text strings.Builder
	add := func(label string, points ...string) {
		for _, point := range points {
			if !strings.Contains(e.Response, point) {
				text.WriteString("\n" + label + ": " + point)
			}
		}
	}
	add("Disputed", result.Synthesis.Disputed...)
	add("Alternative", result.Synthesis.Alternatives...)
	add("Recommendation", result.Synthesis.Recommendation)
	return text.String()
}
