package geminicli

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// A pendingSession is being opened in the background. Its fields are set once done is closed.
type pendingSession struct {
	done    chan struct{}
	session *session
	err     error
}

func (p *process) startOpening(r profile) *pendingSession {
	o := &pendingSession{done: make(chan struct{})}
	go func() {
		defer close(o.done)
		o.session, o.err = p.newSession(r)
	}()
	return o
}

// openAhead starts to open a spare session for the profile, unless it has one or serves only one session.
func (p *process) openAhead(r profile) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spares[r] == nil && r.SessionKey == "" {
		p.spares[r] = p.startOpening(r)
	}
}

// open returns the profile's spare session, or else a new one.
func (p *process) open(ctx context.Context, r profile) (*session, error) {
	p.used.Add(1)
	p.mu.Lock()
	o := p.spares[r]
	delete(p.spares, r)
	p.mu.Unlock()
	isSpare := o != nil
	if !isSpare {
		o = p.startOpening(r)
	}
	select {
	case <-o.done:
		if isSpare && o.err != nil {
			return p.open(ctx, r) // the spare's error may no longer apply
		}
		return o.session, o.err
	case <-ctx.Done():
		go p.retireIfStuck(o.done)
		return nil, context.Cause(ctx) // the empty session ends with the process
	}
}

func (p *process) newSession(r profile) (*session, error) {
	if err := p.awaitReady(); err != nil {
		return nil, err
	}
	p.openMu.Lock()
	defer p.openMu.Unlock()
	if !p.alive() {
		return nil, context.Cause(p.life)
	}
	dir, err := p.workDir.prepare(r)
	if err != nil {
		return nil, errCrashed("its private folder is damaged: " + err.Error())
	}
	s := &session{process: p, profile: r, key: cmp.Or(r.SessionKey, rand.Text())}
	s.toolServer = s.newToolServer()
	request := acp.NewSessionRequest{Cwd: dir, McpServers: []acp.McpServer{}}
	if r.tools != "" {
		request.McpServers = []acp.McpServer{{Http: &acp.McpServerHttpInline{
			Type: "http", Name: serverName, Url: p.url + "/mcp",
			Headers: []acp.HttpHeader{{Name: "Authorization", Value: "Bearer " + s.key}},
		}}}
	}
	// The CLI lists the tools before it replies, so the key must already be known.
	p.mu.Lock()
	p.sessions[s.key] = s
	p.mu.Unlock()

	watchdog := time.AfterFunc(startTimeout, func() {
		p.stop(errCrashed("it opened no session in " + startTimeout.String()))
	})
	defer watchdog.Stop()
	reply, err := sendRequest[newSessionResponse](p, acp.AgentMethodSessionNew, request)
	p.mu.Lock()
	defer p.mu.Unlock()
	s.id = reply.SessionID
	for _, model := range reply.Models.AvailableModels {
		s.models = append(s.models, model.ModelID)
	}
	return s, err
}
