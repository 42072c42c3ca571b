// Package claudecode sets Claude Code up to use this program: call Plan and
// apply each Change to install or uninstall, and Inspect to check a set-up.
//
// The server's entry holds an absolute path, so it goes into Claude Code's own
// .claude.json and never into a file of the project.
package claudecode

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

const (
	name     = "gemini-consult" // of the program, the plugin and the server
	hookFlag = "--claude-hook"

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
	p := places{project: project, shared: project}
	if top, ok := git.TopLevel(project); ok {
		p.shared = git.MainWorktree(top)
	}
	if dir := getenv("CLAUDE_CONFIG_DIR"); dir != "" {
		p.state, p.userDir = filepath.Join(dir, ".claude.json"), dir
		return p, nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return p, fault.New(fault.BadSettings, "cannot find Claude Code's settings without a home folder", "set HOME or CLAUDE_CONFIG_DIR")
	}
	p.state, p.userDir = filepath.Join(home, ".claude.json"), filepath.Join(home, ".claude")
	return p, nil
}

func (p places) projectKey() string { return filepath.ToSlash(p.shared) }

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
