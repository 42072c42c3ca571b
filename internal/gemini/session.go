package gemini

import (
	"context"
	"fmt"
	"sync"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

const (
	// The CLI has one thread, so the next session is opened only once this
	// one's request is well on its way.
	openAheadAfter = 250 * time.Millisecond
	// A CLI that takes longer than this to cancel a turn is taken to be stuck.
	cancelTimeout = 5 * time.Second
)

// A Session is one conversation with Gemini that starts empty.
type Session struct {
	id       string
	token    string
	tools    []string
	models   []string
	model    string
	process  *process
	resident *Resident
	running  <-chan struct{} // closed when a turn that was given up has ended

	mu   sync.Mutex
	turn *turn
}

// A Prompt is one message to Gemini. Its first text must be ours: the CLI takes
// a message that starts with "/" or "$" for a command.
type Prompt struct {
	Model    string
	Texts    []string
	Images   []Image
	Progress func(message string) // must not block
}

// An Image is a picture or a PDF.
type Image struct {
	MIME string
	Data []byte
}

// A Reply is Gemini's answer to a [Prompt]. Its text is never blank.
type Reply struct {
	Text string
	// Asides are short remarks before tool calls, which mostly just announce them.
	Asides []string
	Model  string // the one that answered
	Usage  Usage
}

// Usage counts tokens.
type Usage struct {
	Input   int `json:"inputTokens"`
	Output  int `json:"outputTokens"`
	Cached  int `json:"cachedReadTokens"`
	Thought int `json:"thoughtTokens"`
}

// newSession is called with the door held.
func (p *process) newSession(room Room) (*Session, error) {
	select {
	case <-p.ready:
	case <-p.life.Done():
		return nil, context.Cause(p.life)
	}
	dir, err := p.house.prepare(room)
	if err != nil {
		return nil, errCrashed("its private folder is damaged: " + err.Error())
	}
	s := &Session{process: p, tools: room.tools(p.options), model: p.options.Model}
	request := newSessionRequest{Cwd: dir, Servers: []mcpServer{}}
	if room.Window {
		var url string
		if url, s.token, err = p.options.Window.Admit(); err != nil {
			return nil, err
		}
		request.Servers = append(request.Servers, mcpServer{
			Type: "http", Name: p.options.WindowName, URL: url, Headers: []header{{"Authorization", "Bearer " + s.token}},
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

// Tools names, as the model sees them, the tools that the session allows.
func (s *Session) Tools() []string { return s.tools }

// Token is the session's token for the window; "" in a room without one.
func (s *Session) Token() string { return s.token }

// Prompt sends one turn and waits for the whole answer. After an error the
// session is only good for closing.
func (s *Session) Prompt(ctx context.Context, prompt Prompt) (Reply, error) {
	ahead := time.AfterFunc(openAheadAfter, s.openNext)
	defer ahead.Stop()
	var (
		reply Reply
		err   error
		done  = make(chan struct{})
	)
	// A write to a stuck CLI blocks, and the caller's deadline must still hold.
	go func() {
		defer close(done)
		reply, err = s.exchange(ctx, prompt)
	}()
	select {
	case <-done:
	case <-ctx.Done():
		s.running = done
		return Reply{}, context.Cause(ctx)
	}
	if isCredentialFault(err) {
		s.resident.retire(s.process) // the next process reads the credential anew
	}
	return reply, err
}

func (s *Session) exchange(ctx context.Context, prompt Prompt) (Reply, error) {
	p := s.process
	if prompt.Model != s.model {
		if _, err := call[struct{}](p, "session/set_model", sessionRequest{SessionID: s.id, ModelID: prompt.Model}); err != nil {
			return Reply{}, err
		}
		s.model = prompt.Model
	}
	if ctx.Err() != nil {
		return Reply{}, context.Cause(ctx)
	}
	request := sessionRequest{SessionID: s.id}
	for _, text := range prompt.Texts {
		request.Prompt = append(request.Prompt, block{Type: "text", Text: text})
		p.sent.Add(int64(len(text)))
	}
	for _, image := range prompt.Images {
		request.Prompt = append(request.Prompt, block{Type: "image", MIME: image.MIME, Data: image.Data})
		p.sent.Add(int64(len(image.Data)))
	}
	s.mu.Lock()
	s.turn = &turn{progress: prompt.Progress}
	s.mu.Unlock()

	response, err := call[promptResponse](p, acp.AgentMethodSessionPrompt, request)

	s.mu.Lock()
	text, answered := s.turn.answer()
	asides := s.turn.asides
	s.turn = nil
	s.mu.Unlock()
	switch {
	case err != nil:
		return Reply{}, err
	case !p.alive() && isUnsafe(context.Cause(p.life)):
		return Reply{}, context.Cause(p.life)
	case response.StopReason != string(acp.StopReasonEndTurn) || !answered:
		return Reply{}, errNoAnswer(response.StopReason)
	}
	reply := Reply{Text: text, Asides: asides, Model: s.model, Usage: response.Usage}
	reply.Usage.Input, reply.Usage.Output = response.Meta.Quota.Tokens.Input, response.Meta.Quota.Tokens.Output
	for _, used := range response.Meta.Quota.ModelUsage {
		// Turns after a tool call are booked under the name that was asked for.
		if used.Model != s.model {
			reply.Model = used.Model
		}
	}
	return reply, nil
}

// Blind reports whether the CLI failed to connect to the room's window, which
// it does without a word. It is meaningful after the first prompt.
func (s *Session) Blind() bool { return s.token != "" && !s.process.options.Window.Listed(s.token) }

// Close ends the session, cancels a turn that is still running, and erases the
// CLI's transcript.
func (s *Session) Close() {
	finish := func() {
		s.discard()
		s.openNext()
		s.resident.release(s.process)
	}
	if s.running == nil {
		finish()
		return
	}
	s.revoke()
	go func() {
		defer finish()
		go s.process.conn.SendNotification(s.process.life, acp.AgentMethodSessionCancel, sessionRequest{SessionID: s.id}) //nolint:errcheck // The wait below is the check.
		select {
		case <-s.running:
		case <-time.After(cancelTimeout):
			s.process.options.Log.Debug(fmt.Sprintf("the Gemini CLI did not cancel a turn in %v", cancelTimeout))
			s.resident.retire(s.process)
		}
	}()
}

func (s *Session) openNext() {
	if !s.process.options.OneShot {
		s.process.openAhead()
	}
}

func (s *Session) revoke() {
	if s.token != "" {
		s.process.options.Window.Revoke(s.token)
	}
}

func (s *Session) discard() {
	s.revoke()
	s.process.mu.Lock()
	delete(s.process.sessions, s.id)
	s.process.mu.Unlock()
	s.process.eraseTranscripts()
}
