package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// storedInput bounds, in characters, what is kept of each thing that the caller sent.
const storedInput = 32 << 10

// asked is the source, in the statistics, of what a person or their agent asked for.
const asked = "asked"

// A storedResult is an entry's result.
type storedResult struct {
	Result
	Carried *carried `json:"follow_up,omitempty"`
}

// record counts a consultation, and stores as much of it as the settings allow.
func (s *Service) record(ctx context.Context, c consultation, result Result) Result {
	record := history.Record{Started: c.started, Outcome: outcome(c.started, result.Usage, result.Error)}
	next, attached := s.carry(c)
	record.Terminal, record.Attached = c.request.fromCommandLine() && result.Error == nil, attached
	logged := c.policy.LogConsultations.Value
	continued := remembers(c.policy) && c.conversation.Kind != history.None && result.Error == nil
	if logged || continued {
		record.Entry = s.entry(c, result, next)
		if !logged {
			record.Keep = c.policy.MaxHistoryEntries.Value
			record.Temporary = c.conversation.Kind != history.Named || c.request.TemporaryThread
		}
	}
	notes, stored := s.store(ctx, record)
	result.Stored = stored && record.Entry != nil && !s.options.Demo
	result.Notes = append(result.Notes, notes...)
	return result
}

// count adds to the statistics a call that leaves no entry, and returns notes on the store.
func (s *Service) count(ctx context.Context, started time.Time, a answer, failure *fault.Error) []string {
	notes, _ := s.store(ctx, history.Record{Outcome: outcome(started, a.Usage, failure)})
	return notes
}

// addUsage books a reply under the model that gave it. It is called for each chat, so that every member of a panel,
// a fallback and the model that it stood in for each get their own.
func (s *Service) addUsage(ctx context.Context, q question, reply llm.Reply) {
	s.options.Store.AddUsage(ctx, history.Usage{
		Day: time.Now().Format(time.DateOnly), Model: cmp.Or(reply.Model, q.spec.Model),
		Source: cmp.Or(q.source, asked), Usage: reply.Usage,
	})
}

// entry redacts what the model said: it may have read a secret off an image.
func (s *Service) entry(c consultation, result Result, next *carried) *history.Entry {
	short := func(input string) string {
		input, _ = text.Shorten(input, storedInput)
		return input
	}
	r := c.request
	e := &history.Entry{
		ID: c.id, Conversation: c.conversation, Time: result.Timestamp, BranchFrom: r.BranchFrom, Mode: c.mode.name, Model: result.Model,
		Query: short(r.Query), Context: short(r.Context), Position: short(r.Position),
		Response: s.Redact(result.Response), Files: result.FilesRead, Failed: result.Error != nil,
	}
	result.Response = ""
	if result.Synthesis != nil {
		result.Synthesis = result.Synthesis.Map(s.Redact)
	}
	result.Sources = mapped(result.Sources, func(source llm.Source) llm.Source {
		return llm.Source{Title: s.Redact(source.Title), URL: s.Redact(source.URL)}
	})
	e.Result, _ = json.Marshal(storedResult{result, next}) // it holds nothing that JSON cannot
	return e
}

func outcome(started time.Time, usage llm.Usage, failure *fault.Error) history.Outcome {
	o := history.Outcome{
		Time: time.Now(), Duration: time.Since(started),
		InputTokens: usage.InputTokens, OutputTokens: usage.OutputTokens, CachedTokens: usage.CachedTokens,
	}
	if failure != nil {
		o.ErrorKind = string(failure.Kind)
	}
	return o
}

// store never fails a consultation: the answer matters more than its record.
func (s *Service) store(ctx context.Context, record history.Record) (notes []string, stored bool) {
	err := s.options.Store.Record(ctx, record)
	notes = s.options.Store.Notices()
	if errors.Is(err, history.ErrCleared) {
		notes = append(notes, "The conversation was cleared while this answer was on its way, so it was not stored.")
	} else if err != nil {
		notes = append(notes, fmt.Sprintf("This consultation could not be stored: %v; %s", err, fault.From(err).Hint))
	}
	s.options.Log.Debug("consultation ended", "took", record.Outcome.Duration, "error", record.Outcome.ErrorKind, "stored", err == nil)
	return notes, err == nil
}
