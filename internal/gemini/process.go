package gemini

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"
)

// startTimeout bounds the handshake and the opening of a session.
const startTimeout = 45 * time.Second

// A process is one run of the CLI.
type process struct {
	options    Options
	credential Credential
	house      *house
	conn       *acp.Connection
	noise      tail // its stderr, and whatever on its stdout is not ACP

	life  context.Context // ends, with the cause, when the process is to die
	stop  context.CancelCauseFunc
	ready chan struct{} // closed after the handshake
	gone  chan struct{} // closed once it is dead and its house is removed

	version string        // set before ready
	door    chan struct{} // held while a session opens: several at once stall on the CLI's lock
	opened  atomic.Int64
	sent    atomic.Int64

	mu       sync.Mutex
	sessions map[string]*Session
	spare    *Session
}

func startProcess(options Options, program Program, credential Credential) (*process, error) {
	house, err := buildHouse(options, credential)
	if err != nil {
		return nil, err
	}
	p := &process{
		options: options, credential: credential, house: house,
		ready: make(chan struct{}), gone: make(chan struct{}), door: make(chan struct{}, 1),
		sessions: map[string]*Session{},
	}
	p.life, p.stop = context.WithCancelCause(context.Background())
	if err := p.run(program); err != nil {
		house.remove()
		return nil, &Error{kind: "cli_failed", message: fmt.Sprintf("cannot start %s: %v", program.Path, err), hint: reinstallHint()}
	}
	go p.shakeHands()
	return p, nil
}

func (p *process) run(program Program) error {
	room, err := p.house.prepare(p.options.Room)
	if err != nil {
		return err
	}
	// The model is the only argument that a caller chooses, and "=" keeps it a value.
	args := append(slices.Clone(program.Argv[1:]), "--acp", "--model="+p.options.Model,
		"--policy", p.house.policy(), "--admin-policy", p.house.policy(),
		"-e", "none", "--allowed-mcp-server-names", p.options.WindowName)
	cmd := exec.CommandContext(p.life, program.Argv[0], args...)
	cmd.Dir = room
	cmd.Env = environment(p.options.Environ).forCLI(program, p.credential, p.house)
	cmd.Stderr = &p.noise
	cmd.WaitDelay = time.Second
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	// Not StdoutPipe, which Wait closes while the last lines may be unread.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childStdout.Close()
	cmd.Stdout = childStdout
	killFamily, err := startFamily(cmd)
	if err != nil {
		stdout.Close()
		return err
	}
	p.options.Log.Debug("started the Gemini CLI", "pid", cmd.Process.Pid, "room", room)
	p.conn = acp.NewConnection(p.handleRequest, stdin, newMessageReader(stdout, p))
	p.conn.SetLogger(p.options.Log.With("from", "acp"))
	go func() {
		defer close(p.gone)
		err := cmd.Wait()
		killFamily()
		p.stop(p.exitFault(err))
		stdout.Close()
		p.dropSpare()
		p.house.remove()
	}()
	return nil
}

func (p *process) alive() bool { return p.life.Err() == nil }

func (p *process) worn() bool {
	return p.opened.Load() >= sessionsPerProcess || p.sent.Load() >= bytesPerProcess
}

func (p *process) isReady() bool {
	select {
	case <-p.ready:
		return true
	default:
		return false
	}
}

func (p *process) shakeHands() {
	type request struct {
		ProtocolVersion    int      `json:"protocolVersion"`
		ClientCapabilities struct{} `json:"clientCapabilities"`
	}
	type response struct {
		ProtocolVersion int
		AgentInfo       struct{ Version string }
	}
	watchdog := time.AfterFunc(startTimeout, func() { p.stop(errNoACP("it did not answer in "+startTimeout.String(), p.noise.String())) })
	defer watchdog.Stop()
	reply, err := call[response](p, acp.AgentMethodInitialize, request{ProtocolVersion: acp.ProtocolVersionNumber})
	switch {
	case err != nil:
		p.stop(errNoACP(err.Error(), p.noise.String()))
	case reply.ProtocolVersion != acp.ProtocolVersionNumber:
		p.stop(errNoACP(fmt.Sprintf("it offers version %d of the protocol", reply.ProtocolVersion), ""))
	case checkVersion(reply.AgentInfo.Version) != nil:
		p.stop(checkVersion(reply.AgentInfo.Version))
	default:
		p.version = reply.AgentInfo.Version
		close(p.ready)
	}
}

// call sends one request. It ends with the reply or with the process, whose own
// fault then says more than the broken connection does.
func call[T any](p *process, method string, params any) (T, error) {
	reply, err := acp.SendRequest[T](p.conn, p.life, method, params)
	if err == nil {
		return reply, nil
	}
	if brokenConnection(err) {
		select {
		case <-p.life.Done():
		case <-time.After(2 * time.Second):
			p.stop(p.exitFault(err))
		}
	}
	if !p.alive() {
		return reply, context.Cause(p.life)
	}
	return reply, classify(err, p.credential)
}

// handleRequest answers what the CLI asks of us. Confined as it should be, it
// never asks: a request means that a tool came close to running.
func (p *process) handleRequest(_ context.Context, method string, _ json.RawMessage) (any, *acp.RequestError) {
	if method != acp.ClientMethodSessionRequestPermission {
		return nil, acp.NewMethodNotFound(method)
	}
	p.stop(errUnsafe("asked for permission to use a tool"))
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
}

// open returns the spare session if it is in the right room, or else a new one.
func (p *process) open(ctx context.Context, room Room) (*Session, error) {
	if session := p.takeSpare(room); session != nil {
		return session, nil
	}
	select {
	case p.door <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if session := p.takeSpare(room); session != nil {
		<-p.door
		return session, nil
	}
	type outcome struct {
		session *Session
		err     error
	}
	// A caller who gives up does not wait, but the door stays held until the CLI is done.
	opened := make(chan outcome)
	go func() {
		session, err := p.newSession(room)
		<-p.door
		select {
		case opened <- outcome{session, err}:
		case <-ctx.Done():
			if err == nil {
				session.discard()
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

// openAhead opens a spare session in the background, unless there is one or a
// caller is at the door. The channel closes when that is done.
func (p *process) openAhead() <-chan struct{} {
	done := make(chan struct{})
	select {
	case p.door <- struct{}{}:
	default:
		close(done)
		return done
	}
	go func() {
		defer close(done)
		defer func() { <-p.door }()
		p.mu.Lock()
		wanted := p.spare == nil
		p.mu.Unlock()
		if !wanted {
			return
		}
		session, err := p.newSession(p.options.Room)
		if err != nil {
			p.options.Log.Debug("no session could be opened ahead", "error", err)
			return
		}
		p.mu.Lock()
		p.spare = session
		p.mu.Unlock()
		if !p.alive() {
			p.dropSpare()
		}
	}()
	return done
}

func (p *process) takeSpare(room Room) *Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if room != p.options.Room {
		return nil
	}
	session := p.spare
	p.spare = nil
	return session
}

func (p *process) dropSpare() {
	if session := p.takeSpare(p.options.Room); session != nil {
		session.discard()
	}
}

func (p *process) session(id string) *Session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sessions[id]
}

// eraseTranscripts removes the CLI's records of every session that is closed.
func (p *process) eraseTranscripts() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.house.eraseTranscripts(func(transcript string) bool {
		for id := range p.sessions {
			if isTranscriptOf(transcript, id) {
				return true
			}
		}
		return false
	})
}
