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

// recall returns the exchanges newest first.
func (c *conn) recall(in Conversation, branchFrom string, n int) (found []Entry, err error) {
	origin := branchFrom
	if origin == "" {
		found, origin, err = c.exchangesBefore(in, math.MaxInt64, n)
		if err != nil {
			return nil, err
		}
	}
	visited := map[string]bool{"": true} // an imported file may hold a cycle
	for !visited[origin] && (len(found) < n || origin == branchFrom) {
		visited[origin] = true
		tip, err := c.find(in.Owner, origin)
		if errors.Is(err, ErrNotFound) && origin != branchFrom {
			break
		}
		if err != nil {
			return nil, err
		}
		if !tip.Failed && len(found) < n {
			found = append(found, tip.Entry)
		}
		origin = tip.BranchFrom
		if origin == "" && tip.Kind != None {
			var earlier []Entry
			earlier, origin, err = c.exchangesBefore(tip.Conversation, tip.seq, n-len(found))
			if err != nil {
				return nil, err
			}
			found = append(found, earlier...)
		}
	}
	return found, nil
}

// exchangesBefore returns up to n of a conversation's exchanges before a seq, newest
// first. It stops at one that branched, and returns the id that it branched from.
func (c *conn) exchangesBefore(in Conversation, before int64, n int) (entries []Entry, origin string, err error) {
	const exchanges = `WHERE` + inConversation + `AND seq < ?4 AND NOT failed `
	entries, err = c.entries(exchanges+`AND seq >= coalesce((
			SELECT max(seq) FROM (SELECT seq, branch_from FROM entries `+exchanges+`ORDER BY seq DESC LIMIT ?5)
			WHERE branch_from != ''), 0)
		ORDER BY seq DESC LIMIT ?5`, in.Owner, in.Kind, in.Name, before, max(n, 0))
	if len(entries) > 0 {
		origin = entries[len(entries)-1].BranchFrom
	}
	return entries, origin, err
}
