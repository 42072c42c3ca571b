// Package git reads repositories by running git. [Run] returns a command's output, [Command] lets the caller stream
// it, and [TopLevel] finds a repository.
//
// Neither the user's settings nor the repository's can make these commands run another program, prompt, reach the
// network or take a lock. A command that prints a patch must still pass --no-ext-diff and --no-textconv, because git
// has no setting that turns those programs off.
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxMessage limits how much of git's output an error quotes, because git may warn about every file.
const maxMessage = 64 << 10

// Run runs git in dir and returns its standard output. A failure carries git's
// own message and wraps the *exec.ExitError.
func Run(ctx context.Context, dir string, args ...string) ([]byte, error) {
	return runner{dir: dir}.run(ctx, nil, args...)
}

// A runner runs git commands in one folder.
type runner struct {
	dir   string
	env   []string // added to the environment
	limit int      // if set, output is cut after limit+1 bytes
}

// run is like [Run]. It writes each string of input to git's standard input, followed by a NUL.
func (r runner) run(ctx context.Context, input []string, args ...string) ([]byte, error) {
	limit := cmp.Or(r.limit, math.MaxInt-1)
	cmd := Command(ctx, r.dir, args...)
	cmd.Env = append(cmd.Env, r.env...)
	cmd.Stdin = strings.NewReader(strings.Join(append(slices.Clip(input), ""), "\x00"))
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	var out []byte
	if err = cmd.Start(); err == nil {
		out, err = io.ReadAll(io.LimitReader(stdout, int64(limit)+1))
		// Closing the pipe stops git if its output is over the limit.
		stdout.Close()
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
		return out, fmt.Errorf("git: %s (%w)", text.Shorten(message, maxMessage), err)
	}
	return out, fmt.Errorf("git: %w", err)
}

// Command prepares git to run in dir. The caller may add to its Env.
func Command(ctx context.Context, dir string, args ...string) *exec.Cmd {
	// These options keep the user's settings from running a program, writing to the repository or changing the output.
	all := []string{"--no-pager", "--no-optional-locks", "--no-replace-objects"}
	for _, setting := range []string{
		"core.fsmonitor=", "core.hooksPath=" + os.DevNull, "log.showSignature=false",
		"gc.auto=0", "maintenance.auto=false", "submodule.recurse=false", "diff.autoRefreshIndex=false",
		"core.quotePath=false", "core.safecrlf=false", "color.ui=false", "color.diff=false",
		"diff.noprefix=false", "diff.mnemonicPrefix=false", "diff.srcPrefix=a/", "diff.dstPrefix=b/",
		"diff.relative=false", "diff.suppressBlankEmpty=false", "diff.submodule=short",
		"diff.orderFile=" + os.DevNull, "diff.interHunkContext=0", "i18n.logOutputEncoding=UTF-8",
		"core.splitIndex=false",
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
			// These hold the user's settings, such as safe.directory. Command's own settings override them.
			return false
		case name == "GIT_INDEX_FILE":
			// In a pre-commit hook this index holds what is being committed. It applies only to the hook's repository.
			ours, _ := TopLevel(".")
			theirs, _ := TopLevel(dir)
			return ours != theirs
		}
		return strings.HasPrefix(name, "GIT_")
	})
	// With no protocol allowed, a partial clone cannot start a transport or a credential helper.
	return append(env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_ALLOW_PROTOCOL=none", "GIT_NO_LAZY_FETCH=1")
}

// readsWorkTree reports whether a git subcommand may pass working files through their filters.
func readsWorkTree(arg string) bool {
	return slices.Contains([]string{"diff", "diff-index", "diff-files", "status", "update-index", "hash-object"}, arg)
}

// withoutFilters returns an environment variable that turns off each configured filter by name, because git has no
// option that turns off all of them. The -c option would not do: it cannot name a filter that contains "=".
func withoutFilters(ctx context.Context, dir string) string {
	// git config fails if there are no filters, or for a cause that the caller's command will report.
	keys, _ := List(ctx, dir, "config", "-z", "--name-only", "--get-regexp", `^filter\.`)
	settings := []string{os.Getenv("GIT_CONFIG_PARAMETERS")}
	for _, key := range keys {
		form := "'%s='"
		if strings.Contains(key, "=") {
			// Only git 2.31 and later know this form. Git 2.30 fails on it, which is safer than running the filter.
			form = "'%s'=''"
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

// gitFile returns the absolute path of one of git's own files, such as "index", in the repository that holds dir.
func gitFile(ctx context.Context, dir, name string) (string, error) {
	// Git's answer may be relative to the real path of dir.
	file, err := line(ctx, dir, "rev-parse", "--git-path", name)
	return paths.From(paths.Real(dir), file), err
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

// exitedOne reports whether git exited with status 1, which many commands use for "no" rather than for a failure.
func exitedOne(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == 1
}

// List runs a command that was given -z, and returns the fields that it prints.
func List(ctx context.Context, dir string, args ...string) ([]string, error) {
	out, err := Run(ctx, dir, args...)
	return Fields(out), err
}

// hasSetting reports whether the name of any of git's settings matches a regular expression.
func hasSetting(ctx context.Context, dir, pattern string) bool {
	_, err := Run(ctx, dir, "config", "--get-regexp", pattern)
	return err == nil
}
