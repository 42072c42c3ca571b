package history

import (
	"context"
	"database/sql"
	"strings"
	"time"
)

const (
	markLastUrgent = "last_urgent_auto"
	momentMarks    = "moment:" // followed by the moment, a colon, and what is counted
)

// MomentStats count what came of one kind of automatic moment.
type MomentStats struct {
	Fired     int            `json:"fired"`
	Disagreed int            `json:"disagreed"`
	Skipped   map[string]int `json:"skipped"` // by reason
}

// ClaimUrgentAuto is like [Store.ClaimAuto], but its cooldown counts only from other urgent claims.
func (s *Store) ClaimUrgentAuto(ctx context.Context, now time.Time, cooldown time.Duration, perHour int) (ok bool, err error) {
	return write(ctx, s, func(c *conn) (bool, error) {
		last, err := value[int64](c, selectMark, markLastUrgent)
		// The absolute value lets a claim age after the clock was set back.
		if err != nil || now.Sub(fromNanos(last)).Abs() < cooldown {
			return false, err
		}
		if ok, err := c.claimAuto(now, 0, perHour); !ok {
			return false, err
		}
		return true, c.exec(setMark, markLastUrgent, now.UnixNano())
	})
}

// AutoInHour counts the automatic consultations that were claimed in the hour before now.
func (s *Store) AutoInHour(ctx context.Context, now time.Time) (int, error) {
	return read(ctx, s, func(c *conn) (int, error) {
		return value[int](c, `SELECT count(*) FROM auto_claims WHERE time > ?`, now.Add(-time.Hour).UnixNano())
	})
}

// CountMoment adds one to what came of a moment: "fired", "disagreed", or "skipped:" and a reason.
func (s *Store) CountMoment(ctx context.Context, moment, what string) error {
	return s.update(ctx, func(c *conn) error { return c.exec(raiseMark, momentMarks+moment+":"+what) })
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
			switch stats := moments[moment]; what {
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
