package geminicli

import (
	"context"
	"sync"
	"time"
)

const (
	// ACP cannot close a session, and each one keeps 2 MB and several copies of
	// its prompt, so a process is replaced once it has taken this much.
	sessionsPerProcess = 40
	bytesPerProcess    = 24 << 20

	idleLifetime = 30 * time.Minute
)

// A pool keeps one CLI running, and replaces it when it has crashed, idled or
// grown. It is safe for concurrent use.
type pool struct {
	options Options
	relay   *relay
	tools   *toolServer
	work    sync.WaitGroup

	mu        sync.Mutex
	current   *process
	successor *process
	users     map[*process]int // open sessions, for each process not yet stopped
	lastRoom  room
	idle      *time.Timer
	idleAfter time.Duration
	models    []string
	version   string
	closed    bool
}

func newPool(options Options) *pool {
	return &pool{options: options, relay: newRelay(), tools: newToolServer(), users: map[*process]int{}, idleAfter: idleLifetime}
}

// prepare starts the CLI and opens a session, both in the background.
func (pl *pool) prepare(l launch, likely room) {
	if p, err := pl.acquire(l); err == nil {
		p.openAhead(likely)
		pl.release(p)
	}
}

// open returns a fresh session, which the caller must close.
func (pl *pool) open(ctx context.Context, l launch, in room) (*session, error) {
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

// noteSession keeps what a session tells of the CLI, and of the sessions to come.
func (pl *pool) noteSession(s *session) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	pl.version = s.process.version
	if !s.room.lite { // there the CLI lists by other rules
		pl.models = s.models
	}
	if s.room.relayID == "" {
		pl.lastRoom = s.room
	}
}

// state reports whether the CLI is running, and its version if it has ever run.
func (pl *pool) state() (running bool, version string) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	return pl.current != nil && pl.current.alive(), pl.version
}

func (pl *pool) listedModels() []string {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	return pl.models
}

func (pl *pool) eraseTranscripts() {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	for p := range pl.users {
		p.eraseTranscripts()
	}
}

func (pl *pool) close() {
	pl.mu.Lock()
	pl.closed = true
	if pl.idle != nil {
		pl.idle.Stop()
	}
	for p := range pl.users {
		p.stop(errClosed())
	}
	pl.mu.Unlock()
	pl.work.Wait()
	pl.relay.close()
	pl.tools.close()
}

// acquire returns a process that serves l, starting one if need be, and holds it until release.
func (pl *pool) acquire(l launch) (*process, error) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	if pl.closed {
		return nil, errClosed()
	}
	if old := pl.current; old == nil || !old.alive() || !old.launch.serves(l) {
		p, err := pl.start(l)
		if err != nil {
			return nil, err
		}
		pl.current = p
		if old != nil {
			pl.stopIfUnused(old)
		}
	}
	pl.users[pl.current]++
	return pl.current, nil
}

func (pl *pool) release(p *process) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	if _, running := pl.users[p]; !running || pl.closed {
		return
	}
	pl.users[p]--
	if p != pl.current {
		pl.stopIfUnused(p)
		return
	}
	pl.restartIdleTimer(p)
	if pl.successor == nil && p.needsRecycle() {
		pl.startSuccessor(p)
	}
}

func (pl *pool) restartIdleTimer(p *process) {
	if pl.idle != nil {
		pl.idle.Stop()
	}
	pl.idle = time.AfterFunc(pl.idleAfter, func() { pl.retire(p) })
}

// retire gives p no more work, and stops it once its sessions are closed.
func (pl *pool) retire(p *process) {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	if pl.current == p {
		pl.current = nil
	}
	pl.stopIfUnused(p)
}

func (pl *pool) stopIfUnused(p *process) {
	if pl.users[p] == 0 {
		p.stop(errClosed())
	}
}

// startSuccessor lets old serve until its successor has a session ready, so
// that no caller waits for a start.
func (pl *pool) startSuccessor(old *process) {
	next, err := pl.start(old.launch)
	if err != nil {
		pl.options.Log.Debug("the Gemini CLI could not be replaced", "error", err)
		return
	}
	pl.successor = next
	opened := next.openAhead(pl.lastRoom)
	pl.work.Go(func() {
		<-opened
		pl.mu.Lock()
		defer pl.mu.Unlock()
		pl.successor = nil
		if pl.current != old || !next.alive() {
			next.stop(errClosed())
			return
		}
		pl.current = next
		pl.stopIfUnused(old)
		pl.restartIdleTimer(next)
	})
}

func (pl *pool) start(l launch) (*process, error) {
	p, err := startProcess(pl, l)
	if err != nil {
		return nil, err
	}
	pl.users[p] = 0
	pl.work.Go(func() {
		removeAbandoned(pl.options.Client.Environ)
		<-p.gone
		pl.mu.Lock()
		defer pl.mu.Unlock()
		delete(pl.users, p)
	})
	return p, nil
}
