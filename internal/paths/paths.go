// Package paths compares and resolves file paths.
package paths

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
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

// Here returns the working folder relative to root, or "." if it is outside root.
func Here(root string) string {
	if here, inside := Within(root, Real(".")); inside {
		return here
	}
	return "."
}

// From returns path if it is absolute, and otherwise joins it to dir. The result is clean.
func From(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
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

// Replace writes a user's file in one step, so that a crash cannot leave half of it. A symlink is written through,
// which keeps a file that lives among the user's dotfiles there. With a mode of 0, an existing file keeps its
// permissions and a new one is private.
func Replace(path string, content []byte, mode fs.FileMode) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if _, err := os.Readlink(path); err == nil {
		return fmt.Errorf("%s is a symlink to a file that does not exist", path)
	}
	if old, err := os.Stat(path); err == nil && mode == 0 {
		mode = old.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if err := errors.Join(err, temp.Chmod(cmp.Or(mode, 0o600)), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// ReadIfThere reads one of the user's settings files. It returns nil if there is no such file.
func ReadIfThere(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Wrap(fault.BadSettings, err, "check the file's permissions")
	}
	return data, nil
}
