package consult

import (
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/history"
)

func TestADefaultConversationGoesStale(t *testing.T) {
	c := newConversations()
	now := time.Now()
	first := c.resume("", now)
	same := c.resume("", now.Add(staleAfter-1))
	other := c.resume("someone", now)
	fresh := c.resume("", now.Add(2*staleAfter))
	if same != first || other == first || fresh == first {
		t.Errorf("got %v, %v, %v, then %v", first, same, other, fresh)
	}
}

func TestHistoryKeepsToItsBudget(t *testing.T) {
	entry := func(query string, size int) history.Entry {
		return history.Entry{Query: query, Response: strings.Repeat("語", size/3)}
	}
	text, shown, cut := fitHistory([]history.Entry{
		entry("old", historyBudget/2), entry("newer", historyBudget/2), entry("newest", 9),
	})
	if shown != 2 || cut || strings.Contains(text, "old") ||
		strings.Index(text, "newer") > strings.Index(text, "newest") {
		t.Errorf("%d shown, cut %v", shown, cut)
	}
	if text, shown, cut = fitHistory([]history.Entry{entry("huge", 5*historyBudget)}); shown != 1 || !cut ||
		len(text) > historyBudget {
		t.Errorf("%d shown in %d bytes, cut %v", shown, len(text), cut)
	}
}
