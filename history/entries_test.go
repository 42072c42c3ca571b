package history

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func branch(c Conversation, id, from string) Entry {
	e := entry(c, id)
	e.BranchFrom = from
	return e
}

func failed(e Entry) Entry {
	e.Failed = true
	return e
}

func saying(c Conversation, id, response string) Entry {
	e := entry(c, id)
	e.Response = response
	return e
}

func TestRecall(t *testing.T) {
	side, loop := Conversation{Kind: Named, Name: "side"}, Conversation{Kind: Named, Name: "loop"}
	orphan, theirs := Conversation{Kind: Named, Name: "orphan"}, Conversation{"other", Named, "design"}
	early := entry(design, "d4")
	early.Time = noon.Add(-time.Hour) // the clock was set back
	s := closeLater(t, InMemory())
	put(s, entry(design, "d1"), entry(theirs, "t1"), entry(design, "d2"), failed(entry(design, "bad")),
		entry(design, "d3"), early,
		entry(side, "s0"), branch(side, "s1", "d2"), failed(branch(side, "s-bad", "d4")), entry(side, "s2"),
		branch(window, "w1", "s1"), entry(window, "w2"),
		entry(Conversation{}, "n1"), entry(Conversation{}, "n2"), branch(Conversation{}, "n3", "d1"),
		branch(orphan, "o1", "t1"), branch(loop, "l1", "l2"), branch(loop, "l2", "l1"))

	for _, tc := range []struct {
		in   Conversation
		from string
		n    int
		want string
	}{
		{design, "", 9, "d1 d2 d3 d4"},
		{design, "", 2, "d3 d4"},
		{design, "", 0, ""},
		{theirs, "", 9, "t1"},
		{Conversation{}, "", 9, ""},
		{window, "d2", 9, "d1 d2"},
		{window, "d2", 1, "d2"},
		{window, "d2", 0, ""},
		{window, "bad", 9, "d1 d2"},
		{side, "", 9, "d1 d2 s1 s2"},
		{side, "", 3, "d2 s1 s2"},
		{side, "s0", 9, "s0"},
		{window, "", 9, "d1 d2 s1 w1 w2"},
		{window, "n2", 9, "n2"},
		{window, "n3", 9, "d1 n3"},
		{orphan, "", 9, "o1"},
		{window, "l2", 9, "l1 l2"},
	} {
		equal(t, fmt.Sprintf("Recall(%v, %q, %d)", tc.in, tc.from, tc.n),
			ids(s.Recall(t.Context(), tc.in, tc.from, tc.n)),
			tc.want)
	}
	for _, id := range []string{"unknown", "t1"} {
		if _, err := s.Recall(t.Context(), design, id, 0); !errors.Is(err, ErrNotFound) {
			t.Errorf("branching from %s: %v", id, err)
		}
		_, err := s.Get(t.Context(), "", id)
		wantError(t, err, id, "history list")
	}
	equal(t, "size", count(s, design), 4)
	equal(t, "list", ids(s.List(t.Context(), Filter{Thread: "design", Limit: 3})), "d4 d3 bad")
	equal(t, "their list", ids(s.List(t.Context(), Filter{Owner: "other"})), "t1")
	equal(t, "threads", must(s.Threads(t.Context(), "", 3)),
		[]Thread{{"loop", 2, noon}, {"orphan", 1, noon}, {"side", 4, noon}})
}

func TestLongResponseIsStoredWhole(t *testing.T) {
	s := onDisk(t)
	e := saying(design, "a", strings.Repeat("né\x00\r\n", 50_000))
	put(s, e)
	if must(s.Get(t.Context(), "", "a")).Response != e.Response {
		t.Error("the response changed")
	}
}

func TestLogIsBoundedAndThreadsAreNot(t *testing.T) {
	s := onDisk(t)
	put(s, entry(design, "kept"))
	pagesAfter := func(from, n int) int {
		var batch []Entry
		for i := range n {
			batch = append(batch, saying(window, fmt.Sprint(10000+from+i), strings.Repeat("x", 500)))
		}
		check(s.update(t.Context(), func(c *conn) {
			for _, e := range batch {
				c.add(inFile, e, 0)
			}
		}))
		return must(read(t.Context(), s, func(c *conn) int { return value[int](c, "PRAGMA page_count") }))
	}
	full := pagesAfter(0, LogSize)
	if later := pagesAfter(LogSize, 300); later > full+full/20 {
		t.Errorf("the file grew from %d to %d pages", full, later)
	}
	equal(t, "log", count(s, window), LogSize)
	equal(t, "oldest", ids(s.Recall(t.Context(), window, "10300", 9)), "10300")
	equal(t, "thread", ids(s.Recall(t.Context(), design, "", 9)), "kept")

	old := entry(window, "old")
	old.Time = noon.Add(-time.Hour)
	equal(t, "import", must(s.Import(t.Context(), []Entry{old})), Imported{Added: 1, Trimmed: 1})
	equal(t, "oldest after an older import", must(s.Get(t.Context(), "", "10300")).ID, "10300")
}

