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
	// Temporary keeps the entry in this process's memory, and never in the file.
	// Only Recall and Get see it.
	Temporary bool
	// Outcome is nil for an entry whose calls the statistics have counted already.
	Outcome *Outcome
	// Started, if set, keeps the entry out of a conversation that was cleared after that time.
	Started time.Time
	// Terminal makes Entry the command line's last answer. If Entry is nil, there is then no last answer. Attached
	// lists the entry's files outside the project.
	Terminal bool
	Attached []string
}

// Record normalizes and stores the entry, and counts the outcome, in one transaction. It does
// so even if ctx has ended, as it has after a timeout. With [ErrCleared] only the
// outcome was counted.
func (s *Store) Record(ctx context.Context, r Record) error {
	if r.Entry != nil {
		if err := r.Entry.normalize(); err != nil {
			return fmt.Errorf("cannot store the consultation: %w", err)
		}
	}
	cleared, err := write(context.WithoutCancel(ctx), s, func(c *conn) (cleared bool) {
		var seq int64 // of the entry in the file, or 0
		switch {
		case r.Entry == nil:
		case c.clearedSince(r.Entry.Conversation, r.Started):
			cleared = true
		case r.Temporary:
			c.add(inMemory, *r.Entry, r.Keep)
		default:
			seq = c.add(inFile, *r.Entry, r.Keep)
		}
		if r.Terminal {
			c.exec(setMark, markLastTerminal, seq)
			for _, path := range r.Attached {
				c.exec(setMark, hashedMark(attachedPrefix, path), 1)
			}
		}
		if r.Outcome != nil {
			c.count(*r.Outcome)
		}
		return cleared
	})
	if cleared {
		return ErrCleared
	}
	return err
}

// add appends an entry to a table, deletes what it displaces there, and returns its seq.
func (c *conn) add(table string, e Entry, keep int) int64 {
	seq := max(e.Time.UnixMicro(), value[int64](c, `SELECT seq FROM all_entries ORDER BY seq DESC LIMIT 1`)+1)
	c.insert(table, seq, e, keep > 0)
	if keep > 0 {
		c.exec(`DELETE FROM `+table+` WHERE`+inConversation+`AND unlogged AND seq < (
			SELECT seq FROM all_entries WHERE`+inConversation+`AND NOT failed ORDER BY seq DESC LIMIT 1 OFFSET ?4)`,
			e.Owner, e.Kind, e.Name, keep-1)
	}
	c.trimLog(table)
	return seq
}

// trimLog deletes a table's entries past LogSize and returns their number.
func (c *conn) trimLog(table string) int {
	return c.exec(`DELETE FROM `+table+` WHERE seq IN (
		SELECT seq FROM `+table+` WHERE kind != 'named' ORDER BY seq DESC LIMIT -1 OFFSET ?)`, LogSize)
}
