package setup

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/jsonc"
)

const reinstall = "run `gemini-consult install`"

// A Report describes an agent's set-up for one project.
type Report struct {
	// Wired is true if a Stop hook will reach this program.
	Wired bool
	// Demo is true if the server gives scripted answers.
	Demo bool
	// Warning says why a working set-up does less than it could, and what to do about that.
	Warning  string
	Problems []*fault.Error
}

// InspectClaude reads Claude Code's settings and starts no process. A plugin loaded with --plugin-dir is seen only
// from inside its own server.
func InspectClaude(project string) (r Report) {
	at, err := locate(project)
	if err != nil {
		// Without a home folder, Claude Code has no settings.
		return r
	}
	servers := r.readServers(at)
	var settings struct {
		EnabledPlugins  map[string]bool
		DisableAllHooks bool
	}
	var stops []string // the source of each Stop hook of ours
	var disabledBy string
	// A later file overrides an earlier one.
	for _, path := range slices.Compact([]string{
		filepath.Join(at.userDir, "settings.json"),
		filepath.Join(at.project, ".claude", "settings.json"),
		filepath.Join(at.project, ".claude", "settings.local.json"),
		filepath.Join(at.shared, ".claude", "settings.local.json"),
	}) {
		hooks := r.read(path, &settings)
		if settings.DisableAllHooks {
			disabledBy = cmp.Or(disabledBy, path)
		}
		for _, h := range hooks {
			if h.event != "Stop" || !h.runsUs() || h.waits() {
				continue
			}
			stops, r.Wired = append(stops, path), r.canReach(h, path, servers) || r.Wired
			if h.installed() && !slices.ContainsFunc(hooks, hook.waits) {
				r.Warning = "the hooks in " + path + " are out of date, so they hold Claude up and do not check " +
					"its work; " + reinstall + " again (add --global for the user's)"
			}
		}
	}

	maps.DeleteFunc(settings.EnabledPlugins, func(id string, on bool) bool {
		return !on || !strings.HasPrefix(id, name+"@")
	})
	if inPlugin := os.Getenv("CLAUDE_PLUGIN_ROOT") != ""; inPlugin || len(settings.EnabledPlugins) > 0 {
		stops = append(stops, "the plugin")
		r.Wired = inPlugin || r.canRun(name, "the plugin", "put gemini-consult on PATH") || r.Wired
	}
	if len(stops) > 1 {
		r.add("keep one: `gemini-consult install --uninstall` (add --global for the user's), "+
			"`claude plugin uninstall gemini-consult`, or delete the hook",
			"the Stop hook is set up more than once: %s", strings.Join(stops, ", "))
	}
	if settings.DisableAllHooks && len(stops) > 0 {
		r.Wired = false
		r.add("remove that setting", "disableAllHooks in %s keeps the hooks from running", disabledBy)
	}
	return r
}

func (r *Report) add(fix, format string, args ...any) {
	r.Problems = append(r.Problems, badSetup(fix, format, args...))
}

// read decodes one of an agent's JSON files over the values that into already has, and returns the file's hooks.
func (r *Report) read(path string, into any) []hook {
	f, err := jsonc.Open(path)
	if err != nil {
		r.Problems = append(r.Problems, fault.From(err))
		return nil
	}
	if !f.Root.IsStandard() {
		r.add("remove them", "%s is ignored, because it holds comments or trailing commas", path)
		return nil
	}
	// The error is ignored, because a value of an unexpected type is for the agent to report.
	_ = json.Unmarshal(f.Root.Pack(), into)
	return hooksIn(&f.Root)
}

// readServers returns the servers that are in force, by name. A project's .mcp.json overrides the user's servers, and
// the user's own servers for that project override both.
func (r *Report) readServers(at places) map[string]server {
	var state struct {
		MCPServers map[string]server
		Projects   map[string]struct{ MCPServers map[string]server }
	}
	r.read(at.state, &state)
	r.read(filepath.Join(at.project, ".mcp.json"), &state)
	servers := map[string]server{}
	maps.Copy(servers, state.MCPServers)
	maps.Copy(servers, state.Projects[filepath.ToSlash(at.shared)].MCPServers)
	r.Demo = slices.Contains(servers[name].Args, "--demo")
	return servers
}

// canReach reports whether a Stop hook in a file can reach this program, and adds a problem if not.
func (r *Report) canReach(h hook, file string, servers map[string]server) bool {
	s := servers[h.Server]
	switch {
	case h.Tool == "" || h.Server == pluginServer || s.URL != "":
		return true
	case slices.Contains(s.Args, hookFlag):
		return r.canRun(s.Command, "the server "+h.Server, reinstall)
	}
	r.add(reinstall, "the Stop hook in %s calls the server %q, which is not set up with %s", file, h.Server, hookFlag)
	return false
}

// canRun reports whether a command can be started, and adds a problem if not.
func (r *Report) canRun(command, source, fix string) bool {
	// Only Claude Code knows what it puts in place of ${NAME}.
	if strings.Contains(command, "${") {
		return true
	}
	_, err := exec.LookPath(command)
	if err != nil {
		r.add(fix, "%s starts %s, which is missing or cannot be run", source, command)
	}
	return err == nil
}
