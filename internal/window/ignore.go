package window

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/git"
)

const ignoreFile = ".geminiignore"

// geminiIgnored returns those of names, in the folder below, that a .geminiignore
// hides. Git judges them in a scratch repository, where each
// .geminiignore stands as a .gitignore and no other rule can overturn it.
func (c *checkout) geminiIgnored(ctx context.Context, below string, names []string) (map[string]bool, error) {
	rules, err := c.rulesAbove(ctx, below, names)
	if err != nil || len(rules) == 0 {
		return nil, err
	}
	scratch, err := emptyRepository()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	root, err := os.OpenRoot(scratch) // the folders' names come from the repository
	if err != nil {
		return nil, err
	}
	defer root.Close()
	for dir, text := range rules {
		if err := errors.Join(root.MkdirAll(dir, 0o700), root.WriteFile(path.Join(dir, ".gitignore"), text, 0o600)); err != nil {
			return nil, err
		}
	}

	// Case is ignored so that another spelling cannot open a hidden file, and
	// "./" keeps a name that starts with ":" from being read as pathspec magic.
	prefix := "./" + below + "/"
	var input bytes.Buffer
	for _, name := range names {
		input.WriteString(prefix + name + "\x00")
	}
	cmd := git.Command(ctx, scratch, "--git-dir=.git", "--work-tree=.", "-c", "core.ignoreCase=true",
		"-c", "core.excludesFile="+os.DevNull, "check-ignore", "--no-index", "--stdin", "-z")
	cmd.Stdin = &input
	cmd.Env = append(cmd.Env, "GIT_FLUSH=0")
	out, err := git.Output(ctx, cmd)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 1 {
		return nil, nil // none is ignored
	}
	if err != nil {
		return nil, fmt.Errorf("applying %s: %w", ignoreFile, err)
	}
	hidden := map[string]bool{}
	for _, name := range git.Fields(out) {
		hidden[strings.TrimPrefix(name, prefix)] = true
	}
	return hidden, nil
}

// rulesAbove returns the .geminiignore of each folder that holds one of names,
// keyed by the folder's path from the repository's top.
func (c *checkout) rulesAbove(ctx context.Context, below string, names []string) (map[string][]byte, error) {
	rules, seen := map[string][]byte{}, map[string]bool{}
	last := ""
	for _, name := range names {
		if path.Dir(name) == last {
			continue
		}
		last = path.Dir(name)
		for dir := path.Join(below, last); !seen[dir]; dir = path.Dir(dir) {
			seen[dir] = true
			text, err := c.read(ctx, filepath.Join(c.top, dir, ignoreFile))
			if err != nil {
				return nil, err
			}
			if len(text) > 0 {
				rules[dir] = text
			}
		}
	}
	return rules, nil
}

// emptyRepository makes the least that git accepts as a repository, in a
// temporary folder that the caller removes.
func emptyRepository() (string, error) {
	dir, err := os.MkdirTemp("", "gemini-consult-ignore-")
	if err != nil {
		return "", err
	}
	gitDir := filepath.Join(dir, ".git")
	if err := errors.Join(
		os.MkdirAll(filepath.Join(gitDir, "objects"), 0o700),
		os.Mkdir(filepath.Join(gitDir, "refs"), 0o700),
		os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte("ref: refs/heads/main\n"), 0o600),
	); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}
