package git

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// Commit returns the id of the commit that ref names.
func Commit(ctx context.Context, dir, ref string) (string, error) {
	if strings.Contains(ref, "..") {
		return "", fault.New(fault.BadDiff,
			fmt.Sprintf("%q is a range, and the base is one branch, tag or commit", ref),
			"name only where the branch began, or pipe git diff RANGE to review --diff -")
	}
	id, err := line(ctx, dir, "rev-parse", "--quiet", "--verify", "--end-of-options", ref+"^{commit}")
	// rev-parse also accepts "^REF", which means "not REF", and prints the id after a "^".
	if exitedOne(err) || strings.HasPrefix(id, "^") {
		return "", fault.New(fault.BadDiff, fmt.Sprintf("%q is not a branch, tag or commit here", ref),
			"check the name with git branch --all; a remote branch may need git fetch")
	}
	return id, err
}

// Head returns the current commit, or the empty tree before the first commit.
func Head(ctx context.Context, dir string) (string, error) {
	id, err := Commit(ctx, dir, "HEAD")
	if fault.Is(err, fault.BadDiff) {
		return line(ctx, dir, "hash-object", "-t", "tree", "--stdin")
	}
	return id, err
}

// AutoMerge returns the tree that git made for the merge in progress, before anybody resolved or changed anything.
// It returns "" if there is no merge, if git is older than 2.34, or if the working files (or the staged ones) still
// have conflict markers, which a comparison with that tree would hide.
func AutoMerge(ctx context.Context, dir string, staged bool) string {
	if _, err := Commit(ctx, dir, "MERGE_HEAD"); err != nil {
		return ""
	}
	// This lists the files in which a conflict marker was added.
	args := []string{"diff-index", "--name-only", "--no-textconv", "-G^<{7} ", "HEAD"}
	if staged {
		args = append(args, "--cached")
	}
	if marked, err := line(ctx, dir, args...); marked != "" || err != nil {
		return ""
	}
	// This prints nothing if git is too old to record the tree.
	tree, _ := line(ctx, dir, "rev-parse", "--quiet", "--verify", "AUTO_MERGE")
	return tree
}

// MergeBase returns the last commit that the first of commits shares with any of the others.
func MergeBase(ctx context.Context, dir string, commits ...string) (string, error) {
	id, err := line(ctx, dir, append([]string{"merge-base"}, commits...)...)
	if err != nil && !exitedOne(err) {
		return "", err
	}
	file, err := gitFile(ctx, dir, "shallow")
	if err != nil {
		return "", err
	}
	// This file exists only in a shallow clone, and lists the commits whose parents are missing.
	listed, _ := os.ReadFile(file)
	cut := strings.Fields(string(listed))
	shallow := fault.New(fault.BadDiff, "this clone is too shallow to tell where the branch began",
		"run git fetch --unshallow; with actions/checkout, set fetch-depth: 0")
	switch {
	case id == "" && len(cut) == 0:
		return "", fault.New(fault.BadDiff, "the base and the current branch share no history",
			"name the branch that this one started from")
	case id == "":
		return "", shallow
	case len(cut) == 0:
		return id, nil
	}
	// If the history since id is cut anywhere, the missing commits may hold a nearer merge base.
	since, err := line(ctx, dir, append([]string{"rev-list", "^" + id}, commits...)...)
	if slices.ContainsFunc(strings.Fields(since), func(commit string) bool { return slices.Contains(cut, commit) }) {
		return "", shallow
	}
	return id, err
}

// Messages returns the messages of the last 30 commits in the range from..to that change something in dir, oldest
// first.
func Messages(ctx context.Context, dir, from, to string) (string, error) {
	return line(ctx, dir, "log", "--reverse", "--no-merges", "--full-history", "--no-follow", "--max-count=30",
		"--format=%B", from+".."+to, "--", ".")
}

// Blob returns a file's content by its id or as REV:PATH, cut after MaxDiffFile+1 bytes.
func Blob(ctx context.Context, dir, id string) ([]byte, error) {
	return runner{dir: dir, limit: MaxDiffFile}.run(ctx, nil, "cat-file", "blob", id)
}

// Changed lists the files below dir that differ between the commits of a range such as A..B or A...B.
func Changed(ctx context.Context, dir, commits string) ([]string, error) {
	return List(ctx, dir, "diff", "-z", "--name-only", "--no-renames", "--relative", commits, "--")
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
	// Each entry has the form "COMMIT REF@{TIME} MESSAGE".
	for entry := range strings.Lines(string(out)) {
		commit, rest, _ := strings.Cut(entry, " ")
		_, rest, _ = strings.Cut(rest, "@{")
		date, message, _ := strings.Cut(rest, "} ")
		seconds, _ := strconv.ParseInt(date, 10, 64)
		moves = append(moves, Move{commit, seconds, message})
	}
	return moves
}
