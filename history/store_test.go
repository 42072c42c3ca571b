package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

var (
	noon   = time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)
	design = Conversation{Kind: Named, Name: "design"}
	window = Conversation{Kind: Default, Name: "w1"}
)

// must panics, which fails the test and shows the line.
func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func closeLater(t testing.TB, s *Store) *Store {
	t.Cleanup(func() { check(s.Close()) })
	return s
}

func openIn(t testing.TB, dir string) *Store { return closeLater(t, New(dir, "/project")) }
func onDisk(t testing.TB) *Store             { return openIn(t, t.TempDir()) }

func entry(c Conversation, id string) Entry {
	return Entry{ID: id, Conversation: c, Time: noon, Query: "question " + id, Response: "answer " + id}
}

func record(e Entry) Record { return Record{Entry: &e, Outcome: &Outcome{Time: e.Time}} }

func put(s *Store, entries ...Entry) {
	for _, e := range entries {
		check(s.Record(context.Background(), record(e)))
	}
}

func ids(entries []Entry, err error) string {
	var list []string
	for _, e := range must(entries, err) {
		list = append(list, e.ID)
	}
	return strings.Join(list, " ")
}

func runSQL(s *Store, query string) {
	check(s.use(context.Background(), func(c *conn) { c.exec(query) }))
}

func wantError(t *testing.T, err error, message, hint string) {
	t.Helper()
	var hinted *fault.Error
	if !errors.As(err, &hinted) {
		t.Fatalf("error %v has no hint", err)
	}
	if !strings.Contains(err.Error(), message) || !strings.Contains(hinted.Hint, hint) {
		t.Errorf("error %q with hint %q, want %q and %q", err, hinted.Hint, message, hint)
	}
}

func TestFilesArePrivateAndPerProject(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "st ate#%41é")
	s := openIn(t, dir)
	if _, err := os.Stat(dir); err == nil {
		t.Error("New touched the disk")
	}
	put(s, entry(design, "a"))
	files := must(filepath.Glob(s.Path() + "*"))
	equal(t, "files", len(files), 4)
	for _, path := range append(files, dir, filepath.Dir(s.Path())) {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
	equal(t, "same project", ids(openIn(t, dir).List(t.Context(), Filter{})), "a")
	equal(t, "other project", ids(closeLater(t, New(dir, "/other")).List(t.Context(), Filter{})), "")
}

func TestOpensVersion1(t *testing.T) {
	s := onDisk(t)
	check(os.MkdirAll(filepath.Dir(s.Path()), 0o700))
	check(os.WriteFile(s.Path(), must(os.ReadFile("testdata/v1.db")), 0o600))

	equal(t, "export", exported(s), string(must(os.ReadFile("testdata/v1.json"))))
	equal(t, "total", must(s.Stats(t.Context())).Total, 3)
	equal(t, "toggle", *must(s.Toggle(t.Context())), false)
	put(s, entry(design, "new"))
	equal(t, "recalled", ids(s.Recall(t.Context(), design, "", 9)), "c1 c2 new")
	equal(t, "found", ids(s.Search(t.Context(), Filter{}, "postgres")), "c1")
	equal(t, "notices", s.Notices(), nil)
}

func TestNewerVersionIsRefusedAndUntouched(t *testing.T) {
	dir := t.TempDir()
	running, newer := openIn(t, dir), openIn(t, dir)
	put(running, entry(design, "a"))
	runSQL(newer, "PRAGMA user_version = 99")
	check(newer.Close())
	wantError(t, running.Record(t.Context(), record(entry(design, "b"))), "newer gemini-consult", "upgrade")

	before := must(os.ReadFile(running.Path()))
	_, err := openIn(t, dir).ClearAll(t.Context())
	wantError(t, err, "format 99", "upgrade")
	if !bytes.Equal(before, must(os.ReadFile(running.Path()))) {
		t.Error("the file changed")
	}
}

func TestDamagedStoreIsSetAside(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"not a database": func([]byte) []byte { return bytes.Repeat([]byte("junk"), 2000) },
		"cut short":      func(b []byte) []byte { return b[:len(b)/2] },
		"bad table page": func(b []byte) []byte { clear(b[4096:8192]); return b },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := openIn(t, dir)
			put(s, entry(design, "old"))
			check(s.Close())
			broken := damage(must(os.ReadFile(s.Path())))
			check(os.WriteFile(s.Path(), broken, 0o600))

			s = openIn(t, dir)
			equal(t, "recalled", ids(s.Recall(t.Context(), design, "", 9)), "")
			put(s, entry(design, "new"))
			equal(t, "afterwards", ids(s.Recall(t.Context(), design, "", 9)), "new")

			aside := must(filepath.Glob(s.Path() + damagedMark + "*[0-9]"))[0]
			if !bytes.Equal(must(os.ReadFile(aside)), broken) {
				t.Error("the damaged file changed")
			}
			if notices := s.Notices(); len(notices) != 1 || !strings.Contains(notices[0], aside) {
				t.Errorf("notices = %q", notices)
			}
			equal(t, "drained notices", s.Notices(), nil)
			must(s.ClearAll(t.Context()))
			equal(t, "notices of copies after a clear", len(s.Notices()), 1)
		})
	}
}

