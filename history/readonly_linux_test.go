package history

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAReadOnlyStoreCanBeRead(t *testing.T) {
	d1 := entry(Conversation{Kind: Named, Name: "thread"}, "d1")
	for name, prepare := range map[string]func(writer *Store){
		"closed": func(writer *Store) {
			put(writer, d1)
			check(writer.Close())
		},
		"open in another process": func(writer *Store) { put(writer, d1) },
		"of version 1": func(writer *Store) {
			version1(writer, fmt.Sprintf(`INSERT INTO entries VALUES (1, '', 'd1', 'named', 'thread', '', %d, 0, 0,
				'', '', 'null', '', 'question d1', '', '', 'answer d1')`, noon.UnixNano()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			prepare(openIn(t, dir))
			check(filepath.WalkDir(filepath.Dir(dir), func(path string, _ fs.DirEntry, _ error) error {
				t.Cleanup(func() { check(os.Chmod(path, 0o700)) })
				return os.Chmod(path, 0o555)
			}))
			// Root ignores permissions, so this thread uses the files as nobody.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			_ = unix.Setfsuid(65534)
			defer func() { _ = unix.Setfsuid(os.Getuid()) }()

			s := openIn(t, dir)
			equal(t, "listed", ids(s.List(t.Context(), Filter{Thread: "thread"})), "d1")
			equal(t, "shown", must(s.Get(t.Context(), "", "d1")), d1)
			equal(t, "recalled", ids(s.Recall(t.Context(), d1.Conversation, "", 9)), "d1")
			equal(t, "found", ids(s.Search(t.Context(), Filter{}, "d1")), "d1")
			if s.Record(t.Context(), record(entry(design, "d2"))) == nil {
				t.Error("the store was written")
			}
		})
	}
}
