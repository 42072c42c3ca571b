// Package transport carries every call to a model's API. A [Session] paces calls, sends a failed turn again, counts
// what was spent and names the fault. Its caller sees only turns that are whole.
package transport

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Session carries the requests of one chat, and gathers each reply from them.
// It is safe for concurrent use.
type Session struct {
	limiter *Limiter
	spec    llm.Spec
	// reserved is the number of calls to leave for later messages. Begin sets it while no request runs.
	reserved int

	mu       sync.Mutex
	current  *pendingReply
	searched bool // for any message of the chat
	// margin is the time to keep for the answer, and lastLeft the time that was left at the previous round.
	margin, lastLeft time.Duration
}

// A pendingReply collects the reply to one message while the model works on it.
type pendingReply struct {
	on    func(llm.Event)
	draft llm.Draft
	reply llm.Reply
	err   error

	searches   int
	searchErrs []*fault.Error
}

// NewSession returns a session that spends spec's budget.
func NewSession(limiter *Limiter, spec llm.Spec) *Session {
	return &Session{limiter: limiter, spec: spec}
}

// Begin starts the reply to a message. Call it before the first request.
func (s *Session) Begin(message llm.Message, on func(llm.Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = &pendingReply{on: on, reply: llm.Reply{Model: s.spec.Model}}
	s.reserved = 0
	if message.More {
		s.reserved = 1
	}
}

// End returns the reply, and the last turn's fault if retries did not cure it. No event is reported after End.
func (s *Session) End() (llm.Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.current
	p.on = func(llm.Event) {}
	reply := p.reply
	reply.Text, reply.Asides = p.draft.Text()
	reply.Notes = slices.Clone(reply.Notes)
	switch {
	case len(p.searchErrs) > 0:
		reply.Notes = append(reply.Notes, fmt.Sprintf("%d of %s failed: %s",
			len(p.searchErrs), text.Plural(p.searches, "web search request"), p.searchErrs[0].Message))
	case s.spec.Search && !s.searched && len(reply.Sources) == 0 && p.err == nil:
		reply.Notes = append(reply.Notes, llm.Name(s.spec.Model)+" answered without searching the web.")
	}
	return reply, p.err
}

// Emit adds an event to the reply, and passes it on.
func (s *Session) Emit(event llm.Event) {
	s.update(func(p *pendingReply) {
		p.draft.Apply(event)
		p.on(event)
	})
}

// CountSearch counts a web search that did not pass through Do. failure is nil if it worked.
func (s *Session) CountSearch(sources []llm.Source, failure *fault.Error) {
	s.update(func(p *pendingReply) {
		s.searched = true
		p.searches++
		p.reply.Sources = text.AppendNew(p.reply.Sources, sources...)
		if failure != nil {
			p.searchErrs = append(p.searchErrs, failure)
		}
	})
}

// Note adds a note to the reply, once.
func (s *Session) Note(format string, args ...any) {
	s.update(func(p *pendingReply) { p.reply.Notes = text.AppendNew(p.reply.Notes, fmt.Sprintf(format, args...)) })
}

func (s *Session) update(change func(*pendingReply)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.current)
}

// Do has codec send requests until the turn is whole or no retry is left.
func (s *Session) Do(ctx context.Context, purpose Purpose, codec Codec) Turn {
	return s.Run(ctx, purpose, func(answerNow bool) Turn { return s.send(ctx, purpose, codec, answerNow) })
}

// send makes one request. A model that has a fallback may be silent for at most a third of the time that is left,
// so that the fallback can still answer.
func (s *Session) send(ctx context.Context, purpose Purpose, codec Codec, answerNow bool) (turn Turn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	limit := s.spec.Budget.TimeLeft(ctx) / 3
	silence := time.AfterFunc(limit, func() {
		if s.spec.HasFallback {
			cancel()
		}
	})
	defer silence.Stop()
	response, err := codec.Send(ctx, answerNow)
	if err == nil {
		defer response.Body.Close()
		err = refuseWebPage(response)
	}
	if err != nil {
		turn.Failure = Unreached(err)
	} else {
		turn = codec.Read(response, func(event llm.Event) {
			silence.Reset(limit)
			if !purpose.Auxiliary && event != (llm.Event{}) {
				s.Emit(event)
			}
		})
	}
	// If it was the caller who cancelled, retry reports that instead.
	if turn.Err != nil && ctx.Err() != nil {
		turn.Failure = Failure{Err: fault.New(fault.Unavailable,
			fmt.Sprintf("the API sent nothing for %.0f s", limit.Seconds()),
			"ask again later, or raise timeout (GEMINI_TIMEOUT)")}
	}
	return turn
}

