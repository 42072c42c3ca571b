package history

import (
	"context"
	"database/sql"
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
	return s.update(ctx, func(c *conn) error {
		if what == "disagreed" {
			if err := c.exec(raiseMark, markAutoDisagreed); err != nil {
				return err
			}
		}
		return c.exec(raiseMark, momentMarks+moment+":"+what)
	})
}

// Moments returns the counts of each moment that has come up.
func (s *Store) Moments(ctx context.Context) (map[string]*MomentStats, error) {
	return read(ctx, s, func(c *conn) (map[string]*MomentStats, error) {
		moments := map[string]*MomentStats{}
		err := c.each(func(rows *sql.Rows) error {
			var (
				mark  string
				count int
			)
			if err := rows.Scan(&mark, &count); err != nil {
				return err
			}
			moment, what, _ := strings.Cut(strings.TrimPrefix(mark, momentMarks), ":")
			if moments[moment] == nil {
				moments[moment] = &MomentStats{Skipped: map[string]int{}}
			}
			stats := moments[moment]
			switch what {
			case "fired":
				stats.Fired = count
			case "disagreed":
				stats.Disagreed = count
			default:
				stats.Skipped[strings.TrimPrefix(what, "skipped:")] = count
			}
			return nil
		}, `SELECT name, value FROM marks WHERE name GLOB ?`, momentMarks+"*")
		return moments, err
	})
}

// A Budget limits automatic consultations of one priority.
type Budget struct {
	Priority int           // from 0 up
	Cooldown time.Duration // since the last one of this priority or a higher one
	PerHour  int           // of all priorities together
}

// ClaimAuto claims and counts an automatic consultation. If the budget has none, it returns the reason:
// "hourly_limit" or "cooldown".
func (s *Store) ClaimAuto(ctx context.Context, now time.Time, b Budget) (refusal string, _ error) {
	return write(ctx, s, func(c *conn) (string, error) {
		// Claims from before a clock was set back would otherwise never age.
		if err := c.exec(`UPDATE auto_claims SET time = ?1 WHERE time > ?1`, now.UnixNano()); err != nil {
			return "", err
		}
		if err := c.exec(`DELETE FROM auto_claims WHERE time <= ?`, now.Add(-time.Hour).UnixNano()); err != nil {
			return "", err
		}
		if used, err := value[int](c, `SELECT count(*) FROM auto_claims`); err != nil || used >= b.PerHour {
			return "hourly_limit", err
		}
		last, err := value[int64](c, selectMark, fmt.Sprint(lastClaimMarks, b.Priority))
		if err != nil || now.Sub(fromNanos(last)).Abs() < b.Cooldown {
			return "cooldown", err
		}
		for priority := range b.Priority + 1 {
			if err := c.exec(setMark, fmt.Sprint(lastClaimMarks, priority), now.UnixNano()); err != nil {
				return "", err
			}
		}
		if err := c.exec(`INSERT INTO auto_claims VALUES (?)`, now.UnixNano()); err != nil {
			return "", err
		}
		return "", c.exec(raiseMark, markAutoFired)
	})
}
