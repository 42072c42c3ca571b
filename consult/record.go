package consult

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// storedInput bounds, in characters, what is kept of each thing that the caller sent.
const storedInput = 32 << 10

// A storedResult is the JSON in [history.Entry.Result].
type storedResult struct {
	Result
	FollowUp *inheritance `json:"follow_up,omitempty"`
}

// record times and counts a consultation, and stores as much of it as the settings allow.
func (s *Service) record(ctx context.Context, c consultation, result Result) Result {
	result.ExecutionTime = time.Since(c.started).Round(time.Microsecond).Seconds()
	next, attached := s.inheritanceFrom(c)
	record := history.Record{
		Started: c.started, Terminal: c.request.fromCommandLine() && result.Error == nil, Attached: attached,
	}
	logged := c.Policy.LogConsultations.Value
	continued := c.remembers() && c.conversation.Kind != history.None && result.Error == nil
	if logged || continued {
		record.Entry = s.entry(c, result, next)
		if !logged {
			record.Keep = c.Policy.MaxHistoryEntries.Value
			record.Temporary = c.conversation.Kind != history.Named || c.request.TemporaryThread
		}
	}
	notes, stored := s.store(ctx, record, result.Usage, result.Error)
	result.Stored = stored && record.Entry != nil && !s.options.Demo
	result.Notes = append(result.Notes, notes...)
	return result
}

// entry returns what the history keeps. The answer is redacted too, since the model may have read a secret in an image.
func (s *Service) entry(c consultation, result Result, next *inheritance) *history.Entry {
	short := func(input string) string { return text.Shorten(input, storedInput) }
	r := c.request
	e := &history.Entry{
		ID: c.id, Conversation: c.conversation, Time: result.Timestamp, BranchFrom: r.BranchFrom,
		Mode: c.mode.name, Model: result.Model,
		Query: short(r.Query), Context: short(r.Context), Position: short(r.Position),
		Response: s.Redact(result.Response), Files: result.FilesRead, Failed: result.Error != nil,
	}
	result.Response = ""
	result.Synthesis = result.Synthesis.Map(s.Redact)
	result.Sources = text.Each(result.Sources, func(source llm.Source) llm.Source {
		return llm.Source{Title: s.Redact(source.Title), URL: s.Redact(source.URL)}
	})
	// Every field of a storedResult can be encoded.
	e.Result, _ = text.CompactJSON(storedResult{result, next})
	return e
}

// store writes a record, with the usage and the failure, if any, as its outcome. An error of the store only becomes a
// note, because the answer matters more than its record.
func (s *Service) store(ctx context.Context, record history.Record, usage llm.Usage, failure *fault.Error,
) (notes []string, stored bool) {
	record.Outcome = &history.Outcome{Time: time.Now(), Duration: time.Since(record.Started), Usage: usage}
	if failure != nil {
		record.Outcome.ErrorKind = string(failure.Kind)
	}
	err := s.options.Store.Record(ctx, record)
	notes = s.options.Store.Notices()
	if errors.Is(err, history.ErrCleared) {
		notes = append(notes, "The conversation was cleared while this answer was on its way, so it was not stored.")
	} else if err != nil {
		notes = append(notes, fmt.Sprintf("This consultation could not be stored: %v; %s", err, fault.From(err).Hint))
	}
	slog.Debug("consultation ended",
		"took", record.Outcome.Duration, "error", record.Outcome.ErrorKind, "stored", err == nil)
	return notes, err == nil
}
