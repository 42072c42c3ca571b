package consult

import (
	"context"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// A Question is one request to a model, with no history and no comparison. Its
// answer is expected to end in a block, which the caller checks.
type Question struct {
	Instructions    string // stable, and so sent first
	Text            string
	Model, Thinking string      // "" for the usual ones
	Tools           llm.Toolbox // offered if the settings allow exploring; nil for none
	// FollowUp sees the first answer. What it returns, unless empty, is sent as
	// a second message, whose answer is then the Answer's Text.
	FollowUp func(answer string) string
	Progress func(message string)
	OnEvent  func(llm.Event) // may be nil
	Panel    string          // names the questions that are asked side by side; else ""
}

// An Answer is what the model said. Its text is not redacted.
type Answer struct {
	llm.Reply
	Redactions int // in the question
}

// Ask redacts a question, waits for its turn and sends it. An error is a [*fault.Error].
func (s *Service) Ask(ctx context.Context, q Question) (Answer, error) {
	started := time.Now()
	spec, err := s.spec(q.Model, q.Thinking, false)
	if err == nil {
		err = checkTotal("the request", q.Instructions, q.Text)
	}
	if err != nil {
		return Answer{}, s.Fault(err)
	}
	if s.Settings().Explore {
		spec.Tools = q.Tools
	}
	s.startEngine(spec)
	redactions := s.redactAll(&q.Instructions, &q.Text)
	ready := question{
		spec: spec, panel: q.Panel, progress: plainProgress(q.Progress), onEvent: q.OnEvent,
		message: llm.Message{Texts: []string{paragraphs(prompt("opening"), q.Instructions) + q.Text}, EndsInBlock: true},
	}
	if q.FollowUp != nil {
		ready.followUp = func(first string) (llm.Message, bool) {
			next := s.Redact(q.FollowUp(first))
			return llm.Message{Texts: []string{paragraphs(prompt("continuing")) + next}, EndsInBlock: true}, next != ""
		}
	}
	answer, err := s.ask(ctx, ready)
	failure := s.Fault(err)
	answer.Notes = append(answer.Notes, s.count(ctx, started, answer.Usage, failure)...)
	if failure != nil {
		return Answer{answer.Reply, redactions}, failure
	}
	return Answer{answer.Reply, redactions}, nil
}
