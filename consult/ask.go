package consult

import (
	"context"
	"time"

	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// A Question is one request to Gemini, with no history.
type Question struct {
	Instructions    string // stable, and so sent first
	Text            string
	Model, Thinking string         // "" for the usual ones
	Window          *window.Window // what Gemini may explore, if the settings allow; nil for nothing
	// FollowUp sees the first answer. What it returns, unless empty, is sent as
	// a second turn, whose answer is then the Answer's Text.
	FollowUp func(answer string) string
	Progress func(message string)
}

// An Answer is what Gemini said. Its text is not redacted.
type Answer struct {
	Text       string
	Model      string
	Usage      Usage
	FilesRead  []string
	Sources    []Source
	Redactions int
	Notes      []string
}

// A Source is a page that a web search gave Gemini.
type Source = gemini.Source

// Usage counts the tokens of all the turns of a consultation.
type Usage struct {
	InputTokens   int `json:"input_tokens"`
	OutputTokens  int `json:"output_tokens"`
	CachedTokens  int `json:"cached_tokens"`
	ThoughtTokens int `json:"thought_tokens"`
}

func usageOf(u gemini.Usage) Usage { return Usage{u.Input, u.Output, u.Cached, u.Thought} }

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.CachedTokens += other.CachedTokens
	u.ThoughtTokens += other.ThoughtTokens
}

// Ask redacts a question, waits for its turn and sends it. An error is a [*fault.Error].
func (s *Service) Ask(ctx context.Context, q Question) (Answer, error) {
	started := time.Now()
	c, err := s.newCall(q.Model, q.Thinking, q.Progress, false)
	if err != nil {
		return Answer{}, s.Fault(err)
	}
	if size := len(q.Instructions) + len(q.Text); size > MaxText {
		return Answer{}, tooLarge("the request", size, MaxText)
	}
	s.wake()
	c.texts = []string{prompt("opening") + "\n\n" + c.redact(q.Instructions) + "\n\n" + c.redact(q.Text)}
	if q.FollowUp != nil {
		c.followUp = func(first string) string { return c.redact(q.FollowUp(first)) }
	}
	if c.explore = s.explorable(q.Window); c.explore {
		c.visit = q.Window.Visit(c.progress)
	}
	failure := s.Fault(c.run(ctx))
	notes, _ := s.record(ctx, history.Record{Outcome: outcome(started, c.Usage, failure)})
	c.Notes = append(c.Notes, notes...)
	if failure != nil {
		return c.Answer, failure
	}
	return c.Answer, nil
}

// wake lets the CLI start while the request is being prepared.
func (s *Service) wake() {
	s.cli.Wake()
	s.warmRedactor()
}
