package history

import (
	"context"
	"database/sql"
	"time"
)

// Usage is what one model was used for by one source on one day, over all projects.
type Usage struct {
	Day           string // the local date, as 2006-01-02
	Model, Source string
	APICalls      int

	InputTokens, OutputTokens, CachedTokens, ThoughtTokens int
}

// Usage returns the usage of all projects from the local date of since on, the oldest day first.
func (s *Store) Usage(ctx context.Context, since time.Time) ([]Usage, error) {
	return read(ctx, s.shared, func(c *conn) ([]Usage, error) {
		return collect(c, func(rows *sql.Rows, u *Usage) error {
			return rows.Scan(&u.Day, &u.Model, &u.Source, &u.APICalls,
				&u.InputTokens, &u.OutputTokens, &u.CachedTokens, &u.ThoughtTokens)
		}, `SELECT * FROM usage WHERE day >= ? ORDER BY day, model, source`, localDate(since))
	})
}

// addUsage counts an outcome that cost anything.
func (s *Store) addUsage(ctx context.Context, o Outcome) error {
	if o.APICalls == 0 && o.InputTokens == 0 {
		return nil
	}
	return s.shared.update(ctx, func(c *conn) error {
		return c.exec(`INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET
			api_calls = api_calls + ?4, input_tokens = input_tokens + ?5, output_tokens = output_tokens + ?6,
			cached_tokens = cached_tokens + ?7, thought_tokens = thought_tokens + ?8`,
			localDate(o.Time), o.Model, o.Source, o.APICalls,
			o.InputTokens, o.OutputTokens, o.CachedTokens, o.ThoughtTokens)
	})
}

func localDate(t time.Time) string { return t.Local().Format(time.DateOnly) }
