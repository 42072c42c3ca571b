package consult

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	// historyBudget bounds, in bytes, the earlier exchanges in a prompt.
	historyBudget = 96 << 10
	// storedInput bounds, in characters, what is kept of each thing that the caller sent.
	storedInput = 32 << 10
)

// recall returns the earlier exchanges as text for the prompt.
func (c *consultation) recall(ctx context.Context) (string, error) {
	options, r := c.service.options, c.request
	if !options.IncludeHistory || options.MaxHistory == 0 {
		if r.BranchFrom != "" {
			return "", fault.Invalid("turn include_history on", "branch_from needs the history, which the settings turn off")
		}
		if r.Thread != "" {
			c.note("The settings turn the history off, so Gemini saw nothing earlier of this thread.")
		}
		return "", nil
	}
	if c.entry.Kind == history.None {
		return "", nil
	}
	entries, err := options.Store.Recall(ctx, c.entry.Conversation, r.BranchFrom, options.MaxHistory)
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

// remember counts a consultation, and stores as much of it as the settings allow.
func (s *Service) remember(ctx context.Context, c *consultation, result *Result, started time.Time) {
	record := history.Record{Outcome: outcome(started, result.Usage, result.Error)}
	continued := s.options.IncludeHistory && s.options.MaxHistory > 0 && c.entry.Kind != history.None && result.Error == nil
	if s.options.LogConsultations || continued {
		record.Entry = s.entry(c, *result)
		if !s.options.LogConsultations {
			record.Keep = s.options.MaxHistory
		}
	}
	notes, stored := s.record(ctx, record)
	result.Stored = stored && record.Entry != nil && !s.options.Demo
	result.Notes = append(result.Notes, notes...)
}

// entry redacts what Gemini said: it may have read a secret off an image.
func (s *Service) entry(c *consultation, result Result) *history.Entry {
	clean := func(content string) string {
		content, _ = s.options.Redactor.Redact(content)
		return content
	}
	short := func(content string) string {
		content, _ = text.Shorten(content, storedInput)
		return content
	}
	e, r := c.entry, c.request
	e.ID, e.Time, e.BranchFrom, e.Mode, e.Model = result.ConsultationID, result.Timestamp, r.BranchFrom, c.mode.name, result.Model
	e.Query, e.Context, e.Position = short(r.Query), short(r.Context), short(r.Position)
	e.Response, e.Files, e.Failed = clean(result.Response), result.FilesRead, result.Error != nil
	if result.Response = ""; result.Synthesis != nil {
		result.Synthesis = result.Synthesis.Map(clean)
	}
	result.Notes = mapped(result.Notes, clean)
	result.Sources = mapped(result.Sources, func(s Source) Source { return Source{Title: clean(s.Title), URL: clean(s.URL)} })
	e.Result, _ = json.Marshal(result) // it holds nothing that JSON cannot
	return &e
}

func outcome(started time.Time, usage Usage, failure *fault.Error) history.Outcome {
	o := history.Outcome{Time: time.Now(), Duration: time.Since(started),
		InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens, CachedTokens: usage.CachedTokens}
	if failure != nil {
		o.ErrorKind = string(failure.Kind)
	}
	return o
}

// record never fails a consultation: the answer matters more than its record.
func (s *Service) record(ctx context.Context, record history.Record) (notes []string, stored bool) {
	err := s.options.Store.Record(ctx, record)
	notes = s.options.Store.Notices()
	if err != nil {
		notes = append(notes, fmt.Sprintf("This consultation could not be stored: %v; %s", err, fault.From(err).Hint))
	}
	s.options.Log.Debug("consultation ended", "took", record.Outcome.Duration, "error", record.Outcome.ErrorKind, "stored", err == nil)
	return notes, err == nil
}
