package history

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Marks hold when a conversation, or everything, was last cleared.
const (
	clearedPrefix  = "cleared:"
	markClearedAll = clearedPrefix + "all"
	// clearedFor is how long a mark is kept, which is longer than any consultation takes.
	clearedFor = 7 * 24 * time.Hour
)

func (in Conversation) clearedMark() string {
	return hashedMark(clearedPrefix, in.Owner, string(in.Kind), in.Name)
}

// Clear erases conversations, leaving no trace of their text in the store's
// files, and returns how many entries they had.
func (s *Store) Clear(ctx context.Context, conversations ...Conversation) (int, error) {
	return s.erase(ctx, func(c *conn) (total int, err error) {
		for _, in := range conversations {
			n, err := c.deleteEntries(inConversation, in.Owner, in.Kind, in.Name)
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

// ClearAll erases every owner's entries and reviews. The statistics hold no text, and stay.
func (s *Store) ClearAll(ctx context.Context) (int, error) {
	return s.erase(ctx, func(c *conn) (int, error) {
		err := c.exec(`DELETE FROM reviews; DELETE FROM marks WHERE name GLOB ? OR name GLOB ? OR name = ?`,
			attachedPrefix+"*", clearedPrefix+"*", markLastTerminal)
		if err == nil {
			err = c.markCleared(markClearedAll)
		}
		if err != nil {
			return 0, err
		}
		return c.deleteEntries("true")
	})
}

// deleteEntries deletes from both tables, and returns how many entries went.
func (c *conn) deleteEntries(condition string, args ...any) (total int, err error) {
	for _, table := range []string{inFile, inMemory} {
		n, err := c.change(`DELETE FROM `+table+` WHERE `+condition, args...)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

// clearTemporary deletes the temporary entries that are older than the last
// ClearAll, since another process cannot reach them.
func (c *conn) clearTemporary() error {
	return c.exec(`DELETE FROM temporary_entries WHERE (`+selectMark+`) BETWEEN time AND ?`,
		markClearedAll, time.Now().UnixNano())
}

func (c *conn) markCleared(mark string) error {
	now := time.Now()
	err := c.exec(`DELETE FROM marks WHERE name GLOB ? AND name != ? AND value < ?`,
		clearedPrefix+"*", markClearedAll, now.Add(-clearedFor).UnixNano())
	if err != nil {
		return err
	}
	return c.exec(setMark, mark, now.UnixNano())
}

// clearedSince reports whether a conversation was cleared after started. A mark in
// the future is ignored: it means that the clock was set back.
func (c *conn) clearedSince(in Conversation, started time.Time) (bool, error) {
	if started.IsZero() {
		return false, nil
	}
	return value[bool](c, `SELECT 1 FROM marks WHERE name IN (?, ?) AND value > ? AND value <= ?`,
		in.clearedMark(), markClearedAll, started.UnixNano(), time.Now().UnixNano())
}

func (s *Store) erase(ctx context.Context, remove func(*conn) (int, error)) (int, error) {
	n, err := write(ctx, s, remove)
	if err != nil {
		return 0, err
	}
	// Scrub even if nothing was deleted, because this may be the retry of a scrub that failed.
	if err := s.use(context.WithoutCancel(ctx), (*conn).scrub); err != nil {
		return n, fmt.Errorf("the entries are deleted, but traces may remain until a clear succeeds: %w", err)
	}
	dir, name := filepath.Split(s.path + damagedMark)
	if copies, _ := fs.Glob(os.DirFS(dir), name+"*"); len(copies) > 0 {
		s.notify("damaged copies of the store may still hold cleared text: delete %s%s* to erase them", dir, name)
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
