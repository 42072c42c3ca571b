package geminicli

import "context"

// open returns the room's spare session, or else a new one.
func (p *process) open(ctx context.Context, r room) (*session, error) {
	if s := p.takeSpare(r); s != nil {
		return s, nil
	}
	select {
	case p.openMu <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if s := p.takeSpare(r); s != nil {
		<-p.openMu
		return s, nil
	}
	type outcome struct {
		session *session
		err     error
	}
	// A caller who gives up does not wait, but openMu stays held until the CLI is done.
	opened := make(chan outcome)
	go func() {
		s, err := p.newSession(r)
		<-p.openMu
		select {
		case opened <- outcome{s, err}:
		case <-ctx.Done():
			if err == nil {
				s.discard()
			}
		}
	}()
	select {
	case o := <-opened:
		return o.session, o.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// openAhead opens a spare session in the background, unless the room has one or
// another session is being opened. The channel closes when that is done.
func (p *process) openAhead(r room) <-chan struct{} {
	done := make(chan struct{})
	if !p.lockForSpare(r) {
		close(done)
		return done
	}
	go func() {
		defer close(done)
		defer func() { <-p.openMu }()
		s, err := p.newSession(r)
		if err != nil {
			p.pool.options.Log.Debug("no session could be opened ahead", "error", err)
			return
		}
		p.mu.Lock()
		p.spares[r] = s
		p.mu.Unlock()
		if !p.alive() {
			p.dropSpares()
		}
	}()
	return done
}

// lockForSpare takes openMu if the room needs a spare and nobody holds it. A room with a relayID is used only once.
func (p *process) lockForSpare(r room) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.spares[r] != nil || r.relayID != "" {
		return false
	}
	select {
	case p.openMu <- struct{}{}:
		return true
	default:
		return false
	}
}

func (p *process) takeSpare(r room) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.spares[r]
	delete(p.spares, r)
	return s
}

func (p *process) dropSpares() {
	p.mu.Lock()
	spares := p.spares
	p.spares = map[room]*session{}
	p.mu.Unlock()
	for _, s := range spares {
		s.discard()
	}
}
