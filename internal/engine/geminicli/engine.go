// Package geminicli is the engine that runs Google's Gemini CLI. Call [New].
//
// The CLI is kept running, and spoken to over the Agent Client Protocol (ACP). It
// works in an empty folder, the room, and has none of its own tools. With an API
// key or Vertex AI, its requests pass through a loopback relay to our transport.
package geminicli

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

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
	Log      *slog.Logger
}

// An Engine is an [llm.Engine].
type Engine struct {
	options Options
	pool    *pool

	listing sync.Mutex // so that many who ask for the models start one CLI
}

// New returns an Engine, which starts the CLI at first need.
func New(options Options) *Engine {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	return &Engine{options: options, pool: newPool(options)}
}

// Info implements [llm.Engine].
func (e *Engine) Info(context.Context) (llm.Info, error) {
	connection, routeErr := e.options.Client.Connect()
	program, err := findProgram(e.options)
	info := connection.Describe(engineName)
	running, version := e.pool.state()
	info.CLI = llm.CLI{Path: program.Path, Version: cmp.Or(version, program.Version), Running: running}
	if connection.NeedsUserHome() {
		info.Notes = append(info.Notes, "With a stored sign-in the CLI uses your own home, so your GEMINI.md files there reach Gemini too, unredacted.")
	}
	return info, cmp.Or(err, routeErr)
}

func findProgram(options Options) (Program, error) {
	program, err := Locate(options.Command, options.Client.Environ.Get)
	return program, cmp.Or(err, checkVersion(program.Version))
}

// connect reports a missing CLI before a missing credential, as Info does.
func (e *Engine) connect() (*gemini.Connection, error) {
	connection, err := e.options.Client.Connect()
	if err != nil {
		_, programErr := findProgram(e.options)
		return nil, cmp.Or(programErr, err)
	}
	return connection, nil
}

// Start implements [llm.Starter].
func (e *Engine) Start(likely llm.Spec) {
	if connection, err := e.connect(); err == nil {
		e.pool.prepare(launchFor(connection, likely), roomFor(connection, likely))
	}
}

// Open implements [llm.Engine].
func (e *Engine) Open(ctx context.Context, spec llm.Spec) (llm.Chat, error) {
	connection, err := e.connect()
	if err != nil {
		return nil, err
	}
	c := &chat{pool: e.pool, connection: connection, spec: spec, api: connection.Session(spec, true)}
	err = c.api.Start(ctx, func() error {
		if err := c.open(ctx); !isCrash(err) {
			return err
		}
		return c.open(ctx)
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Models implements [llm.ModelLister]. Before the first session it asks a
// short-lived CLI that has no credential, so nothing reaches the API.
func (e *Engine) Models(ctx context.Context) ([]string, error) {
	e.listing.Lock()
	defer e.listing.Unlock()
	if e.pool.listedModels() == nil {
		options := e.options
		options.OneShot = true
		probe := newPool(options)
		defer probe.close()
		s, err := probe.open(ctx, launch{credential: relayedKey(), system: "None."}, room{})
		if err != nil {
			return nil, err
		}
		s.close()
		e.pool.noteSession(s)
	}
	return gemini.CorrectList(e.pool.listedModels()), nil
}

// Erase implements [llm.Eraser]. It also covers processes that were killed before they could.
func (e *Engine) Erase() {
	e.pool.eraseTranscripts()
	removeAbandoned(e.options.Client.Environ)
}

// Close stops the CLI and removes its folders.
func (e *Engine) Close() error {
	e.pool.close()
	e.options.Client.Close()
	return nil
}
