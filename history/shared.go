package history

import (
	"context"
	"database/sql"
	"time"
)

// Marks are the single numbers that a project's processes share.
const (
	markToggle        = "toggle"
	markAutoFired     = "auto_fired"
	markAutoDisagreed = "auto_disagreed"

	selectMark = `SELECT value FROM marks WHERE name = ?`
	setMark    = `REPLACE INTO marks VALUES (?, ?)`
	raiseMark  = `INSERT INTO marks VALUES (?, 1) ON CONFLICT DO UPDATE SET value = value + 1`
)

// Toggle returns the switch for automatic consultation, or nil if it was never set.
func (s *Store) Toggle(ctx context.Context) (*bool, error) {
	return read(ctx, s, func(c *conn) (*bool, error) { return value[*bool](c, selectMark, markToggle) })
}

// Once reports true the first time that any process asks about key, and once
// more each time that again has passed. An again of 0 means never.
func (s *Store) Once(ctx context.Context, key string, now time.Time, again time.Duration) (bool, error) {
	return write(ctx, s, func(c *conn) (bool, error) {
		if err := c.exec(`DELETE FROM told WHERE until <= ?`, now.UnixNano()); err != nil {
			return false, err
		}
		until := sql.NullInt64{Int64: now.Add(again).UnixNano(), Valid: again > 0}
		added, err := c.change(`INSERT OR IGNORE INTO told VALUES (?, ?)`, key, until)
		return added > 0, err
	})
}
