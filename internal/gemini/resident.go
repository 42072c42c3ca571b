// Package gemini keeps Google's Gemini CLI running in an empty room. Call [New],
// then [Resident.Open] for each consultation and [Session.Prompt] for each turn.
//
// The CLI is spoken to over the Agent Client Protocol (ACP). It works in a
// private folder, has none of its own tools, and sees the project only through
// the [Window] that it is given.
package gemini

import (
	"context"
	"log/slog"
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

// A Window is an MCP endpoint that serves the only tools Gemini may use.
type Window interface {
	// Admit issues a token for one session.
	Admit() (url, token string, err error)
	// Listed reports whether the token's holder has asked for the tools.
	Listed(token string) bool
	Revoke(token string)
}

// Options are what a [Resident] needs to start the CLI.
type Options struct {
	Command string   // the CLI's name or path, and any arguments
	Environ []string // as from os.Environ
	Model   string
	System  string // the system prompt

	Window      Window
	WindowName  string
	WindowTools []string

	// Room is the usual room, in which a session is opened ahead of need.
	Room Room
	// OneShot opens no further session ahead, for a command that is about to exit.
	OneShot bool
	// UserHome gives the CLI the user's own home, as a stored sign-in does.
	UserHome bool
	Log      *slog.Logger
}

// A Resident is the running CLI, whichever process that is at the moment. It is
// safe for concurrent use.
type Resident struct {
	options Options
	work    sync.WaitGroup
	probing sync.Mutex // so that many who ask for the models start one CLI

	mu        sync.Mutex
	current   *process
	successor *process
	users     map[*process]int // open sessions, for each process not yet stopped
	idle      *time.Timer
	idleAfter time.Duration
	models    []string
	version   string
	closed    bool
}

// New returns a Resident, which starts the CLI at first need.
func New(options Options) *Resident {
	return &Resident{options: options, users: map[*process]int{}, idleAfter: idleLifetime}
}

// Setup finds the CLI and the credential as they are now, and starts nothing.
// With an error it still returns as much as it found.
func (r *Resident) Setup() (Program, Credential, error) {
	getenv := environment(r.options.Environ).get
	credential, credentialErr := FindCredential(getenv)
	program, err := Locate(r.options.Command, getenv)
	if err == nil {
		err = checkVersion(program.Version)
	}
	if err == nil {
		err = credentialErr
	}
	return program, credential, err
}

// Wake starts the CLI in the background. A fault shows at the next Open.
func (r *Resident) Wake() {
	if p, err := r.acquire(); err == nil {
		r.release(p)
	}
}

// Prewarm is Wake, with a session opened ahead.
func (r *Resident) Prewarm() {
	if p, err := r.acquire(); err == nil {
		p.openAhead()
		r.release(p)
	}
}

// Open returns a fresh session in room. The caller must close it.
func (r *Resident) Open(ctx context.Context, room Room) (*Session, error) {
	p, err := r.acquire()
	if err != nil {
		return nil, err
	}
	session, err := p.open(ctx, room)
	if err != nil {
		if ctx.Err() == nil {
			r.retire(p)
		}
		r.release(p)
		return nil, err
	}
	session.resident = r
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.version = p.version; !room.Lite { // there the CLI lists by other rules
		r.models = session.models
	}
	return session, nil
}

// Running reports whether the CLI is running, and its version if it has ever run.
func (r *Resident) Running() (running bool, version string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current != nil && r.current.alive(), r.version
}

// Models lists what the CLI offers. Before the first session it asks a
// short-lived CLI that has no credential, so nothing reaches the API.
func (r *Resident) Models(ctx context.Context) ([]string, error) {
	r.probing.Lock()
	defer r.probing.Unlock()
	r.mu.Lock()
	models := r.models
	r.mu.Unlock()
	if models != nil {
		return models, nil
	}
	options := r.options
	options.Environ, options.Room, options.OneShot = WithKey(options.Environ, "unused"), Room{}, true
	probe := New(options)
	defer probe.Close()
	session, err := probe.Open(ctx, options.Room)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.models, r.version = session.models, session.process.version
	return r.models, nil
}

// Forget erases what the CLI wrote about consultations that have ended, also
// for bridges that were killed before they could.
func (r *Resident) Forget() {
	r.mu.Lock()
	for p := range r.users {
		p.eraseTranscripts()
	}
	r.mu.Unlock()
	sweepHouses(environment(r.options.Environ))
}

// Close stops the CLI and removes its rooms.
func (r *Resident) Close() {
	r.mu.Lock()
	r.closed = true
	if r.idle != nil {
		r.idle.Stop()
	}
	for p := range r.users {
		p.stop(errClosed())
	}
	r.mu.Unlock()
	r.work.Wait()
}

// acquire returns the current process, starting one if need be, and holds it
// until release.
func (r *Resident) acquire() (*process, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errClosed()
	}
	if r.current == nil || !r.current.alive() {
		p, err := r.start()
		if err != nil {
			return nil, err
		}
		r.current = p
	}
	r.users[r.current]++
	return r.current, nil
}

func (r *Resident) release(p *process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, running := r.users[p]; !running || r.closed {
		return
	}
	r.users[p]--
	if p != r.current {
		r.stopIfUnused(p)
		return
	}
	r.restartIdleTimer(p)
	if r.successor == nil && p.worn() {
		r.startSuccessor(p)
	}
}

func (r *Resident) restartIdleTimer(p *process) {
	if r.idle != nil {
		r.idle.Stop()
	}
	r.idle = time.AfterFunc(r.idleAfter, func() { r.retire(p) })
}

// retire gives p no more work, and stops it once its sessions are closed.
func (r *Resident) retire(p *process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.current == p {
		r.current = nil
	}
	r.stopIfUnused(p)
}

func (r *Resident) stopIfUnused(p *process) {
	if r.users[p] == 0 {
		p.stop(errClosed())
	}
}

// startSuccessor lets old serve until its successor has a session ready, so
// that no caller waits for a start.
func (r *Resident) startSuccessor(old *process) {
	next, err := r.start()
	if err != nil {
		r.options.Log.Debug("the Gemini CLI could not be replaced", "error", err)
		return
	}
	r.successor = next
	opened := next.openAhead()
	r.work.Go(func() {
		<-opened
		r.mu.Lock()
		defer r.mu.Unlock()
		r.successor = nil
		if r.current != old || !next.alive() {
			next.stop(errClosed())
			return
		}
		r.current = next
		r.stopIfUnused(old)
		r.restartIdleTimer(next)
	})
}

func (r *Resident) start() (*process, error) {
	program, credential, err := r.Setup()
	if err != nil {
		return nil, err
	}
	p, err := startProcess(r.options, program, credential)
	if err != nil {
		return nil, err
	}
	r.users[p] = 0
	r.work.Go(func() {
		sweepHouses(environment(r.options.Environ))
		<-p.gone
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.users, p)
	})
	return p, nil
}
