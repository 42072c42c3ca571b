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
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxMessage bounds what an error quotes of git, which may warn about every file.
const maxMessage = 64 << 10

// Run runs git in dir and returns its standard output. A failure carries git's
// own message and wraps the *exec.ExitError.
func Run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return Output(ctx, Command(ctx, dir, args...))
}

// Output runs a command made by Command and reports as Run does.
func Output(ctx context.Context, cmd *exec.Cmd) ([]byte, error) {
	return boundedOutput(ctx, cmd, math.MaxInt-1)
}

// boundedOutput is Output, but ends the command once it has printed more than limit.
func boundedOutput(ctx context.Context, cmd *exec.Cmd, limit int) ([]byte, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	var out []byte
	if err = cmd.Start(); err == nil {
		out, err = io.ReadAll(io.LimitReader(stdout, int64(limit)+1))
		stdout.Close() // ends a git that has more to say
		err = errors.Join(cmd.Wait(), err)
	}
	switch {
	case err == nil || len(out) > limit:
		return out, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return nil, fault.Wrap(fault.Internal, err, "install git and put it on PATH")
	case stderr.Len() > 0:
		message := strings.TrimPrefix(strings.TrimSpace(stderr.String()), "fatal: ")
		message = text.Shorten(message, maxMessage)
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

// environment returns this process's environment, without whatever would point git at another repository or
// change what it prints.
func environment(dir string) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		switch {
		case strings.HasPrefix(name, "GIT_CONFIG_"), name == "GIT_EXEC_PATH":
			return false // these are the user's settings, such as safe.directory, and ours override them
		case name == "GIT_INDEX_FILE": // in a pre-commit hook, this is what is being committed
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
	keys, _ := list(ctx, dir, "config", "-z", "--name-only", "--get-regexp", `^filter\.`)
	settings := []string{os.Getenv("GIT_CONFIG_PARAMETERS")}
	for _, key := range keys {
		form := "'%s='"
		if strings.Contains(key, "=") {
			form = "'%s'=''" // git 2.30 stops at this form, which is better than running the filter
		}
		settings = append(settings, fmt.Sprintf(form, strings.ReplaceAll(key, "'", `'\''`)))
	}
	return "GIT_CONFIG_PARAMETERS=" + strings.TrimSpace(strings.Join(settings, " "))
}

// Fields splits the output of a command run with -z.
func Fields(out []byte) []string {
	if len(out) == 0 {
		return nil
	}
	return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00")
}

// line runs a command that prints one line.
func line(ctx context.Context, dir string, args ...string) (string, error) {
	out, err := Run(ctx, dir, args...)
	return strings.TrimSuffix(string(out), "\n"), err
}

// gitFile returns the path of a file that all worktrees of the repository that holds dir share.
func gitFile(dir, name string) string {
	top, _ := TopLevel(dir)
	return filepath.Join(CommonDir(top), name)
}

// Version returns git's version, and an error if it is missing or too old.
func Version(ctx context.Context) (string, error) {
	version, err := line(ctx, "", "version")
	if err != nil {
		return "", err
	}
	version = strings.TrimPrefix(version, "git version ")
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err == nil && (major < 2 || major == 2 && minor < 30) {
		return version, fault.New(fault.Internal, "git "+version+" is too old", "install git 2.30 or later")
	}
	return version, nil
}

// AnsweredNo reports the exit status by which git says "no", not "failed".
func AnsweredNo(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// list runs a command that was given -z, and returns the fields that it prints.
func list(ctx context.Context, dir string, args ...string) ([]string, error) {
	out, err := Run(ctx, dir, args...)
	return Fields(out), err
}
