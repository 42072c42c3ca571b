package consult

import (
	"cmp"
	"context"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A Question is one request to a model, with no history and no comparison. Its answer is expected to end in a block,
// which the caller checks.
//
// The caller must redact each piece of outside text before it builds the question. The finished text is not redacted,
// because a piece that ends inside a secret's syntax would then swallow the instructions after it.
type Question struct {
	Policy          workspace.Policy
	Source          string // what the statistics say started it
	Instructions    string // stable, and so sent first
	Text            string
	Model, Thinking string      // "" for the usual ones
	Tools           llm.Toolbox // offered if the policy allows exploring; nil for none
	// FollowUp sees the first answer. What it returns, unless empty, is sent as a second message, and the answer to
	// that message is returned.
	FollowUp func(answer string) string
	Progress func(message string)
	OnEvent  func(llm.Event) // may be nil
	// Panel, if set, is a name shared by the questions that go to several models side by side.
	// They start together, and none falls back.
	Panel string
}

// Ask waits for a question's turn, and sends it. The reply's text is not redacted. An error is a [*fault.Error].
func (s *Service) Ask(ctx context.Context, q Question) (llm.Reply, error) {
	started := time.Now()
	spec, err := s.spec(q.Policy, q.Model, q.Thinking, false)
	if err == nil {
		err = checkTotal("the request", q.Instructions, q.Text)
	}
	if err != nil {
		return llm.Reply{}, s.Fault(err)
	}
	spec.Consultation = cmp.Or(q.Panel, newID())
	if q.Policy.Explore.Value {
		spec.Tools = q.Tools
	}
	ready := question{
		policy: q.Policy, spec: spec, inPanel: q.Panel != "", progress: plainProgress(q.Progress), onEvent: q.OnEvent,
		message: llm.Message{Texts: []string{paragraphs(prompt("opening"), q.Instructions) + q.Text}, EndsInBlock: true},
	}
	ready.source = q.Source
	if q.FollowUp != nil {
		ready.followUp = func(first string) (llm.Message, bool) {
			next := q.FollowUp(first)
			return llm.Message{Texts: []string{paragraphs(prompt("continuing")) + next}, EndsInBlock: true}, next != ""
		}
	}
	answer, err := s.ask(ctx, ready)
	failure := s.Fault(err)
	answer.Notes = append(answer.Notes, s.count(ctx, started, answer, failure)...)
	if failure != nil {
		return answer.Reply, failure
	}
	return answer.Reply, nil
}
