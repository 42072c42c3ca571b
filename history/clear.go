package history

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Marks hold when a conversation, or everything, was last cleared.
const (
	clearedPrefix  = "cleared:"
	markClearedAll = clearedPrefix + "all"
	// clearedFor is longer than any consultation takes.
	clearedFor = 7 * 24 * time.Hour
)

func (in Conversation) clearedMark() string {
	return hashedMark(clearedPrefix, in.Owner, string(in.Kind), in.Name)
}

// Clear erases conversations, leaving no trace of their text in the store's
// files, and returns how many entries they had.
func (s *Store) Clear(ctx context.Context, conversations ...Conversation) (int, error) {
	return s.clear(ctx, "", conversations)
}

// ClearUnlogged is Clear for only the entries that were kept to be recalled.
func (s *Store) ClearUnlogged(ctx context.Context, conversations ...Conversation) (int, error) {
	return s.clear(ctx, "AND unlogged", conversations)
}

func (s *Store) clear(ctx context.Context, condition string, conversations []Conversation) (int, error) {
	return s.erase(ctx, func(c *conn) (total int, err error) {
		for _, in := range conversations {
			n, err := c.change(`DELETE FROM entries WHERE`+inConversation+condition, in.Owner, in.Kind, in.Name)
			if err == nil {
				err = c.markCleared(in.clearedMark())
			}
			if err != nil {
				return 0, err
			}
			total += n
		}
		return total, nil
	})
}

// ClearAll erases every owner's entries. The statistics, the toggle and the
// pauses hold no text, and stay.
func (s *Store) ClearAll(ctx context.Context) (int, error) {
	return s.erase(ctx, func(c *conn) (int, error) {
		err := c.exec(`DELETE FROM marks WHERE name GLOB ? OR name GLOB ? OR name = ?`, attachedPrefix+"*", clearedPrefix+"*", markLastTerminal)
		if err == nil {
			err = c.markCleared(markClearedAll)
		}
		if err != nil {
			return 0, err
		}
		return c.change(`DELETE FROM entries`)
	})
}

func (c *conn) markCleared(mark string) error {
	now := time.Now()
	if err := c.exec(`DELETE FROM marks WHERE name GLOB ? AND value < ?`, clearedPrefix+"*", now.Add(-clearedFor).UnixNano()); err != nil {
		return err
	}
	return c.exec(setMark, mark, now.UnixNano())
}

// clearedSince ignores a mark in the future, which a clock that was set back leaves.
func (c *conn) clearedSince(in Conversation, started time.Time) (bool, error) {
	if started.IsZero() {
		return false, nil
	}
	return value[bool](c, `SELECT 1 FROM marks WHERE name IN (?, ?) AND value > ? AND value <= ?`,
		in.clearedMark(), markClearedAll, started.UnixNano(), time.Now().UnixNano())
}

func (s *Store) erase(ctx context.Context, remove func(*conn) (int, error)) (int, error) {
	n, err := write(ctx, s, func(c *conn) (int, error) {
		if err := c.dropIndex(); err != nil {
			return 0, err
		}
		return remove(c)
	})
	if err != nil {
		return 0, err
	}
	// Even with nothing deleted: this may be the retry of a scrub that failed.
	if err := s.use(context.WithoutCancel(ctx), (*conn).scrub); err != nil {
		return n, fmt.Errorf("the entries are deleted, but traces may remain until a clear succeeds: %w", err)
	}
	if len(s.siblings(damagedMark)) > 0 {
		s.notify("damaged copies of the store may still hold cleared text: delete %s* to erase them", s.path+damagedMark)
	}
	return n, nil
}

// scrub rewrites the file and empties the WAL. secure_delete alone misses the
// stale copies that stay behind when SQLite moves a row between pages.
func (c *conn) scrub() error {
	if err := c.exec(`VACUUM`); err != nil {
		return err
	}
	var busy, pages, moved int
	scan := func(rows *sql.Rows) error { return rows.Scan(&busy, &pages, &moved) }
	for deadline := time.Now().Add(busyTimeout); ; time.Sleep(5 * time.Millisecond) {
		if err := c.each(scan, `PRAGMA wal_checkpoint(TRUNCATE)`); err != nil || busy == 0 {
			return err
		}
		// SQLite waits for readers and writers, but answers -1 at once to another checkpoint.
		if pages != -1 || time.Now().After(deadline) {
			return errReading
		}
	}
}
