package history

import (
	"context"
	"encoding/json"
	"slices"
	"time"
)

// Review is what the last review of a subject left for the next one.
type Review struct {
	Subject string
	EntryID string          // the entry that shows the review
	State   json.RawMessage // opaque to this package
}

// Reviews returns an owner's reviews, one for each subject, the last updated first.
func (s *Store) Reviews(ctx context.Context, owner string) ([]Review, error) {
	return read(ctx, s, func(c *conn) []Review { return c.reviews(owner) })
}

// UpdateReview calls change with what [Store.Reviews] would return, and stores
// its result in place of the review of the same subject.
//
// No process can write in between, so change must be quick and must not use the
// store. Like [Store.Record], it does so even if ctx has ended. A project keeps
// the last [LogSize] subjects.
func (s *Store) UpdateReview(ctx context.Context, owner string, change func([]Review) Review) error {
	return s.update(context.WithoutCancel(ctx), func(c *conn) {
		// If the reviews cannot be read, the statements below do nothing.
		r := change(c.reviews(owner))
		c.exec(`REPLACE INTO reviews SELECT ?, ?, max(?, coalesce(max(seq), 0) + 1), ?, ? FROM reviews`,
			owner, r.Subject, time.Now().UnixMicro(), r.EntryID, string(r.State))
		c.exec(`DELETE FROM reviews WHERE seq <= (
			SELECT seq FROM reviews ORDER BY seq DESC LIMIT 1 OFFSET ?)`, LogSize)
	})
}

func (c *conn) reviews(owner string) []Review {
	return slices.Collect(query(c, func(r *Review) []any { return []any{&r.Subject, &r.EntryID, jsonColumn{&r.State}} },
		`SELECT subject, entry_id, state FROM reviews WHERE owner = ? ORDER BY seq DESC`, owner))
}
