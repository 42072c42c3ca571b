package change

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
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
		return nil, TooLarge(fmt.Sprintf("the diff is larger than %d MB", git.MaxPatch>>20))
	}
	c := &Change{Root: root, To: git.WorkTree, PatchDigest: text.Digest(string(patch))}
	c.files, c.Description, err = parseForeign(string(patch))
	return c, err
}

// locatePatch finds the paths that each file of a patch may mean, so that the rules withhold the file if they hide any
// of them. A patch does not say where it was made, so a name may mean:
//
//   - itself, or itself without some leading folders, if the project has no such path;
//   - a path in the project that ends in the name, or the name below the current folder, as with git diff --relative;
//   - any file with the same base name, if the patch compares two copies, as with diff -u old/x new/x.
//
// If a file of the project, other than the two copies, has the patch's lines, the last two kinds of name are ignored.
// That file also fills the gaps between the hunks, because the middle of a private key cannot be recognised alone.
func (c *Change) locatePatch(ctx context.Context) error {
	all, err := git.Known(ctx, c.Root)
	if err != nil {
		return err
	}
	byBase := map[string][]string{}
	for _, name := range all {
		byBase[path.Base(name)] = append(byBase[path.Base(name)], name)
	}
	isKnown := func(name string) bool { return slices.Contains(byBase[path.Base(name)], name) }
	here := paths.Here(c.Root)
	for _, f := range c.files {
		twoCopies, given := len(f.aliases) > 0, text.AppendNew([]string{}, f.names()...)
		// shorter holds the name, with and without leading folders. longer holds the other paths.
		var shorter, longer []string
		for _, name := range given {
			if shorter = append(shorter, name); twoCopies || !isKnown(name) {
				shorter = append(shorter, c.withoutPrefixes(name)...)
			}
			for _, file := range byBase[path.Base(name)] {
				if twoCopies || strings.HasSuffix(file, "/"+name) {
					longer = append(longer, file)
				}
			}
		}
		for _, name := range shorter {
			longer = append(longer, path.Join(here, name))
		}
		// fitting holds the names of the project's files that have the patch's lines.
		fitting := slices.DeleteFunc(text.AppendNew(slices.Clone(shorter), longer...), func(name string) bool {
			return !isKnown(name) || !c.fits(ctx, f, name)
		})
		if slices.ContainsFunc(fitting, func(name string) bool { return !twoCopies || !slices.Contains(given, name) }) {
			longer = nil
		}
		f.aliases, f.Partial = slices.Concat(shorter, longer, fitting), len(fitting) == 0
		if content, ok := c.workingFile(ctx, append(fitting, f.Path)[0]); ok && f.widen(string(text.ToUTF8(content))) {
			f.Partial = false
		}
	}
	return nil
}

// fits reports whether the project's file with this name has the lines of f, from before or after the change.
func (c *Change) fits(ctx context.Context, f *File, name string) bool {
	data, ok := c.workingFile(ctx, name)
	if !ok {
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

// withoutPrefixes returns "b/c" and "c" for "a/b/c". For an absolute path below the root, it returns only the path
// from the root.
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
