package history

import (
	"context"
	"slices"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// Stats sums up every consultation of the project, stored or not.
type Stats struct {
	Total         int            `json:"total_consultations"`
	Completed     int            `json:"completed_consultations"`
	Cancelled     int            `json:"cancelled_consultations"`
	Errors        map[string]int `json:"errors"` // by kind, with timeouts but not cancellations
	Timeouts      int            `json:"timeouts"`
	InputTokens   int            `json:"input_tokens"`
	OutputTokens  int            `json:"output_tokens"`
	CachedTokens  int            `json:"cached_tokens"`
	AutoFired     int            `json:"auto_consultations"`
	AutoDisagreed int            `json:"auto_disagreements"`
	// AverageTime and TotalTime are in seconds, and cover only the completed consultations.
	AverageTime float64    `json:"average_execution_time"`
	TotalTime   float64    `json:"total_execution_time"`
	Last        *time.Time `json:"last_consultation"` // nil before the first

	Moments map[string]*MomentStats `json:"auto_moments"` // by name
}

func (c *conn) count(o Outcome) {
	c.exec(`INSERT INTO outcomes VALUES (?1, 1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET
		count = count + 1, duration = duration + ?2, input_tokens = input_tokens + ?3,
		output_tokens = output_tokens + ?4, cached_tokens = cached_tokens + ?5, last = ?6`,
		o.ErrorKind, int64(o.Duration), o.InputTokens, o.OutputTokens, o.CachedTokens, o.Time.UnixNano())
}

// Stats returns the project's statistics.
func (s *Store) Stats(ctx context.Context) (Stats, error) {
	return read(ctx, s, func(c *conn) Stats {
		stats := Stats{Errors: map[string]int{}, Moments: map[string]*MomentStats{}}
		stats.addOutcomes(c)
		stats.addMoments(c)
		return stats
	})
}

// addOutcomes adds what count has counted.
func (s *Stats) addOutcomes(c *conn) {
	type total struct {
		Outcome
		count int
	}
	columns := func(t *total) []any {
		return []any{&t.ErrorKind, &t.count, &t.Duration,
			&t.InputTokens, &t.OutputTokens, &t.CachedTokens, timeColumn{&t.Time}}
	}
	for t := range query(c, columns, `SELECT * FROM outcomes ORDER BY last`) {
		switch fault.Kind(t.ErrorKind) {
		case "":
			s.Completed, s.TotalTime = t.count, t.Duration.Round(time.Millisecond).Seconds()
			s.AverageTime = (t.Duration / time.Duration(t.count)).Round(time.Microsecond).Seconds()
		case fault.Cancelled:
			s.Cancelled = t.count
		default:
			s.Errors[t.ErrorKind] = t.count
		}
		s.Total += t.count
		s.Timeouts, s.Last = s.Errors["timeout"], &t.Time
		s.InputTokens += t.InputTokens
		s.OutputTokens += t.OutputTokens
		s.CachedTokens += t.CachedTokens
	}
}

// Usage is what one model was used for by one source on one day, over all projects.
type Usage struct {
	Day    string // the local date, as 2006-01-02
	Model  string
	Source string // what started it, such as "asked", "review" or an automatic moment's name
	llm.Usage
}

// Usage returns the usage of all projects from the local date of since on, the oldest day first.
func (s *Store) Usage(ctx context.Context, since time.Time) ([]Usage, error) {
	return read(ctx, s.usage, func(c *conn) []Usage {
		return slices.Collect(query(c, func(u *Usage) []any {
			return []any{&u.Day, &u.Model, &u.Source, &u.APICalls,
				&u.InputTokens, &u.OutputTokens, &u.CachedTokens, &u.ThoughtTokens}
		}, `SELECT * FROM usage WHERE day >= ? ORDER BY day, model, source`, since.Local().Format(time.DateOnly)))
	})
}

// AddUsage adds u to the totals of its day, even if ctx has ended. A failure becomes a
// notice, since it must not cost the user an answer.
func (s *Store) AddUsage(ctx context.Context, u Usage) {
	if u.APICalls == 0 && u.InputTokens == 0 {
		return
	}
	err := s.usage.update(context.WithoutCancel(ctx), func(c *conn) {
		c.exec(`INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET
			api_calls = api_calls + ?4, input_tokens = input_tokens + ?5, output_tokens = output_tokens + ?6,
			cached_tokens = cached_tokens + ?7, thought_tokens = thought_tokens + ?8`,
			u.Day, u.Model, u.Source, u.APICalls,
			u.InputTokens, u.OutputTokens, u.CachedTokens, u.ThoughtTokens)
	})
	if err != nil {
		s.notify("this call is missing from the usage totals: %v", err)
	}
}

// Outcome is what a consultation adds to the project's [Stats].
type Outcome struct {
	Time      time.Time
	ErrorKind string // "" if it completed
	Duration  time.Duration
	llm.Usage
}
