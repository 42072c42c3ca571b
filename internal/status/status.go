// Package status reports on the set-up and the history, for `status` and gemini_status.
package status

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/container"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/setup"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

const (
	recentThreads = 10
	maxListed     = 60 // models of one provider; OpenRouter has hundreds

	listTimeout  = 3 * time.Second
	startTimeout = 15 * time.Second
)

// A Reporter gathers the status of a process.
type Reporter struct {
	*consult.Service
	Workspace *workspace.Workspace
	Engines   map[string]llm.Engine // by provider; Google is ""
	Version   string
	Demo      bool
	// Environ is where the Gemini engine finds its credential.
	Environ gemini.Environ
}

// Status is the result of gemini_status.
type Status struct {
	Status      string       `json:"status"` // "ready", "disabled" or "error"
	Error       *fault.Error `json:"error,omitempty"`
	Enabled     bool         `json:"enabled"`
	AutoConsult bool         `json:"auto_consult"`
	Demo        bool         `json:"demo,omitempty"`
	Project     string       `json:"project"`
	Root        string       `json:"root"` // the folder that this caller's requests read
	Explore     bool         `json:"explore"`

	Engine      string               `json:"engine"`
	CLI         llm.CLI              `json:"cli"`
	Credential  llm.Credential       `json:"credential"`
	KeyCheck    string               `json:"key_check"` // as [Reporter.CheckKey] returns it
	Providers   []ProviderStatus     `json:"providers,omitempty"`
	Model       string               `json:"model"`
	Aliases     map[string]string    `json:"model_aliases"` // what flash and the like stand for
	Models      []string             `json:"models"`
	Modes       []string             `json:"modes"`
	QuotaPauses map[string]time.Time `json:"quota_pauses"` // until when, by model
	Quotas      []llm.Quota          `json:"quotas"`

	Threads    []history.Thread `json:"recent_threads"`
	Statistics Statistics       `json:"statistics"`
	Notes      text.Notes       `json:"notes"`

	Version          string `json:"version"`
	Container        string `json:"container"` // "" outside one
	AutoConsultWired bool   `json:"auto_consult_wired"`
	// AutoConsultSetup is the command to run where no hook is installed.
	AutoConsultSetup string          `json:"auto_consult_setup,omitempty"`
	SettingsFile     string          `json:"settings_file"` // the user's own, which need not exist
	Settings         json.RawMessage `json:"settings"`
}

// ProviderStatus describes a provider that the user has listed.
type ProviderStatus struct {
	Name       string         `json:"name"`
	Credential llm.Credential `json:"credential"`
	Error      *fault.Error   `json:"error,omitempty"`
}

// Statistics count the project's consultations, from every process.
type Statistics struct {
	history.Stats
	HistorySize int `json:"conversation_history_size"` // exchanges in the caller's default conversation
}

// Report makes no API call, except to list the models.
func (r Reporter) Report(ctx context.Context) Status {
	p, err := r.Workspace.Policy(ctx, workspace.Where{})
	status := Status{
		Status: "ready", Error: r.Health(ctx, p, ""), Enabled: p.Enabled.Value, Demo: r.Demo,
		Version: r.Version,
		Project: r.Workspace.Project, Root: p.Root, Explore: p.Explore.Value && p.Unexplorable() == nil,
		Model: p.Model.Value, Modes: consult.Modes(p.Settings),
		QuotaPauses: map[string]time.Time{},
	}
	switch why := p.Unexplorable(); {
	case fault.Is(err, fault.Disabled):
		status.Notes.Add("%v", err)
	case err != nil:
		status.Error = r.Fault(err)
	case why != nil && r.Workspace.Project != "":
		status.Notes.Add("%v", why)
	}
	r.addSetup(&status, p.Settings)
	r.addEngines(ctx, &status)
	r.addModels(ctx, &status, p)
	if status.Error != nil {
		status.Status = "error"
	} else if !status.Enabled {
		status.Status = "disabled"
	}
	if status.AutoConsult, err = r.Workspace.AutoConsult(ctx, p); err != nil {
		status.Notes.Add("Automatic consultations are off: %v", err)
	}
	if err := r.addHistory(ctx, &status, p); err != nil {
		status.Notes.Add("The history could not be read: %v", err)
	}
	status.Notes = append(status.Notes, r.Store().Notices()...)
	return status
}

func (r Reporter) addSetup(status *Status, settings config.Settings) {
	status.SettingsFile, _ = config.UserFile() // Without a home folder, a remark says so.
	status.Aliases = r.Aliases()
	status.Container = container.Detect()
	root := r.Workspace.Sources.ProjectRoot
	status.AutoConsultWired = setup.InspectClaude(root).Wired || setup.InspectCodex(root).Wired
	if !status.AutoConsultWired {
		status.AutoConsultSetup = "gemini-consult install"
	}
	settings.CLICommand.Value = r.Redact(settings.CLICommand.Value)
	settings.SystemPrompt.Value = r.Redact(settings.SystemPrompt.Value)
	status.Settings, _ = json.Marshal(settings) // Settings always encode.
}

