package window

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
)

// A source holds files, and knows nothing of what is hidden beyond what git
// ignores. Names are clean, slash-separated and relative to the root.
type source interface {
	// list returns the files below dir that git does not ignore.
	list(ctx context.Context, dir string) (listing, error)
	// ignored returns what git ignores below dir, a whole folder as one name.
	ignored(ctx context.Context, dir string) ([]string, error)
	// resolve follows symlinks, and fails if they end outside the root.
	resolve(ctx context.Context, name string) (target string, isDir bool, err error)
	// read passes each file's content, which is valid only during the call, or its error.
	read(ctx context.Context, names []string, limit int, each func(name string, data []byte, err error))
}

// A listing is a set of files, and what was left out of it.
type listing struct {
	files   []string
	leftOut []*refusal
}

// folder is the source for files on disk. Its value is the real path of the root.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), filepath.FromSlash(name)) }

func (f folder) list(ctx context.Context, dir string) (listing, error) {
	entries, err := f.lsFiles(ctx, dir, "--cached", "--stage", "-t")
	if err != nil {
		return listing{}, err
	}
	var all listing
	for _, entry := range entries {
		name, untracked := strings.CutPrefix(entry, "? ")
		nested := strings.HasSuffix(name, "/")
		if !untracked { // "H MODE OBJECT STAGE\tNAME"
			nested = strings.HasPrefix(entry[1:], " "+modeSubmodule)
			_, name, _ = strings.Cut(entry, "\t")
		}
		name = path.Join(dir, name)
		if !nested {
			all.files = append(all.files, name)
			continue
		}
		// A repository within the repository has its own index and ignore rules.
		if top, _ := git.TopLevel(f.path(name)); name == dir || top != f.path(name) {
			continue
		}
		inner, err := f.list(ctx, name)
		if err != nil {
			inner.leftOut = []*refusal{unreadable(name, err)}
		}
		all.files = append(all.files, inner.files...)
		all.leftOut = append(all.leftOut, inner.leftOut...)
	}
	return all, ctx.Err()
}

func (f folder) ignored(ctx context.Context, dir string) ([]string, error) {
	// Git refuses --directory from inside an ignored folder, so ask from above.
	from := "."
	if top, ok := git.TopLevel(f.path(dir)); ok {
		if name, nested := within(string(f), top); nested {
			from = name
		}
	}
	below, _ := within(f.path(from), f.path(dir))
	names, err := f.lsFiles(ctx, from, "--ignored", "--directory", "--", ":(literal)"+below)
	for i, name := range names {
		names[i] = path.Join(from, name)
	}
	return names, err
}

// lsFiles runs git ls-files in dir. Outside a repository it gives git an empty
// one, so that .gitignore files mean what they always mean.
func (f folder) lsFiles(ctx context.Context, dir string, options ...string) ([]string, error) {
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

func (f folder) resolve(_ context.Context, name string) (string, bool, error) {
	full, err := filepath.EvalSymlinks(f.path(name))
	if err != nil {
		return "", false, unreadable(name, err)
	}
	target, ok := within(string(f), full)
	if !ok {
		return "", false, outsideRoot(name)
	}
	info, err := os.Lstat(full)
	if err != nil {
		return "", false, unreadable(name, err)
	}
	if !info.IsDir() && !info.Mode().IsRegular() {
		return "", false, notRegular(name)
	}
	return target, info.IsDir(), nil
}

// read goes through os.Root, so a link swapped in after resolve still cannot lead out.
func (f folder) read(_ context.Context, names []string, limit int, each func(string, []byte, error)) {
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
				each(name, nil, unreadable(name, err))
				continue
			}
			err := readRegular(&buf, parent.OpenFile, path.Base(name), limit)
			each(name, buf.Bytes(), relabel(err, name))
		}
		if err == nil {
			parent.Close()
		}
		names = names[n:]
	}
}

// readRegular replaces buf's content with a file's. It never waits on a pipe or a device.
func readRegular(buf *bytes.Buffer, open func(string, int, os.FileMode) (*os.File, error), name string, limit int) error {
	buf.Reset()
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return unreadable(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return unreadable(name, err)
	case !info.Mode().IsRegular():
		return notRegular(name)
	case info.Size() > int64(limit):
		return fileTooLarge(name, limit)
	}
	buf.Grow(int(info.Size()) + bytes.MinRead)
	if _, err := buf.ReadFrom(io.LimitReader(file, int64(limit)+1)); err != nil {
		return unreadable(name, err)
	}
	if buf.Len() > limit {
		return fileTooLarge(name, limit)
	}
	return nil
}
