package setup

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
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
	now, err := paths.ReadIfThere(c.Path)
	if err != nil {
		return err
	}
	if !bytes.Equal(now, c.before) {
		return badSetup("run the command again", "%s changed while it was being edited", c.Path)
	}
	if c.after != nil {
		return paths.Replace(c.Path, c.after, 0)
	}
	if err := os.Remove(c.Path); err != nil {
		return err
	}
	// Remove the folders above the file too, as long as they are empty and of a kind that install makes.
	dir := filepath.Dir(c.Path)
	for installedFolder.MatchString(filepath.ToSlash(dir)) && !isLink(dir) && os.Remove(dir) == nil {
		dir = filepath.Dir(dir)
	}
	return nil
}

var installedFolder = regexp.MustCompile(`/(\.claude|\.codex|skills(/` + name + `-\w+)?)$`)

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// planExclusion keeps the hooks out of commits: they would fail on every turn for
// a teammate without the server. It plans nothing if git's exclude file cannot be read.
func planExclusion(repository, files string, opts Options) []Change {
	lines := "\n# " + name + " install\n" + files
	path := filepath.Join(repository, ".git", "info", "exclude")
	before, err := os.ReadFile(path)
	after, rest, present := strings.Cut(string(before), lines)
	switch {
	case err != nil || opts.Global || present != opts.Uninstall:
		return nil
	case !opts.Uninstall:
		after += lines
	case rest != "":
		after = strings.TrimSuffix(after, "\n") + "\n" + rest
	}
	return []Change{{Path: path, What: "git exclusion", before: before, after: []byte(after)}}
}

// changeOf returns the change to a file, if it was edited. A file that is left empty is removed.
func changeOf(f *jsonc.File, what string) []Change {
	c := Change{Path: f.Path, What: what, before: f.Saved, after: f.Root.Pack()}
	if !f.Edited {
		return nil
	}
	if string(bytes.TrimSpace(c.after)) == "{}" && !isLink(f.Path) {
		c.after = nil
	}
	return []Change{c}
}