// addEngines describes the default model's engine, and adds every engine's quotas.
func (r Reporter) addEngines(ctx context.Context, status *Status) {
	for _, provider := range slices.Sorted(maps.Keys(r.Engines)) {
		info, err := r.Engines[provider].Info(ctx)
		// Health has already reported any error of the default model's engine.
		if provider == llm.Provider(status.Model) {
			status.Engine, status.Credential = info.Name, info.Credential
		}
		if provider == "" {
			status.CLI = info.CLI
		} else {
			status.Providers = append(status.Providers, ProviderStatus{provider, info.Credential, r.Fault(err)})
		}
		status.Quotas, status.Notes = append(status.Quotas, info.Quotas...), append(status.Notes, info.Notes...)
	}
	for _, quota := range status.Quotas {
		if !quota.PausedUntil.IsZero() {
			status.QuotaPauses[quota.Model] = quota.PausedUntil
		}
	}
}

// addModels asks all providers at once, and meanwhile tries to start the default model's engine. Only a CLI that cannot
// start, or a refused key, is a fault: status works offline.
func (r Reporter) addModels(ctx context.Context, status *Status, p workspace.Policy) {
	providers := slices.Sorted(maps.Keys(r.Engines))
	lists, errs := make([][]string, len(providers)), make([]error, len(providers))
	var listing sync.WaitGroup
	for i, provider := range providers {
		listing.Go(func() {
			if provider != "" {
				lists[i], errs[i] = listModels(ctx, r.Engines[provider])
				return
			}
			status.KeyCheck, lists[i], errs[i] = r.CheckKey(ctx)
			lists[i] = append(gemini.Aliases(), lists[i]...)
		})
	}
	if starter, ok := r.Engines[llm.Provider(status.Model)].(llm.Starter); ok {
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		status.Error = cmp.Or(status.Error, r.Fault(starter.TryStart(ctx)))
	}
	listing.Wait()
	if llm.Provider(status.Model) != "" {
		status.KeyCheck = ""
	}

	for i, provider := range providers {
		name, failure := cmp.Or(provider, "Gemini"), r.Fault(errs[i])
		switch {
		case failure == nil:
		case provider == llm.Provider(status.Model) && failure.Kind == fault.BadCredential:
			status.Error = cmp.Or(status.Error, failure)
		default:
			status.Notes.Add("The models of %s could not be listed: %.300s", name, text.OneLine(failure.Message))
		}
		allowed := slices.DeleteFunc(lists[i], func(model string) bool {
			_, err := r.Models(p, []string{model}, "")
			return err != nil
		})
		if len(allowed) > maxListed {
			status.Notes.Add("Only %d of the %d models of %s are listed.", maxListed, len(allowed), name)
		}
		status.Models = append(status.Models, allowed[:min(len(allowed), maxListed)]...)
	}
}

// CheckKey tries Gemini's API key on the free listing of models, and says what came of it. Vertex AI and a sign-in have
// no such listing.
func (r Reporter) CheckKey(ctx context.Context) (outcome string, models []string, err error) {
	credential, _ := gemini.FindRoute(r.Environ) // The engine reports a missing credential.
	if credential.Kind != gemini.KindAPIKey {
		return "not tried", nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	switch models, err = gemini.ListModels(ctx, r.Environ, credential.APIKey); {
	case err == nil:
		return "accepted", models, nil
	case fault.Is(err, fault.BadCredential):
		return "refused", nil, err
	}
	return "not tried: the API could not be asked", nil, err
}

// Aliases returns the model that each alias stands for.
func (r Reporter) Aliases() map[string]string {
	route, _ := gemini.FindRoute(r.Environ) // Without a credential, they are those of an API key.
	aliases := map[string]string{}
	for _, alias := range gemini.Aliases() {
		aliases[alias] = route.Resolve(alias)
	}
	return aliases
}

// listModels returns nothing for an engine that is not set up, whose Info says why.
func listModels(ctx context.Context, engine llm.Engine) ([]string, error) {
	lister, ok := engine.(llm.ModelLister)
	if _, err := engine.Info(ctx); !ok || err != nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return lister.Models(ctx)
}

func (r Reporter) addHistory(ctx context.Context, status *Status, p workspace.Policy) (err error) {
	store, s := r.Store(), &status.Statistics
	if s.Stats, err = store.Stats(ctx); err != nil {
		return err
	}
	status.Threads, err = store.Threads(ctx, consult.Owner(ctx), recentThreads)
	if err == nil && p.IncludeHistory.Value {
		s.HistorySize, err = r.HistorySize(ctx, p.MaxHistoryEntries.Value)
	}
	return err
}
