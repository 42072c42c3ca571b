package history

import (
	"context"
	"fmt"
	"time"
)

// LogSize is how many entries outside named threads a project keeps.
const LogSize = 1000

// Record is the end of a consultation.
type Record struct {
	Entry *Entry // nil for statistics only
	// Keep, if above 0, stores the entry only for as long as it is among that
	// many last exchanges of its conversation.
	Keep int
	// Temporary, with Keep, has the conversation erased once this process has ended.
	Temporary bool
	Outcome   Outcome
	// Started, if set, keeps the entry out of a conversation that was cleared after that time.
	Started time.Time
	// Terminal says that the command line got this answer, and Attached lists its files outside the project.
	Terminal bool
	Attached []string
}

// Outcome is what a consultation adds to the statistics.
type Outcome struct {
	Time                                    time.Time
	ErrorKind                               string // "" if it completed
	Duration                                time.Duration
	InputTokens, OutputTokens, CachedTokens int
}

// Record stores the entry and counts the outcome, in one transaction. It does
// so even if ctx has ended, as it has after a timeout. With [ErrCleared] only the
// outcome was counted.
func (s *Store) Record(ctx context.Context, r Record) error {
	if r.Entry != nil {
		e, err := r.Entry.normalized()
		if err != nil {
			return fmt.Errorf("cannot store the consultation: %w", err)
		}
		r.Entry = &e
	}
	cleared, err := write(context.WithoutCancel(ctx), s, func(c *conn) (cleared bool, err error) {
		if r.Entry != nil {
			cleared, err = c.clearedSince(r.Entry.Conversation, r.Started)
		}
		stored := r.Entry != nil && !cleared
		if err == nil && stored {
			err = c.add(*r.Entry, r.Keep)
		}
		if err == nil && stored && r.Temporary {
			err = s.markTemporary(c)
		}
		if err == nil && r.Terminal {
			err = c.markTerminal(stored, r.Attached)
		}
		if err != nil {
			return false, err
		}
		return cleared, c.count(r.Outcome)
	})
	if cleared {
		return ErrCleared
	}
	return err
}

func (c *conn) add(e Entry, keep int) error {
	last, err := value[int64](c, `SELECT seq FROM entries ORDER BY seq DESC LIMIT 1`)
	if err != nil {
		return err
	}
	if err := c.insert(max(e.Time.UnixMicro(), last+1), e, keep > 0); err != nil {
		return err
	}
	if keep > 0 {
		if err := c.trimUnlogged(e.Conversation, keep); err != nil {
			return err
		}
	}
	if e.Kind != Named {
		_, err = c.trimLog()
	}
	return err
}

// trimUnlogged deletes the unlogged entries older than a conversation's last keep exchanges.
func (c *conn) trimUnlogged(in Conversation, keep int) error {
	n, err := c.change(`DELETE FROM entries WHERE`+inConversation+`AND unlogged AND seq < (
		SELECT seq FROM entries WHERE`+inConversation+`AND NOT failed ORDER BY seq DESC LIMIT 1 OFFSET ?4)`,
		in.Owner, in.Kind, in.Name, keep-1)
	if err != nil || n == 0 {
		return err
	}
	return c.dropIndex()
}

// trimLog deletes the entries past LogSize and returns their number.
func (c *conn) trimLog() (int, error) {
	return c.change(`DELETE FROM entries WHERE seq IN (
		SELECT seq FROM entries INDEXED BY entries_in_log WHERE kind != 'named' ORDER BY seq DESC LIMIT -1 OFFSET ?)`, LogSize)
}

// Add stores an entry whose calls the statistics have counted already. Like
// [Store.Record], it does so even if ctx has ended.
func (s *Store) Add(ctx context.Context, e Entry) error {
	e, err := e.normalized()
	if err != nil {
		return fmt.Errorf("cannot store the entry: %w", err)
	}
	return s.update(context.WithoutCancel(ctx), func(c *conn) error { return c.add(e, 0) })
}
