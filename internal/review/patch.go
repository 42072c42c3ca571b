package review

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Patch reads a unified diff of the project at root.
func Patch(root string, r io.Reader) (*Change, error) {
	patch, err := io.ReadAll(io.LimitReader(text.NewReader(r), git.MaxPatch+1))
	if err != nil {
		return nil, badDiff("reading the diff: "+err.Error(), "give a file that holds a patch")
	}
	if len(patch) > git.MaxPatch {
		return nil, tooLarge(fmt.Sprintf("the diff is larger than %d MB", git.MaxPatch>>20))
	}
	c := &Change{root: root, rev: git.WorkTree, partial: true}
	c.files, c.description, err = parseForeign(string(patch))
	return c, err
}

// locatePatch finds the project's files that a patch means, however its paths are
// prefixed. A file that fits the patch completes it, since a hunk inside a private
// key is a secret only when seen whole. If none fits, every reading of the path
// counts, so that the rules hide the file if they hide any.
func (c *Change) locatePatch(ctx context.Context) error {
	known, err := c.knownFiles(ctx)
	if err != nil {
		return err
	}
	for _, f := range c.files {
		f.partial = true
		readings := c.readings(f.path, known)
		var fitting []string
		for _, name := range readings {
			if slices.Contains(known[path.Base(name)], name) && c.fits(f, name) {
				fitting = append(fitting, name)
			}
		}
		// A copy in the project, as in diff -u old/x new/x, fits too but has another old name.
		if len(fitting) > 0 && len(f.aliases) == 0 {
			readings = fitting
		}
		for _, other := range text.AppendNew(f.aliases, f.oldPath) {
			if other != f.path {
				readings = append(readings, c.readings(other, known)...)
			}
		}
		f.aliases = readings
		for _, name := range append(fitting, f.path) {
			if content, ok := c.workingFile(name); ok && f.partial {
				f.partial = !f.widen(string(text.ToUTF8(content))) && len(fitting) == 0
			}
		}
	}
	return nil
}

// fits reports whether a project's file is what f has before or after its change.
func (c *Change) fits(f *file, name string) bool {
	data, ok := c.workingFile(name)
	if !ok || len(f.hunks) == 0 {
		return false
	}
	lines, changes := slices.Collect(strings.Lines(string(text.ToUTF8(data)))), slices.Concat(f.hunks...)
	for _, h := range []hunk{changes, changes.reversed()} {
		if len(h.on(after)) > 0 && h.within(lines) != nil {
			return true
		}
	}
	return false
}

// readings lists what a patch's path may mean: itself, itself less any leading
// folders, and each file of the project that ends in one of those.
func (c *Change) readings(name string, known map[string][]string) []string {
	readings := []string{name}
	if below, err := filepath.Rel(c.root, name); err == nil && filepath.IsLocal(below) { // it is absolute
		return append(readings, filepath.ToSlash(below))
	}
	for rest, more := name, true; more; _, rest, more = strings.Cut(rest, "/") {
		if !fs.ValidPath(rest) {
			continue
		}
		readings = text.AppendNew(readings, rest)
		// A bare file name left over from a longer path would match too much.
		if rest != name && !strings.Contains(rest, "/") && strings.Count(name, "/") > 1 {
			continue
		}
		for _, file := range known[path.Base(rest)] {
			if strings.HasSuffix(file, "/"+rest) {
				readings = text.AppendNew(readings, file)
			}
		}
	}
	// A file that is gone has only the folder that the patch was made in to go by.
	if here, err := os.Getwd(); err == nil {
		here, _ = filepath.EvalSymlinks(here)
		if below, err := filepath.Rel(c.root, filepath.Join(here, name)); err == nil && filepath.IsLocal(below) && !path.IsAbs(name) {
			readings = text.AppendNew(readings, filepath.ToSlash(below))
		}
	}
	return readings
}

// knownFiles returns the project's paths by their last element.
func (c *Change) knownFiles(ctx context.Context) (map[string][]string, error) {
	if _, inGit := git.TopLevel(c.root); !inGit {
		return nil, nil
	}
	names, err := git.Known(ctx, c.root)
	known := map[string][]string{}
	for _, name := range names {
		known[path.Base(name)] = append(known[path.Base(name)], name)
	}
	return known, err
}