func TestAnUnreadableColumnLeavesTheStoreInUse(t *testing.T) {
	s := onDisk(t)
	put(s, entry(design, "a"), entry(design, "b"))
	runSQL(s, "UPDATE entries SET files = '{', result = '[' WHERE id = 'a'")
	equal(t, "entry", must(s.Get(t.Context(), "", "a")), entry(design, "a"))
	equal(t, "exported", ids(Decode(strings.NewReader(exported(s)))), "a b")
	equal(t, "notices", s.Notices(), nil)
}

func TestAFailedStatementUndoesItsTransaction(t *testing.T) {
	s := onDisk(t)
	err := s.update(t.Context(), func(c *conn) {
		c.add(inFile, entry(design, "before"), 0)
		c.exec("DELETE FROM nowhere")
		c.add(inFile, entry(design, "after"), 0)
	})
	wantError(t, err, "nowhere", "")
	put(s, entry(design, "next"))
	equal(t, "entries", ids(s.List(t.Context(), Filter{})), "next")
}

func TestOtherUsersFollowToTheFreshStore(t *testing.T) {
	dir := t.TempDir()
	finder, other := openIn(t, dir), openIn(t, dir)
	put(other, entry(design, "only-in-the-wal"))
	runSQL(other, `PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql = 'junk' WHERE name = 'told'`)
	equal(t, "fresh", ids(finder.List(t.Context(), Filter{})), "")
	put(finder, entry(design, "a"))
	put(other, entry(design, "b"))
	equal(t, "shared", ids(openIn(t, dir).List(t.Context(), Filter{})), "b a")

	wal := must(filepath.Glob(finder.Path() + damagedMark + "*-wal"))
	if len(wal) != 1 || !bytes.Contains(must(os.ReadFile(wal[0])), []byte("only-in-the-wal")) {
		t.Errorf("the WAL was not kept: %q", wal)
	}
}

func TestRecoversWhenTheFolderIsMended(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	check(os.WriteFile(dir, nil, 0o600))
	s := openIn(t, dir)
	wantError(t, s.Record(t.Context(), record(entry(design, "a"))), dir, "GEMINI_STATE_DIR")
	check(os.Remove(dir))
	put(s, entry(design, "b"))
	check(os.RemoveAll(dir))
	put(s, entry(design, "c"))
	equal(t, "entries", ids(openIn(t, dir).List(t.Context(), Filter{})), "c")
}

func TestFullOrReadOnlyStoreLosesNothing(t *testing.T) {
	for pragma, message := range map[string]string{"max_page_count = 1": "full", "query_only = ON": "readonly"} {
		s := onDisk(t)
		put(s, entry(design, "a"))
		runSQL(s, "PRAGMA "+pragma)
		big := entry(design, "big")
		big.Response = strings.Repeat("x", 100_000)
		wantError(t, s.Record(t.Context(), record(big)), message, "writable")
		equal(t, "total", must(s.Stats(t.Context())).Total, 1)
		runSQL(s, "PRAGMA max_page_count = 1000000")
		put(s, big)
		equal(t, "entries", ids(s.List(t.Context(), Filter{})), "big a")
		equal(t, "notices", s.Notices(), nil)
	}
}

func TestWaitForAWriterEndsWithTheContext(t *testing.T) {
	dir := t.TempDir()
	holder, s := openIn(t, dir), openIn(t, dir)
	runSQL(holder, "BEGIN IMMEDIATE")
	equal(t, "a read meanwhile", ids(s.List(t.Context(), Filter{})), "")
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	if err := s.CountMoment(ctx, "doubt", "fired"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("err = %v", err)
	}
	runSQL(holder, "ROLLBACK")
	check(s.Record(ctx, record(entry(design, "after-a-timeout"))))
}

func TestClosedStoreStaysClosed(t *testing.T) {
	s := onDisk(t)
	check(s.Close())
	if _, err := s.Stats(t.Context()); err == nil {
		t.Error("no error")
	}
}

func BenchmarkConsultation(b *testing.B) {
	for _, size := range []int{100, 4000, 300_000} {
		b.Run(fmt.Sprint(size, "B"), func(b *testing.B) {
			s := onDisk(b)
			for i := range LogSize {
				put(s, entry(window, fmt.Sprint("old", i)))
			}
			e := entry(window, "")
			e.Response = strings.Repeat("x", size)
			for i := 0; b.Loop(); i++ {
				must(s.Recall(b.Context(), window, "", 10))
				e.ID = fmt.Sprint(i * 7919 % 100003)
				put(s, e)
			}
		})
	}
}

func BenchmarkOpen(b *testing.B) {
	for name, project := range map[string]func(int) string{
		"new":      func(i int) string { return fmt.Sprint(i) },
		"existing": func(int) string { return "same" },
	} {
		b.Run(name, func(b *testing.B) {
			dir := b.TempDir()
			for i := 0; b.Loop(); i++ {
				s := New(dir, project(i))
				must(s.Toggle(b.Context()))
				b.StopTimer()
				check(s.Close())
				b.StartTimer()
			}
		})
	}
}

// count returns how many exchanges of a conversation can be recalled.
func count(s *Store, c Conversation) int {
	return len(must(s.Recall(context.Background(), c, "", math.MaxInt)))
}
