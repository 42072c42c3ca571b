package history

import (
	"context"
	"database/sql"
	"time"
)

// Filter picks among one owner's entries.
type Filter struct {
	Owner  string
	Thread string // a named thread; "" for every entry
	Limit  int    // the newest this many; 0 for all
}

// filtered and newestFirst take a Filter's args as their first three parameters.
const (
	// The + keeps SQLite on the table's own order: sorting would load every text.
	filtered    = `WHERE +owner = ?1 AND (?2 = '' OR kind = 'named' AND name = ?2) `
	newestFirst = ` ORDER BY seq DESC LIMIT ?3`
)

func (f Filter) args(more ...any) []any {
	return append([]any{f.Owner, f.Thread, sqlLimit(f.Limit)}, more...)
}

func sqlLimit(limit int) int {
	if limit <= 0 {
		return -1
	}
	return limit
}

// Get returns one of an owner's entries, or ErrNotFound.
func (s *Store) Get(ctx context.Context, owner, id string) (Entry, error) {
	return readEvenIfReadOnly(ctx, s, func(c *conn) (Entry, error) {
		r, err := c.find(owner, id)
		return r.Entry, err
	})
}

// IDs returns up to limit of an owner's ids that start with prefix, newest first.
func (s *Store) IDs(ctx context.Context, owner, prefix string, limit int) ([]string, error) {
	return readEvenIfReadOnly(ctx, s, func(c *conn) ([]string, error) {
		return column[string](c, `SELECT id FROM entries WHERE owner = ?1 AND instr(id, ?2) = 1`+newestFirst, owner, prefix, limit)
	})
}

// List returns entries, newest first.
func (s *Store) List(ctx context.Context, f Filter) ([]Entry, error) {
	return readEvenIfReadOnly(ctx, s, func(c *conn) ([]Entry, error) {
		return c.entries(filtered+newestFirst, f.args()...)
	})
}

// Size returns how many exchanges a conversation can recall, without following branches.
func (s *Store) Size(ctx context.Context, c Conversation) (int, error) {
	if c.Kind == None {
		return 0, nil
	}
	return read(ctx, s, func(db *conn) (int, error) {
		return value[int](db, `SELECT count(*) FROM entries WHERE`+inConversation+`AND NOT failed`, c.Owner, c.Kind, c.Name)
	})
}

// Thread sums up a named thread.
type Thread struct {
	Name    string
	Entries int
	Last    time.Time
}

// Threads returns an owner's named threads, the most recent first. A limit of
// 0 returns all.
func (s *Store) Threads(ctx context.Context, owner string, limit int) ([]Thread, error) {
	return read(ctx, s, func(c *conn) ([]Thread, error) {
		var threads []Thread
		err := c.each(func(rows *sql.Rows) error {
			var t Thread
			var last int64
			err := rows.Scan(&t.Name, &t.Entries, &last)
			t.Last = fromNanos(last)
			threads = append(threads, t)
			return err
		}, `SELECT name, n, (SELECT time FROM entries WHERE seq = tip) FROM (
				SELECT name, count(*) AS n, max(seq) AS tip FROM entries
				WHERE owner = ? AND kind = 'named' GROUP BY name)
			ORDER BY tip DESC LIMIT ?`, owner, sqlLimit(limit))
		return threads, err
	})
}

// OfMode returns an owner's newest entries of one mode, newest first. A query
// that is not empty picks those that have exactly that query.
func (s *Store) OfMode(ctx context.Context, owner, mode, query string, limit int) ([]Entry, error) {
	return read(ctx, s, func(c *conn) ([]Entry, error) {
		return c.entries(`WHERE +owner = ?1 AND mode = ?2 AND (?4 = '' OR query = ?4)`+newestFirst, owner, mode, sqlLimit(limit), query)
	})
}
