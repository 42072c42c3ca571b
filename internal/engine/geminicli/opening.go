package geminicli

import (
	"cmp"
	"context"
	"crypto/rand"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// newSession returns a session that is being opened in the background.
func (p *process) newSession(r profile) *session {
	s := &session{process: p, profile: r, key: cmp.Or(r.SessionKey, rand.Text()), seen: map[string]bool{}}
	s.start(s.open)
	return s
}

// openAhead starts to open a spare session for the profile, unless it has one or serves only one session.
func (p *process) openAhead(r profile) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spares[r] == nil && r.SessionKey == "" {
		p.spares[r] = p.newSession(r)
	}
}

// open returns the profile's spare session, or else a new one. A spare that failed to open is not used, because its
// error may no longer apply. With an error, open still returns the session.
func (p *process) open(ctx context.Context, r profile) (*session, error) {
	p.used.Add(1)
	p.mu.Lock()
	s := p.spares[r]
	delete(p.spares, r)
	p.mu.Unlock()
	if s == nil || s.wait(ctx) != nil && ctx.Err() == nil {
		s = p.newSession(r)
	}
	return s, s.wait(ctx)
}

// open asks the CLI for the session.
func (s *session) open() error {
	p := s.process
	p.awaitReady()
	p.openMu.Lock()
	defer p.openMu.Unlock()
	if !p.alive() {
		return context.Cause(p.life)
	}
	dir, err := p.workDir.prepare(s.profile)
	if err != nil {
		return errCrashed("its private folder is damaged: " + err.Error())
	}
	s.toolServer = s.newToolServer()
	request := acp.NewSessionRequest{Cwd: dir, McpServers: []acp.McpServer{}}
	if s.profile.tools != "" {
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
	reply, err := sendRequest[struct{ SessionID string }](p, acp.AgentMethodSessionNew, request)
	p.mu.Lock()
	defer p.mu.Unlock()
	s.id = reply.SessionID
	p.engine.opened.Store(err == nil)
	return err
}
