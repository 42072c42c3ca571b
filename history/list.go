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

// Get returns one of an owner's entries, or ErrNotFound.
func (s *Store) Get(ctx context.Context, owner, id string) (Entry, error) {
	return read(ctx, s, func(c *conn) (Entry, error) {
		r, err := c.find(owner, id)
		return r.Entry, err
	})
}

// IDs returns up to limit of an owner's ids that start with prefix, newest first.
func (s *Store) IDs(ctx context.Context, owner, prefix string, limit int) ([]string, error) {
	return read(ctx, s, func(c *conn) ([]string, error) {
		return collect(c, func(id *string) []any { return []any{id} },
			`SELECT id FROM entries WHERE owner = ?1 AND instr(id, ?2) = 1
			ORDER BY seq DESC LIMIT ?3`, owner, prefix, limit)
	})
}

// List returns entries, newest first.
func (s *Store) List(ctx context.Context, f Filter) ([]Entry, error) {
	return s.list(ctx, f, func(Entry) bool { return true })
}

// list returns the entries in the file that pass f and are wanted, newest first.
func (s *Store) list(ctx context.Context, f Filter, wanted func(Entry) bool) ([]Entry, error) {
	// The + keeps SQLite on the table's own order: sorting would load every text.
	const query = selectFrom + `entries WHERE +owner = ?1 AND (?2 = '' OR kind = 'named' AND name = ?2)
		ORDER BY seq DESC`
	return read(ctx, s, func(c *conn) (found []Entry, err error) {
		err = c.each(func(rows *sql.Rows) error {
			if f.Limit > 0 && len(found) == f.Limit {
				return rows.Close()
			}
			r, err := scanRow(rows)
			if err != nil {
				return err
			}
			if wanted(r.Entry) {
				found = append(found, r.Entry)
			}
			return ctx.Err()
		}, query, f.Owner, f.Thread)
		return found, err
	})
}

// Thread sums up a named thread.
type Thread struct {
	Name    string    `json:"name"`
	Entries int       `json:"entries"`
	Last    time.Time `json:"last"`
}

// Threads returns up to limit of an owner's named threads, the most recent first.
func (s *Store) Threads(ctx context.Context, owner string, limit int) ([]Thread, error) {
	return read(ctx, s, func(c *conn) ([]Thread, error) {
		return collect(c, func(t *Thread) []any { return []any{&t.Name, &t.Entries, timeColumn{&t.Last}} },
			`SELECT name, n, (SELECT time FROM entries WHERE seq = tip) FROM (
				SELECT name, count(*) AS n, max(seq) AS tip FROM entries
				WHERE owner = ? AND kind = 'named' GROUP BY name)
			ORDER BY tip DESC LIMIT ?`, owner, limit)
	})
}
