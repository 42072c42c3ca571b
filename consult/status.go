package consult

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	recentThreads = 10
	maxListed     = 60 // models of one provider; OpenRouter has hundreds

	listTimeout     = 3 * time.Second
	slowListTimeout = 15 * time.Second // for an engine that has to start
)

// Status is the state of a Service.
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
	Providers   []ProviderStatus     `json:"providers,omitempty"`
	Model       string               `json:"model"`
	Models      []string             `json:"models"`
	Modes       []string             `json:"modes"`
	QuotaPauses map[string]time.Time `json:"quota_pauses"` // until when, by model
	Quotas      []llm.Quota          `json:"quotas"`

	Threads    []ThreadStatus `json:"recent_threads"`
	Statistics Statistics     `json:"statistics"`
	Notes      []string       `json:"notes"`
}

// ProviderStatus describes a provider that the user has listed.
type ProviderStatus struct {
	Name       string         `json:"name"`
	Credential llm.Credential `json:"credential"`
	Error      *fault.Error   `json:"error,omitempty"`
}

// ThreadStatus describes a named thread.
type ThreadStatus struct {
	Name    string    `json:"name"`
	Entries int       `json:"entries"`
	Last    time.Time `json:"last"`
}

// Statistics count the project's consultations, from every process. Times are seconds.
type Statistics struct {
	Total         int            `json:"total_consultations"`
	Completed     int            `json:"completed_consultations"`
	Cancelled     int            `json:"cancelled_consultations"`
	Errors        map[string]int `json:"errors"` // by kind
	Timeouts      int            `json:"timeouts"`
	AverageTime   float64        `json:"average_execution_time"`
	TotalTime     float64        `json:"total_execution_time"`
	InputTokens   int            `json:"input_tokens"`
	OutputTokens  int            `json:"output_tokens"`
	CachedTokens  int            `json:"cached_tokens"`
	HistorySize   int            `json:"conversation_history_size"` // exchanges in the caller's default conversation
	Last          *time.Time     `json:"last_consultation"`
	AutoFired     int            `json:"auto_consultations"`
	AutoDisagreed int            `json:"auto_disagreements"`

	Moments map[string]*history.MomentStats `json:"auto_moments"` // by name
}

// Status reports on the set-up and the history, and makes no call but for the lists of models.
func (s *Service) Status(ctx context.Context) Status {
	status := Status{
		Status: "ready", Error: s.Health(), Enabled: s.Enabled(), Demo: s.options.Demo, Project: s.options.Project,
		Model: s.defaultModel(), Models: []string{}, Quotas: []llm.Quota{}, Modes: s.Modes(), QuotaPauses: map[string]time.Time{}, Threads: []ThreadStatus{}, Notes: []string{},
	}
	s.addPlace(ctx, &status)
	s.addEngines(ctx, &status)
	s.addModels(ctx, &status)
	if status.Error != nil {
		status.Status = "error"
	} else if !status.Enabled {
		status.Status = "disabled"
	}
	if err := s.addHistory(ctx, &status); err != nil {
		status.Notes = append(status.Notes, "The history could not be read: "+err.Error())
	}
	status.Notes = append(status.Notes, s.options.Store.Notices()...)
	return status
}

func (s *Service) addPlace(ctx context.Context, status *Status) {
	place, err := s.Place(ctx, Where{})
	why := place.unexplorable()
	status.Root, status.Explore = place.Root, place.Explore && why == nil
	switch {
	case fault.Is(err, fault.Disabled):
		status.Enabled, status.Notes = false, append(status.Notes, err.Error())
	case err != nil:
		status.Error = cmp.Or(status.Error, s.Fault(err))
	case why != nil && s.options.Project != "":
		status.Notes = append(status.Notes, why.Error())
	}
}

// addEngines describes the usual model's engine, and adds every engine's quotas.
func (s *Service) addEngines(ctx context.Context, status *Status) {
	for _, provider := range s.providers() {
		info, err := s.Info(ctx, provider)
		if provider == llm.Provider(status.Model) { // Health reports its fault
			status.Engine, status.Credential = info.Name, info.Credential
		}
		if provider == "" {
			status.CLI = info.CLI
		} else {
			status.Providers = append(status.Providers, ProviderStatus{provider, info.Credential, s.Fault(err)})
		}
		status.Quotas, status.Notes = append(status.Quotas, info.Quotas...), append(status.Notes, info.Notes...)
	}
	for _, quota := range status.Quotas {
		if !quota.PausedUntil.IsZero() {
			status.QuotaPauses[quota.Model] = quota.PausedUntil
		}
	}
}

