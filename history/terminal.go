package history

import (
	"context"
	"crypto/sha256"
	"fmt"
)

// markLastTerminal holds the seq of the command line's last answer, or 0 if that was not stored.
const markLastTerminal = "last_terminal"

// hashedMark names a mark after some text, without storing that text.
func hashedMark(prefix string, parts ...string) string {
	return fmt.Sprintf("%s%x", prefix, sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

const attachedPrefix = "attached:"

// markTerminal remembers that the command line made the consultation that has just ended.
func (c *conn) markTerminal(seq int64, attached []string) error {
	for _, path := range attached {
		if err := c.exec(setMark, hashedMark(attachedPrefix, path), 1); err != nil {
			return err
		}
	}
	return c.exec(setMark, markLastTerminal, seq)
}

// WasAttached reports whether a path was ever among a [Record]'s Attached. An import adds none.
func (s *Store) WasAttached(ctx context.Context, path string) (bool, error) {
	return read(ctx, s, func(c *conn) (bool, error) {
		return value[bool](c, selectMark, hashedMark(attachedPrefix, path))
	})
}

// LastFromTerminal returns the command line's last answered consultation, or
// ErrNotFound if that one is not in the store.
func (s *Store) LastFromTerminal(ctx context.Context) (Entry, error) {
	return read(ctx, s, func(c *conn) (Entry, error) {
		r, err := c.last(`seq = (`+selectMark+`)`, markLastTerminal)
		return r.Entry, err
	})
}

// MarkTerminal makes one of the local user's entries the command line's last answer.
func (s *Store) MarkTerminal(ctx context.Context, id string) error {
	return s.update(context.WithoutCancel(ctx), func(c *conn) error {
		stored, err := c.find("", id)
		if err != nil {
			return err
		}
		return c.markTerminal(stored.seq, nil)
	})
}
