package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Dirty lists the files below dir that differ from HEAD or are untracked. Submodules are left out.
func Dirty(ctx context.Context, dir string) (names []string, _ error) {
	out, err := Run(ctx, dir, "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules", "--", ".")
	top, _ := TopLevel(dir)
	for _, entry := range Fields(out) { // "XY PATH", with the path from the top
		if name, err := filepath.Rel(dir, filepath.Join(top, entry[3:])); err == nil {
			names = append(names, filepath.ToSlash(name))
		}
	}
	return names, err
}

// Changed lists the files below dir that differ between the commits of a range such as A..B or A...B.
func Changed(ctx context.Context, dir, commits string) ([]string, error) {
	out, err := Run(ctx, dir, "diff", "-z", "--name-only", "--no-renames", "--relative", commits, "--")
	return Fields(out), err
}

// A Move is one entry of a reflog.
type Move struct {
	Commit  string // where the ref moved to
	Time    int64  // in Unix seconds
	Message string // such as "commit: Add a cache" or "pull: Fast-forward"
}

// Reflog returns the last n moves of a ref, newest first. A ref that does not exist has none.
func Reflog(ctx context.Context, dir, ref string, n int) (moves []Move) {
	out, _ := Run(ctx, dir, "log", "-g", fmt.Sprint("-", n), "--date=unix", "--format=%H %gd %gs", ref, "--")
	for entry := range strings.Lines(string(out)) { // "COMMIT REF@{TIME} MESSAGE"
		commit, rest, _ := strings.Cut(entry, " ")
		_, rest, _ = strings.Cut(rest, "@{")
		date, message, _ := strings.Cut(rest, "} ")
		seconds, _ := strconv.ParseInt(date, 10, 64)
		moves = append(moves, Move{commit, seconds, message})
	}
	return moves
}

// DiffFolders returns the patch from the files under "before/" to those under "after/", as Patch would.
func DiffFolders(ctx context.Context, files map[string]string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "gemini-consult-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	files["before/_"], files["after/_"] = "", "" // both folders must exist
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	args := slices.Concat([]string{"diff", "--no-index", "--text", "--find-renames"}, wholeFiles())
	patch, err := Run(ctx, dir, append(args, "before", "after")...)
	if AnsweredNo(err) && len(patch) > 0 { // they are not the same
		err = nil
	}
	return patch, err
}
