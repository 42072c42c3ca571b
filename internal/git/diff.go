package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// Limits on a patch. Git calls a file above MaxDiffFile binary.
const (
	MaxDiffFile  = 8 << 20
	MaxPatch     = 64 << 20
	maxUntracked = 5000
)

// Index stands for the staged files where a revision is expected, and WorkTree
// for the working files, untracked ones included.
const (
	Index    = ":"
	WorkTree = ""
)

// Diff returns the patch from one revision to another, or to Index or WorkTree.
// Every changed file appears whole, in a single hunk. Paths, if any, are git
// pathspecs relative to dir; the patch covers dir and names files relative to it.
func Diff(ctx context.Context, dir, from, to string, paths []string) ([]byte, error) {
	// Plumbing commands ignore the settings that restyle "git diff".
	args := []string{"-c", fmt.Sprint("core.bigFileThreshold=", MaxDiffFile), "-c", "core.attributesFile=" + os.DevNull}
	var env []string
	switch to {
	case Index:
		args = append(args, "diff-index", "--cached", "--ita-invisible-in-index", from)
	case WorkTree:
		scratch, err := os.MkdirTemp("", "gemini-consult-index-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		index := filepath.Join(scratch, "index")
		if err := indexWithUntracked(ctx, dir, index, paths); err != nil {
			return nil, err
		}
		env = append(env, "GIT_INDEX_FILE="+index)
		args = append(args, "diff-index", from)
	default:
		args = append(args, "diff-tree", "-r", from, to)
	}
	cmd := Command(ctx, dir, slices.Concat(args, wholeFiles(),
		[]string{"--full-index", "--find-renames", "-l1000", "--relative", "--ignore-submodules=dirty", "--"}, paths)...)
	cmd.Env = append(cmd.Env, env...)
	patch, err := boundedOutput(ctx, cmd, MaxPatch)
	if len(patch) > MaxPatch {
		return nil, fault.New(fault.BadDiff, fmt.Sprintf("the changed files hold more than %d MB", MaxPatch>>20), "name the paths to review, a few at a time")
	}
	if unmerged := []byte("* Unmerged path "); bytes.HasPrefix(patch, unmerged) || bytes.Contains(patch, append([]byte("\n"), unmerged...)) {
		return nil, fault.New(fault.BadDiff, "the index has unresolved conflicts", "resolve them and run git add, or review the working files instead")
	}
	return patch, err
}

// wholeFiles are the options for a patch that shows each file in one hunk.
func wholeFiles() []string {
	return []string{"--patch", fmt.Sprint("--unified=", MaxDiffFile), "--diff-algorithm=myers", "--indent-heuristic", "--no-ext-diff", "--no-textconv"}
}

// DiffTexts returns the patch between two texts, as Diff would for a file.
func DiffTexts(ctx context.Context, before, after string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "gemini-consult-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	for name, text := range map[string]string{"before": before, "after": after} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	patch, err := Run(ctx, dir, slices.Concat([]string{"diff", "--no-index", "--text"}, wholeFiles(), []string{"before", "after"})...)
	if saidNo(err) && len(patch) > 0 { // they are not the same
		err = nil
	}
	return patch, err
}

// Blob returns a file's content by its id or as REV:PATH, cut after MaxDiffFile+1 bytes.
func Blob(ctx context.Context, dir, id string) ([]byte, error) {
	return boundedOutput(ctx, Command(ctx, dir, "cat-file", "blob", id), MaxDiffFile)
}

// boundedOutput is Output, but ends the command once it has printed more than limit.
func boundedOutput(ctx context.Context, cmd *exec.Cmd, limit int) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("git: %w", err)
	}
	out, readErr := io.ReadAll(io.LimitReader(stdout, int64(limit)+1))
	stdout.Close() // ends a git that has more to say
	err = cmd.Wait()
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil && len(out) <= limit:
		return nil, fmt.Errorf("git: %s (%w)", bytes.TrimSpace(stderr.Bytes()), err)
	}
	return out, readErr
}

// indexWithUntracked writes a copy of the index that also lists the untracked
// files. Git then diffs them like any other, and sees a plain mv as a rename,
// while the repository stays untouched.
func indexWithUntracked(ctx context.Context, dir, index string, paths []string) error {
	out, err := Run(ctx, dir, append([]string{"ls-files", "-z", "--others", "--exclude-standard", "--full-name", "--"}, paths...)...)
	if err != nil {
		return err
	}
	untracked := Fields(out)
	if len(untracked) > maxUntracked {
		return fault.New(fault.BadDiff,
			fmt.Sprintf("%d files are untracked, and the limit is %d", len(untracked), maxUntracked),
			"add build output and dependencies to .gitignore, or name the paths to review",
		)
	}
	original, err := line(ctx, dir, "rev-parse", "--path-format=absolute", "--git-path", "index")
	if err != nil {
		return err
	}
	if err := copyIndex(original, index); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	if len(untracked) == 0 {
		return nil
	}
	// An entry with no file times counts as modified, so git never looks this object up.
	object, err := line(ctx, dir, "hash-object", "--stdin")
	if err != nil {
		return err
	}
	var entries strings.Builder
	for _, path := range untracked {
		mode := "100644"
		if nested, ok := strings.CutSuffix(path, "/"); ok { // another repository
			mode, path = "160000", nested
		}
		fmt.Fprintf(&entries, "%s %s\t%s\x00", mode, object, path)
	}
	_, err = onIndex(ctx, dir, index, entries.String(), "update-index", "-z", "--index-info")
	return err
}

// copyIndex keeps the index's time, by which git notices a file that changed in
// the instant when it was staged.
func copyIndex(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	if err := os.WriteFile(to, data, 0o600); err != nil {
		return err
	}
	return os.Chtimes(to, info.ModTime(), info.ModTime())
}

// onIndex runs git on a private index file.
func onIndex(ctx context.Context, dir, index, stdin string, args ...string) ([]byte, error) {
	cmd := Command(ctx, dir, append([]string{"-c", "core.splitIndex=false"}, args...)...)
	cmd.Env = append(cmd.Env, "GIT_INDEX_FILE="+index)
	cmd.Stdin = strings.NewReader(stdin)
	return Output(ctx, cmd)
}

// line runs a command that prints one line.
func line(ctx context.Context, dir string, args ...string) (string, error) {
	out, err := Run(ctx, dir, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}
