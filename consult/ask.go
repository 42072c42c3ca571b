package consult

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

var errTimeSpent = fault.New(fault.Timeout, "the time is spent", "")

// A question is one or two messages for a model, checked and redacted.
type question struct {
	spec    llm.Spec
	message llm.Message
	// followUp sees the first answer, and may give a second message. It may be nil.
	followUp func(first string) (llm.Message, bool)
	progress func(string)
	onEvent  func(llm.Event) // may be nil

	panel string // "" for a question that is asked alone
	// comparesAnswers says that the block's agreement is among a panel's answers, not with a position.
	comparesAnswers bool
}

func (q question) emit(event llm.Event) {
	if q.onEvent != nil {
		q.onEvent(event)
	}
}

// An answer is what one model said. Its usage covers every model that was tried.
type answer struct {
	llm.Reply
	first *llm.Reply // the reply to the first message, if a second was sent
}

// ask puts a question to its model and, if that one cannot answer, to the
// fallback. With an error the answer holds what had arrived.
func (s *Service) ask(ctx context.Context, q question) (answer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	q.spec.Budget = llm.NewBudget(s.options.MaxAPICalls, s.options.Timeout, func() { cancel(errTimeSpent) })
	defer q.spec.Budget.Close()

	q.spec.Delay, q.spec.Progress, q.spec.Consultation = s.options.Delay, q.progress, cmp.Or(q.panel, newID())
	fallback, _ := s.fallbackFor(q, fault.New(fault.Unavailable, "", ""))
	q.spec.HasFallback = fallback != ""
	a, err := s.converse(ctx, q)
	fallback, note := s.fallbackFor(q, err)
	if fallback != "" {
		failed := a
		q.spec.Model, q.spec.HasFallback = fallback, false
		a, err = s.converse(ctx, q)
		a.Usage.Add(failed.Usage)
		// A first reply is worth more than a fallback that got nowhere.
		if err != nil && a.first == nil && failed.first != nil {
			failed.Usage = a.Usage
			a = failed
		}
	}
	if fault.Is(err, fault.Timeout) && errors.Is(context.Cause(ctx), errTimeSpent) {
		err = fault.New(fault.Timeout, fmt.Sprintf("%s did not answer within %v", llm.Name(q.spec.Model), s.options.Timeout),
			"raise timeout (GEMINI_TIMEOUT), or ask with less thinking or a quicker model")
	}
	var notes []string
	if s.options.Demo {
		notes = append(notes, "Demo: this answer is scripted, not Gemini's, and nothing was stored.")
	}
	a.Notes = text.AppendNew(text.AppendNew(notes, note), a.Notes...)
	return a, err
}

// fallbackFor returns the model to ask after err, or "", and a note if the user should hear of the choice.
func (s *Service) fallbackFor(q question, err error) (fallback, note string) {
	model := q.spec.Model
	if s.options.FallbackModel == "" || q.spec.Draw || q.panel != "" || !fault.Is(err, fault.QuotaExhausted, fault.RateLimited, fault.Unavailable, fault.Network) {
		return "", ""
	}
	fallback, refusal := s.checkModel(s.options.FallbackModel)
	// Whoever names a provider for one question, such as a local one, has not chosen to send it elsewhere.
	provider := llm.Provider(model)
	leavesProvider := provider != "" && provider != llm.Provider(fallback) && model != s.defaultModel()
	switch {
	case fallback == model, leavesProvider:
		return "", ""
	case refusal != nil:
		return "", fmt.Sprintf("The fallback model was not used: %v.", refusal)
	case q.spec.Budget.CallsLeft() <= 0:
		return "", "The fallback model was not used: max_api_calls left no call for it."
	case !fault.Is(err, fault.QuotaExhausted):
		return fallback, fmt.Sprintf("%s is unavailable, so the fallback model %s was asked.", model, fallback)
	}
	return fallback, fmt.Sprintf("The quota of %s is spent, so the fallback model %s was asked.", model, fallback)
}

// converse waits for its turn, and holds the question's one or two exchanges in a new chat.
func (s *Service) converse(ctx context.Context, q question) (answer, error) {
	chat, err := s.engineFor(q.spec).Open(ctx, q.spec)
	if err != nil {
		return answer{Reply: llm.Reply{Model: q.spec.Model}}, err
	}
	defer chat.Close()
	q.progress("Asking " + llm.Name(q.spec.Model))
	q.emit(llm.Event{Kind: llm.StartEvent})
	first, err := send(ctx, chat, q, q.message)
	if err != nil || q.followUp == nil {
		return answer{Reply: first}, err
	}
	message, wanted := q.followUp(first.Text)
	if !wanted {
		return answer{Reply: first}, nil
	}
	q.emit(llm.Event{Kind: llm.FollowUpEvent})
	second, err := send(ctx, chat, q, message)
	second.Usage.Add(first.Usage)
	second.Asides, second.Notes = slices.Concat(first.Asides, second.Asides), text.AppendNew(first.Notes, second.Notes...)
	second.Sources = slices.Concat(first.Sources, second.Sources)
	return answer{Reply: second, first: &first}, err
}

func send(ctx context.Context, chat llm.Chat, q question, message llm.Message) (llm.Reply, error) {
	name, answering := llm.Name(q.spec.Model), false
	reply, err := chat.Send(ctx, message, func(event llm.Event) {
		switch {
		case event.Kind == llm.StatusEvent:
			q.progress(event.Text)
		case event.Kind == llm.ThoughtEvent:
			subject, _, _ := strings.Cut(event.Text, "\n")
			q.progress(strings.TrimSuffix(name+" is thinking: "+strings.Trim(subject, "* "), ": "))
		case event.Kind == llm.TextEvent && !answering:
			q.progress(name + " is answering")
		}
		answering = event.Kind == llm.TextEvent
		q.emit(event)
	})
	reply.Text = strings.TrimSpace(text.Plain(reply.Text))
	if asked := q.spec.Model; err == nil && llm.Provider(asked) == "" && !strings.HasPrefix(reply.Model, asked) && !gemini.IsAlias(asked) {
		reply.Notes = append(reply.Notes, fmt.Sprintf("%s answered in place of %s.", reply.Model, asked))
	}
	return reply, err
}

// plainProgress returns a progress function that is never nil, and passes on nothing that a terminal would obey.
func plainProgress(progress func(string)) func(string) {
	if progress == nil {
		return func(string) {}
	}
	return func(message string) { progress(text.Plain(message)) }
}
