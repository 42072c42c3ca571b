package history

import (
	"context"
	"database/sql"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// Usage is what one model was used for by one source on one day, over all projects.
type Usage struct {
	Day    string // the local date, as 2006-01-02
	Model  string
	Source string // what started it, such as "asked", "review" or an automatic moment's name
	llm.Usage
}

// Usage returns the usage of all projects from the local date of since on, the oldest day first.
func (s *Store) Usage(ctx context.Context, since time.Time) ([]Usage, error) {
	return read(ctx, s.shared, func(c *conn) ([]Usage, error) {
		return collect(c, func(rows *sql.Rows, u *Usage) error {
			return rows.Scan(&u.Day, &u.Model, &u.Source, &u.APICalls,
				&u.InputTokens, &u.OutputTokens, &u.CachedTokens, &u.ThoughtTokens)
		}, `SELECT * FROM usage WHERE day >= ? ORDER BY day, model, source`, since.Local().Format(time.DateOnly))
	})
}

// AddUsage adds u to the totals of its day, even if ctx has ended. A failure becomes a
// notice, since it must not cost the user an answer.
func (s *Store) AddUsage(ctx context.Context, u Usage) {
	if u.APICalls == 0 && u.InputTokens == 0 {
		return
	}
	err := s.shared.update(context.WithoutCancel(ctx), func(c *conn) error {
		return c.exec(`INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET
			api_calls = api_calls + ?4, input_tokens = input_tokens + ?5, output_tokens = output_tokens + ?6,
			cached_tokens = cached_tokens + ?7, thought_tokens = thought_tokens + ?8`,
			u.Day, u.Model, u.Source, u.APICalls,
			u.InputTokens, u.OutputTokens, u.CachedTokens, u.ThoughtTokens)
	})
	if err != nil {
		s.notify("this call is missing from the usage totals: %v", err)
	}
}
