package geminicli

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const (
	// The CLI has one thread, so the next session is opened only once this
	// one's request is well on its way.
	openAheadAfter = 250 * time.Millisecond
	// A CLI that takes longer than this to cancel a turn is taken to be stuck.
	cancelTimeout = 5 * time.Second
)

// A session is one conversation in the CLI, which starts empty.
type session struct {
	id        string
	relayID   string
	toolToken string // "" in a room without our tools
	room      room
	tools     []string // as the model sees them
	models    []string
	model     string
	process   *process
	running   <-chan struct{} // closed when a turn that was given up has ended

	mu       sync.Mutex
	on       func(llm.Event) // nil between prompts
	answered bool            // there has been text since the last tool call
}

// newSession is called with openMu held.
func (p *process) newSession(r room) (*session, error) {
	select {
	case <-p.ready:
	case <-p.life.Done():
		return nil, context.Cause(p.life)
	}
	dir, err := p.workDir.prepare(r)
	if err != nil {
		return nil, errCrashed("its private folder is damaged: " + err.Error())
	}
	s := &session{process: p, room: r, tools: r.toolNames(), model: p.launch.model, relayID: cmp.Or(r.relayID, rand.Text())}
	request := newSessionRequest{Cwd: dir, Servers: []mcpServer{}}
	if r.tools != "" {
		url, err := p.pool.tools.url()
		if err != nil {
			return nil, err
		}
		s.toolToken = p.pool.tools.admit(r)
		request.Servers = append(request.Servers, mcpServer{
			Type: "http", Name: serverName, URL: url + "/mcp", Headers: []header{{"Authorization", "Bearer " + s.toolToken}},
		})
	}
	watchdog := time.AfterFunc(startTimeout, func() { p.stop(errCrashed("it opened no session in " + startTimeout.String())) })
	defer watchdog.Stop()
	p.opened.Add(1)
	reply, err := call[newSessionResponse](p, acp.AgentMethodSessionNew, request)
	if err != nil {
		s.discard()
		return nil, err
	}
	s.id = reply.SessionID
	for _, model := range reply.Models.AvailableModels {
		s.models = append(s.models, model.ModelID)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.sessions[s.id] = s
	return s, nil
}

// prompt sends one message and waits for the end of the answer, whose text goes
// to on. The first text must be ours: the CLI takes "/" or "$" at the start for a command.
func (s *session) prompt(ctx context.Context, model string, message llm.Message, on func(llm.Event)) (transport.Turn, error) {
	ahead := time.AfterFunc(openAheadAfter, s.openNext)
	defer ahead.Stop()
	s.listen(on)
	defer s.listen(nil)
	var (
		turn transport.Turn
		err  error
		done = make(chan struct{})
	)
	// A write to a stuck CLI blocks, and the caller's deadline must still hold.
	go func() {
		defer close(done)
		turn, err = s.exchange(ctx, model, message)
	}()
	select {
	case <-done:
		return turn, err
	case <-ctx.Done():
		s.running = done
		return transport.Turn{}, context.Cause(ctx)
	}
}

func (s *session) listen(on func(llm.Event)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.on, s.answered = on, false
}

func (s *session) exchange(ctx context.Context, model string, message llm.Message) (turn transport.Turn, _ error) {
	p := s.process
	if model != s.model {
		if _, err := call[struct{}](p, "session/set_model", sessionRequest{SessionID: s.id, ModelID: model}); err != nil {
			return turn, err
		}
		s.model = model
	}
	if ctx.Err() != nil {
		return turn, context.Cause(ctx)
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
	response, err := call[promptResponse](p, acp.AgentMethodSessionPrompt, request)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err != nil:
		return turn, err
	case fault.Is(context.Cause(p.life), fault.UnsafeCLI):
		return turn, context.Cause(p.life)
	case response.StopReason != string(acp.StopReasonEndTurn) || !s.answered:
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

// close cancels a turn that is still running, and erases the CLI's transcript.
func (s *session) close() {
	pool := s.process.pool
	finish := func() {
		s.discard()
		s.openNext()
		pool.release(s.process)
	}
	if s.running == nil {
		finish()
		return
	}
	pool.tools.revoke(s.toolToken)
	go func() {
		defer finish()
		go s.process.conn.SendNotification(s.process.life, acp.AgentMethodSessionCancel, sessionRequest{SessionID: s.id}) //nolint:errcheck // The wait below is the check.
		select {
		case <-s.running:
		case <-time.After(cancelTimeout):
			pool.options.Log.Debug("the Gemini CLI did not cancel a turn", "within", cancelTimeout)
			pool.retire(s.process)
		}
	}()
}

// openNext has a session ready for the next chat of the same sort.
func (s *session) openNext() {
	if !s.process.pool.options.OneShot {
		s.process.openAhead(s.room)
	}
}

func (s *session) discard() {
	p := s.process
	p.pool.tools.revoke(s.toolToken)
	p.mu.Lock()
	delete(p.sessions, s.id)
	p.mu.Unlock()
	p.eraseTranscripts()
}
