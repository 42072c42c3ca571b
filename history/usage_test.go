package history

import (
	"testing"
	"time"
)

func TestUsageSumsAllProjects(t *testing.T) {
	dir := t.TempDir()
	here, there := openIn(t, dir), closeLater(t, New(dir, "/other"))
	today := time.Date(2026, 5, 4, 0, 30, 0, 0, time.Local)
	spend := func(s *Store, at time.Time, model, source string) {
		check(s.Record(t.Context(), Record{Outcome: Outcome{
			Time: at, Model: model, Source: source, APICalls: 1,
			InputTokens: 2, OutputTokens: 3, CachedTokens: 4, ThoughtTokens: 5,
		}}))
	}
	spend(here, today.Add(-time.Hour), "pro", "asked")
	spend(here, today, "pro", "asked")
	spend(there, today, "pro", "asked")
	spend(there, today, "pro", "review")
	spend(here, today, "flash", "doubt")
	check(here.Record(t.Context(), Record{Outcome: Outcome{Time: today, ErrorKind: "invalid_argument"}}))
	must(here.ClearAll(t.Context()))

	equal(t, "usage", must(here.Usage(t.Context(), today.Add(time.Hour))), []Usage{
		{"2026-05-04", "flash", "doubt", 1, 2, 3, 4, 5},
		{"2026-05-04", "pro", "asked", 2, 4, 6, 8, 10},
		{"2026-05-04", "pro", "review", 1, 2, 3, 4, 5},
	})
}
