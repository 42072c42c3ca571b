package history

import (
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

func TestStats(t *testing.T) {
	s := closeLater(t, InMemory())
	equal(t, "empty", must(s.Stats(t.Context())), Stats{Errors: map[string]int{}, Moments: map[string]*MomentStats{}})
	for i, kind := range []string{"", "timeout", "quota", "", "quota"} {
		at := noon.Add(time.Duration(i) * time.Minute)
		check(s.Record(t.Context(), Record{Outcome: &Outcome{
			Time: at, ErrorKind: kind, Duration: time.Second,
			Usage: llm.Usage{InputTokens: 100, OutputTokens: 10, CachedTokens: 1},
		}}))
	}
	check(s.CountMoment(t.Context(), "doubt", "fired"))
	check(s.CountMoment(t.Context(), "doubt", "disagreed"))
	equal(t, "stats", must(s.Stats(t.Context())), Stats{
		Total: 5, Completed: 2, Timeouts: 1, Errors: map[string]int{"timeout": 1, "quota": 2},
		TotalTime: 2, AverageTime: 1,
		InputTokens: 500, OutputTokens: 50, CachedTokens: 5,
		Last: new(noon.Add(4 * time.Minute)), AutoFired: 1, AutoDisagreed: 1,
		Moments: map[string]*MomentStats{"doubt": {1, 1, map[string]int{}}},
	})
}

func TestClaimAuto(t *testing.T) {
	s := closeLater(t, InMemory())
	for _, step := range []struct {
		minute time.Duration
		ok     bool
	}{
		{0, true}, {1, false}, {2, true}, {10, false}, {59, false}, {60, true}, {200, true},
		{-900, true}, {-899, false}, // the clock was set back
	} {
		at := noon.Add(step.minute * time.Minute)
		refusal := must(s.ClaimAuto(t.Context(), at, Budget{Cooldown: 2 * time.Minute, PerHour: 2}))
		equal(t, at.String(), refusal == "", step.ok)
	}
}

func TestOnce(t *testing.T) {
	s := closeLater(t, InMemory())
	for _, step := range []struct {
		hour         time.Duration
		never, daily bool
	}{{0, true, true}, {23, false, false}, {24, false, true}, {25, false, false}} {
		at := noon.Add(step.hour * time.Hour)
		equal(t, "never again", must(s.Once(t.Context(), "a", at, 0)), step.never)
		equal(t, "daily", must(s.Once(t.Context(), "b", at, 24*time.Hour)), step.daily)
	}
}
