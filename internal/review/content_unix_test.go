//go:build unix

package review

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/change"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

// To git a pipe is like a device that is mounted over a file, which a test cannot make.
func TestAFileThatGitCannotReadIsSkipped(t *testing.T) {
	repo := rt.NewRepo(t).Write("app/.bashrc", "first\n")
	repo.Commit("first")
	name := filepath.Join(repo.Dir, "app/.bashrc")
	if err := os.Remove(name); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(name, 0o600); err != nil {
		t.Fatal(err)
	}
	repo.Write("app/a.go", "boom()\n")
	for _, root := range []string{repo.Dir, filepath.Dir(name)} {
		c, err := change.Local(t.Context(), root, change.Selection{})
		if err != nil {
			t.Fatal(err)
		}
		has(t, run(t, rt.Saying(), c).Text(false), ".bashrc: not a regular file", "1 file reviewed")
	}
}
