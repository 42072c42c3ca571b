// Package consult asks a model for a second opinion. Call [New] once for each
// process, then [Service.Consult] from any front end.
//
// A consultation is four steps: prepare, ask, conclude and record. [Service.Ask]
// is the second alone, for callers that build their own prompt.
package consult

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/redact"
)

// MaxText is the most text, in bytes, that one request to a model may hold.
const MaxText = 2 << 20

// MaxMessage bounds a message to a server. It holds MaxText, grown by JSON's escapes.
const MaxMessage = 8 << 20

// Settings are the user's choices that a [Service] follows. The zero value works,
// and neither explores the project nor keeps anything.
type Settings struct {
	Disabled, AutoConsult bool
	// The project's own file said no, which neither force nor the toggle overrides.
	ProjectDisabled, ProjectAutoOff bool

	Timeout     time.Duration // 200 s if zero
	MaxAPICalls int           // 30 if zero
	Delay       time.Duration // least time between two starts

	Model, FallbackModel string // Model is flash if empty
	// CurrentModel, if set, is asked each time in place of Model.
	CurrentModel    func() string
	AllowedModels   []string // empty: all
	SystemPrompt    string
	ModesDir        string
	Temperature     *float64
	MaxOutputTokens int

	Explore    bool
	MaxContext int // characters; 0: no cut

	LogConsultations, IncludeHistory bool
	MaxHistory                       int

	ImageModel, ImageDir string

	NoReviewVerify bool // a review's findings are not checked by a second call
}

// Options are the parts that a [Service] is made of. Only Engine is required.
type Options struct {
	Settings
	// Reload, if set, reads the settings again. What they have turned off since the start is then off.
	Reload func() Settings
	Engine llm.Engine
	// Direct serves what only a direct call to the API can do, such as images. By default it is Engine.
	Direct llm.Engine
	// Providers serve the models that are named PROVIDER:NAME. No other provider can be asked.
	Providers map[string]llm.Engine

	Project string         // the root that files are read from; "" allows none
	Store   *history.Store // by default, one in memory
	Secrets []string       // redacted wherever they appear, beside the known kinds
	// MoreSecrets, if set, returns those that may change while the Service runs.
	MoreSecrets func() []string
	Log         *slog.Logger

	// Dir is the folder that the process was started for. By default it is Project.
	Dir string
	// ProjectNamed says that the user chose Project, so a caller's folder cannot replace it.
	ProjectNamed bool
	// Remote says that no caller's word makes a folder readable, as over HTTP.
	Remote bool

	// StateDir keeps the toggle of the repository that holds StateRoot, which is
	// what Store was opened for. If it is "", Store keeps the toggle.
	StateDir, StateRoot string

	// Fault is a fault in the set-up, with which every consultation fails.
	Fault error
	// OneShot is for a command that soon exits. It has no default conversation.
	OneShot bool
	// Demo says that the answers are scripted.
	Demo bool
}

// A Service consults models. It is safe for concurrent use.
type Service struct {
	options       Options
	redactor      *redact.Redactor
	conversations *conversations
	warmRedactor  func()
	systemPrompt  func() string
}

// New returns a Service, and starts nothing until it is needed. The Service
// takes over the engines and the store, and closes them in Close.
func New(options Options) *Service {
	options.Timeout = cmp.Or(options.Timeout, 600*time.Second)
	options.MaxAPICalls = cmp.Or(options.MaxAPICalls, 30)
	options.Model = cmp.Or(options.Model, "flash")
	options.Store = cmp.Or(options.Store, history.InMemory())
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	if options.Direct == nil {
		options.Direct = options.Engine
	}
	s := &Service{options: options, redactor: redact.New(options.Secrets...).Following(options.MoreSecrets)}
	s.conversations = newConversations()
	s.warmRedactor = sync.OnceFunc(func() { go s.redactor.Warm() })
	s.systemPrompt = sync.OnceValue(func() string {
		return strings.TrimSpace(paragraphs(prompt("system"), s.Redact(options.SystemPrompt)))
	})
	return s
}

// Prewarm starts the engine in the background, so that the first question need not wait for it.
func (s *Service) Prewarm() {
	usual, _ := s.mode(defaultMode) // a mode that cannot be read fails the consultation that uses it
	s.Expect("", usual.thinking)
}

// Expect is Prewarm for a question whose model and thinking are known.
func (s *Service) Expect(model, thinking string) {
	spec, err := s.spec(model, thinking, false)
	if err != nil {
		return
	}
	if place, _ := s.Place(context.Background(), Where{}); place.Explore && place.unexplorable() == nil {
		spec.Tools = s.openPlace(place, "").NewReader(nil)
	}
	s.startEngine(spec)
}

// startEngine lets a slow engine start while the request is being prepared.
func (s *Service) startEngine(likely llm.Spec) {
	if starter, ok := s.engineFor(likely).(llm.Starter); ok {
		likely.Budget = &llm.Budget{MaxCalls: s.options.MaxAPICalls}
		starter.Start(likely)
		s.warmRedactor()
	}
}

func (s *Service) defaultModel() string {
	if s.options.CurrentModel != nil {
		return s.options.CurrentModel()
	}
	return s.options.Model
}

// Enabled reports whether the settings allow consultations without force.
func (s *Service) Enabled() bool { return !s.Settings().Disabled && !s.options.ProjectDisabled }

// Health returns what would stop a consultation before it reached the API, or nil.
func (s *Service) Health() *fault.Error { return s.ModelHealth(s.defaultModel()) }

// ModelHealth is Health for a consultation of the given model.
func (s *Service) ModelHealth(model string) *fault.Error {
	_, modelErr := s.checkModel(model)
	_, engineErr := s.Info(context.Background(), llm.Provider(model))
	return s.Fault(cmp.Or(s.options.Fault, modelErr, engineErr))
}

// CheckSettings returns the first fault in the settings or in any mode's file.
func (s *Service) CheckSettings() error {
	_, modelErr := s.checkModel(s.defaultModel())
	faults := []error{s.options.Fault, modelErr}
	for _, name := range s.Modes() {
		_, err := s.mode(name)
		faults = append(faults, err)
	}
	return cmp.Or(faults...)
}

// Store is the project's history.
func (s *Service) Store() *history.Store { return s.options.Store }

// Project is the root that files are read from; "" if none may be.
func (s *Service) Project() string { return s.options.Project }

// Close stops the engines and closes the store.
func (s *Service) Close() {
	errs := []error{s.options.Engine.Close(), s.options.Direct.Close(), s.options.Store.Close()}
	for _, engine := range s.options.Providers {
		errs = append(errs, engine.Close())
	}
	if err := cmp.Or(errs...); err != nil {
		s.options.Log.Warn("closing", "error", err)
	}
}

// Settings returns the settings in force.
func (s *Service) Settings() Settings {
	settings := s.options.Settings
	if s.options.Reload == nil {
		return settings
	}
	now := s.options.Reload()
	settings.Disabled = settings.Disabled || now.Disabled
	settings.AutoConsult = settings.AutoConsult && now.AutoConsult
	settings.Explore = settings.Explore && now.Explore
	settings.IncludeHistory = settings.IncludeHistory && now.IncludeHistory
	settings.LogConsultations = settings.LogConsultations && now.LogConsultations
	return settings
}

// CheckModel returns the model that [Service.Ask] would ask, or the reason why it would refuse.
func (s *Service) CheckModel(model, thinking string) (string, error) {
	spec, err := s.spec(model, thinking, false)
	return spec.Model, err
}
