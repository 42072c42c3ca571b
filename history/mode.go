package history

import (
	"context"
	"fmt"
)

// Add stores an entry whose calls the statistics have counted already. Like
// [Store.Record], it does so even if ctx has ended.
func (s *Store) Add(ctx context.Context, e Entry) error {
	e, err := e.normalized()
	if err != nil {
		return fmt.Errorf("cannot store the entry: %w", err)
	}
	return s.update(context.WithoutCancel(ctx), func(c *conn) error { return c.add(e, 0) })
}

// OfMode returns an owner's newest entries of one mode, newest first. A query
// that is not empty picks those that have exactly that query.
func (s *Store) OfMode(ctx context.Context, owner, mode, query string, limit int) ([]Entry, error) {
	return read(ctx, s, func(c *conn) ([]Entry, error) {
		return c.entries(`WHERE +owner = ?1 AND mode = ?2 AND (?4 = '' OR query = ?4)`+newestFirst, owner, mode, sqlLimit(limit), query)
	})
}
