package geminicli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	acp "github.com/coder/acp-go-sdk"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// startTimeout bounds the handshake and the opening of a session.
const startTimeout = 45 * time.Second

// A process is one run of the CLI.
type process struct {
	engine     *Engine
	launch     launch
	workDir    *workDir
	conn       *acp.Connection
	url        string // of the loopback server
	token      string // what the CLI is given in place of an API key
	idle       *time.Timer
	stderrTail tail // also holds whatever on its stdout is not ACP

	life context.Context // ends, with the cause, when the process is to die
	stop context.CancelCauseFunc
	gone chan struct{} // closed once it is dead and its folder is removed

	// awaitReady returns when the handshake has ended. The first call performs the handshake, and later calls wait
	// for it. If the handshake fails, the process is stopped.
	awaitReady func()
	ready      atomic.Bool // the handshake has succeeded

	openMu sync.Mutex   // held while a session opens: several at once stall on the CLI's lock
	used   atomic.Int64 // the sessions that chats have taken
	sent   atomic.Int64 // the bytes of their prompts

	mu       sync.Mutex
	sessions map[string]*session  // by key
	spares   map[profile]*session // opened ahead of need
}

func startProcess(engine *Engine, l launch) (*process, error) {
	program, err := findProgram(engine.options)
	if err != nil {
		return nil, err
	}
	dir, err := newWorkDir(engine.options.Client.Environ, l, engine.options.UserHome)
	if err != nil {
		return nil, err
	}
	p := &process{
		engine: engine, launch: l, workDir: dir, token: rand.Text(),
		gone:     make(chan struct{}),
		sessions: map[string]*session{}, spares: map[profile]*session{},
	}
	p.life, p.stop = context.WithCancelCause(context.Background())
	if err := p.run(program); err != nil {
		p.stop(err)
		dir.remove()
		return nil, fault.New(fault.CLIFailed, fmt.Sprintf("cannot start %s: %v", program.Path, err), reinstallHint)
	}
	p.awaitReady = sync.OnceFunc(p.initialize)
	return p, nil
}

func (p *process) run(program Program) error {
	dir, err := p.workDir.prepare(profile{})
	if err != nil {
		return err
	}
	if err := p.listen(); err != nil {
		return err
	}
	// Each prompt selects its own model, so no argument comes from a caller.
	args := append(slices.Clone(program.Argv[1:]), "--acp", "--model=flash",
		"--policy", p.workDir.policy(), "--admin-policy", p.workDir.policy(),
		"-e", "none", "--allowed-mcp-server-names", serverName)
	cmd := exec.CommandContext(p.life, program.Argv[0], args...)
	cmd.Dir = dir
	cmd.Env = p.environment(program)
	cmd.Stderr = &p.stderrTail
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
	killGroup, err := startGroup(cmd)
	if err != nil {
		stdout.Close()
		return err
	}
	slog.Debug("started the Gemini CLI", "pid", cmd.Process.Pid, "folder", dir)
	p.conn = acp.NewConnection(p.handleRequest, stdin, transport.FilterLines(stdout, p.filterOutput))
	go func() {
		defer close(p.gone)
		err := cmd.Wait()
		killGroup()
		p.stop(p.exitFault(err))
		stdout.Close()
		// A session that is being opened would write into the folder again.
		p.openMu.Lock()
		defer p.openMu.Unlock()
		p.workDir.remove()
	}()
	return nil
}

// alive may be called on a nil process.
func (p *process) alive() bool { return p != nil && p.life.Err() == nil }

func (p *process) isFull() bool {
	return p.used.Load() >= sessionsPerProcess || p.sent.Load() >= bytesPerProcess
}

func (p *process) initialize() {
	watchdog := time.AfterFunc(startTimeout, func() {
		p.stop(errNotStarted(p.withOutput("it did not answer in " + startTimeout.String())))
	})
	defer watchdog.Stop()
	reply, err := sendRequest[struct {
		ProtocolVersion int
		AgentInfo       struct{ Version string }
	}](p, acp.AgentMethodInitialize, acp.InitializeRequest{ProtocolVersion: acp.ProtocolVersionNumber})
	switch tooOld := checkVersion(reply.AgentInfo.Version); {
	case err != nil:
		p.stop(errNoACP(p.withOutput(err.Error())))
	case reply.ProtocolVersion != acp.ProtocolVersionNumber:
		p.stop(errNoACP(fmt.Sprintf("it offers version %d of the protocol", reply.ProtocolVersion)))
	case tooOld != nil:
		p.stop(tooOld)
	default:
		p.engine.version.Store(reply.AgentInfo.Version)
		p.ready.Store(true)
	}
}

// sendRequest waits for the reply to one request. If the process ends first, it returns
// the process's own fault, which says more than the broken connection does.
func sendRequest[T any](p *process, method string, params any) (T, error) {
	reply, err := acp.SendRequest[T](p.conn, p.life, method, params)
	if err == nil {
		return reply, nil
	}
	// These are the ways in which the SDK says that the CLI has gone.
	if isCrash(classify(err)) && text.Mentions(err.Error(), "peer disconnected", "pipe", "file already closed") {
		select {
		case <-p.life.Done():
		case <-time.After(2 * time.Second):
			p.stop(p.exitFault(err))
		}
	}
	if !p.alive() {
		return reply, context.Cause(p.life)
	}
	return reply, classify(err)
}

// handleRequest answers the CLI's requests. A CLI that is properly confined never asks
// for permission, so such a request means that a tool nearly ran, and the CLI is stopped.
func (p *process) handleRequest(_ context.Context, method string, _ json.RawMessage) (any, *acp.RequestError) {
	if method != acp.ClientMethodSessionRequestPermission {
		return nil, acp.NewMethodNotFound(method)
	}
	p.stop(errUnsafe("asked for permission to use a tool"))
	return acp.RequestPermissionResponse{Outcome: acp.NewRequestPermissionOutcomeCancelled()}, nil
}

func (p *process) sessionByKey(key string) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.sessions[key]
}

func (p *process) sessionByID(id string) *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.sessions {
		if s.id == id {
			return s
		}
	}
	return nil
}

// eraseTranscripts removes the CLI's records of every session that is closed,
// and the copies of prompts that the CLI makes after an API error.
func (p *process) eraseTranscripts() {
	p.mu.Lock()
	defer p.mu.Unlock()
	files := append(p.workDir.transcripts(), pathsIn(p.workDir.path("tmp"), "gemini-client-error")...)
	for _, s := range p.sessions {
		files = slices.DeleteFunc(files, s.hasTranscript)
	}
	for _, file := range files {
		// A file that cannot be removed now goes with the workDir.
		_ = os.RemoveAll(file)
	}
}
