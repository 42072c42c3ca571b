package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// An API is a place to send requests to, under one credential.
type API struct {
	Base    http.RoundTripper
	Limiter *Limiter
}

// A Session carries the requests of one chat, and gathers each reply from them.
// It is safe for concurrent use.
type Session struct {
	api  API
	spec llm.Spec

	mu       sync.Mutex
	current  *exchange
	searched bool // in any exchange
	// margin is the time to keep for the answer, and lastLeft the time that was left at the previous round.
	margin, lastLeft time.Duration
}

// An exchange is one message to the model, and what has come of it so far.
type exchange struct {
	on       func(llm.Event)
	reserved int // calls to leave for later messages
	draft    llm.Draft
	reply    llm.Reply
	err      error

	searches, failedSearches int
	searchErr                *fault.Error
}

// NewSession returns a session that spends spec's budget.
func NewSession(api API, spec llm.Spec) *Session { return &Session{api: api, spec: spec} }

// Start returns when the limiter lets the chat begin. It calls open, unless that is nil, shortly before.
func (s *Session) Start(ctx context.Context, open func() error) error {
	if open == nil {
		open = func() error { return nil }
	}
	return s.api.Limiter.start(ctx, s.spec, open)
}

// Begin starts the reply to a message. Call it before the first request.
func (s *Session) Begin(message llm.Message, on func(llm.Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = &exchange{on: on, reply: llm.Reply{Model: s.spec.Model}}
	if message.More {
		s.current.reserved = 1
	}
}

// End returns the reply, and the fault of the turn that failed for good. After
// it no event is reported.
func (s *Session) End() (llm.Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.current
	e.on = func(llm.Event) {}
	reply := e.reply
	reply.Text, reply.Asides = e.draft.Text()
	reply.Notes = slices.Clone(reply.Notes)
	switch {
	case e.failedSearches > 0:
		reply.Notes = append(reply.Notes, fmt.Sprintf("%d of %s failed: %s",
			e.failedSearches, text.Plural(e.searches, "web search request"), e.searchErr.Message))
	case s.spec.Search && !s.searched && len(reply.Sources) == 0 && e.err == nil:
		reply.Notes = append(reply.Notes, llm.Name(s.spec.Model)+" answered without searching the web.")
	}
	return reply, e.err
}

// Emit adds an event to the reply, and passes it on.
func (s *Session) Emit(event llm.Event) {
	s.update(func(e *exchange) {
		e.draft.Apply(event)
		e.on(event)
	})
}

// CountSearch counts a web search that did not pass through Do. failure is nil if it worked.
func (s *Session) CountSearch(sources []llm.Source, failure *fault.Error) {
	s.update(func(e *exchange) {
		s.searched = true
		e.searches++
		e.addSources(sources)
		if failure != nil {
			e.failedSearches++
			e.searchErr = cmp.Or(e.searchErr, failure)
		}
	})
}

// Note adds a note to the reply, once.
func (s *Session) Note(format string, args ...any) {
	s.update(func(e *exchange) { e.reply.Notes = text.AppendNew(e.reply.Notes, fmt.Sprintf(format, args...)) })
}

func (s *Session) update(change func(*exchange)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(s.current)
}

func (e *exchange) addSources(sources []llm.Source) {
	for _, source := range sources {
		if !slices.Contains(e.reply.Sources, source) {
			e.reply.Sources = append(e.reply.Sources, source)
		}
	}
}

// Do sends request, with the body that call gives it, until the turn is whole or has failed for good.
func (s *Session) Do(request *http.Request, call Call) Turn {
	return s.Run(request.Context(), call.Purpose(), func(answerNow bool) Turn {
		return s.send(request, call, answerNow)
	})
}

// send makes one request.
func (s *Session) send(original *http.Request, call Call, answerNow bool) Turn {
	body, err := call.Body(answerNow)
	if err != nil {
		return Turn{Failure: Failure{Err: fault.From(err)}}
	}
	ctx, cancel := context.WithCancelCause(original.Context())
	defer cancel(nil)
	request := original.Clone(ctx)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	// A model that has a fallback may be silent for a third of the time that is left, so that the other can still answer.
	limit := s.spec.Budget.TimeLeft(ctx) / 3
	silent := fault.New(fault.Unavailable, fmt.Sprintf("the API sent nothing for %.0f s", limit.Seconds()),
		"ask again later, or raise timeout (GEMINI_TIMEOUT)")
	silence := time.AfterFunc(limit, func() {
		if s.spec.HasFallback {
			cancel(silent)
		}
	})
	defer silence.Stop()
	turn := s.roundTrip(request, call, func(event llm.Event) {
		silence.Reset(limit)
		if !call.Purpose().Aside {
			s.Emit(event)
		}
	})
	if turn.Err != nil && errors.Is(context.Cause(ctx), silent) {
		turn.Failure = Failure{Err: silent}
	}
	return turn
}

// roundTrip sends a request, and has the call read its response.
func (s *Session) roundTrip(request *http.Request, call Call, on func(llm.Event)) Turn {
	response, err := s.api.Base.RoundTrip(request)
	if err != nil {
		return Turn{Failure: Unreached(err)}
	}
	defer response.Body.Close()
	if err := refuseWebPage(response); err != nil {
		return Turn{Failure: Failure{Err: err}}
	}
	return call.Read(response, on)
}

// record adds the last try of a turn to the reply.
func (s *Session) record(ctx context.Context, purpose Purpose, turn Turn) {
	// A turn that was merely allowed to search shows by its sources that it did.
	if purpose.Search && (purpose.Aside || turn.Err != nil || len(turn.Sources) > 0) {
		s.CountSearch(turn.Sources, turn.Err)
	}
	if purpose.Aside {
		return
	}
	for _, tool := range turn.Tools {
		s.Emit(llm.Event{Kind: llm.ToolEvent, Text: tool})
	}
	if turn.Err == nil && turn.Finish == llm.Cut && len(turn.Tools) == 0 {
		s.Note("The answer was cut short: %s.", turn.Reason)
	}
	s.update(func(e *exchange) {
		e.reply.Model, e.reply.Finish = cmp.Or(turn.Model, purpose.Model), turn.Finish
		e.addSources(turn.Sources)
		e.err = nil
		if turn.Err != nil && ctx.Err() == nil {
			e.err = turn.Err
		}
	})
}
