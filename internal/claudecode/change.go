package claudecode

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/paths"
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
		return paths.Replace(c.Path, c.after, 0)
	}
	if err := os.Remove(c.Path); err != nil {
		return err
	}
	removeEmptyFolders(filepath.Dir(c.Path))
	return nil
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

func readIfThere(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.BadSettings, err.Error(), "check the file's permissions")
	}
	return data, nil
}
