package history

import (
	"context"
	"math"
	"slices"
)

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
