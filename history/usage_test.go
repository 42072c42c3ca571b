package history

import (
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

func TestUsageSumsAllProjects(t *testing.T) {
	dir := t.TempDir()
	here, there := openIn(t, dir), closeLater(t, New(dir, "/other"))
	today := time.Date(2026, 5, 4, 0, 30, 0, 0, time.Local)
	calls := func(n int) llm.Usage {
		return llm.Usage{
			APICalls: n, InputTokens: 2 * n, OutputTokens: 3 * n, CachedTokens: 4 * n, ThoughtTokens: 5 * n,
		}
	}
	spend := func(s *Store, at time.Time, model, source string) {
		s.AddUsage(t.Context(), Usage{at.Format(time.DateOnly), model, source, calls(1)})
	}
	spend(here, today.Add(-time.Hour), "pro", "asked")
	spend(here, today, "pro", "asked")
	spend(there, today, "pro", "asked")
	spend(there, today, "pro", "review")
	spend(here, today, "flash", "doubt")
	here.AddUsage(t.Context(), Usage{Day: "2026-05-04", Model: "never-called"})
	must(here.ClearAll(t.Context()))

	equal(t, "usage", must(here.Usage(t.Context(), today.Add(time.Hour))), []Usage{
		{"2026-05-04", "flash", "doubt", calls(1)},
		{"2026-05-04", "pro", "asked", calls(2)},
		{"2026-05-04", "pro", "review", calls(1)},
	})
}
