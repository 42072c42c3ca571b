package setup

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/plugin"
)

// PlanClaude returns the changes that would install or uninstall the server, the hooks and the skills in Claude Code.
// It writes nothing, and returns none if there is nothing to do.
func PlanClaude(opts Options) ([]Change, error) {
	at, err := locate(opts.Project)
	if err != nil {
		return nil, err
	}
	dir, settingsName := filepath.Join(at.shared, ".claude"), "settings.local.json"
	serverKeys := []string{"projects", filepath.ToSlash(at.shared), "mcpServers", name}
	if opts.Global {
		dir, settingsName, serverKeys = at.userDir, "settings.json", []string{"mcpServers", name}
	} else if err := checkNotUsers(dir, at.userDir); err != nil {
		return nil, err
	}
	state, err := jsonc.Open(at.state)
	if err != nil {
		return nil, err
	}
	if err := setServer(state, serverKeys, opts); err != nil {
		return nil, err
	}
	hooks, err := planHooks(filepath.Join(dir, settingsName), claudeHooks(opts.Binary), opts)
	if err != nil {
		return nil, err
	}
	skills, err := planSkills(dir, opts)
	if err != nil {
		return nil, err
	}
	exclusion := planExclusion(at.shared, "/.claude/settings.local.json\n", opts)
	changes := slices.Concat(skills, exclusion, changeOf(state, "MCP server"), hooks)
	// The order ensures that an interrupted command leaves no hook without its server.
	if opts.Uninstall {
		slices.Reverse(changes)
	}
	return changes, nil
}

// checkNotUsers refuses a project's folder that is also the user's, since a set-up there would affect every project.
func checkNotUsers(dir, userDir string) error {
	if dir != filepath.Join(paths.Real(filepath.Dir(userDir)), filepath.Base(userDir)) {
		return nil
	}
	return badSetup("run this in a project's folder, or add --global",
		"%s is the folder for all of your projects, not for one", dir)
}

// claudeHooks returns the plugin's hooks, pointed at our server and at a binary.
func claudeHooks(binary string) []hook {
	// The file is embedded and tested, so it can be read and parsed.
	text, _ := plugin.Files.ReadFile("hooks/hooks.json")
	root, _ := jsonc.Parse(bytes.ReplaceAll(text, []byte(pluginServer), []byte(name)))
	hooks := hooksIn(&root)
	for i, h := range hooks {
		hooks[i].Command = strings.Replace(h.Command, name, shellWords(binary), 1)
	}
	return hooks
}

// setServer installs or uninstalls the entry under a path of keys. It keeps whatever the user added to an earlier
// entry, such as env.
func setServer(state *jsonc.File, keys []string, opts Options) error {
	entry := jsonc.Find(&state.Root, keys...)
	old := jsonc.Decode[server](entry)
	args := append([]string{hookFlag}, mergeArgs(old.Args, opts.Args)...)
	switch {
	case opts.Uninstall:
		if old.runsUs() {
			state.Delete(keys...)
		}
	case entry == nil:
		return state.Set(server{Type: "stdio", Command: opts.Binary, Args: args}, keys...)
	case !old.runsUs():
		return badSetup("remove it with `claude mcp remove "+name+"`, then try again",
			"%s already has a different server named %s", state.Path, name)
	case old.Command != opts.Binary || !slices.Equal(old.Args, args):
		return errors.Join(state.Set(opts.Binary, append(keys, "command")...), state.Set(args, append(keys, "args")...))
	}
	return nil
}

// planSkills copies the plugin's skills. Outside a plugin their tools have
// other names, and their own names need a prefix.
func planSkills(dir string, opts Options) (changes []Change, err error) {
	// The skills are embedded and tested, so they can be read.
	skills, _ := plugin.Files.ReadDir("skills")
	for _, skill := range skills {
		text, _ := plugin.Files.ReadFile("skills/" + skill.Name() + "/SKILL.md")
		command := name + "-" + skill.Name()
		folder := filepath.Join(dir, "skills", command)
		wanted := []Change{{
			Path: filepath.Join(folder, "SKILL.md"), What: "skill /" + command,
			after: bytes.ReplaceAll(text, []byte("mcp__plugin_"+name+"_"), []byte("mcp__")),
		}}
		// The skills are kept out of git, because a teammate without the server has no use for them.
		if !opts.Global {
			wanted = append(wanted, Change{Path: filepath.Join(folder, ".gitignore"), after: []byte("*\n")})
		}
		for _, c := range wanted {
			if c.before, err = paths.ReadIfThere(c.Path); err != nil {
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
