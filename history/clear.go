package history

import (
	"context"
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
	return s.erase(ctx, func(c *conn) (total int) {
		for _, in := range conversations {
			c.markCleared(in.clearedMark())
			total += c.deleteEntries(inConversation, in.Owner, in.Kind, in.Name)
		}
		return total
	})
}

// ClearAll erases every owner's entries and reviews. The statistics hold no text, and stay.
func (s *Store) ClearAll(ctx context.Context) (int, error) {
	return s.erase(ctx, func(c *conn) int {
		c.exec(`DELETE FROM reviews; DELETE FROM marks WHERE name GLOB ? OR name GLOB ? OR name = ?`,
			attachedPrefix+"*", clearedPrefix+"*", markLastTerminal)
		c.markCleared(markClearedAll)
		return c.deleteEntries("true")
	})
}

// deleteEntries deletes from both tables, and returns how many entries went.
func (c *conn) deleteEntries(condition string, args ...any) (total int) {
	for _, table := range []string{inFile, inMemory} {
		total += c.exec(`DELETE FROM `+table+` WHERE `+condition, args...)
	}
	return total
}

func (c *conn) markCleared(mark string) {
	now := time.Now()
	c.exec(`DELETE FROM marks WHERE name GLOB ? AND name != ? AND value < ?`,
		clearedPrefix+"*", markClearedAll, now.Add(-clearedFor).UnixNano())
	c.exec(setMark, mark, now.UnixNano())
}

// clearedSince reports whether a conversation was cleared after started. A mark in
// the future is ignored: it means that the clock was set back.
func (c *conn) clearedSince(in Conversation, started time.Time) bool {
	return !started.IsZero() && value[bool](c, `SELECT 1 FROM marks WHERE name IN (?, ?) AND value > ? AND value <= ?`,
		in.clearedMark(), markClearedAll, started.UnixNano(), time.Now().UnixNano())
}

func (s *Store) erase(ctx context.Context, remove func(*conn) int) (int, error) {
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
func (c *conn) scrub() {
	c.exec(`VACUUM`)
	for deadline := time.Now().Add(busyTimeout); c.err == nil; time.Sleep(5 * time.Millisecond) {
		var busy, pages, moved int
		checkpoint := c.sql.QueryRowContext(context.Background(), `PRAGMA wal_checkpoint(TRUNCATE)`)
		if c.err = checkpoint.Scan(&busy, &pages, &moved); busy == 0 {
			return
		}
		// SQLite waits for readers and writers, but answers -1 at once to another checkpoint.
		if pages != -1 || time.Now().After(deadline) {
			c.fail(errReading)
		}
	}
}
