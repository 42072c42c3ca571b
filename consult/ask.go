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
	Progress func(message string)
	OnEvent  func(llm.Event) // may be nil
	// Panel, if set, is a name shared by the questions that go to several models side by side.
	// They start together, and none falls back.
	Panel string
}

// Ask waits for the rate limiter, and sends a question. The reply's text is not redacted. An error is a [*fault.Error].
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
	answer, err := s.askWithFallback(ctx, checkedQuestion{
		policy: q.Policy, source: q.Source, spec: spec, inPanel: q.Panel != "",
		message:  llm.Message{Texts: []string{paragraphs(prompt("opening"), q.Instructions) + q.Text}},
		followUp: q.FollowUp, endsInBlock: true, progress: plainProgress(q.Progress), onEvent: q.OnEvent,
	})
	failure := s.Fault(err)
	notes, _ := s.store(ctx, newRecord(started, answer.Usage, failure))
	answer.Notes = append(answer.Notes, notes...)
	if failure != nil {
		return answer.Reply, failure
	}
	return answer.Reply, nil
}

// A checkedQuestion is one or two messages for a model, checked and redacted.
type checkedQuestion struct {
	policy  workspace.Policy
	source  string // as in [Request]
	spec    llm.Spec
	message llm.Message
	// followUp sees the first answer, and returns the text of a second message, or "" for none. It may be nil.
	followUp func(first string) string
	// endsInBlock says that the last answer was asked to end in a block.
	endsInBlock bool
	progress    func(string)
	onEvent     func(llm.Event) // may be nil

	// inPanel says that other models get the same question. The fallback might be one of them, so it is never asked.
	inPanel bool
}

// modelName is what notes and progress call the model.
func (q checkedQuestion) modelName() string { return llm.Name(q.spec.Model) }

func (q checkedQuestion) emit(event llm.Event) {
	if q.onEvent != nil {
		q.onEvent(event)
	}
}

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
	q.spec.Budget = llm.NewBudget(q.policy.MaxAPICalls.Value, q.policy.Timeout.Value, func() { cancel(errTimeSpent) })
	defer q.spec.Budget.Close()

	fallback, refusal := s.fallbackFor(q)
	// A provider that cannot be reached, such as a local one that is not running, must not send the question elsewhere.
	mayMove := llm.Provider(q.spec.Model) == "" || llm.Provider(q.spec.Model) == llm.Provider(fallback)
	q.spec.Progress, q.spec.HasFallback = q.progress, fallback != "" && mayMove
	a, err := s.converse(ctx, q)
	note := ""
	switch {
	case !fault.Is(err, fault.QuotaExhausted, fault.RateLimited, fault.Unavailable, fault.Network):
	case !mayMove && fault.Is(err, fault.RateLimited, fault.Network):
	case refusal != nil:
		note = fmt.Sprintf("The fallback model was not used: %v.", refusal)
	case fallback == "":
	case q.spec.Budget.CallsLeft() <= 0:
		note = "The fallback model was not used: max_api_calls left no call for it."
	default:
		note = q.spec.Model + " is unavailable"
		if fault.Is(err, fault.QuotaExhausted) {
			note = "The quota of " + q.spec.Model + " is spent"
		}
		note += ", so the fallback model " + fallback + " was asked."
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
			fmt.Sprintf("%s did not answer within %v", q.modelName(), q.policy.Timeout.Value),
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
func (s *Service) fallbackFor(q checkedQuestion) (string, error) {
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

// converse waits for the limiter, and sends the question's one or two messages in a new chat. The usage is booked for
// each chat, so that a fallback, the model that it replaced and each member of a panel are counted separately.
func (s *Service) converse(ctx context.Context, q checkedQuestion) (a answer, _ error) {
	defer func() {
		s.options.Store.AddUsage(ctx, history.Usage{
			Day: time.Now().Format(time.DateOnly), Model: cmp.Or(a.Model, q.spec.Model),
			Source: cmp.Or(q.source, "asked"), Usage: a.Usage,
		})
	}()
	chat, err := s.engineFor(q.spec).Open(ctx, q.spec)
	if err != nil {
		return answer{Reply: llm.Reply{Model: q.spec.Model}}, err
	}
	defer chat.Close()
	q.progress("Asking " + q.modelName())
	q.emit(llm.Event{Kind: llm.StartEvent})
	q.message.EndsInBlock = q.endsInBlock && !q.message.More
	first, err := send(ctx, chat, q, q.message)
	if err != nil || q.followUp == nil {
		return answer{Reply: first}, err
	}
	next := q.followUp(first.Text)
	if next == "" {
		return answer{Reply: first}, nil
	}
	q.emit(llm.Event{Kind: llm.FollowUpEvent})
	message := llm.Message{Texts: []string{paragraphs(prompt("continuing")) + next}, EndsInBlock: q.endsInBlock}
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