// onDiskAnywhere reports whether any file of the store holds text.
func onDiskAnywhere(s *Store, text string) bool {
	for _, path := range must(filepath.Glob(s.Path() + "*")) {
		if bytes.Contains(must(os.ReadFile(path)), []byte(text)) {
			return true
		}
	}
	return false
}

func TestKeepStoresOnlyWhatRecallNeeds(t *testing.T) {
	s := onDisk(t)
	put(s, entry(design, "other"), entry(window, "logged"))
	check(s.Record(t.Context(), Record{Outcome: &Outcome{}, Entry: new(saying(window, "a", "zanzibar")), Keep: 2}))
	equal(t, "found", ids(s.Search(t.Context(), Filter{}, "zanzibar")), "a")
	for _, e := range []Entry{entry(window, "b"), entry(window, "c")} {
		check(s.Record(t.Context(), Record{Outcome: &Outcome{}, Entry: &e, Keep: 2}))
	}
	equal(t, "entries", ids(s.List(t.Context(), Filter{})), "c b logged other")
	equal(t, "total", must(s.Stats(t.Context())).Total, 5)
	check(s.Close())
	equal(t, "trace", onDiskAnywhere(s, "anzibar"), false)
}

func TestClearLeavesNoTrace(t *testing.T) {
	dir := t.TempDir()
	s, bystander := openIn(t, dir), openIn(t, dir)
	secret, theirs := Conversation{Kind: Named, Name: "zanzibar"}, Conversation{"other", Named, "design"}
	for i := range 40 {
		put(s, saying(secret, fmt.Sprint("s", i), strings.Repeat("zanzibar ", i*i)),
			saying(window, fmt.Sprint("w", i), "quixotic"))
	}
	put(bystander, saying(design, "d", "zanzibar"), entry(theirs, "t"))
	equal(t, "found", len(must(s.Search(t.Context(), Filter{}, "zanzibar"))), 40)

	equal(t, "cleared", must(s.Clear(t.Context(), secret, design)), 41)
	equal(t, "trace", onDiskAnywhere(s, "anzibar"), false)
	equal(t, "other text", onDiskAnywhere(s, "uixotic"), true)
	equal(t, "still found", len(must(bystander.Search(t.Context(), Filter{}, "quixotic"))), 40)
	equal(t, "their thread", count(s, theirs), 1)

	equal(t, "all cleared", must(s.ClearAll(t.Context())), 41)
	equal(t, "trace of any", onDiskAnywhere(s, "uixotic"), false)
	equal(t, "total", must(s.Stats(t.Context())).Total, 82)
}

func TestClearSaysWhenAReaderKeepsTraces(t *testing.T) {
	dir := t.TempDir()
	s, reader := openIn(t, dir), openIn(t, dir)
	put(s, saying(design, "a", "zanzibar"))
	runSQL(s, "PRAGMA busy_timeout = 10")
	runSQL(reader, "BEGIN; SELECT * FROM entries")
	_, err := s.Clear(t.Context(), design)
	wantError(t, err, "traces may remain", "try again")
	runSQL(reader, "COMMIT")
	must(s.Clear(t.Context(), design))
	equal(t, "trace", onDiskAnywhere(s, "anzibar"), false)
}

func temporary(e Entry) Record { return Record{Entry: &e, Keep: 2, Temporary: true} }

func TestTemporaryEntriesNeverReachTheFile(t *testing.T) {
	dir := t.TempDir()
	s, other := openIn(t, dir), openIn(t, dir)
	put(s, entry(design, "origin"))
	check(s.Record(t.Context(), temporary(branch(window, "a", "origin"))))
	equal(t, "branch", ids(s.Recall(t.Context(), window, "", 9)), "origin a")
	for _, id := range []string{"b", "c"} {
		check(s.Record(t.Context(), temporary(saying(window, id, "zanzibar"))))
	}
	equal(t, "recalled", ids(s.Recall(t.Context(), window, "", 9)), "b c")
	equal(t, "size", count(s, window), 2)
	equal(t, "shown", must(s.Get(t.Context(), "", "c")).Response, "zanzibar")
	equal(t, "in another process", ids(other.List(t.Context(), Filter{})), "origin")
	equal(t, "trace", onDiskAnywhere(s, "anzibar"), false)

	runSQL(s, "PRAGMA busy_timeout = 10")
	runSQL(other, "BEGIN IMMEDIATE")
	wantError(t, s.Record(t.Context(), record(entry(design, "late"))), "locked", "try again")
	runSQL(other, "ROLLBACK")
	equal(t, "cleared after a fault", must(s.Clear(t.Context(), window)), 2)

	check(s.Record(t.Context(), temporary(entry(window, "d"))))
	must(other.ClearAll(t.Context()))
	equal(t, "after another process cleared all", ids(s.Recall(t.Context(), window, "", 9)), "")
}
