package claudecode

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// A Change is the new content of one file.
type Change struct {
	Path string
	// What names the part of the set-up. It is empty for a file that only serves another.
	What          string
	before, after []byte // nil for no file
}

// Apply makes the change, replacing the file in one step.
func (c Change) Apply() error {
	// A running Claude Code also writes these files.
	now, err := readIfThere(c.Path)
	if err != nil {
		return err
	}
	if !bytes.Equal(now, c.before) {
		return fault.New(fault.BadSettings, c.Path+" changed while it was being edited", "run the command again")
	}
	if c.after != nil {
		// Writing through a link keeps a file that lives among the user's dotfiles there.
		target, _ := filepath.EvalSymlinks(c.Path)
		return replace(cmp.Or(target, c.Path), c.after)
	}
	if err := os.Remove(c.Path); err != nil {
		return err
	}
	removeEmptyFolders(filepath.Dir(c.Path))
	return nil
}

func replace(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*") // private, as a new settings file should be
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(content)
	if old, statErr := os.Stat(path); statErr == nil {
		err = errors.Join(err, temp.Chmod(old.Mode().Perm()))
	}
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// removeEmptyFolders tidies upwards through the folders that install makes.
func removeEmptyFolders(dir string) {
	for filepath.Base(dir) == ".claude" || filepath.Base(dir) == "skills" || filepath.Base(filepath.Dir(dir)) == "skills" {
		if isLink(dir) || os.Remove(dir) != nil || filepath.Base(dir) == ".claude" {
			return
		}
		dir = filepath.Dir(dir)
	}
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}
