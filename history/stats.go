package history

import (
	"context"
	"database/sql"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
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
	TotalTime     time.Duration  `json:"-"` // of the completed ones
	Last          time.Time      `json:"-"` // zero before the first
}

func (c *conn) count(o Outcome) error {
	return c.exec(`INSERT INTO outcomes VALUES (?1, 1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO UPDATE SET
		count = count + 1, duration = duration + ?2, input_tokens = input_tokens + ?3,
		output_tokens = output_tokens + ?4, cached_tokens = cached_tokens + ?5, last = ?6`,
		o.ErrorKind, int64(o.Duration), o.InputTokens, o.OutputTokens, o.CachedTokens, o.Time.UnixNano())
}

// Stats returns the project's statistics.
func (s *Store) Stats(ctx context.Context) (Stats, error) {
	return read(ctx, s, func(c *conn) (Stats, error) {
		stats := Stats{Errors: map[string]int{}}
		err := c.each(stats.add,
			`SELECT error_kind, count, duration, input_tokens, output_tokens, cached_tokens, last FROM outcomes`)
		if err != nil {
			return stats, err
		}
		if stats.AutoFired, err = value[int](c, selectMark, markAutoFired); err != nil {
			return stats, err
		}
		stats.AutoDisagreed, err = value[int](c, selectMark, markAutoDisagreed)
		return stats, err
	})
}

func (s *Stats) add(rows *sql.Rows) error {
	var (
		sum   Outcome
		count int
		last  int64
	)
	err := rows.Scan(&sum.ErrorKind, &count, &sum.Duration,
		&sum.InputTokens, &sum.OutputTokens, &sum.CachedTokens, &last)
	if err != nil {
		return err
	}
	switch fault.Kind(sum.ErrorKind) {
	case "":
		s.Completed, s.TotalTime = count, sum.Duration
	case fault.Cancelled:
		s.Cancelled = count
	default:
		s.Errors[sum.ErrorKind] = count
	}
	s.Total += count
	s.Timeouts = s.Errors["timeout"]
	s.InputTokens += sum.InputTokens
	s.OutputTokens += sum.OutputTokens
	s.CachedTokens += sum.CachedTokens
	if t := fromNanos(last); t.After(s.Last) {
		s.Last = t
	}
	return nil
}
