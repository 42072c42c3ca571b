package history

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"time"
)

// Marks are the single numbers that a project's processes share.
const (
	markToggle = "toggle"
	// markLastTerminal holds the seq of the command line's last answer, or 0 if that was not stored.
	markLastTerminal = "last_terminal"
	attachedPrefix   = "attached:"

	selectMark = `SELECT value FROM marks WHERE name = ?`
	setMark    = `REPLACE INTO marks VALUES (?, ?)`
)

// Toggle returns the switch for automatic consultation, or nil if it was never set.
func (s *Store) Toggle(ctx context.Context) (*bool, error) {
	return read(ctx, s, func(c *conn) *bool { return value[*bool](c, selectMark, markToggle) })
}

// Once reports true the first time that any process asks about key. It then reports false until the duration again
// has passed, or for ever if that duration is 0.
func (s *Store) Once(ctx context.Context, key string, now time.Time, again time.Duration) (bool, error) {
	return write(ctx, s, func(c *conn) bool {
		c.exec(`DELETE FROM told WHERE until <= ?`, now.UnixNano())
		until := sql.NullInt64{Int64: now.Add(again).UnixNano(), Valid: again > 0}
		return c.exec(`INSERT OR IGNORE INTO told VALUES (?, ?)`, key, until) > 0
	})
}

// hashedMark names a mark after some text, without storing that text.
func hashedMark(prefix string, parts ...string) string {
	return fmt.Sprintf("%s%x", prefix, sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

// WasAttached reports whether a path was ever among a [Record]'s Attached. An import adds none.
func (s *Store) WasAttached(ctx context.Context, path string) (bool, error) {
	return read(ctx, s, func(c *conn) bool { return value[bool](c, selectMark, hashedMark(attachedPrefix, path)) })
}

// LastFromTerminal returns the command line's last answered consultation, or
// ErrNotFound if that one is not in the store.
func (s *Store) LastFromTerminal(ctx context.Context) (Entry, error) {
	return read(ctx, s, func(c *conn) Entry {
		last := c.last(`seq = (`+selectMark+`)`, markLastTerminal)
		if last.ID == "" {
			c.fail(ErrNotFound)
		}
		return last.Entry
	})
}

// MarkTerminal makes one of the local user's entries the command line's last answer.
func (s *Store) MarkTerminal(ctx context.Context, id string) error {
	return s.update(context.WithoutCancel(ctx), func(c *conn) {
		c.exec(setMark, markLastTerminal, c.require("", id).seq)
	})
}