// record adds the last try of a turn to the reply.
func (s *Session) record(ctx context.Context, purpose Purpose, turn Turn) {
	// Where searching was optional, count it only if the turn has sources or failed.
	if purpose.Search && (purpose.Auxiliary || turn.Err != nil || len(turn.Sources) > 0) {
		s.CountSearch(turn.Sources, turn.Err)
	}
	if purpose.Auxiliary {
		return
	}
	if len(turn.Calls) > 0 {
		s.Emit(llm.Event{Kind: llm.ToolEvent})
	} else if turn.Err == nil && turn.Finish == llm.Cut {
		s.Note("The answer was cut short: %s.", turn.Reason)
	}
	s.update(func(p *pendingReply) {
		p.reply.Model, p.reply.Finish, p.reply.Images = cmp.Or(turn.Model, purpose.Model), turn.Finish, turn.Images
		p.reply.Sources = text.AppendNew(p.reply.Sources, turn.Sources...)
		p.err = nil
		if turn.Err != nil && ctx.Err() == nil {
			p.err = turn.Err
		}
	})
}

// A Codec sends the requests and reads the responses of one turn of a model. A turn may take several requests.
type Codec interface {
	// Send makes the next request. With answerNow the request tells the model to call no more tools.
	Send(ctx context.Context, answerNow bool) (*http.Response, error)
	// Read consumes a response of any status, and reports text and thoughts as they arrive.
	// The zero event only shows that the API is not silent.
	Read(response *http.Response, on func(llm.Event)) Turn
}

// Purpose says what a call is for.
type Purpose struct {
	Model string // as the API knows it
	// Auxiliary says that the call's text is no part of the answer, as for a search that the CLI makes.
	Auxiliary bool
	Search    bool
}

// MaxToolCalls is the most tool calls that are served in one chat.
const MaxToolCalls = 60

// AnswerNow is what a model is told when it may call no more tools.
const AnswerNow = "The limit on calls or time is reached. Call no more tools: answer now with what you have, " +
	"in the form that was asked for, and say what you could not check."

// A Turn is the outcome of one request.
type Turn struct {
	Model   string // the one that answered, if the API said
	Finish  llm.Finish
	Reason  string // the API's word for why the turn was cut
	Sources []llm.Source
	Usage   llm.Usage
	Images  []llm.Image
	// Calls are the tools that the model wants run before it goes on.
	Calls []llm.ToolCall
	// Continues says that another request is to follow at once: either the turn goes on in that request, or this
	// request failed and the next will differ from it.
	Continues bool

	Failure
}

// FailEmpty marks a turn that gave no answer. finish is [llm.Blocked] if a filter or the model refused, [llm.Cut] if
// the output tokens ran out, and otherwise "". Only the last kind is retried. reason is in the API's own words.
func (t *Turn) FailEmpty(finish llm.Finish, model, reason string) {
	var message, hint string
	switch finish {
	case llm.Blocked:
		message = "'s answer was blocked or refused: "
		hint = "ask in other words, leave out what may have set a filter off, or ask another model"
	case llm.Cut:
		message = " used up its output tokens before it gave an answer: "
		hint = "raise or unset max_output_tokens, ask with less thinking, or give a local model a larger context"
	default:
		message, hint = "'s answer was empty or malformed: ", "ask again, in other words or with another model"
		t.Tries = triesWhenGarbled
	}
	t.Finish, t.Err = finish, fault.New(fault.EmptyResponse, llm.Name(model)+message+reason, hint)
}
