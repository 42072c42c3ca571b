package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// historyBudget bounds, in bytes, the earlier exchanges in a prompt.
const historyBudget = 96 << 10

// recall returns the earlier exchanges as text for the prompt.
func (s *Service) recall(ctx context.Context, c *consultation) (string, error) {
	r := c.request
	name := llm.Name(c.question.spec.Model)
	if !remembers(c.policy) {
		if r.BranchFrom != "" {
			return "", fault.Invalid("turn include_history on", "branch_from needs the history, which the settings turn off")
		}
		if r.Thread != "" {
			c.note("The settings turn the history off, so %s saw nothing earlier of this thread.", name)
		}
		return "", nil
	}
	if c.conversation.Kind == history.None {
		return "", nil
	}
	entries, err := s.options.Store.Recall(ctx, c.conversation, r.BranchFrom, c.policy.MaxHistoryEntries.Value)
	switch {
	case errors.Is(err, history.ErrNotFound):
		short, _ := text.Shorten(r.BranchFrom, 100)
		return "", fault.New(fault.NotFound, fmt.Sprintf("there is no answered consultation %q to branch from", short),
			"use a consultation_id from a result or from `gemini-consult history list`")
	case err != nil && r.BranchFrom != "":
		return "", err
	case err != nil:
		c.note("The history could not be read, so %s saw nothing earlier: %v", name, err)
	}
	// Only a thread or a branch, which the user names, carries what was said to one provider to another.
	if all := len(entries); c.conversation.Kind != history.Named {
		entries = slices.DeleteFunc(entries, func(e history.Entry) bool {
			provider := llm.Provider(e.Model)
			return provider != "" && (provider != llm.Provider(c.question.spec.Model) || len(r.Models) > 0)
		})
		if hidden := all - len(entries); hidden > 0 {
			c.note("%s did not see %s with another provider.", name, text.Plural(hidden, "earlier exchange"))
		}
	}
	content, shown, cut := fitHistory(entries)
	if left := len(entries) - shown; left > 0 {
		c.note("To keep the history small, %s did not see the oldest %s.", name, text.Plural(left, "exchange"))
	}
	if cut {
		c.note("To keep the history small, %s saw only the two ends of the last exchange.", name)
	}
	return tagged("earlier_exchanges", content), nil
}

// fitHistory keeps the newest exchanges that fit the budget, and always some of the last.
func fitHistory(entries []history.Entry) (content string, shown int, cut bool) {
	var exchanges []string
	left := historyBudget
	for _, e := range slices.Backward(entries) {
		exchange := tagged("files_seen", strings.Join(e.Files, ", ")) + tagged("context", e.Context) +
			tagged("question", e.Query) + tagged("position", e.Position) + labelledAnswer(e)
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

// labelledAnswer names the model, so that another does not take the answer for its own.
func labelledAnswer(e history.Entry) string {
	return fmt.Sprintf("<answer model=%q>\n%s%s\n</answer>\n", cmp.Or(e.Model, unknown), e.Response, conclusion(e))
}

// conclusion is what the closing block of an answer added to its prose.
func conclusion(e history.Entry) string {
	var result struct{ Synthesis Synthesis }
	_ = json.Unmarshal(e.Result, &result) // an imported entry may have none
	var added strings.Builder
	add := func(label string, points ...string) {
		for _, point := range points {
			if !strings.Contains(e.Response, point) {
				added.WriteString("\n" + label + ": " + point)
			}
		}
	}
	add("Disputed", result.Synthesis.Disputed...)
	add("Alternative", result.Synthesis.Alternatives...)
	add("Recommendation", result.Synthesis.Recommendation)
	return added.String()
}
