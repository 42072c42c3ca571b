package history

import (
	"context"
	"errors"
	"math"
	"slices"
)

// Recall returns the last n exchanges that did not fail, oldest first.
//
// They come from c, or with branchFrom from the conversation that leads up to that
// entry, which must be c.Owner's. Where an entry branched from another, Recall
// continues from that other entry if it still exists.
func (s *Store) Recall(ctx context.Context, c Conversation, branchFrom string, n int) ([]Entry, error) {
	if branchFrom == "" && (c.Kind == None || n <= 0) {
		return nil, nil
	}
	return read(ctx, s, func(db *conn) ([]Entry, error) {
		found, err := db.recall(c, branchFrom, n)
		slices.Reverse(found)
		return found, err
	})
}

// recall walks back one entry at a time, and returns the exchanges newest first.
func (c *conn) recall(in Conversation, branchFrom string, n int) (found []Entry, err error) {
	tip := row{math.MaxInt64, Entry{Conversation: in, BranchFrom: branchFrom}}
	visited := map[string]bool{} // an imported file may hold a cycle
	for {
		tip, err = c.parent(tip)
		if errors.Is(err, ErrNotFound) && (branchFrom == "" || len(visited) > 0) {
			return found, nil // only the entry that the caller named has to exist
		}
		if err != nil || visited[tip.ID] || len(found) >= n {
			return found, err
		}
		visited[tip.ID] = true
		if !tip.Failed {
			found = append(found, tip.Entry)
		}
	}
}

// parent returns the entry that r branched from, or else the exchange before r in its conversation.
func (c *conn) parent(r row) (row, error) {
	if r.BranchFrom != "" {
		return c.find(r.Owner, r.BranchFrom)
	}
	return c.last(inConversation+`AND kind != '' AND seq < ?4 AND NOT failed`, r.Owner, r.Kind, r.Name, r.seq)
}
