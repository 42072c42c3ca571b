package change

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
	"github.com/geminiconsult/gemini-consult/internal/paths"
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
	c := &Change{Root: root, To: git.WorkTree, isPatch: true}
	c.files, c.Description, err = parseForeign(string(patch))
	return c, err
}

// locatePatch finds the project's files that a patch may mean, however its paths
// are prefixed, so that the rules hide a file if they hide any of them. A file
// that fits the patch completes it, since a hunk inside a private key is a secret
// only when seen whole.
func (c *Change) locatePatch(ctx context.Context) error {
	known, err := c.knownFiles(ctx)
	if err != nil {
		return err
	}
	for _, f := range c.files {
		twoCopies := len(f.aliases) > 0 // as in diff -u old/x new/x
		names := text.AppendNew([]string(nil), f.names()...)
		var shorter, longer []string
		for _, name := range names {
			if twoCopies || !known.has(name) {
				shorter = append(shorter, c.withoutPrefixes(name)...)
			}
			longer = append(longer, c.withFolders(name, known)...)
		}
		if twoCopies {
			for _, name := range shorter {
				longer = append(longer, c.withFolders(name, known)...)
			}
		}
		fitting := slices.DeleteFunc(slices.Concat(names, shorter, longer), func(name string) bool { return !known.has(name) || !c.fits(ctx, f, name) })
		// If one path matches the patch's content, ignore other files with the same name. A match with one of the
		// two copies that were compared does not count, because it says nothing about the file that they are copies of.
		if slices.ContainsFunc(fitting, func(name string) bool { return !twoCopies || !slices.Contains(names, name) }) {
			longer = nil
		}
		f.aliases, f.Partial = slices.Concat(names, shorter, longer, fitting), true
		for _, name := range append(fitting, f.Path) {
			if content, ok := c.workingFile(ctx, name); ok && f.Partial {
				f.Partial = !f.widen(string(text.ToUTF8(content))) && len(fitting) == 0
			}
		}
	}
	return nil
}

// fits reports whether a project's file is what f has before or after its change.
func (c *Change) fits(ctx context.Context, f *File, name string) bool {
	data, ok := c.workingFile(ctx, name)
	if !ok || len(f.Hunks) == 0 {
		return false
	}
	lines, changes := slices.Collect(strings.Lines(string(text.ToUTF8(data)))), slices.Concat(f.Hunks...)
	for _, h := range []Hunk{changes, changes.reversed()} {
		if len(h.On(After)) > 0 && h.within(lines) != nil {
			return true
		}
	}
	return false
}

// withoutPrefixes lists what is left of a path as its leading folders are dropped.
func (c *Change) withoutPrefixes(name string) []string {
	if below, ok := paths.Within(c.Root, name); ok {
		return []string{below}
	}
	var rests []string
	for _, rest, more := strings.Cut(name, "/"); more; _, rest, more = strings.Cut(rest, "/") {
		if fs.ValidPath(rest) {
			rests = append(rests, rest)
		}
	}
	return rests
}

// withFolders lists what a path means if the patch was made in a folder of the
// project, as by git diff --relative.
func (c *Change) withFolders(name string, known pathsByBase) []string {
	longer := slices.DeleteFunc(slices.Clone(known[path.Base(name)]), func(file string) bool { return !strings.HasSuffix(file, "/"+name) })
	// A file that the project lacks has only the current folder to go by.
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	if below, ok := paths.Within(c.Root, filepath.Join(here, name)); ok && !filepath.IsAbs(name) {
		longer = append(longer, below)
	}
	return longer
}

type pathsByBase map[string][]string

func (p pathsByBase) has(name string) bool { return slices.Contains(p[path.Base(name)], name) }

func (c *Change) knownFiles(ctx context.Context) (pathsByBase, error) {
	names, err := git.Known(ctx, c.Root)
	known := pathsByBase{}
	for _, name := range names {
		known[path.Base(name)] = append(known[path.Base(name)], name)
	}
	return known, err
}
