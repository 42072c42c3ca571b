package geminicli

import (
	"context"
	"reflect"
	"time"
)

const (
	// ACP cannot close a session, and each one keeps 2 MB and several copies of
	// its prompt, so a process is replaced once it reaches either limit.
	sessionsPerProcess = 40
	bytesPerProcess    = 24 << 20

	idleLifetime = 30 * time.Minute
)

// prepareNext gets ready for another chat like that of s. If the process is full it starts
// a successor, and lets the full process serve until the successor is ready.
func (e *Engine) prepareNext(s *session) {
	e.mu.Lock()
	defer e.mu.Unlock()
	old := s.process
	if old != e.current || !old.alive() {
		return
	}
	if !e.options.OneShot {
		old.openAhead(s.profile)
	}
	if !old.isFull() || e.next != nil {
		return
	}
	next, err := e.start(old.launch)
	if err != nil {
		// The next chat tries again.
		return
	}
	e.next = next
	e.work.Go(func() {
		next.awaitReady()
		e.mu.Lock()
		defer e.mu.Unlock()
		if next.alive() && e.current == old {
			e.current = next
			next.openAhead(s.profile)
		}
		e.next = nil
		e.stopUnused()
	})
}

// open returns a fresh session, which the caller must close.
func (e *Engine) open(ctx context.Context, l launch, in profile) (*session, error) {
	p, err := e.acquire(l)
	if err != nil {
		return nil, err
	}
	s, err := p.open(ctx, in)
	if err != nil {
		if ctx.Err() == nil {
			e.retire(p)
		} else {
			// The caller gave up while the session was opening. The session holds no prompt, so it needs no closing.
			go s.retireIfStuck()
		}
		e.release(p)
		return nil, err
	}
	return s, nil
}

// acquire returns the current process, after starting a new one if it is dead or was launched with other settings
// than l. The process is not stopped for being unused until release is called.
func (e *Engine) acquire(l launch) (*process, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil, errClosed
	}
	if p := e.current; !p.alive() || !reflect.DeepEqual(p.launch, l) {
		p, err := e.start(l)
		if err != nil {
			return nil, err
		}
		e.current = p
		e.stopUnused()
	}
	e.users[e.current]++
	return e.current, nil
}

// start adds a process to the pool. The caller holds mu.
func (e *Engine) start(l launch) (*process, error) {
	p, err := startProcess(e, l)
	if err != nil {
		return nil, err
	}
	e.users[p] = 0
	p.idle = time.AfterFunc(idleLifetime, func() { e.retire(p) })
	e.work.Go(func() {
		removeAbandoned(e.options.Client.Environ)
		<-p.gone
		e.mu.Lock()
		defer e.mu.Unlock()
		p.idle.Stop()
		delete(e.users, p)
	})
	return p, nil
}

func (e *Engine) release(p *process) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.users[p] > 0 {
		e.users[p]--
		p.idle.Reset(idleLifetime)
		e.stopUnused()
	}
}

// retire gives p no more work, and stops it once its sessions are closed.
func (e *Engine) retire(p *process) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.current == p {
		e.current = nil
	}
	e.stopUnused()
}

// stopUnused stops every process that has been replaced and has no open session. The caller holds mu.
func (e *Engine) stopUnused() {
	for p, users := range e.users {
		if p != e.current && p != e.next && users == 0 {
			p.stop(errClosed)
		}
	}
}
