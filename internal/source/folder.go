package source

import (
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

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// List implements [Source].
func (f Folder) List(ctx context.Context, dir string) (Listing, error) {
	entries, err := f.lsFiles(ctx, dir)
	if err != nil {
		return Listing{}, err
	}
	var all Listing
	for _, entry := range entries {
		name, untracked := strings.CutPrefix(entry, "? ")
		nested := strings.HasSuffix(name, "/")
		if !untracked {
			// A tracked entry has the form "H MODE OBJECT STAGE\tNAME".
			nested = strings.HasPrefix(entry[1:], " "+git.SubmoduleMode)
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

// lsFiles lists the tracked and untracked files in dir. Outside a repository it gives git an empty repository, so that
// .gitignore files mean what they always mean.
func (f Folder) lsFiles(ctx context.Context, dir string) ([]string, error) {
	args := []string{"ls-files", "-z", "--others", "--exclude-standard", "--cached", "--stage", "-t"}
	if _, ok := git.TopLevel(f.path(dir)); !ok {
		scratch, err := git.NewScratch(ctx)
		if err != nil {
			return nil, err
		}
		defer scratch.Close()
		args = append([]string{"--git-dir", filepath.Join(scratch.Dir, ".git"), "--work-tree", string(f)}, args...)
	}
	return git.List(ctx, f.path(dir), args...)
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

// Read implements [Source]. It goes through os.Root, so a link that is swapped in after Resolve still cannot lead out
// of the root.
func (f Folder) Read(_ context.Context, name string, limit int) ([]byte, error) {
	root, err := os.OpenRoot(string(f))
	if err != nil {
		return nil, Unreadable(name, err)
	}
	defer root.Close()
	return readRegular(root.OpenFile, name, limit)
}

// readRegular returns the content of a regular file. It never waits on a pipe or a device.
func readRegular(open func(string, int, os.FileMode) (*os.File, error), name string, limit int) ([]byte, error) {
	file, err := open(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, Unreadable(name, err)
	}
	defer file.Close()
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, Unreadable(name, err)
	case !info.Mode().IsRegular():
		return nil, notRegular(name)
	case info.Size() > int64(limit):
		return nil, tooLarge(name, limit)
	}
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return nil, Unreadable(name, err)
	}
	// The file may have grown since Stat.
	if len(data) > limit {
		return nil, tooLarge(name, limit)
	}
	return data, nil
}

// ReadFile reads a regular file anywhere on disk. It never waits on a pipe or a device.
func ReadFile(file string, limit int) ([]byte, error) { return readRegular(os.OpenFile, file, limit) }
