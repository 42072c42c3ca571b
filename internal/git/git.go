// Package git runs git for reading: call Run, or Command to stream, and TopLevel
// to find a repository.
//
// Neither the user's settings nor the repository's can make these commands run
// another program, prompt, reach the network or take a lock. A command that
// prints a patch must still pass --no-ext-diff and --no-textconv, for which git
// has no setting.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// Run runs git in dir and returns its standard output. A failure carries git's
// own message and wraps the *exec.ExitError.
func Run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return Output(ctx, Command(ctx, dir, args...))
}

// Output runs a command made by Command and reports as Run does.
func Output(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.Output()
	var exit *exec.ExitError
	switch {
	case err == nil:
		return out, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return nil, fault.Wrap(fault.Internal, err, "install git and put it on PATH")
	case errors.As(err, &exit) && len(exit.Stderr) > 0:
		message := strings.TrimPrefix(string(bytes.TrimSpace(exit.Stderr)), "fatal: ")
		return out, fmt.Errorf("git: %s (%w)", message, err)
	}
	return out, fmt.Errorf("git: %w", err)
}

// Command prepares git to run in dir. The caller may add to its Env.
func Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	all := []string{"--no-pager", "--no-optional-locks", "--no-replace-objects"}
	for _, setting := range []string{
		"core.fsmonitor=", "core.hooksPath=" + os.DevNull, "log.showSignature=false",
		"gc.auto=0", "maintenance.auto=false", "submodule.recurse=false", "diff.autoRefreshIndex=false",
		"core.quotePath=false", "core.safecrlf=false", "color.ui=false", "color.diff=false",
		"diff.noprefix=false", "diff.mnemonicPrefix=false", "diff.srcPrefix=a/", "diff.dstPrefix=b/",
		"diff.relative=false", "diff.suppressBlankEmpty=false", "diff.submodule=short",
		"diff.orderFile=" + os.DevNull, "diff.interHunkContext=0", "i18n.logOutputEncoding=UTF-8",
	} {
		all = append(all, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(all, args...)...)
	cmd.Dir = dir
	cmd.Env = environment(dir)
	if slices.ContainsFunc(args, readsWorkTree) {
		cmd.Env = append(cmd.Env, withoutFilters(ctx, dir))
	}
	return cmd
}

// environment is ours, less whatever would point git at another repository or
// change what it prints.
func environment(dir string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		switch name {
		case "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM", "GIT_EXEC_PATH":
			return false // they locate the user's ignore file and safe.directory
		case "GIT_INDEX_FILE": // in a pre-commit hook, this is what is being committed
			ours, _ := TopLevel(".")
			theirs, _ := TopLevel(dir)
			return ours != theirs
		}
		return strings.HasPrefix(name, "GIT_")
	})
	// With no protocol allowed, a partial clone cannot start a transport or a credential helper.
	return append(env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1")
}

func readsWorkTree(arg string) bool {
	return slices.Contains([]string{"diff", "diff-index", "diff-files", "status", "add", "hash-object"}, arg)
}

// withoutFilters turns off each configured filter, since git passes working
// files through them and has no switch for all. The settings travel in the
// environment because -c cannot spell a filter whose name holds "=".
func withoutFilters(ctx context.Context, dir string) string {
	// This fails when there are none, or for a cause that the real command will report.
	out, _ := Run(ctx, dir, "config", "-z", "--name-only", "--get-regexp", `^filter\.`)
	var settings []string
	for _, key := range Fields(out) {
		form := "'%s='"
		if strings.Contains(key, "=") {
			form = "'%s'=''" // git 2.30 stops at this form, which is better than running the filter
		}
		settings = append(settings, fmt.Sprintf(form, strings.ReplaceAll(key, "'", `'\''`)))
	}
	return "GIT_CONFIG_PARAMETERS=" + strings.Join(settings, " ")
}

// Fields splits the output of a command run with -z.
func Fields(out []byte) []string {
	if len(out) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

// TopLevel returns the top of the working tree that holds dir, with symlinks
// resolved. It starts no process.
func TopLevel(dir string) (string, bool) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return "", false
	}
	for !IsTop(dir) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
	return dir, true
}

// IsTop reports whether dir is the top of a working tree.
func IsTop(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	if err == nil && info.IsDir() { // otherwise a file, in a linked worktree or a submodule
		_, err = os.Lstat(filepath.Join(dir, ".git", "HEAD"))
	}
	return err == nil
}

// Ignored reports whether a file exists below dir, and git ignores it.
func Ignored(ctx context.Context, dir, name string) bool {
	if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
		return false
	}
	_, err := Run(ctx, dir, "check-ignore", "--quiet", "--no-index", "./"+name)
	return err == nil
}
