// Package claudecode sets Claude Code up to use this program: call Plan and
// apply each Change to install or uninstall, and Inspect to check a set-up.
//
// The server's entry holds an absolute path, so it goes into Claude Code's own
// .claude.json and never into a file of the project.
package claudecode

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

const (
	name     = "gemini-consult" // of the program, the plugin and the server
	hookFlag = "--claude-hook"
	hookTool = "on_claude_stop"

	pluginServer = "plugin:" + name + ":" + name
)

// places says where Claude Code keeps things for one user and project.
type places struct {
	state   string // .claude.json, with the user's and each project's servers
	userDir string // the user's settings and skills
	project string
	// shared is the folder under which Claude Code files the project's servers
	// and local settings. All worktrees of a repository share it.
	shared string
}

func locate(project string, getenv func(string) string) (places, error) {
	p := places{project: project, shared: mainWorktree(project)}
	if dir := getenv("CLAUDE_CONFIG_DIR"); dir != "" {
		p.state, p.userDir = filepath.Join(dir, ".claude.json"), dir
		return p, nil
	}
	home := cmp.Or(getenv("USERPROFILE"), getenv("HOME"))
	if home == "" {
		return p, fault.New(fault.BadSettings, "cannot find Claude Code's settings without a home folder", "set HOME or CLAUDE_CONFIG_DIR")
	}
	p.state, p.userDir = filepath.Join(home, ".claude.json"), filepath.Join(home, ".claude")
	return p, nil
}

func (p places) projectKey() string { return filepath.ToSlash(p.shared) }

// mainWorktree reads git's own pointers, so that status starts no process.
func mainWorktree(dir string) string {
	top, ok := git.TopLevel(dir)
	if !ok {
		return dir
	}
	pointer, _ := os.ReadFile(filepath.Join(top, ".git")) // unreadable in a main worktree, where it is a folder
	gitDir := strings.TrimSpace(strings.TrimPrefix(string(pointer), "gitdir:"))
	if !filepath.IsAbs(gitDir) {
		gitDir = filepath.Join(top, gitDir)
	}
	if main, _, linked := strings.Cut(filepath.ToSlash(gitDir), "/.git/worktrees/"); linked {
		return filepath.FromSlash(main)
	}
	return top
}

// A server is an entry of mcpServers.
type server struct {
	Type    string   `json:"type,omitempty"`
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	URL     string   `json:"url,omitempty"`
}

// runsUs reports whether the entry starts this program, under whatever name.
func (s server) runsUs() bool {
	return slices.Contains([]string{name, name + ".exe", "start-gemini-mcp.sh"}, filepath.Base(s.Command)) || slices.Contains(s.Args, hookFlag)
}

// A hook is one handler of the Stop event.
type hook struct {
	Server  string   `json:"server"`
	Tool    string   `json:"tool"`
	Command string   `json:"command"`
	Args    []string `json:"args"`
}

func (h hook) runsUs() bool {
	return h.Tool == hookTool ||
		strings.Contains(h.Command, name) && slices.Contains(append(strings.Fields(h.Command), h.Args...), "hook")
}

func asProblem(err error) *fault.Error {
	if problem, ok := errors.AsType[*fault.Error](err); ok {
		return problem
	}
	return fault.New(fault.BadSettings, err.Error(), "check the file's permissions")
}
