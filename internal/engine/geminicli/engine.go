// Package geminicli is the engine that runs Google's Gemini CLI. Call [New].
//
// The CLI is kept running, and spoken to over the Agent Client Protocol (ACP). It
// works in a folder that holds only our settings, and has none of its own tools.
// With an API key or Vertex AI, its requests pass through a loopback relay to our transport.
package geminicli

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

const engineName = "cli"

// Options are what an [Engine] needs to start the CLI.
type Options struct {
	Command string // the CLI's name or path, and any arguments
	Client  *gemini.Client

	// OneShot opens no session ahead of need, for a command that is about to exit.
	OneShot bool
	// UserHome gives the CLI the user's own home, as a stored sign-in does.
	UserHome bool
}

// An Engine is an [llm.Engine]. It keeps one CLI running, and replaces that
// process when it has crashed, idled or grown; see pool.go.
type Engine struct {
	options Options
	work    sync.WaitGroup
	trying  sync.Mutex   // so that concurrent calls of TryStart start only one CLI
	version atomic.Value // the string that the CLI last reported
	opened  atomic.Bool  // whether the last session could be opened

	mu      sync.Mutex
	current *process
	next    *process         // starting, to take over from a current that is full
	users   map[*process]int // open sessions, for each process that is not yet gone
	closed  bool
}

// New returns an Engine, which starts the CLI at first need.
func New(options Options) *Engine {
	return &Engine{options: options, users: map[*process]int{}}
}

// Info implements [llm.Engine].
func (e *Engine) Info(context.Context) (llm.Info, error) {
	connection, routeErr := e.options.Client.Connect()
	program, err := findProgram(e.options)
	info := connection.Describe(engineName)
	version, _ := e.version.Load().(string)
	e.mu.Lock()
	defer e.mu.Unlock()
	info.CLI = llm.CLI{Path: program.Path, Version: cmp.Or(version, program.Version), Running: e.current.alive()}
	if connection.NeedsUserHome() {
		info.Notes = append(info.Notes, "With a stored sign-in the CLI uses your own home, "+
			"so your GEMINI.md files there reach Gemini too, unredacted.")
	}
	return info, cmp.Or(err, routeErr)
}

func findProgram(options Options) (Program, error) {
	program, err := Locate(options.Command, options.Client.Environ.Get)
	if err != nil {
		return program, err
	}
	return program, checkVersion(program.Version)
}

// Start implements [llm.Starter].
func (e *Engine) Start(likely llm.Spec) {
	connection, err := e.options.Client.Connect()
	if err != nil {
		return
	}
	if p, err := e.acquire(launchFor(connection, likely)); err == nil {
		p.openAhead(profileFor(connection, likely))
		e.release(p)
	}
}

// Open implements [llm.Engine].
func (e *Engine) Open(ctx context.Context, spec llm.Spec) (llm.Chat, error) {
	connection, err := e.options.Client.Connect()
	if err != nil {
		// A missing CLI is reported before a missing credential, as in Info.
		_, missing := findProgram(e.options)
		return nil, cmp.Or(missing, err)
	}
	c := &chat{engine: e, connection: connection, spec: spec, api: connection.Session(spec)}
	err = c.api.Start(ctx, func() error {
		if err := c.open(ctx); !isCrash(err) {
			return err
		}
		return c.open(ctx)
	})
	if err != nil {
		c.Close()
		return nil, explain(err, connection.Route).Err
	}
	return c, nil
}

// TryStart implements [llm.Starter]. Unless a CLI has opened the last session, it starts a short-lived one
// that has no credential.
func (e *Engine) TryStart(ctx context.Context) error {
	e.trying.Lock()
	defer e.trying.Unlock()
	if e.opened.Load() {
		return nil
	}
	probe, err := startProcess(e, launch{system: "None."})
	if err != nil {
		return err
	}
	_, err = probe.open(ctx, profile{AuthType: "gemini-api-key"})
	probe.stop(errClosed)
	<-probe.gone
	return err
}

// Erase implements [llm.Eraser]. It also covers processes that were killed before they could.
func (e *Engine) Erase() {
	removeAbandoned(e.options.Client.Environ)
	e.mu.Lock()
	defer e.mu.Unlock()
	for p := range e.users {
		p.eraseTranscripts()
	}
}

// Close stops the CLI and removes its folders.
func (e *Engine) Close() error {
	e.mu.Lock()
	e.closed = true
	for p := range e.users {
		p.stop(errClosed)
	}
	e.mu.Unlock()
	e.work.Wait()
	e.options.Client.Close()
	return nil
}
