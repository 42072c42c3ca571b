package testbed

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Files maps names to contents. A content of "-> TARGET" makes a symlink.
type Files map[string]string

// Write creates the files under root, and returns root.
func (f Files) Write(t testing.TB, root string) string {
	t.Helper()
	for name, content := range f {
		file := filepath.Join(root, name)
		if target, ok := strings.CutPrefix(content, "-> "); ok {
			Must(t, os.MkdirAll(filepath.Dir(file), 0o755))
			Must(t, os.Symlink(target, file))
		} else {
			Write(t, file, content)
		}
	}
	return root
}

// Folder creates the files in a temporary folder, and returns that folder.
func (f Files) Folder(t testing.TB) string {
	t.Helper()
	return f.Write(t, filepath.Join(t.TempDir(), "project"))
}

// Repository commits the files to a new repository in a temporary folder, and returns that folder.
func (f Files) Repository(t testing.TB) string {
	t.Helper()
	return Commit(t, f.Folder(t))
}

// Commit commits everything under root, and returns root. It makes root a repository if necessary.
func Commit(t testing.TB, root string) string {
	t.Helper()
	MustGit(t, root, "init", "-q")
	MustGit(t, root, "add", "-A")
	MustGit(t, root, "commit", "-qm", "change")
	return root
}

// MustGit runs git in dir, and returns its standard output. The command must succeed.
func MustGit(t testing.TB, dir string, args ...string) string {
	t.Helper()
	output, err := Git(dir, args...)
	Must(t, err)
	return output
}
