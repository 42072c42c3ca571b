package consult

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A question is one or two messages for a model, checked and redacted.
type question struct {
	spec    llm.Spec
	message llm.Message
	// followUp sees the first answer, and may give a second message. It may be nil.
	followUp func(first string) (llm.Message, bool)
	progress func(string)
	onEvent  func(llm.Event) // may be nil

	panel *Panel // nil for a question that is asked alone
	// comparesAnswers says that the block's agreement is among a panel's answers, not with a position.
	comparesAnswers bool
}

func (q question) emit(event llm.Event) {
	if q.onEvent != nil {
		q.onEvent(event)
	}
}

// An answer is what one model said. Its usage and notes cover every model that was tried.
type answer struct {
	llm.Reply
	first *llm.Reply // the reply to the first message, if a second was sent
}

// ask puts a question to its model and, if that one cannot answer, to the
// fallback. With an error the answer holds what had arrived.
func (s *Service) ask(ctx context.Context, q question) (answer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	late := s.timedOut(q.spec.Model)
	budget := llm.NewBudget(s.options.MaxAPICalls, s.options.Timeout, func() { cancel(late) })
	defer budget.Close()
	q.spec.Budget = budget

	var (
		best  answer
		err   error
		usage llm.Usage
		notes []string
	)
	if s.options.Demo {
		notes = append(notes, "Demo: this answer is scripted, not Gemini's, and nothing was stored.")
	}
	for i, model := range s.modelsFor(q) {
		if i > 0 {
			note, usable := s.fallbackNote(q.spec.Model, model, err)
			notes = text.AppendNew(notes, note)
			if !usable || budget.CallsLeft() <= 0 {
				break
			}
		}
		q.spec.Model = model
		q.spec.Pace = func(ctx context.Context) error {
			return s.pacers[llm.Provider(model)].wait(ctx, budget, q.progress, nil)
		}
		var next answer
		next, err = s.converse(ctx, q)
		usage.Add(next.Usage)
		// A first reply is worth more than a fallback that got nowhere.
		if err == nil || next.first != nil || best.first == nil {
			best = next
		}
	}
	best.Usage, best.Notes = usage, text.AppendNew(notes, best.Notes...)
	return best, err
}

func (s *Service) timedOut(model string) error {
	return fault.New(fault.Timeout, fmt.Sprintf("%s did not answer within %v", llm.Name(model), s.options.Timeout),
		"raise timeout (GEMINI_TIMEOUT), or ask with less thinking or a quicker model")
}

func (s *Service) modelsFor(q question) []string {
	model, fallback := q.spec.Model, s.options.FallbackModel
	// Whoever names a provider for one question, such as a local one, has not chosen to send it elsewhere.
	provider := llm.Provider(model)
	leavesProvider := provider != "" && provider != llm.Provider(fallback) && model != s.defaultModel()
	if q.spec.Draw || q.panel != nil || leavesProvider {
		return []string{model}
	}
	return text.AppendNew([]string{model}, fallback)
}

// fallbackNote decides whether err is a reason to ask the fallback, and says so.
func (s *Service) fallbackNote(model, fallback string, err error) (note string, usable bool) {
	if !fault.Is(err, fault.QuotaExhausted, fault.Unavailable) {
		return "", false
	}
	if _, refusal := s.checkModel(fallback); refusal != nil {
		return fmt.Sprintf("The fallback model was not used: %v.", refusal), false
	}
	if fault.Is(err, fault.Unavailable) {
		return fmt.Sprintf("%s is unavailable, so the fallback model %s was asked.", model, fallback), true
	}
	return fmt.Sprintf("The quota of %s is spent, so the fallback model %s was asked.", model, fallback), true
}

// converse waits for its turn, and holds the question's one or two exchanges in a new chat.
func (s *Service) converse(ctx context.Context, q question) (answer, error) {
	chat, err := s.open(ctx, q)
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
	if asked := q.spec.Model; err == nil && name == "Gemini" && !strings.HasPrefix(reply.Model, asked) && !gemini.IsAlias(asked) {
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
