package history

import (
	"strconv"
	"sync"
	"testing"
)

func TestUpdatesOfAReviewAreNeverLost(t *testing.T) {
	dir := t.TempDir()
	increment := func(reviews []Review) Review {
		n := 0
		if len(reviews) > 0 {
			n = must(strconv.Atoi(string(reviews[0].State)))
		}
		return Review{Subject: "zanzibar", State: []byte(strconv.Itoa(n + 1))}
	}
	var writers sync.WaitGroup
	for range 4 {
		s := openIn(t, dir)
		writers.Go(func() {
			for range 10 {
				check(s.UpdateReview(t.Context(), "", increment))
			}
		})
	}
	writers.Wait()

	s := openIn(t, dir)
	equal(t, "reviews", must(s.Reviews(t.Context(), "")), []Review{{Subject: "zanzibar", State: []byte("40")}})
	equal(t, "another owner's", must(s.Reviews(t.Context(), "ci")), nil)
	must(s.ClearAll(t.Context()))
	equal(t, "trace", onDiskAnywhere(s, "anzibar"), false)
}

func TestOnlyTheLastSubjectsAreKept(t *testing.T) {
	s := closeLater(t, InMemory())
	runSQL(s, `WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT `+strconv.Itoa(LogSize)+`)
		INSERT INTO reviews SELECT '', i, i, '', '{}' FROM n`)
	check(s.UpdateReview(t.Context(), "", func([]Review) Review { return Review{Subject: "new"} }))
	reviews := must(s.Reviews(t.Context(), ""))
	equal(t, "newest and oldest", []string{reviews[0].Subject, reviews[len(reviews)-1].Subject}, []string{"new", "2"})
}
