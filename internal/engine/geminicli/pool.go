package geminicli

import (
	"context"
	"sync"
	"time"
)

const (
	// ACP cannot close a session, and each one keeps 2 MB and several copies of
	// its prompt, so a process is replaced once it reaches either limit.
	sessionsPerProcess = 40
	bytesPerProcess    = 24 << 20

	idleLifetime = 30 * time.Minute
)

// A pool keeps one CLI running, and replaces it when it has crashed, idled or
// grown. It is safe for concurrent use.
type pool struct {
	options   Options
	idleAfter time.Duration
	work      sync.WaitGroup

	mu      sync.Mutex
	current *process
	next    *process         // starting, to take over from a current that is full
	users   map[*process]int // open sessions, for each process that is not yet gone
	models  []string
	version string
	closed  bool
}

func newPool(options Options) *pool {
	return &pool{options: options, users: map[*process]int{}, idleAfter: idleLifetime}
}

// prepare starts the CLI and opens a session, both in the background.
func (pl *pool) prepare(l launch, likely profile) {
	if p, err := pl.acquire(l); err == nil {
		p.openAhead(likely)
		pl.release(p)
	}
}

// prepareNext gets ready for another chat like that of s. If the process is full it starts
// a successor, and lets the full process serve until the successor is ready.
func (pl *pool) prepareNext(s *session) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	old := s.process
	if old != pl.current || !old.alive() {
		return
	}
	if !pl.options.OneShot {
		old.openAhead(s.profile)
	}
	if !old.isFull() || pl.next != nil {
		return
	}
	next, err := pl.start(old.launch)
	if err != nil {
		return // the next chat tries again
	}
	pl.next = next
	pl.work.Go(func() {
		err := next.awaitReady()
		pl.mu.Lock()
		defer pl.mu.Unlock()
		if err == nil && pl.current == old {
			pl.current = next
			next.openAhead(s.profile)
		}
		pl.next = nil
		pl.stopUnused()
	})
}

// open returns a fresh session, which the caller must close.
func (pl *pool) open(ctx context.Context, l launch, in profile) (*session, error) {
	p, err := pl.acquire(l)
	if err != nil {
		return nil, err
	}
	s, err := p.open(ctx, in)
	if err != nil {
		if ctx.Err() == nil {
			pl.retire(p)
		}
		pl.release(p)
		return nil, err
	}
	pl.noteSession(s)
	return s, nil
}

// noteSession keeps the CLI's version and its list of models.
func (pl *pool) noteSession(s *session) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	pl.version = s.process.version
	if !s.profile.Lite { // that setting changes the list
		pl.models = s.models
	}
}

// state reports whether the CLI is running and, if it has ever run, its version and its models.
func (pl *pool) state() (running bool, version string, models []string) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	return pl.current != nil && pl.current.alive(), pl.version, pl.models
}

func (pl *pool) close() {
	pl.mu.Lock()
	pl.closed = true
	for p := range pl.users {
		p.stop(errClosed)
	}
	pl.mu.Unlock()
	pl.work.Wait()
}

// acquire returns a process that serves l, starting one if need be, and holds it until release.
func (pl *pool) acquire(l launch) (*process, error) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	if pl.closed {
		return nil, errClosed
	}
	if p := pl.current; p == nil || !p.alive() || !p.launch.serves(l) {
		p, err := pl.start(l)
		if err != nil {
			return nil, err
		}
		pl.current = p
		pl.stopUnused()
	}
	pl.users[pl.current]++
	return pl.current, nil
}

// start adds a process to the pool. The caller holds mu.
func (pl *pool) start(l launch) (*process, error) {
	p, err := startProcess(pl, l)
	if err != nil {
		return nil, err
	}
	pl.users[p] = 0
	p.idle = time.AfterFunc(pl.idleAfter, func() { pl.retire(p) })
	pl.work.Go(func() {
		removeAbandoned(pl.options.Client.Environ)
		<-p.gone
		pl.mu.Lock()
		defer pl.mu.Unlock()
		p.idle.Stop()
		delete(pl.users, p)
	})
	return p, nil
}

func (pl *pool) release(p *process) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	if pl.users[p] > 0 {
		pl.users[p]--
		p.idle.Reset(pl.idleAfter)
		pl.stopUnused()
	}
}

// retire gives p no more work, and stops it once its sessions are closed.
func (pl *pool) retire(p *process) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	if pl.current == p {
		pl.current = nil
	}
	pl.stopUnused()
}

// stopUnused stops every process that has been replaced and has no open session. The caller holds mu.
func (pl *pool) stopUnused() {
	for p, users := range pl.users {
		if p != pl.current && p != pl.next && users == 0 {
			p.stop(errClosed)
		}
	}
}
