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
	"github.com/geminiconsult/gemini-consult/internal/paths"
)

// A privateIndex is a temporary index, which git may write while the repository
// stays untouched.
type privateIndex struct{ dir, file string }

func newPrivateIndex(dir string) (privateIndex, error) {
	scratch, err := os.MkdirTemp("", "gemini-consult-index-")
	return privateIndex{dir, filepath.Join(scratch, "index")}, err
}

func (x privateIndex) remove() { os.RemoveAll(filepath.Dir(x.file)) }

// run gives git the input as fields that end in NUL.
func (x privateIndex) run(ctx context.Context, input []string, args ...string) ([]byte, error) {
	cmd := Command(ctx, x.dir, append([]string{"-c", "core.splitIndex=false"}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+x.file)
	if args[0] == "update-index" { // writing an index rereads the files that changed as they were staged
		cmd.Env = append(cmd.Env, withoutFilters(ctx, x.dir))
	}
	cmd.Stdin = strings.NewReader(strings.Join(append(slices.Clip(input), ""), "\x00"))
	return Output(ctx, cmd)
}

// listWorkingFiles copies the repository's index and adds the untracked files.
// Git then diffs them like any other, and sees a plain mv as a rename. It returns
// the files that it hid, since one unreadable file would fail the whole diff.
func (x privateIndex) listWorkingFiles(ctx context.Context, paths []string) (unreadable []string, err error) {
	if err := x.copyIndex(ctx); err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	touched, err := x.run(ctx, nil,
		append([]string{"diff-files", "-z", "--name-only", "--relative", "--ignore-submodules", "--"}, paths...)...)
	if err != nil {
		return nil, err
	}
	if unreadable = slices.DeleteFunc(slices.Compact(Fields(touched)), x.readable); len(unreadable) > 0 {
		if _, err := x.run(ctx, unreadable, "update-index", "--assume-unchanged", "-z", "--stdin"); err != nil {
			return nil, err
		}
	}
	others, err := list(ctx, x.dir,
		append([]string{"ls-files", "-z", "--others", "--exclude-standard", "--"}, paths...)...)
	if err != nil {
		return nil, err
	}
	var untracked []string
	for _, name := range others {
		switch {
		case !filepath.IsLocal(name): // a pathspec such as :/ reaches past dir
		case x.readable(name):
			untracked = append(untracked, name)
		default:
			unreadable = append(unreadable, name)
		}
	}
	return unreadable, x.add(ctx, untracked)
}

// readable is false for a device, such as the /dev/null that a sandbox mounts
// over a file, for a pipe, and for a file that we may not open.
func (x privateIndex) readable(name string) bool {
	name = filepath.Join(x.dir, name)
	info, err := os.Lstat(name)
	switch {
	case err != nil:
		return !errors.Is(err, fs.ErrPermission) // git knows what to do with a deleted file
	case !info.Mode().IsRegular():
		return info.IsDir() || info.Mode()&fs.ModeSymlink != 0
	}
	file, err := os.Open(name)
	return err == nil && file.Close() == nil
}

func (x privateIndex) add(ctx context.Context, untracked []string) error {
	if len(untracked) == 0 {
		return nil
	}
	if len(untracked) > maxUntracked {
		return fault.New(fault.BadDiff,
			fmt.Sprintf("%d files are untracked, and the limit is %d", len(untracked), maxUntracked),
			"add build output and dependencies to .gitignore, or name the paths to review",
		)
	}
	// An entry with no file times counts as modified, so git never looks this object up.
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
		if nested, ok := strings.CutSuffix(name, "/"); ok { // another repository
			mode, name = "160000", nested
		}
		entries = append(entries, fmt.Sprintf("%s %s\t%s", mode, object, prefix+name))
	}
	_, err = x.run(ctx, entries, "update-index", "-z", "--index-info")
	return err
}

// copyIndex keeps the index's time, by which git notices a file that changed in
// the instant when it was staged.
func (x privateIndex) copyIndex(ctx context.Context) error {
	top, _ := TopLevel(x.dir)
	original, err := line(ctx, top, "rev-parse", "--git-path", "index")
	if err != nil {
		return err
	}
	original = paths.From(top, original)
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
