// Package setup sets coding agents up to use this program. Call [PlanClaude] or [PlanCodex] and apply each [Change]
// to install or uninstall. Call [InspectClaude] or [InspectCodex] to check a set-up.
//
// A set-up holds this program's absolute path, so the files that it adds to a project are kept out of commits.
package setup

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/paths"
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

func locate(project string) (places, error) {
	p := places{userDir: access.ClaudeDir(), project: project, shared: project}
	if p.userDir == "" {
		return p, badSetup("set HOME or CLAUDE_CONFIG_DIR", "cannot find Claude Code's settings without a home folder")
	}
	p.state = filepath.Join(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Dir(p.userDir)), ".claude.json")
	if top, ok := git.TopLevel(project); ok {
		p.shared = git.MainWorktree(top)
	}
	return p, nil
}

// A server is an entry of mcpServers.
type server struct {
	Type    string   `json:"type,omitempty"`
	Command string   `json:"command,omitempty"`
	Args    []string `json:"args,omitempty"`
	EnvVars []any    `json:"-" toml:"env_vars"` // only for Codex, which allows names and tables here
	URL     string   `json:"url,omitempty"`
}

// runsUs reports whether the entry starts this program, under whatever name.
func (s server) runsUs() bool {
	programs := []string{name, name + ".exe", "start-gemini-mcp.sh"}
	return slices.Contains(programs, filepath.Base(s.Command)) || slices.Contains(s.Args, hookFlag)
}

// Options says what is to be set up.
type Options struct {
	Project string
	// Binary is this program's absolute path, and Args any flags to start it with.
	Binary string
	Args   []string
	// Global chooses all of the user's projects instead of this one.
	Global    bool
	Uninstall bool
}

// mergeArgs keeps each old flag that is not given again, except --demo, which
// lasts only until the next install.
func mergeArgs(old, given []string) []string {
	args := []string{}
	for i := 0; i < len(old); i++ {
		switch flag, _, joined := strings.Cut(old[i], "="); {
		case flag == hookFlag || flag == "--demo":
		case !strings.HasPrefix(flag, "--") || !slices.Contains(given, flag):
			args = append(args, old[i])
		case !joined:
			// The next argument is the flag's value, which goes too.
			i++
		}
	}
	return append(args, given...)
}

func badSetup(fix, format string, args ...any) *fault.Error {
	return fault.New(fault.BadSettings, fmt.Sprintf(format, args...), fix)
}

// A Change is the new content of one file.
type Change struct {
	Path string
	// What names the part of the set-up. It is empty for a supporting file, such as a skill's .gitignore.
	What          string
	before, after []byte // nil for no file
}

// Apply makes the change, replacing the file in one step.
func (c Change) Apply() error {
	// A running Claude Code also writes these files.
	now, err := paths.ReadIfThere(c.Path)
	if err != nil {
		return err
	}
	if !bytes.Equal(now, c.before) {
		return badSetup("run the command again", "%s changed while it was being edited", c.Path)
	}
	if c.after != nil {
		return paths.Replace(c.Path, c.after, 0)
	}
	if err := os.Remove(c.Path); err != nil {
		return err
	}
	// Remove the folders above the file too, as long as they are empty and of a kind that install makes.
	dir := filepath.Dir(c.Path)
	for installedFolder.MatchString(filepath.ToSlash(dir)) && !isLink(dir) && os.Remove(dir) == nil {
		dir = filepath.Dir(dir)
	}
	return nil
}

var installedFolder = regexp.MustCompile(`/(\.claude|\.codex|skills(/` + name + `-\w+)?)$`)

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// planExclusion keeps the hooks out of commits: they would fail on every turn for
// a teammate without the server. It plans nothing if git's exclude file cannot be read.
func planExclusion(repository, files string, opts Options) []Change {
	lines := "\n# " + name + " install\n" + files
	path := filepath.Join(repository, ".git", "info", "exclude")
	before, err := os.ReadFile(path)
	after, rest, present := strings.Cut(string(before), lines)
	switch {
	case err != nil || opts.Global || present != opts.Uninstall:
		return nil
	case !opts.Uninstall:
		after += lines
	case rest != "":
		after = strings.TrimSuffix(after, "\n") + "\n" + rest
	}
	return []Change{{Path: path, What: "git exclusion", before: before, after: []byte(after)}}
}

// changeOf returns the change to a file, if it was edited. A file that is left empty is removed.
func changeOf(f *jsonc.File, what string) []Change {
	c := Change{Path: f.Path, What: what, before: f.Saved, after: f.Root.Pack()}
	if !f.Edited {
		return nil
	}
	if string(bytes.TrimSpace(c.after)) == "{}" && !isLink(f.Path) {
		c.after = nil
	}
	return []Change{c}
}
