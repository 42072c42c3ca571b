package consult

import (
	"time"

	"github.com/geminiconsult/gemini-consult/history"
)

// Follow makes a conversation of Claude's the local user's default one, so that
// what they ask and what is asked automatically share one memory.
func (s *Service) Follow(session string) {
	c, followed := &s.conversations, history.Conversation{Kind: history.Auto, Name: session}
	c.add(followed)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		c.current, c.lastUsed = map[string]history.Conversation{}, map[string]time.Time{}
	}
	c.current[""], c.lastUsed[""] = followed, time.Now().Round(0)
}
