package consult

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

var errTimeSpent = fault.New(fault.Timeout, "the time is spent", "")

// A Question is one request to a model, with no history and no comparison. Its answer is expected to end in a block,
// which the caller checks.
//
// The caller must redact each piece of outside text before it builds the question. The finished text is not redacted,
// because a piece that ends inside a secret's syntax would then swallow the instructions after it.
type Question struct {
	Policy          workspace.Policy
	Source          string // as in [Request]
	Instructions    string // stable, and so sent first
	Text            string
	Model, Thinking string      // "" for the usual ones
	Tools           llm.Toolbox // offered if the policy allows exploring; nil for none
	// FollowUp sees the first answer. What it returns, unless empty, is sent as a second message, and the answer to
	// that message is returned.
	FollowUp func(answer string) string
	// Progress and OnEvent are as in [Request], and may be nil.
	Progress func(message string)
	OnEvent  func(llm.Event)
	// Panel, if set, is a name shared by the questions that go to several models side by side.
	// They start together. None falls back, because the fallback might be another of those models.
	Panel string
}

// report passes a line to Progress, without anything that a terminal would obey.
func (q Question) report(line string) {
	if q.Progress != nil {
		q.Progress(text.Plain(line))
	}
}

func (q Question) emit(event llm.Event) {
	if q.OnEvent != nil {
		q.OnEvent(event)
	}
}

// Ask waits for the rate limiter, and sends a question. The reply's text is not redacted. An error is a [*fault.Error].
func (s *Service) Ask(ctx context.Context, q Question) (llm.Reply, error) {
	record := history.Record{Started: time.Now()}
	spec, err := s.spec(q.Policy, q.Model, q.Thinking, false)
	if err == nil {
		err = checkTotal("the request", q.Instructions, q.Text)
	}
	if err != nil {
		return llm.Reply{}, s.Fault(err)
	}
	if q.Policy.Explore.Value {
		spec.Tools = q.Tools
	}
	message := llm.Message{Texts: []string{paragraphs(prompt("opening"), q.Instructions) + q.Text}, EndsInBlock: true}
	answer, err := s.askWithFallback(ctx, checkedQuestion{q, spec, message})
	notes, _ := s.store(ctx, record, answer.Usage, s.Fault(err))
	answer.Notes = append(answer.Notes, notes...)
	if err != nil {
		return answer.Reply, s.Fault(err)
	}
	return answer.Reply, nil
}

// A checkedQuestion is a Question that is ready to send. The Question's Model, Thinking and Tools are no longer read,
// because spec holds them. Neither are its Instructions and Text, which are in message.
type checkedQuestion struct {
	Question
	spec llm.Spec
	// message is the first message. If a second follows, EndsInBlock applies to the second answer.
	message llm.Message
}

// modelName is what notes and progress call the model.
func (q checkedQuestion) modelName() string { return llm.Name(q.spec.Model) }

// An answer is what one model said. Its usage covers every model that was tried.
type answer struct {
	llm.Reply
	first *llm.Reply // the reply to the first message, if a second was sent
}

// askWithFallback sends q to its model and, if that model cannot answer, to the fallback model. With an error, the
// answer holds what had arrived.
func (s *Service) askWithFallback(ctx context.Context, q checkedQuestion) (answer, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	q.spec.Budget = llm.NewBudget(q.Policy.MaxAPICalls.Value, q.Policy.Timeout.Value, func() { cancel(errTimeSpent) })
	defer q.spec.Budget.Close()
	q.spec.Consultation = cmp.Or(q.Panel, NewID())

	fallback, refusal := s.fallbackFor(q)
	// A provider that cannot be reached, such as a local one that is not running, must not send the question elsewhere.
	mayMove := llm.Provider(q.spec.Model) == "" || llm.Provider(q.spec.Model) == llm.Provider(fallback)
	q.spec.Progress, q.spec.HasFallback = q.report, fallback != "" && mayMove
	a, err := s.converse(ctx, q)
	var notes []string
	switch {
	case !fault.Is(err, fault.QuotaExhausted, fault.RateLimited, fault.Unavailable, fault.Network):
	case !mayMove && fault.Is(err, fault.RateLimited, fault.Network):
	case refusal != nil:
		notes = []string{fmt.Sprintf("The fallback model was not used: %v.", refusal)}
	case fallback == "":
	case q.spec.Budget.CallsLeft() <= 0:
		notes = []string{"The fallback model was not used: max_api_calls left no call for it."}
	default:
		why := q.spec.Model + " is unavailable"
		if fault.Is(err, fault.QuotaExhausted) {
			why = "The quota of " + q.spec.Model + " is spent"
		}
		notes = []string{why + ", so the fallback model " + fallback + " was asked."}
		failed := a
		q.spec.Model, q.spec.HasFallback = fallback, false
		a, err = s.converse(ctx, q)
		a.Usage.Add(failed.Usage)
		// If the fallback gave nothing, keep the first model's answer to the first message.
		if err != nil && a.first == nil && failed.first != nil {
			failed.Usage = a.Usage
			a = failed
		}
	}
	if fault.Is(err, fault.Timeout) && errors.Is(context.Cause(ctx), errTimeSpent) {
		err = fault.New(fault.Timeout,
			fmt.Sprintf("%s did not answer within %v", q.modelName(), q.Policy.Timeout.Value),
			"raise timeout (GEMINI_TIMEOUT), or ask with less thinking or a quicker model")
	}
	if s.options.Demo {
		notes = append(notes, "Demo: this answer is scripted, not Gemini's, and nothing was stored.")
	}
	a.Notes = text.AppendNew(notes, a.Notes...)
	return a, err
}

