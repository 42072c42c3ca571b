package consult

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

const (
	recentThreads = 10
	modelsTimeout = 15 * time.Second
)

// Status is the state of the bridge.
type Status struct {
	Status      string       `json:"status"` // "ready", "disabled" or "error"
	Error       *fault.Error `json:"error,omitempty"`
	Enabled     bool         `json:"enabled"`
	AutoConsult bool         `json:"auto_consult"`
	Demo        bool         `json:"demo,omitempty"`
	Project     string       `json:"project"`
	Explore     bool         `json:"explore"`

	CLI         CLIStatus            `json:"cli"`
	Credential  CredentialStatus     `json:"credential"`
	Model       string               `json:"model"`
	Models      []string             `json:"models"`
	Modes       []string             `json:"modes"`
	QuotaPauses map[string]time.Time `json:"quota_pauses"` // until when, by model

	Threads    []ThreadStatus `json:"recent_threads"`
	Statistics Statistics     `json:"statistics"`
	Notes      []string       `json:"notes"`
}

// CLIStatus describes the Gemini CLI.
type CLIStatus struct {
	Path    string `json:"path"`
	Version string `json:"version"`
	Running bool   `json:"running"`
}

// CredentialStatus says what kind of credential is used, never its value.
type CredentialStatus struct {
	Kind   string `json:"kind"`
	Source string `json:"source,omitempty"`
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

// Status reports on the bridge, and makes no API call.
func (s *Service) Status(ctx context.Context) Status {
	program, credential, _ := s.cli.Setup() // Health reports the fault
	status := Status{
		Status: "ready", Error: s.Health(), Enabled: s.Enabled(), Demo: s.options.Demo,
		Project: s.options.Project, Explore: s.explorable(s.project),
		Credential: CredentialStatus{credential.Kind, credential.Source},
		Model:      s.options.Model, Models: []string{}, Modes: s.Modes(), Threads: []ThreadStatus{}, Notes: []string{},
	}
	if status.Error != nil {
		status.Status = "error"
	} else if !status.Enabled {
		status.Status = "disabled"
	}
	if credential.NeedsUserHome() {
		status.Notes = append(status.Notes, "With a stored sign-in the CLI uses your own home, so your GEMINI.md files there reach Gemini too, unredacted.")
	}
	if s.project != nil && s.project.Explorable() != nil {
		status.Notes = append(status.Notes, s.project.Explorable().Error())
	}
	if len(program.Argv) > 0 {
		s.addModels(ctx, &status)
	}
	running, version := s.cli.Running()
	status.CLI = CLIStatus{Path: program.Path, Version: cmp.Or(version, program.Version), Running: running}
	if err := s.addHistory(ctx, &status); err != nil {
		status.Notes = append(status.Notes, "The history could not be read: "+err.Error())
	}
	status.Notes = append(status.Notes, s.options.Store.Notices()...)
	return status
}

func (s *Service) addModels(ctx context.Context, status *Status) {
	ctx, cancel := context.WithTimeout(ctx, modelsTimeout)
	defer cancel()
	models, err := s.cli.Models(ctx)
	if err != nil && status.Error == nil {
		status.Status, status.Error = "error", s.Fault(err)
	}
	for _, model := range append([]string{"flash", "pro", "flash-lite"}, models...) {
		if err == nil && s.checkModel(model) == nil && !slices.Contains(status.Models, model) {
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
	var sizeErr, autoErr, pausesErr error
	if current, ok := s.conversations.peek(Owner(ctx), now); ok && s.options.IncludeHistory {
		status.Statistics.HistorySize, sizeErr = store.Size(ctx, current)
		status.Statistics.HistorySize = min(status.Statistics.HistorySize, s.options.MaxHistory)
	}
	status.AutoConsult, autoErr = s.AutoConsult(ctx)
	status.QuotaPauses, pausesErr = s.pauses(ctx)
	threads, threadsErr := store.Threads(ctx, Owner(ctx), recentThreads)
	for _, thread := range threads {
		status.Threads = append(status.Threads, ThreadStatus{thread.Name, thread.Entries, thread.Last})
	}
	return cmp.Or(statsErr, sizeErr, autoErr, pausesErr, threadsErr)
}
