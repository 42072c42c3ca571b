package git

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Limits on a patch. A file larger than MaxDiffFile is reported as binary.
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

// SubmoduleMode is the mode of a file that is another repository.
const SubmoduleMode = "160000"

// A Comparison names two states of the files in Dir. Its results cover only Dir,
// and name files relative to it.
type Comparison struct {
	Dir   string
	From  string   // a revision
	To    string   // a revision, Index or WorkTree
	Paths []string // git pathspecs, or none for all files
	// Download lets a partial clone fetch the files that it lacks, as git diff does.
	Download bool
	// Renames selects only the renamed files, and leaves out their unchanged lines. Paths then limits only the
	// untracked files, so that a rename is found even if one of its names lies outside Paths.
	Renames bool
}

// Patch returns the changes, with each file whole in a single hunk. It also returns the working files that it leaves
// out because git cannot read them.
func (c Comparison) Patch(ctx context.Context) (out []byte, unreadable []string, err error) {
	// diff-index and diff-tree are used because they ignore the settings that change the output of git diff.
	args := []string{"-c", fmt.Sprint("core.bigFileThreshold=", MaxDiffFile), "-c", "core.attributesFile=" + os.DevNull}
	options, untracked := wholeFiles, c.Paths
	if c.Renames {
		options, c.Paths = slices.Concat(options, []string{"--diff-filter=R", "--unified=0"}), nil
	}
	git := runner{dir: c.Dir, limit: MaxPatch}
	switch c.To {
	case Index:
		args = append(args, "diff-index", "--cached", "--ita-invisible-in-index", c.From)
	case WorkTree:
		index, err := newPrivateIndex(c.Dir)
		if err != nil {
			return nil, nil, err
		}
		defer index.remove()
		if unreadable, err = index.addWorkingFiles(ctx, c.Paths, untracked); err != nil {
			return nil, nil, err
		}
		git.env = index.env
		args = append(args, "diff-index", c.From)
	default:
		args = append(args, "diff-tree", "-r", c.From, c.To)
	}
	args = append(args, options...)
	// Without -l0, git stops looking for renames in a large change, and would miss a move to a hidden path.
	args = append(args, "--full-index", "--find-renames", "-l0", "--relative", "--ignore-submodules=dirty", "--")
	args = append(args, c.Paths...)
	out, err = git.run(ctx, nil, args...)
	if err != nil && c.Download && hasSetting(ctx, c.Dir, partialClone) {
		out, err = git.runWithDownloads(ctx, args)
	}
	if len(out) > MaxPatch {
		return nil, nil, fault.New(fault.BadDiff, fmt.Sprintf("the changed files hold more than %d MB", MaxPatch>>20),
			"name the paths to review, a few at a time")
	}
	if bytes.HasPrefix(out, []byte("* Unmerged path ")) || bytes.Contains(out, []byte("\n* Unmerged path ")) {
		return nil, nil, fault.New(fault.BadDiff, "the index has unresolved conflicts",
			"resolve them and run git add, or review the working files instead")
	}
	return out, unreadable, err
}

// partialClone matches the settings that mark a clone as partial.
const partialClone = `^(remote\..*\.promisor|extensions\.partialclone)$`

// runWithDownloads runs a command with the network allowed. It refuses if the repository's own settings name a
// program that a download would run.
func (r runner) runWithDownloads(ctx context.Context, args []string) ([]byte, error) {
	const hint = "run git diff with the same base once, which downloads them"
	// git config fails if no setting matches.
	programs, _ := Run(ctx, r.dir, "config", "--show-scope", "--name-only", "--get-regexp",
		`^(core\.(sshcommand|askpass|gitproxy|alternaterefscommand)|credential\.(.*\.)?helper|remote\..*\.uploadpack)$`)
	for setting := range strings.Lines(string(programs)) {
		if scope, name, _ := strings.Cut(strings.TrimSpace(setting), "\t"); scope == "local" || scope == "worktree" {
			return nil, fault.New(fault.BadDiff,
				"this partial clone lacks files of the change, and downloading them would run its "+name, hint)
		}
	}
	r.env = append(r.env, networkEnvironment("https:http:ssh:git:file")...)
	out, err := r.run(ctx, nil, args...)
	if err != nil && ctx.Err() == nil {
		return nil, fault.New(fault.BadDiff,
			"this partial clone lacks files of the change, and could not download them: "+err.Error(), hint)
	}
	return out, err
}

// networkEnvironment returns the variables that let git download by the given protocols, which are separated by
// colons. They include the user's own variables for certificates and for ssh.
func networkEnvironment(protocols string) []string {
	env := text.Filter(os.Environ(), func(entry string) bool { return text.HasAnyPrefix(entry, "GIT_SSL_", "GIT_SSH") })
	return append(env, "GIT_ALLOW_PROTOCOL="+protocols, "GIT_NO_LAZY_FETCH=0")
}

// wholeFiles are the options for a patch that shows each file in one hunk.
var wholeFiles = []string{
	"--patch", fmt.Sprint("--unified=", MaxDiffFile), "--diff-algorithm=myers", "--indent-heuristic",
	"--no-ext-diff", "--no-textconv",
}

// DiffFolders writes files, which maps paths to contents, into a temporary folder. It returns the patch from the
// subfolder "before" to the subfolder "after", with each file whole in a single hunk.
func DiffFolders(ctx context.Context, files map[string]string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "gemini-consult-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	// Git fails unless both folders exist.
	files["before/_"], files["after/_"] = "", ""
	for name, content := range files {
		name = filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return nil, err
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	args := slices.Concat([]string{"diff", "--no-index", "--text", "--find-renames"}, wholeFiles)
	patch, err := Run(ctx, dir, append(args, "before", "after")...)
	// With --no-index, status 1 means that the folders differ.
	if exitedOne(err) && len(patch) > 0 {
		err = nil
	}
	return patch, err
}
