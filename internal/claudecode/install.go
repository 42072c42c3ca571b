package claudecode

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/plugin"
)

// Options says what Plan is to do.
type Options struct {
	Project string
	Getenv  func(string) string
	// Binary is this program's absolute path, and Args any flags to start it with.
	Binary string
	Args   []string
	// Global chooses all of the user's projects instead of this one.
	Global    bool
	Uninstall bool
}

// Plan returns the changes that would install or uninstall the server, the
// hooks and the skills. It writes nothing, and returns none if there is
// nothing to do.
func Plan(opts Options) ([]Change, error) {
	at, err := locate(opts.Project, opts.Getenv)
	if err != nil {
		return nil, err
	}
	dir, settingsName := filepath.Join(at.shared, ".claude"), "settings.local.json"
	servers := []string{"projects", at.projectKey(), "mcpServers"}
	home, _ := filepath.EvalSymlinks(filepath.Dir(at.userDir))
	if opts.Global {
		dir, settingsName, servers = at.userDir, "settings.json", []string{"mcpServers"}
	} else if dir == filepath.Join(home, filepath.Base(at.userDir)) {
		// The skills would show in every project, and the server in none of them.
		return nil, fault.New(fault.BadSettings, dir+" is Claude Code's folder for all of your projects, not for one", "run this in a project's folder, or add --global")
	}
	state, err := jsonc.Open(at.state)
	if err != nil {
		return nil, err
	}
	settings, err := jsonc.Open(filepath.Join(dir, settingsName))
	if err != nil {
		return nil, err
	}
	if opts.Uninstall {
		removeServer(state, servers)
		removeHooks(settings, nil)
	} else if err := cmp.Or(addServer(state, servers, opts), addHooks(settings)); err != nil {
		return nil, err
	}
	changes, err := planSkills(dir, opts)
	if err != nil {
		return nil, err
	}
	if !opts.Global {
		changes = append(changes, planExclusion(at.shared, opts.Uninstall)...)
	}
	if state.Edited {
		changes = append(changes, changeOf(state, "MCP server"))
	}
	if settings.Edited {
		changes = append(changes, changeOf(settings, "hooks"))
	}
	if opts.Uninstall { // if cut short, leave no hook without its server
		slices.Reverse(changes)
	}
	return changes, nil
}

// planExclusion keeps the hooks out of commits: they would fail on every turn for
// a teammate without the server. Where git's file is out of reach it does nothing.
func planExclusion(repository string, uninstall bool) []Change {
	const lines = "\n# " + name + " install\n/.claude/settings.local.json\n"
	path := filepath.Join(repository, ".git", "info", "exclude")
	before, err := os.ReadFile(path)
	after, rest, present := strings.Cut(string(before), lines)
	switch {
	case err != nil || present != uninstall:
		return nil
	case !uninstall:
		after += lines
	case rest != "":
		after = strings.TrimSuffix(after, "\n") + "\n" + rest
	}
	return []Change{{Path: path, What: "git exclusion", before: before, after: []byte(after)}}
}

func changeOf(f *jsonc.File, what string) Change {
	c := Change{Path: f.Path, What: what, before: f.Saved, after: f.Root.Pack()}
	if string(bytes.TrimSpace(c.after)) == "{}" && !isLink(f.Path) {
		c.after = nil
	}
	return c
}

// addServer keeps whatever the user added to an earlier entry, such as env.
func addServer(state *jsonc.File, servers []string, opts Options) error {
	keys := append(slices.Clone(servers), name)
	entry := jsonc.Find(&state.Root, keys...)
	if entry == nil {
		return state.Set(server{Type: "stdio", Command: opts.Binary, Args: mergeArgs(nil, opts.Args)}, keys...)
	}
	old := jsonc.Decode[server](entry)
	if !old.runsUs() {
		return fault.New(fault.BadSettings,
			fmt.Sprintf("%s already has a different server named %s", state.Path, name),
			"remove it with `claude mcp remove "+name+"`, then try again",
		)
	}
	if old.Command != opts.Binary {
		if err := state.Set(opts.Binary, append(keys, "command")...); err != nil {
			return err
		}
	}
	if args := mergeArgs(old.Args, opts.Args); !slices.Equal(old.Args, args) {
		return state.Set(args, append(keys, "args")...)
	}
	return nil
}

// mergeArgs keeps each old flag that is not given again, except --demo, which
// lasts only until the next install.
func mergeArgs(old, given []string) []string {
	args := []string{hookFlag}
	for i := 0; i < len(old); i++ {
		switch flag, _, joined := strings.Cut(old[i], "="); {
		case flag == hookFlag || flag == "--demo":
		case !strings.HasPrefix(flag, "--") || !slices.Contains(given, flag):
			args = append(args, old[i])
		case !joined:
			i++ // its value
		}
	}
	return append(args, given...)
}

func removeServer(state *jsonc.File, servers []string) {
	if all := jsonc.Find(&state.Root, servers...); all != nil && jsonc.Decode[server](jsonc.Find(all, name)).runsUs() {
		state.Remove(all, jsonc.Index(all, name))
	}
}

// planSkills copies the plugin's skills. Outside a plugin their tools have
// other names, and their own names need a prefix.
func planSkills(dir string, opts Options) ([]Change, error) {
	skills, err := fs.ReadDir(plugin.Files, "skills")
	if err != nil {
		return nil, err
	}
	var changes []Change
	for _, skill := range skills {
		text, err := plugin.Files.ReadFile(path.Join("skills", skill.Name(), "SKILL.md"))
		if err != nil {
			return nil, err
		}
		command := name + "-" + skill.Name()
		folder := filepath.Join(dir, "skills", command)
		wanted := []Change{{
			Path: filepath.Join(folder, "SKILL.md"), What: "skill /" + command,
			after: bytes.ReplaceAll(text, []byte("mcp__plugin_"+name+"_"), []byte("mcp__")),
		}}
		if !opts.Global { // a teammate without the server has no use for them
			wanted = append(wanted, Change{Path: filepath.Join(folder, ".gitignore"), after: []byte("*\n")})
		}
		for _, c := range wanted {
			if c.before, err = readIfThere(c.Path); err != nil {
				return nil, err
			}
			if opts.Uninstall {
				c.after = nil
			}
			if !bytes.Equal(c.before, c.after) {
				changes = append(changes, c)
			}
		}
	}
	return changes, nil
}
