// Package paths compares and resolves file paths.
package paths

import (
	"os"
	"path/filepath"
	"strings"
)

// Within reports whether path is dir or lies below it, and returns the slash-separated path from dir.
func Within(dir, path string) (rel string, ok bool) {
	rel, err := filepath.Rel(dir, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// Holds reports whether path is dir or lies below it.
func Holds(dir, path string) bool {
	_, ok := Within(dir, path)
	return ok
}

// Below is Holds for clean, slash-separated relative names. It is much faster, for use on long listings.
func Below(dir, name string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}

// Real returns the absolute form of path with symlinks resolved. It returns "" if path is "" or does not exist.
func Real(path string) string {
	if path == "" {
		return ""
	}
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path)
	return path
}

// Exists reports whether path names anything, even a broken symlink.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// Home returns the real path of the user's home folder, or "" if there is none.
func Home() string {
	home, _ := os.UserHomeDir()
	return Real(home)
}
