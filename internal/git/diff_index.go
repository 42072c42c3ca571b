package git

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// A privateIndex is a temporary index, which git may write while the repository
// stays untouched.
type privateIndex struct {
	runner
	file string
}

func newPrivateIndex(dir string) (privateIndex, error) {
	scratch, err := os.MkdirTemp("", "gemini-consult-index-")
	file := filepath.Join(scratch, "index")
	return privateIndex{runner{dir: dir, env: []string{"GIT_INDEX_FILE=" + file}}, file}, err
}

func (x privateIndex) remove() { os.RemoveAll(filepath.Dir(x.file)) }

// addWorkingFiles fills x with the repository's index and the untracked files. Git then compares untracked files
// like tracked ones, and sees a plain mv as a rename. Unreadable files are excluded and returned, because one of them
// would fail the whole diff.
//
// The pathspecs in tracked choose the files to test for being readable, and those in untracked the files to add.
func (x privateIndex) addWorkingFiles(ctx context.Context, tracked, untracked []string) (unreadable []string, _ error) {
	// A new repository has no index to copy.
	if err := x.copyIndex(ctx); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	touched, err := x.run(ctx, nil,
		append([]string{"diff-files", "-z", "--name-only", "--relative", "--ignore-submodules", "--"}, tracked...)...)
	if err != nil {
		return nil, err
	}
	if unreadable = slices.DeleteFunc(slices.Compact(Fields(touched)), x.readable); len(unreadable) > 0 {
		if _, err := x.run(ctx, unreadable, "update-index", "--assume-unchanged", "-z", "--stdin"); err != nil {
			return nil, err
		}
	}
	others, err := List(ctx, x.dir,
		append([]string{"ls-files", "-z", "--others", "--exclude-standard", "--"}, untracked...)...)
	if err != nil {
		return nil, err
	}
	var added []string
	for _, name := range others {
		switch {
		case !filepath.IsLocal(name):
			// A pathspec such as ":/" also matches files outside x.dir.
		case x.readable(name):
			added = append(added, name)
		default:
			unreadable = append(unreadable, name)
		}
	}
	return unreadable, x.addUntracked(ctx, added)
}

// readable reports whether git can compare a working file. It cannot compare a pipe, a file that we may not open, or
// a device, such as the /dev/null that a sandbox mounts over a file.
func (x privateIndex) readable(name string) bool {
	name = filepath.Join(x.dir, name)
	info, err := os.Lstat(name)
	switch {
	case err != nil:
		// A deleted file can be compared.
		return !errors.Is(err, fs.ErrPermission)
	case !info.Mode().IsRegular():
		return info.IsDir() || info.Mode()&fs.ModeSymlink != 0
	}
	file, err := os.Open(name)
	return err == nil && file.Close() == nil
}

// addUntracked adds an entry to x for each file. Unlike git add, it writes no object into the repository.
func (x privateIndex) addUntracked(ctx context.Context, untracked []string) error {
	if len(untracked) == 0 {
		return nil
	}
	if len(untracked) > maxUntracked {
		return fault.New(fault.BadDiff,
			fmt.Sprintf("%d files are untracked, and the limit is %d", len(untracked), maxUntracked),
			"add build output and dependencies to .gitignore")
	}
	// Each entry needs an object id, and gets that of an empty file. The object need not exist: an entry without a
	// modification time counts as modified, so git reads the working file instead.
	object, err := line(ctx, x.dir, "hash-object", "--stdin")
	if err != nil {
		return err
	}
	prefix, err := line(ctx, x.dir, "rev-parse", "--show-prefix")
	if err != nil {
		return err
	}
	var entries []string
	for _, name := range untracked {
		mode := "100644"
		// Git lists a nested repository with a trailing slash.
		if nested, ok := strings.CutSuffix(name, "/"); ok {
			mode, name = SubmoduleMode, nested
		}
		entries = append(entries, fmt.Sprintf("%s %s\t%s", mode, object, prefix+name))
	}
	_, err = x.run(ctx, entries, "update-index", "-z", "--index-info")
	return err
}

// copyIndex copies the repository's index to x. The copy keeps the modification time, because git uses that time to
// notice a file that changed in the same instant as it was staged.
func (x privateIndex) copyIndex(ctx context.Context) error {
	original, err := gitFile(ctx, x.dir, "index")
	if err != nil {
		return err
	}
	info, err := os.Stat(original)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(original)
	if err != nil {
		return err
	}
	if err := os.WriteFile(x.file, data, 0o600); err != nil {
		return err
	}
	return os.Chtimes(x.file, info.ModTime(), info.ModTime())
}
