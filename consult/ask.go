package consult

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

var errTimeSpent = fault.New(fault.Timeout, "the time is spent", "")

// A question is one or two messages for a model, checked and redacted.
type question struct {
	policy  workspace.Policy
	source  string // as in [Request]
	spec    llm.Spec
	message llm.Message
	// followUp sees the first answer, and may give a second message. It may be nil.
	followUp func(first string) (llm.Message, bool)
	progress func(string)
	onEvent  func(llm.Event) // may be nil

	// inPanel says that other models get the same question. It has no fallback, which might be one of them.
	inPanel bool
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
	q.spec.Budget = llm.NewBudget(q.policy.MaxAPICalls.Value, q.policy.Timeout.Value, func() { cancel(errTimeSpent) })
	defer q.spec.Budget.Close()

	fallback, refusal := s.fallbackFor(q)
	// A provider that cannot be reached, such as a local one that is not running, must not send the question elsewhere.
	stays := llm.Provider(q.spec.Model) == "" || llm.Provider(q.spec.Model) == llm.Provider(fallback)
	q.spec.Progress, q.spec.HasFallback = q.progress, fallback != "" && stays
	a, err := s.converse(ctx, q)
	note := ""
	switch {
	case !fault.Is(err, fault.QuotaExhausted, fault.RateLimited, fault.Unavailable, fault.Network):
	case !stays && fault.Is(err, fault.RateLimited, fault.Network):
	case refusal != nil:
		note = fmt.Sprintf("The fallback model was not used: %v.", refusal)
	case fallback == "":
	case q.spec.Budget.CallsLeft() <= 0:
		note = "The fallback model was not used: max_api_calls left no call for it."
	default:
		note = fmt.Sprintf("%s is unavailable, so the fallback model %s was asked.", q.spec.Model, fallback)
		if fault.Is(err, fault.QuotaExhausted) {
			note = fmt.Sprintf("The quota of %s is spent, so the fallback model %s was asked.", q.spec.Model, fallback)
		}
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
		err = fault.New(fault.Timeout,
			fmt.Sprintf("%s did not answer within %v", llm.Name(q.spec.Model), q.policy.Timeout.Value),
			"raise timeout (GEMINI_TIMEOUT), or ask with less thinking or a quicker model")
	}
	var notes []string
	if s.options.Demo {
		notes = append(notes, "Demo: this answer is scripted, not Gemini's, and nothing was stored.")
	}
	a.Notes = text.AppendNew(text.AppendNew(notes, note), a.Notes...)
	return a, err
}

// fallbackFor returns the model to ask if the question's own cannot answer. It returns "" if there is none, and an
// error as well if the settings name one but do not allow it.
//
// A user who names another provider for one question, such as a local one, has not chosen to send it elsewhere.
func (s *Service) fallbackFor(q question) (string, error) {
	model := q.spec.Model
	if q.policy.FallbackModel.Value == "" || q.spec.Draw || q.inPanel {
		return "", nil
	}
	fallback, refusal := s.checkModel(q.policy, q.policy.FallbackModel.Value)
	provider := llm.Provider(model)
	if fallback == model || provider != "" && provider != llm.Provider(fallback) && model != q.policy.Model.Value {
		return "", nil
	}
	return fallback, refusal
}

// converse waits for its turn, and holds the question's one or two exchanges in a new chat.
func (s *Service) converse(ctx context.Context, q question) (a answer, _ error) {
	defer func() { s.addUsage(ctx, q, a.Reply) }()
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
	wanted := q.spec.Model
	if err == nil && llm.Provider(wanted) == "" && !strings.HasPrefix(reply.Model, wanted) && !gemini.IsAlias(wanted) {
		reply.Notes = append(reply.Notes, fmt.Sprintf("%s answered in place of %s.", reply.Model, wanted))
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
