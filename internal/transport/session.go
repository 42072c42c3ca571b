package transport

import (
	"bytes"
	"cmp"
	"context"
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

// A Session carries the requests of one chat, and gathers each reply from them.
// It is safe for concurrent use.
type Session struct {
	base    http.RoundTripper
	limiter *Limiter
	spec    llm.Spec

	mu       sync.Mutex
	current  *pendingReply
	searched bool // for any message of the chat
	// margin is the time to keep for the answer, and lastLeft the time that was left at the previous round.
	margin, lastLeft time.Duration
}

// A pendingReply collects the reply to one message while the model works on it.
type pendingReply struct {
	on       func(llm.Event)
	reserved int // calls to leave for later messages
	draft    llm.Draft
	reply    llm.Reply
	err      error

	searches, failedSearches int
	searchErr                *fault.Error
}

// NewSession returns a session that sends requests through base, and spends spec's budget.
func NewSession(base http.RoundTripper, limiter *Limiter, spec llm.Spec) *Session {
	return &Session{base: base, limiter: limiter, spec: spec}
}

// Start returns when the limiter lets the chat begin. It calls open, unless that is nil, shortly before.
func (s *Session) Start(ctx context.Context, open func() error) error {
	if open == nil {
		open = func() error { return nil }
	}
	return s.limiter.start(ctx, s.spec, open)
}

// Begin starts the reply to a message. Call it before the first request.
func (s *Session) Begin(message llm.Message, on func(llm.Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = &pendingReply{on: on, reply: llm.Reply{Model: s.spec.Model}}
	if message.More {
		s.current.reserved = 1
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
	case p.failedSearches > 0:
		reply.Notes = append(reply.Notes, fmt.Sprintf("%d of %s failed: %s",
			p.failedSearches, text.Plural(p.searches, "web search request"), p.searchErr.Message))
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
			p.failedSearches++
			p.searchErr = cmp.Or(p.searchErr, failure)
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

// Do sends request, with the body that codec gives it, until the turn is whole or no retry is left.
func (s *Session) Do(request *http.Request, purpose Purpose, codec Codec) Turn {
	return s.Run(request.Context(), purpose, func(answerNow bool) Turn {
		body, err := codec.Body(answerNow)
		if err != nil {
			return failed(err)
		}
		return s.send(request, body, purpose, codec)
	})
}

// send makes one request. A model that has a fallback may be silent for at most a third of the time that is left,
// so that the fallback can still answer.
func (s *Session) send(original *http.Request, body []byte, purpose Purpose, codec Codec) (turn Turn) {
	ctx, cancel := context.WithCancel(original.Context())
	defer cancel()
	request := original.Clone(ctx)
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	limit := s.spec.Budget.TimeLeft(ctx) / 3
	silence := time.AfterFunc(limit, func() {
		if s.spec.HasFallback {
			cancel()
		}
	})
	defer silence.Stop()
	response, err := s.base.RoundTrip(request)
	if err == nil {
		defer response.Body.Close()
		err = refuseWebPage(response)
	}
	if err != nil {
		turn.Failure = Unreached(err)
	} else {
		turn = codec.Read(response, func(event llm.Event) {
			silence.Reset(limit)
			if !purpose.Auxiliary {
				s.Emit(event)
			}
		})
	}
	if turn.Err != nil && ctx.Err() != nil { // if the caller cancelled, retry reports that instead
		turn.Failure = Failure{Err: fault.New(fault.Unavailable,
			fmt.Sprintf("the API sent nothing for %.0f s", limit.Seconds()),
			"ask again later, or raise timeout (GEMINI_TIMEOUT)")}
	}
	return turn
}

// record adds the last try of a turn to the reply.
func (s *Session) record(ctx context.Context, purpose Purpose, turn Turn) {
	// A turn that was merely allowed to search shows by its sources that it did.
	if purpose.Search && (purpose.Auxiliary || turn.Err != nil || len(turn.Sources) > 0) {
		s.CountSearch(turn.Sources, turn.Err)
	}
	if purpose.Auxiliary {
		return
	}
	for _, tool := range turn.Tools {
		s.Emit(llm.Event{Kind: llm.ToolEvent, Text: tool})
	}
	if turn.Err == nil && turn.Finish == llm.Cut && len(turn.Tools) == 0 {
		s.Note("The answer was cut short: %s.", turn.Reason)
	}
	s.update(func(p *pendingReply) {
		p.reply.Model, p.reply.Finish = cmp.Or(turn.Model, purpose.Model), turn.Finish
		p.reply.Sources = text.AppendNew(p.reply.Sources, turn.Sources...)
		p.err = nil
		if turn.Err != nil && ctx.Err() == nil {
			p.err = turn.Err
		}
	})
}
