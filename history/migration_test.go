package history

import (
	"os"
	"path/filepath"
	"testing"
)

// version1 writes a store of the first schema, with a few more statements run on it.
func version1(s *Store, statements string) {
	check(os.MkdirAll(filepath.Dir(s.Path()), 0o700))
	check(os.WriteFile(s.Path(), must(os.ReadFile("testdata/v1.db")), 0o600))
	c := must(dial(s.Path()))
	c.exec(statements)
	check(c.err)
	check(c.close())
}

func TestMigrationTakesEachSubjectsLastReview(t *testing.T) {
	s := onDisk(t)
	version1(s, `INSERT INTO entries
		SELECT column1, column2, 'r' || column1, '', '', '', 1, 0, 0, 'review', '', 'null', column4, column3, '', '', ''
		FROM (VALUES
			(1, '', 'Review a', '{"review":{"n":1}}'),
			(2, '', 'Review b', '{"review":{"n":2}}'),
			(3, '', 'Review a', '{"review":{"n":3}}'),
			(4, '', 'Review a', '{"status":"success"}'),
			(5, '', 'Asked in a mode of that name', ''),
			(6, 'ci', 'Review a', '{"review":{"n":6}}'))`)
	equal(t, "reviews", must(s.Reviews(t.Context(), "")),
		[]Review{{"a", "r3", []byte(`{"n":3}`)}, {"b", "r2", []byte(`{"n":2}`)}})
	equal(t, "another owner's", must(s.Reviews(t.Context(), "ci")), []Review{{"a", "r6", []byte(`{"n":6}`)}})
}

func TestMigrationKeepsTheCountsOfAutomaticConsultations(t *testing.T) {
	s := onDisk(t)
	version1(s, `REPLACE INTO marks VALUES ('auto_fired', 9), ('auto_disagreed', 2),
		('moment:doubt:fired', 1), ('moment:plan:fired', 3), ('moment:plan:skipped:off', 7)`)
	stats := must(s.Stats(t.Context()))
	equal(t, "totals", []int{stats.AutoFired, stats.AutoDisagreed}, []int{9, 2})
	equal(t, "moments", stats.Moments, map[string]*MomentStats{
		"doubt": {6, 2, map[string]int{}}, "plan": {3, 0, map[string]int{"off": 7}},
	})
}
