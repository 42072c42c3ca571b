package history

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"
)

const (
	lastClaimMarks = "last_auto:" // followed by a priority
	momentMarks    = "moment:"    // followed by the moment, a colon, and what is counted
)

// MomentStats count what came of one kind of automatic moment.
type MomentStats struct {
	Fired     int            `json:"fired"`
	Disagreed int            `json:"disagreed"`
	Skipped   map[string]int `json:"skipped"` // by reason
}

// CountMoment adds one to what came of a moment: "fired", "disagreed", or "skipped:" and a reason.
func (s *Store) CountMoment(ctx context.Context, moment, what string) error {
	return s.update(ctx, func(c *conn) {
		c.exec(`INSERT INTO marks VALUES (?, 1) ON CONFLICT DO UPDATE SET value = value + 1`,
			momentMarks+moment+":"+what)
	})
}

// addMoments adds what CountMoment has counted.
func (s *Stats) addMoments(c *conn) {
	type mark struct {
		name  string
		count int
	}
	columns := func(m *mark) []any { return []any{&m.name, &m.count} }
	for m := range query(c, columns, `SELECT name, value FROM marks WHERE name GLOB ?`, momentMarks+"*") {
		name, what, _ := strings.Cut(strings.TrimPrefix(m.name, momentMarks), ":")
		moment := cmp.Or(s.Moments[name], &MomentStats{Skipped: map[string]int{}})
		s.Moments[name] = moment
		switch what {
		case "fired":
			moment.Fired = m.count
			s.AutoFired += m.count
		case "disagreed":
			moment.Disagreed = m.count
			s.AutoDisagreed += m.count
		default:
			moment.Skipped[strings.TrimPrefix(what, "skipped:")] = m.count
		}
	}
}

// A Budget limits automatic consultations of one priority.
type Budget struct {
	Priority int           // from 0 up
	Cooldown time.Duration // since the last one of this priority or a higher one
	PerHour  int           // of all priorities together
}

// ClaimAuto takes an automatic consultation from the budget. If the budget has none, it returns the reason:
// "hourly_limit" or "cooldown".
func (s *Store) ClaimAuto(ctx context.Context, now time.Time, b Budget) (refusal string, _ error) {
	return write(ctx, s, func(c *conn) string {
		// Claims from before a clock was set back would otherwise never age.
		c.exec(`UPDATE auto_claims SET time = ?1 WHERE time > ?1`, now.UnixNano())
		c.exec(`DELETE FROM auto_claims WHERE time <= ?`, now.Add(-time.Hour).UnixNano())
		if value[int](c, `SELECT count(*) FROM auto_claims`) >= b.PerHour {
			return "hourly_limit"
		}
		last := value[int64](c, selectMark, fmt.Sprint(lastClaimMarks, b.Priority))
		if now.Sub(fromNanos(last)).Abs() < b.Cooldown {
			return "cooldown"
		}
		for priority := range b.Priority + 1 {
			c.exec(setMark, fmt.Sprint(lastClaimMarks, priority), now.UnixNano())
		}
		c.exec(`INSERT INTO auto_claims VALUES (?)`, now.UnixNano())
		return ""
	})
}
