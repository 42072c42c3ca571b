package consult

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// staleAfter is the silence after which a default conversation starts afresh.
const staleAfter = 3 * time.Hour

const maxThreadName = 200

type ownerKey struct{}

// WithOwner confines the history of calls made with the context to one user of a shared server.
func WithOwner(ctx context.Context, owner string) context.Context {
	return context.WithValue(ctx, ownerKey{}, owner)
}

// Owner is the user given to [WithOwner]; "" on a server that is not shared.
func Owner(ctx context.Context) string {
	owner, _ := ctx.Value(ownerKey{}).(string)
	return owner
}

// conversations are the default and automatic conversations of this process.
type conversations struct {
	mu       sync.Mutex
	defaults map[string]history.Conversation // by owner
	lastUsed map[history.Conversation]time.Time
}

func newConversations() *conversations {
	return &conversations{defaults: map[string]history.Conversation{}, lastUsed: map[history.Conversation]time.Time{}}
}

// resume returns the owner's default conversation, which is a new one if the last went stale.
func (c *conversations) resume(owner string, now time.Time) history.Conversation {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Use the wall clock, which also runs while a laptop sleeps.
	now = now.Round(0)
	if now.Sub(c.lastUsed[c.defaults[owner]]) >= staleAfter {
		c.defaults[owner] = history.Conversation{Owner: owner, Kind: history.Default, Name: rand.Text()}
	}
	c.lastUsed[c.defaults[owner]] = now
	return c.defaults[owner]
}

// HistorySize counts the exchanges in the caller's default conversation, up to limit.
func (s *Service) HistorySize(ctx context.Context, limit int) (int, error) {
	c := s.conversations
	c.mu.Lock()
	current := c.defaults[Owner(ctx)]
	stale := time.Since(c.lastUsed[current]) >= staleAfter
	c.mu.Unlock()
	if stale {
		return 0, nil
	}
	exchanges, err := s.options.Store.Recall(ctx, current, "", limit)
	return len(exchanges), err
}

// touch notes that a conversation is in use, so that end will return it.
func (c *conversations) touch(conversation history.Conversation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastUsed[conversation] = time.Now().Round(0)
}

// end returns the owner's conversations. The next default one is new.
func (c *conversations) end(owner string) (ended []history.Conversation) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.defaults, owner)
	for conversation := range c.lastUsed {
		if conversation.Owner == owner {
			ended = append(ended, conversation)
		}
	}
	return ended
}

// Join makes an agent's session the local user's default conversation, so that explicit and automatic
// consultations share one history.
func (s *Service) Join(session string) {
	c, followed := s.conversations, history.Conversation{Kind: history.Auto, Name: session}
	c.touch(followed)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.defaults[""] = followed
}

// conversation decides whose conversation a request continues.
func (s *Service) conversation(ctx context.Context, request Request, id string) (history.Conversation, error) {
	owner := Owner(ctx)
	switch {
	case request.Thread != "":
		return s.thread(ctx, request.Thread)
	case request.BranchFrom != "":
		return s.thread(ctx, "branch-"+strings.TrimPrefix(id, "c_"))
	case request.Auto != "":
		auto := history.Conversation{Owner: owner, Kind: history.Auto, Name: request.Auto}
		s.conversations.touch(auto)
		return auto, nil
	case s.options.OneShot:
		return history.Conversation{Owner: owner}, nil
	default:
		return s.conversations.resume(owner, time.Now()), nil
	}
}

func (s *Service) thread(ctx context.Context, name string) (history.Conversation, error) {
	name = strings.TrimSpace(name)
	if utf8.RuneCountInString(name) > maxThreadName || name != text.Printable(name) {
		return history.Conversation{}, fault.Invalid("choose a short name such as auth-design",
			"a thread's name is one line of 1 to %d characters", maxThreadName)
	}
	if s.Redact(name) != name {
		return history.Conversation{}, fault.Invalid("choose another name",
			"the thread's name looks like a secret, which is never stored")
	}
	return history.Conversation{Owner: Owner(ctx), Kind: history.Named, Name: name}, nil
}

// Clear erases a named thread or, if thread is "", the caller's default and
// automatic conversations in this process. It returns how many entries went.
func (s *Service) Clear(ctx context.Context, thread string) (int, error) {
	s.eraseCopies()
	if thread == "" {
		return s.options.Store.Clear(ctx, s.conversations.end(Owner(ctx))...)
	}
	named, err := s.thread(ctx, thread)
	if err != nil {
		return 0, err
	}
	n, err := s.options.Store.Clear(ctx, named)
	return n, errors.Join(err, s.DeleteCaches(ctx, named.Name))
}

// ClearAll erases every consultation of the project, whoever made it.
func (s *Service) ClearAll(ctx context.Context) (int, error) {
	s.eraseCopies()
	n, err := s.options.Store.ClearAll(ctx)
	return n, errors.Join(err, s.DeleteCaches(ctx, ""))
}

// eraseCopies removes the transcripts that the Gemini CLI has kept of conversations that have ended.
func (s *Service) eraseCopies() {
	if eraser, ok := s.options.Engines[""].(llm.Eraser); ok {
		eraser.Erase()
	}
}
