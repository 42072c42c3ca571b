package consult

import (
	"cmp"
	"context"
	"maps"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

const (
	recentThreads = 10
	modelsTimeout = 15 * time.Second
)

// Status is the state of a Service.
type Status struct {
	Status      string       `json:"status"` // "ready", "disabled" or "error"
	Error       *fault.Error `json:"error,omitempty"`
	Enabled     bool         `json:"enabled"`
	AutoConsult bool         `json:"auto_consult"`
	Demo        bool         `json:"demo,omitempty"`
	Project     string       `json:"project"`
	Explore     bool         `json:"explore"`

	Engine      string               `json:"engine"`
	CLI         llm.CLI              `json:"cli"`
	Credential  llm.Credential       `json:"credential"`
	Model       string               `json:"model"`
	Models      []string             `json:"models"`
	Modes       []string             `json:"modes"`
	QuotaPauses map[string]time.Time `json:"quota_pauses"` // until when, by model
	Quotas      []llm.Quota          `json:"quotas"`

	Threads    []ThreadStatus `json:"recent_threads"`
	Statistics Statistics     `json:"statistics"`
	Notes      []string       `json:"notes"`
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
}

// Status reports on the set-up and the history, and makes no API call.
func (s *Service) Status(ctx context.Context) Status {
	status := Status{
		Status: "ready", Error: s.Health(), Enabled: s.Enabled(), Demo: s.options.Demo, Project: s.options.Project, Explore: s.explorable(),
		Model: s.defaultModel(), Models: []string{}, Modes: s.Modes(), QuotaPauses: map[string]time.Time{}, Threads: []ThreadStatus{}, Notes: []string{},
	}
	s.addModels(ctx, &status)
	s.addEngine(ctx, &status)
	if status.Error != nil {
		status.Status = "error"
	} else if !status.Enabled {
		status.Status = "disabled"
	}
	if s.project != nil && s.project.Explorable() != nil {
		status.Notes = append(status.Notes, s.project.Explorable().Error())
	}
	if err := s.addHistory(ctx, &status); err != nil {
		status.Notes = append(status.Notes, "The history could not be read: "+err.Error())
	}
	status.Notes = append(status.Notes, s.options.Store.Notices()...)
	return status
}

func (s *Service) addEngine(ctx context.Context, status *Status) {
	info, _ := s.options.Engine.Info(ctx) // Health reports the fault
	status.Engine, status.CLI, status.Credential = info.Name, info.CLI, info.Credential
	status.Quotas, status.Notes = append([]llm.Quota{}, info.Quotas...), append(status.Notes, info.Notes...)
	for _, quota := range info.Quotas {
		if !quota.PausedUntil.IsZero() {
			status.QuotaPauses[quota.Model] = quota.PausedUntil
		}
	}
}

func (s *Service) addModels(ctx context.Context, status *Status) {
	lister, ok := s.options.Engine.(llm.ModelLister)
	if !ok {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, modelsTimeout)
	defer cancel()
	models, err := lister.Models(ctx)
	status.Error = cmp.Or(status.Error, s.Fault(err))
	for _, model := range models {
		if _, err := s.checkModel(model); err == nil {
			status.Models = append(status.Models, model)
		}
	}
}

func (s *Service) addHistory(ctx context.Context, status *Status) error {
	store, now := s.options.Store, time.Now()
	stats, statsErr := store.Stats(ctx)
	status.Statistics = Statistics{
		Total: stats.Total, Completed: stats.Completed, Errors: map[string]int{}, Timeouts: stats.Timeouts,
		TotalTime: stats.TotalTime.Round(time.Millisecond).Seconds(), InputTokens: stats.InputTokens, OutputTokens: stats.OutputTokens,
		CachedTokens: stats.CachedTokens, AutoFired: stats.AutoFired, AutoDisagreed: stats.AutoDisagreed,
	}
	maps.Copy(status.Statistics.Errors, stats.Errors)
	if stats.Completed > 0 {
		status.Statistics.AverageTime = (stats.TotalTime / time.Duration(stats.Completed)).Round(time.Microsecond).Seconds()
	}
	if !stats.Last.IsZero() {
		status.Statistics.Last = &stats.Last
	}
	var sizeErr, autoErr error
	if current, ok := s.conversations.peek(Owner(ctx), now); ok && s.options.IncludeHistory {
		status.Statistics.HistorySize, sizeErr = store.Size(ctx, current)
		status.Statistics.HistorySize = min(status.Statistics.HistorySize, s.options.MaxHistory)
	}
	status.AutoConsult, autoErr = s.AutoConsult(ctx)
	threads, threadsErr := store.Threads(ctx, Owner(ctx), recentThreads)
	for _, thread := range threads {
		status.Threads = append(status.Threads, ThreadStatus{thread.Name, thread.Entries, thread.Last})
	}
	return cmp.Or(statsErr, sizeErr, autoErr, threadsErr)
}
