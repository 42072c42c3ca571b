package history

import (
	"context"
	"math"
	"slices"
	"time"
)

// Filter picks among one owner's entries.
type Filter struct {
	Owner    string
	Thread   string // a named thread; "" for every entry
	IDPrefix string
	Limit    int // the newest this many; 0 for all
}

// Get returns one of an owner's entries, or ErrNotFound.
func (s *Store) Get(ctx context.Context, owner, id string) (Entry, error) {
	return read(ctx, s, func(c *conn) Entry { return c.require(owner, id).Entry })
}

// List returns entries, newest first.
func (s *Store) List(ctx context.Context, f Filter) ([]Entry, error) {
	return s.list(ctx, f, func(Entry) bool { return true })
}

// list returns the entries in the file that pass f and are wanted, newest first.
func (s *Store) list(ctx context.Context, f Filter, wanted func(Entry) bool) ([]Entry, error) {
	// The + keeps SQLite on the table's own order: sorting would load every text.
	const from = `entries WHERE +owner = ?1 AND (?2 = '' OR kind = 'named' AND name = ?2) AND instr(id, ?3) = 1
		ORDER BY seq DESC`
	return read(ctx, s, func(c *conn) (found []Entry) {
		for r := range c.rows(from, f.Owner, f.Thread, f.IDPrefix) {
			if wanted(r.Entry) {
				found = append(found, r.Entry)
			}
			if f.Limit > 0 && len(found) == f.Limit {
				break
			}
			c.fail(ctx.Err())
		}
		return found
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
	return read(ctx, s, func(c *conn) []Thread {
		// SQLite takes time from the row that has max(seq).
		return slices.Collect(query(c, func(t *Thread) []any { return []any{&t.Name, &t.Entries, timeColumn{&t.Last}} },
			`SELECT name, count(*), time FROM entries WHERE owner = ? AND kind = 'named'
			GROUP BY name ORDER BY max(seq) DESC LIMIT ?`, owner, limit))
	})
}

// Recall returns the last n exchanges that did not fail, oldest first.
//
// They come from the conversation in, or with branchFrom from the conversation that leads up to that
// entry, which must be in.Owner's. Where an entry branched from another, Recall
// continues from that other entry if it still exists.
func (s *Store) Recall(ctx context.Context, in Conversation, branchFrom string, n int) ([]Entry, error) {
	if branchFrom == "" && (in.Kind == None || n <= 0) {
		return nil, nil
	}
	return read(ctx, s, func(c *conn) (found []Entry) {
		tip := c.parent(row{math.MaxInt64, Entry{Conversation: in, BranchFrom: branchFrom}})
		if branchFrom != "" && tip.ID == "" {
			c.fail(ErrNotFound)
		}
		// An imported file may hold a cycle.
		visited := map[string]bool{}
		for ; tip.ID != "" && !visited[tip.ID] && len(found) < n; tip = c.parent(tip) {
			visited[tip.ID] = true
			if !tip.Failed {
				found = append(found, tip.Entry)
			}
		}
		slices.Reverse(found)
		return found
	})
}

// parent returns the entry that r branched from, or else the exchange before r in its conversation.
func (c *conn) parent(r row) row {
	if r.BranchFrom != "" {
		return c.find(r.Owner, r.BranchFrom)
	}
	return c.last(inConversation+`AND kind != '' AND seq < ?4 AND NOT failed`, r.Owner, r.Kind, r.Name, r.seq)
}
