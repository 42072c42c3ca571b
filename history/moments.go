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
func (s *Store) ClaimUrgentAuto(ctx context.Context, now time.Time, cooldown time.Duration, perHour int) (bool, error) {
	return write(ctx, s, func(c *conn) (bool, error) {
		last, err := value[int64](c, selectMark, markLastUrgent)
		// If the clock was set back, the last claim is in the future, and must not block until then.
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

// ClaimAuto claims and counts an automatic consultation, if the last was at
// least cooldown ago and the past hour had fewer than perHour.
func (s *Store) ClaimAuto(ctx context.Context, now time.Time, cooldown time.Duration, perHour int) (bool, error) {
	return write(ctx, s, func(c *conn) (bool, error) { return c.claimAuto(now, cooldown, perHour) })
}

func (c *conn) claimAuto(now time.Time, cooldown time.Duration, perHour int) (bool, error) {
	// Claims from before a clock was set back would otherwise never age.
	if err := c.exec(`UPDATE auto_claims SET time = ?1 WHERE time > ?1`, now.UnixNano()); err != nil {
		return false, err
	}
	hourAgo := now.Add(-time.Hour).UnixNano()
	free, err := value[bool](c, `SELECT count(*) FILTER (WHERE time > ?) = 0 AND count(*) FILTER (WHERE time > ?) < ?
		FROM auto_claims`, now.Add(-cooldown).UnixNano(), hourAgo, perHour)
	if err != nil || !free {
		return false, err
	}
	if err := c.exec(`DELETE FROM auto_claims WHERE time <= ?`, hourAgo); err != nil {
		return false, err
	}
	if err := c.exec(`INSERT INTO auto_claims VALUES (?)`, now.UnixNano()); err != nil {
		return false, err
	}
	return true, c.exec(raiseMark, markAutoFired)
}

// CountDisagreement counts an automatic consultation in which Gemini disagreed.
func (s *Store) CountDisagreement(ctx context.Context) error {
	return s.update(ctx, func(c *conn) error { return c.exec(raiseMark, markAutoDisagreed) })
}
