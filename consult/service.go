// Package consult asks Gemini for a second opinion. Call [New] once for each
// process, then [Service.Consult] from any front end.
//
// [Service.Ask] only redacts, paces and calls. To those same steps
// Consult adds history, files and the comparison with the caller's position.
package consult

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// MaxText is the most text, in bytes, that one request to Gemini may hold.
const MaxText = 2 << 20

// MaxMessage bounds a message to a server. It holds MaxText, grown by JSON's escapes.
const MaxMessage = 8 << 20

// Settings are the user's choices that a [Service] follows.
type Settings struct {
	Enabled, AutoConsult bool
	// The project's own file said no, which neither force nor the toggle overrides.
	ProjectDisabled, ProjectAutoOff bool

	Timeout time.Duration
	Delay   time.Duration // least time between two starts

	Model, FallbackModel string
	AllowedModels        []string // empty: all
	SystemPrompt         string
	ModesDir             string
	Temperature          *float64
	MaxOutputTokens      int

	Explore    bool
	MaxContext int // characters; 0: no cut

	LogConsultations, IncludeHistory bool
	MaxHistory                       int

	ImageModel, ImageDir string
}

// Options are the parts that a [Service] is made of.
type Options struct {
	Settings
	Command string // the Gemini CLI
	Environ []string
	// Account tells credentials apart, since each has a quota of its own. It holds no secret.
	Account  string
	Project  string // the root that files are read from; "" allows none
	Store    *history.Store
	Redactor *redact.Redactor // if nil, one that knows no secret by its value
	Log      *slog.Logger

	// Fault is a fault in the set-up, with which every consultation fails.
	Fault error
	// OneShot is for a command that soon exits. It has no default conversation.
	OneShot bool
	// Demo says that the answers are scripted.
	Demo bool
}

// A Service consults Gemini. It is safe for concurrent use.
type Service struct {
	options       Options
	cli           *gemini.Resident
	project       *window.Window // nil if no files may be read
	windows       *window.Server
	pacer         *pacer
	conversations conversations
	warmRedactor  func()
}

// New returns a Service, and starts nothing until it is needed. The Service
// takes over the store, and closes it in Close.
func New(options Options) *Service {
	if options.Redactor == nil {
		options.Redactor = redact.New()
	}
	s := &Service{
		options:      options,
		windows:      window.NewServer(),
		pacer:        newPacer(options.Delay, options.Store),
		warmRedactor: sync.OnceFunc(func() { go options.Redactor.Warm() }),
	}
	if options.Project != "" {
		s.project = window.Folder(options.Project, options.Redactor)
	}
	usual, _ := s.mode(defaultMode) // a mode that cannot be read fails the consultation that uses it
	s.cli = gemini.New(gemini.Options{
		Command: options.Command, Environ: options.Environ, Model: options.Model, System: s.systemPrompt(),
		Window: s.windows, WindowName: window.ServerName, WindowTools: window.ToolNames(),
		Room:    s.room(options.Model, usual.thinking, s.explorable(s.project), false),
		OneShot: options.OneShot, Log: options.Log,
	})
	return s
}

func (s *Service) systemPrompt() string {
	if s.options.SystemPrompt == "" {
		return prompt("system")
	}
	own, _ := s.options.Redactor.Redact(s.options.SystemPrompt)
	return prompt("system") + "\n\n" + strings.TrimSpace(own)
}

func (s *Service) explorable(w *window.Window) bool {
	return s.options.Explore && w != nil && w.Explorable() == nil
}

func (s *Service) room(model, effort string, open, search bool) gemini.Room {
	thinking, _ := gemini.ThinkingFor(model, effort)
	return gemini.Room{Window: open, Search: search, Lite: strings.Contains(model, "flash-lite"), Thinking: thinking,
		Temperature: s.options.Temperature, MaxOutputTokens: s.options.MaxOutputTokens}
}

// Prewarm starts the CLI in the background, so that the first question need not wait for it.
func (s *Service) Prewarm() {
	if s.options.Fault == nil && s.Enabled() {
		s.warmRedactor()
		s.cli.Prewarm()
	}
}

// Enabled reports whether the settings allow consultations without force.
func (s *Service) Enabled() bool { return s.options.Enabled && !s.options.ProjectDisabled }

// Health returns what would stop a consultation before it reached the API, or nil.
func (s *Service) Health() *fault.Error {
	err := cmp.Or(s.options.Fault, s.checkModel(s.options.Model))
	if err == nil {
		_, _, err = s.cli.Setup()
	}
	return s.Fault(err)
}

// CheckSettings returns the first fault in the settings or in any mode's file.
func (s *Service) CheckSettings() error {
	faults := []error{s.options.Fault, s.checkModel(s.options.Model)}
	for _, name := range s.Modes() {
		_, err := s.mode(name)
		faults = append(faults, err)
	}
	return cmp.Or(faults...)
}

// Redactor is the gate for any text that the caller stores, logs or posts.
func (s *Service) Redactor() *redact.Redactor { return s.options.Redactor }

// Store is the project's history.
func (s *Service) Store() *history.Store { return s.options.Store }

// Project is the root that files are read from; "" if none may be.
func (s *Service) Project() string { return s.options.Project }

// Close stops the CLI, removes its rooms and closes the store.
func (s *Service) Close() {
	s.cli.Close()
	_ = s.windows.Close()
	s.forgetUnlogged(context.Background(), s.conversations.defaults())
	if err := s.options.Store.Close(); err != nil {
		s.options.Log.Warn("closing the history", "error", err)
	}
}