// fallbackFor returns the model to ask if the question's own cannot answer. It returns "" if there is none, and an
// error as well if the settings name one but do not allow it.
//
// A user who names another provider for one question, such as a local one, has not chosen to send it elsewhere.
func (s *Service) fallbackFor(q checkedQuestion) (string, error) {
	model := q.spec.Model
	if q.Policy.FallbackModel.Value == "" || q.spec.Draw || q.Panel != "" {
		return "", nil
	}
	fallback, refusal := s.checkModel(q.Policy, q.Policy.FallbackModel.Value)
	provider := llm.Provider(model)
	if fallback == model || provider != "" && provider != llm.Provider(fallback) && model != q.Policy.Model.Value {
		return "", nil
	}
	return fallback, refusal
}

// converse waits for the limiter, and sends the question's one or two messages in a new chat. The usage is booked for
// each chat, so that a fallback, the model that it replaced and each member of a panel are counted separately.
func (s *Service) converse(ctx context.Context, q checkedQuestion) (a answer, err error) {
	defer func() {
		// Calls that never reached the API used nothing.
		if fault.Is(err, fault.Network) && a.Usage.InputTokens == 0 {
			return
		}
		s.options.Store.AddUsage(ctx, history.Usage{
			Day: time.Now().Format(time.DateOnly), Model: cmp.Or(a.Model, q.spec.Model),
			Source: cmp.Or(q.Source, "asked"), Usage: a.Usage,
		})
	}()
	chat, err := s.engineFor(q.spec).Open(ctx, q.spec)
	if err != nil {
		return answer{Reply: llm.Reply{Model: q.spec.Model}}, err
	}
	defer chat.Close()
	q.report("Asking " + q.modelName())
	q.emit(llm.Event{Kind: llm.StartEvent})
	message := q.message
	message.EndsInBlock = message.EndsInBlock && !message.More
	first, err := send(ctx, chat, q, message)
	if err != nil || q.FollowUp == nil {
		return answer{Reply: first}, err
	}
	next := q.FollowUp(first.Text)
	if next == "" {
		return answer{Reply: first}, nil
	}
	q.emit(llm.Event{Kind: llm.FollowUpEvent})
	message = llm.Message{Texts: []string{paragraphs(prompt("continuing")) + next}, EndsInBlock: q.message.EndsInBlock}
	second, err := send(ctx, chat, q, message)
	second.Usage.Add(first.Usage)
	second.Asides = slices.Concat(first.Asides, second.Asides)
	second.Notes = text.AppendNew(first.Notes, second.Notes...)
	second.Sources = slices.Concat(first.Sources, second.Sources)
	return answer{Reply: second, first: &first}, err
}

func send(ctx context.Context, chat llm.Chat, q checkedQuestion, message llm.Message) (llm.Reply, error) {
	name, answering := q.modelName(), false
	reply, err := chat.Send(ctx, message, func(event llm.Event) {
		switch {
		case event.Kind == llm.StatusEvent:
			q.report(event.Text)
		case event.Kind == llm.ThoughtEvent:
			subject, _, _ := strings.Cut(event.Text, "\n")
			q.report(strings.TrimSuffix(name+" is thinking: "+strings.Trim(subject, "* "), ": "))
		case event.Kind == llm.TextEvent && !answering:
			q.report(name + " is answering")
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
