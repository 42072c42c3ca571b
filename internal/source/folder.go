package source

import (
	"bytes"
	"context"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
)

// A Folder is the [Source] for files on disk. Its value is the real path of the root.
type Folder string

func (f Folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

// List implements [Source].
func (f Folder) List(ctx context.Context, dir string) (Listing, error) {
	entries, err := f.lsFiles(ctx, dir, "--cached", "--stage", "-t")
	if err != nil {
		return Listing{}, err
	}
	var all Listing
	for _, entry := range entries {
		name, untracked := strings.CutPrefix(entry, "? ")
		nested := strings.HasSuffix(name, "/")
		if !untracked { // "H MODE OBJECT STAGE\tNAME"
			nested = strings.HasPrefix(entry[1:], " "+modeSubmodule)
			_, name, _ = strings.Cut(entry, "\t")
		}
		name = path.Join(dir, name)
		if !nested {
			all.Files = append(all.Files, name)
			continue
		}
		// A repository within the repository has its own index and ignore rules.
		if top, _ := git.TopLevel(f.path(name)); name == dir || top != f.path(name) {
			continue
		}
		inner, err := f.List(ctx, name)
		if err != nil {
			inner.LeftOut = []*Refusal{Unreadable(name, err)}
		}
		all.Files = append(all.Files, inner.Files...)
		all.LeftOut = append(all.LeftOut, inner.LeftOut...)
	}
	return all, ctx.Err()
}

// Ignored implements [Source].
func (f Folder) Ignored(ctx context.Context, dir string) ([]string, error) {
	// Git refuses --directory from inside an ignored folder, so ask from above.
	from := "."
	if top, ok := git.TopLevel(f.path(dir)); ok {
		if name, nested := paths.Within(string(f), top); nested {
			from = name
		}
	}
	below, _ := paths.Within(f.path(from), f.path(dir))
	names, err := f.lsFiles(ctx, from, "--ignored", "--directory", "--", ":(literal)"+below)
	for i, name := range names {
		names[i] = path.Join(from, name)
	}
	return names, err
}

// lsFiles runs git ls-files in dir. Outside a repository it gives git an empty
// one, so that .gitignore files mean what they always mean.
func (f Folder) lsFiles(ctx context.Context, dir string, options ...string) ([]string, error) {
	args := append([]string{"ls-files", "-z", "--others", "--exclude-standard"}, options...)
	if _, ok := git.TopLevel(f.path(dir)); !ok {
		scratch, err := git.NewScratch(ctx)
		if err != nil {
			return nil, err
		}
		defer scratch.Close()
		args = append([]string{"--git-dir", filepath.Join(scratch.Dir, ".git"), "--work-tree", string(f)}, args...)
	}
	out, err := git.Run(ctx, f.path(dir), args...)
	return git.Fields(out), err
}

// Resolve implements [Source].
func (f Folder) Resolve(_ context.Context, name string) (string, bool, error) {
	full, err := filepath.EvalSymlinks(f.path(name))
	if err != nil {
		return "", false, Unreadable(name, err)
	}
	target, ok := paths.Within(string(f), full)
	if !ok {
		return "", false, OutsideRoot(name)
	}
	info, err := os.Lstat(full)
	if err != nil {
		return "", false, Unreadable(name, err)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return "", false, notRegular(name)
	}
	return target, info.IsDir(), nil
}

// Read goes through os.Root, so a link that is swapped in after Resolve still cannot lead out of the root.
func (f Folder) Read(_ context.Context, names []string, limit int, each func(string, []byte, error)) {
	root, rootErr := os.OpenRoot(string(f))
	if rootErr == nil {
		defer root.Close()
	}
	var buf bytes.Buffer
	for len(names) > 0 {

		// Neighbours share their folder's handle, which saves two system calls a level.
		dir, n := path.Dir(names[0]), 1
		for n < len(names) && path.Dir(names[n]) == dir {
			n++
		}
		parent, err := root, rootErr
		if err == nil {
			// Ending in "/." makes the open fail, and not wait, if dir has become a pipe.
			parent, err = root.OpenRoot(filepath.FromSlash(dir + "/."))
		}
		for _, name := range names[:n] {
			if err != nil {
				each(name, nil, Unreadable(name, err))
				continue
			}
			err := readRegular(&buf, parent.OpenFile, path.Base(name), limit)
			each(name, buf.Bytes(), Relabel(err, name))
		}
		if err == nil {
			parent.Close()
		}
		names = names[n:]
	}
}

// readRegular replaces buf's content with a file's. It never waits on a pipe or a device.
func readRegular(buf *bytes.Buffer, open opener, name string, limit int) error {
	buf.Reset()
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return Unreadable(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return Unreadable(name, err)
	case !info.Mode().IsRegular():
		return notRegular(name)
	case info.Size() > int64(limit):
		return TooLarge(name, limit)
	}
	buf.Grow(int(info.Size()) + bytes.MinRead)
	if _, err := buf.ReadFrom(io.LimitReader(file, int64(limit)+1)); err != nil {
		return Unreadable(name, err)
	}
	if buf.Len() > limit {
		return TooLarge(name, limit)
	}
	return nil
}

type opener func(name string, flag int, perm os.FileMode) (*os.File, error)

// ReadFile reads a regular file anywhere on disk. It never waits on a pipe or a device.
func ReadFile(file string, limit int) ([]byte, error) {
	var buf bytes.Buffer
	err := readRegular(&buf, os.OpenFile, file, limit)
	return buf.Bytes(), err
}