// addModels asks all engines at once. Only a CLI that cannot start, or a refused key, is a fault: status works offline.
func (s *Service) addModels(ctx context.Context, status *Status) {
	providers := s.providers()
	lists, errs := make([][]string, len(providers)), make([]error, len(providers))
	var listing sync.WaitGroup
	for i, provider := range providers {
		listing.Go(func() { lists[i], errs[i] = listModels(ctx, s.engineOf(provider)) })
	}
	listing.Wait()
	for i, provider := range providers {
		name, failure := cmp.Or(provider, "Gemini"), s.Fault(errs[i])
		switch usual := provider == llm.Provider(status.Model); {
		case failure == nil:
		case usual && (status.Engine == "cli" || failure.Kind == fault.BadCredential):
			status.Error = cmp.Or(status.Error, failure)
		default:
			why, _ := text.Shorten(failure.Message, 300) // it may be a gateway's whole page
			status.Notes = append(status.Notes, fmt.Sprintf("The models of %s could not be listed: %s", name, text.OneLine(why)))
		}
		allowed := slices.DeleteFunc(lists[i], func(model string) bool {
			_, err := s.checkModel(model)
			return err != nil
		})
		if len(allowed) > maxListed {
			status.Notes = append(status.Notes, fmt.Sprintf("Only %d of the %d models of %s are listed.", maxListed, len(allowed), name))
		}
		status.Models = append(status.Models, allowed[:min(len(allowed), maxListed)]...)
	}
}

// listModels returns nothing for an engine that is not set up, whose Info says why.
func listModels(ctx context.Context, engine llm.Engine) ([]string, error) {
	lister, ok := engine.(llm.ModelLister)
	timeout := listTimeout
	if _, slow := engine.(llm.Starter); slow {
		timeout = slowListTimeout
	} else if _, err := engine.Info(ctx); err != nil {
		return nil, nil
	}
	if !ok {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return lister.Models(ctx)
}

func (s *Service) addHistory(ctx context.Context, status *Status) error {
	store, now := s.options.Store, time.Now()
	stats, statsErr := store.Stats(ctx)
	status.Statistics = Statistics{
		Total: stats.Total, Completed: stats.Completed, Errors: map[string]int{}, Timeouts: stats.Timeouts,
		TotalTime: stats.TotalTime.Round(time.Millisecond).Seconds(), InputTokens: stats.InputTokens, OutputTokens: stats.OutputTokens,
		CachedTokens: stats.CachedTokens, AutoFired: stats.AutoFired, AutoDisagreed: stats.AutoDisagreed,
	}
	status.Statistics.Cancelled = stats.Cancelled
	maps.Copy(status.Statistics.Errors, stats.Errors)
	if stats.Completed > 0 {
		status.Statistics.AverageTime = (stats.TotalTime / time.Duration(stats.Completed)).Round(time.Microsecond).Seconds()
	}
	if !stats.Last.IsZero() {
		status.Statistics.Last = &stats.Last
	}
	var sizeErr, autoErr, momentsErr error
	status.Statistics.Moments, momentsErr = store.Moments(ctx)
	if current, ok := s.conversations.peek(Owner(ctx), now); ok && s.options.IncludeHistory {
		status.Statistics.HistorySize, sizeErr = store.Size(ctx, current)
		status.Statistics.HistorySize = min(status.Statistics.HistorySize, s.options.MaxHistory)
	}
	status.AutoConsult, autoErr = s.AutoConsult(ctx)
	threads, threadsErr := store.Threads(ctx, Owner(ctx), recentThreads)
	for _, thread := range threads {
		status.Threads = append(status.Threads, ThreadStatus{thread.Name, thread.Entries, thread.Last})
	}
	return cmp.Or(statsErr, sizeErr, autoErr, momentsErr, threadsErr)
}
