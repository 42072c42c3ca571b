//go:build unix

package window

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestPipesAndDevicesNeverHang(t *testing.T) {
	// Both are in git's index, so that a search tries them.
	root := files{"a.txt": "hello\n", "pipe": "hello\n", "dir/b.txt": "hello\n"}.Repository(t)
	for _, name := range []string{"pipe", "dir"} {
		testbed.Must(t, os.RemoveAll(filepath.Join(root, name)))
		testbed.Must(t, syscall.Mkfifo(filepath.Join(root, name), 0o600))
	}
	v := newReader(root)
	equal(t, use(v, searchArgs{Pattern: "hello"}), "a.txt\n1| hello\n")
	equal(t, use(v, readArgs{Path: "pipe"}), "error: pipe is not a regular file")
	contains(t, attach(t, v, "."), "1| hello")
	for _, spec := range []string{"pipe", os.DevNull} {
		_, err := v.Attach(t.Context(), Files{Required: []string{spec}, From: root})
		wantFault(t, err, fault.FileRefused, spec+" is not a regular file")
	}
}
