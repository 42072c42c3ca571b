// Package consult asks a model for a second opinion. Call [New] once for each process, then [Service.Consult] from
// any front end.
//
// A consultation is four steps: prepare, ask, conclude and record. [Service.Ask] is the second alone, for callers
// that build their own prompt.
package consult

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// MaxText is the most text, in bytes, that one request to a model may hold.
const MaxText = 2 << 20

// MaxMessage bounds a message to a server. It holds MaxText, grown by JSON's escapes.
const MaxMessage = 8 << 20

// Options are the parts that a [Service] is made of. Only Google's engine is required.
type Options struct {
	// Engines are by provider, where Google is "". The others serve the models that are named PROVIDER:NAME.
	// A provider that has no engine cannot be asked.
	Engines map[string]llm.Engine
	// Direct serves what only a direct call to Google's API can do, such as images. By default it is Google's engine.
	Direct llm.Engine

	// Workspace gives each request its settings and files. By default there are the default settings, and no files.
	Workspace *workspace.Workspace
	Store     *history.Store // by default, one in memory
	Redactor  *redact.Redactor

	// OneShot is for a command that soon exits. It has no default conversation.
	OneShot bool
	// Demo says that the answers are scripted.
	Demo bool
}

// A Service consults models. It is safe for concurrent use.
type Service struct {
	options       Options
	conversations *conversations
}

// New returns a Service, and starts nothing until it is needed. The Service takes over the engines and the store,
// and closes them in Close.
func New(options Options) *Service {
	if options.Workspace == nil {
		options.Workspace = &workspace.Workspace{Fixed: new(config.Defaults())}
	}
	if options.Redactor == nil {
		options.Redactor = redact.New()
	}
	if options.Direct == nil {
		options.Direct = options.Engines[""]
	}
	options.Store = cmp.Or(options.Store, history.InMemory())
	return &Service{options, newConversations()}
}

// Prewarm starts the engine in the background for the usual model and mode, so that a question need not wait for it.
func (s *Service) Prewarm(p workspace.Policy) {
	// A mode that cannot be read fails the consultation that uses it.
	usual, _ := loadMode(p.Settings, defaultMode)
	spec, err := s.spec(p, "", usual.thinking, false)
	if err != nil {
		return
	}
	var likely consultation
	likely.Policy, likely.spec = p, spec
	s.offerTools(&likely)
	s.startEngine(likely)
}

// startEngine lets a slow engine start while the consultation is being prepared.
func (s *Service) startEngine(c consultation) {
	if starter, ok := s.engineFor(c.spec).(llm.Starter); ok {
		c.spec.Budget = &llm.Budget{MaxCalls: c.Policy.MaxAPICalls.Value}
		starter.Start(c.spec)
		go s.options.Redactor.Warm()
	}
}

// engineFor returns the engine that can serve a spec whose model has been checked.
func (s *Service) engineFor(spec llm.Spec) llm.Engine {
	provider := llm.Provider(spec.Model)
	if provider == "" && (spec.Draw || !spec.SearchFrom.IsZero() || spec.CacheThread != "") {
		return s.options.Direct
	}
	return s.options.Engines[provider]
}

// Health returns what would stop a consultation of a model before it reached the API, or nil. It contacts nobody.
// The model is "" for the usual one.
func (s *Service) Health(ctx context.Context, p workspace.Policy, model string) *fault.Error {
	model, err := s.checkModel(p, cmp.Or(model, p.Model.Value))
	if err == nil {
		_, err = s.options.Engines[llm.Provider(model)].Info(ctx)
	}
	return s.Fault(err)
}

// OnFreeTier reports whether the API has said that the credential for a model is on its free tier.
func (s *Service) OnFreeTier(ctx context.Context, model string) bool {
	engine := s.options.Engines[llm.Provider(model)]
	if engine == nil {
		return false
	}
	// Health reports the engine's fault.
	info, _ := engine.Info(ctx)
	return slices.ContainsFunc(info.Quotas, func(q llm.Quota) bool { return q.FreeTier })
}

// Store is the project's history.
func (s *Service) Store() *history.Store { return s.options.Store }

// Close stops the engines and closes the store.
func (s *Service) Close() {
	errs := []error{s.options.Direct.Close(), s.options.Store.Close()}
	for _, engine := range s.options.Engines {
		errs = append(errs, engine.Close())
	}
	if err := errors.Join(errs...); err != nil {
		slog.Warn("closing", "error", err)
	}
}

// maxShown bounds what is shown of an error, which may be a dump of any size.
const maxShown = 2000

// Redact replaces the secrets in a text that is to be sent, stored, logged or posted.
func (s *Service) Redact(content string) string { return s.options.Redactor.Clean(content) }

// Redactor knows the process's own secrets.
func (s *Service) Redactor() *redact.Redactor { return s.options.Redactor }

// redactAll redacts in place, and returns how many secrets there were.
func (s *Service) redactAll(texts ...*string) (count int) {
	for _, content := range texts {
		clean, found := s.options.Redactor.Redact(*content)
		*content = clean
		count += len(found)
	}
	return count
}

// Fault is [fault.From] with a message that is safe to show and to store.
func (s *Service) Fault(err error) *fault.Error {
	failure := fault.From(err)
	if failure != nil {
		failure.Message = s.safeMessage(failure.Message)
	}
	return failure
}

// safeMessage makes a message that may quote an API safe and short.
func (s *Service) safeMessage(message string) string {
	message = s.Redact(text.Plain(message))
	if utf8.RuneCountInString(message) <= maxShown {
		return message
	}
	slog.Debug("the whole message", "message", message)
	// Leave space for the line that is added, so that a second call does not cut the message again.
	return text.Shorten(message, maxShown-200) +
		"\n(with GEMINI_DEBUG=true the whole message goes to the log on stderr)"
}
