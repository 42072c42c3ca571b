package geminicli

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A CLI that takes longer than cancelTimeout to cancel a turn is taken to be stuck.
const cancelTimeout = 5 * time.Second

// A session is one conversation in the CLI, which starts empty.
type session struct {
	process *process
	profile profile
	id      string // the CLI's name for the session; "" while it opens
	key     string // the secret that ties requests for the relay and the tools to the session

	seen map[string]bool // the ids in the CLI's transcript that have been reported

	done chan struct{} // closed when the session's latest work, its opening or a prompt, has ended
	err  error         // of that work; set before done is closed

	toolServer  http.Handler
	listedTools atomic.Bool // a CLI that has not listed the tools silently goes on without them

	// A tool call or a relayed request holds mu for reading while it runs, so none outlives its prompt.
	mu     sync.RWMutex
	active *activePrompt // nil between prompts
}

// An activePrompt is what the CLI may use while it answers one message.
type activePrompt struct {
	ctx      context.Context
	api      *gemini.Session
	tools    llm.Toolbox
	on       func(llm.Event)
	answered atomic.Bool // there has been text since the last tool call
}

func (s *session) activate(active *activePrompt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.active = active
}

// start runs work in the background, because a write to a stuck CLI blocks and the caller's deadline must still hold.
func (s *session) start(work func() error) {
	s.done = make(chan struct{})
	go func() {
		defer close(s.done)
		s.err = work()
	}()
}

// wait returns the error of the work that start began, unless ctx ends first.
func (s *session) wait(ctx context.Context) error {
	select {
	case <-s.done:
		return s.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// prompt sends one message, and waits until the answer or active.ctx ends. The first
// text must be ours, because the CLI takes "/" or "$" at the start for a command.
func (s *session) prompt(model string, message llm.Message, active *activePrompt) (transport.Turn, error) {
	ctx, cancel := context.WithCancel(active.ctx)
	active.ctx = ctx
	s.activate(active)
	defer s.activate(nil)
	defer cancel()
	var turn transport.Turn
	s.start(func() (err error) {
		turn, err = s.send(model, message, active)
		return err
	})
	if err := s.wait(ctx); err != nil {
		return transport.Turn{}, err
	}
	return turn, nil
}

// send selects the model, sends the prompt and waits for the end of the turn.
func (s *session) send(model string, message llm.Message, active *activePrompt) (turn transport.Turn, _ error) {
	p := s.process
	_, err := sendRequest[struct{}](p, "session/set_model", sessionRequest{SessionID: s.id, ModelID: model})
	if err != nil {
		return turn, err
	}
	if active.ctx.Err() != nil {
		return turn, context.Cause(active.ctx)
	}
	request := sessionRequest{SessionID: s.id}
	for _, text := range message.Texts {
		request.Prompt = append(request.Prompt, block{Type: "text", Text: text})
		p.sent.Add(int64(len(text)))
	}
	for _, image := range message.Images {
		request.Prompt = append(request.Prompt, block{Type: "image", MIME: image.MIME, Data: image.Data})
		p.sent.Add(int64(len(image.Data)))
	}
	response, err := sendRequest[promptResponse](p, acp.AgentMethodSessionPrompt, request)
	switch {
	case err != nil:
		return turn, err
	case fault.Is(context.Cause(p.life), fault.UnsafeCLI):
		return turn, context.Cause(p.life)
	case response.StopReason != acp.StopReasonEndTurn || !active.answered.Load():
		return turn, errNoAnswer(response.StopReason)
	}
	quota := response.Meta.Quota
	turn.Usage = llm.Usage{
		InputTokens: quota.Tokens.Input, OutputTokens: quota.Tokens.Output,
		CachedTokens: response.Usage.CachedReadTokens, ThoughtTokens: response.Usage.ThoughtTokens,
	}
	for _, used := range quota.ModelUsage {
		// Turns after a tool call are booked under the name that was asked for.
		if used.Model != model {
			turn.Model = used.Model
		}
	}
	return turn, nil
}

// close cancels a turn that is still running, erases the CLI's transcript, and releases the process.
func (s *session) close() {
	p := s.process
	finish := func() {
		p.mu.Lock()
		delete(p.sessions, s.key)
		p.mu.Unlock()
		p.eraseTranscripts()
		p.engine.prepareNext(s)
		p.engine.release(p)
	}
	select {
	case <-s.done:
		finish()
	default:
		//nolint:errcheck // If the cancellation is lost, retireIfStuck replaces the CLI.
		go p.conn.SendNotification(p.life, acp.AgentMethodSessionCancel, sessionRequest{SessionID: s.id})
		go func() {
			s.retireIfStuck()
			finish()
		}()
	}
}

// retireIfStuck waits for the end of work that the caller gave up on, and replaces a CLI that takes too long.
// The time that the CLI takes to start does not count.
func (s *session) retireIfStuck() {
	s.process.awaitReady()
	select {
	case <-s.done:
	case <-time.After(cancelTimeout):
		s.process.engine.retire(s.process)
	}
}

// We declare these ACP messages ourselves, because the SDK's types either lack
// the CLI's extensions or encode a long prompt several times over.

// A sessionRequest sets a session's model, prompts it or cancels its turn.
type sessionRequest struct {
	SessionID string  `json:"sessionId"`
	ModelID   string  `json:"modelId,omitempty"`
	Prompt    []block `json:"prompt,omitempty"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text,omitempty"`
	MIME string `json:"mimeType,omitempty"`
	Data []byte `json:"data,omitempty"`
}

type promptResponse struct {
	StopReason acp.StopReason
	Usage      struct{ CachedReadTokens, ThoughtTokens int }
	Meta       struct {
		Quota struct {
			// Unlike Usage, these are there in every release.
			Tokens struct {
				Input  int `json:"input_tokens"`
				Output int `json:"output_tokens"`
			} `json:"token_count"`
			ModelUsage []struct{ Model string } `json:"model_usage"`
		}
	} `json:"_meta"`
}

type notification struct {
	Method string
	Params struct {
		SessionID string
		Update    update
	}
}

type update struct {
	Kind       string          `json:"sessionUpdate"`
	Content    json.RawMessage // a block in a chunk, a list in a tool call
	ToolCallID string
	Title      string
	Meta       struct{ Retry, Reset bool } `json:"_meta"`
}
