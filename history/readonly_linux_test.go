package history

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAReadOnlyStoreCanBeListed(t *testing.T) {
	dir := t.TempDir()
	writer := New(dir, "/project")
	put(writer, entry(design, "d1"))
	check(writer.Close())
	folder := filepath.Dir(writer.Path())
	for _, path := range []string{filepath.Dir(dir), dir, folder, writer.Path(), writer.Path() + ".lock"} {
		check(os.Chmod(path, 0o555))
		t.Cleanup(func() { check(os.Chmod(path, 0o700)) })
	}
	// Root ignores permissions, so this thread uses the files as nobody.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Setfsuid(65534)
	defer func() { _ = unix.Setfsuid(os.Getuid()) }()

	s := openIn(t, dir)
	equal(t, "listed", ids(s.List(t.Context(), Filter{})), "d1")
	equal(t, "shown", must(s.Get(t.Context(), "", "d1")), entry(design, "d1"))
	if s.Record(t.Context(), record(entry(design, "d2"))) == nil {
		t.Error("the store was written")
	}
}
