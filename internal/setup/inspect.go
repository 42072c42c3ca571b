package setup

import (
	"fmt"
	"maps"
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
	// Warning says what keeps a set-up that is sound from doing all that it could, and what to do.
	Warning  string
	Problems []*fault.Error
}

// inFile is a part of the set-up, with the file that holds it.
type inFile[T any] struct {
	item T
	file string
}

type inspection struct {
	Report
	servers  map[string]inFile[server] // those in force, by name
	disabled []string                  // servers turned off in /mcp
	hooks    []inFile[hook]            // ours
	plugins  map[string]bool
	hooksOff string // the file that sets disableAllHooks
	// skipped is true if a file could not be used. What seems missing may be in it.
	skipped bool
}

// InspectClaude reads Claude Code's settings and starts no process. A plugin loaded
// with --plugin-dir is seen only from inside its own server.
func InspectClaude(projectRoot string, getenv func(string) string) Report {
	at, err := locate(projectRoot, getenv)
	if err != nil {
		return Report{} // with no home there is no Claude Code
	}
	in := inspection{servers: map[string]inFile[server]{}, plugins: map[string]bool{}}
	in.readServers(at)
	in.readSettings(at)
	inPlugin := getenv("CLAUDE_PLUGIN_ROOT") != ""
	installed := slices.Contains(slices.Collect(maps.Values(in.plugins)), true)

	var servers, hooks []string
	if inPlugin || installed {
		servers, hooks = []string{"the plugin"}, []string{"the plugin"}
		in.Wired = inPlugin || in.canRun(name, "the plugin", "put gemini-consult on PATH")
	}
	for _, id := range slices.Sorted(maps.Keys(in.servers)) {
		s := in.servers[id]
		if in.checkServer(id, s) {
			servers = append(servers, fmt.Sprintf("%q in %s", id, s.file))
		}
	}
	for _, h := range in.hooks {
		if h.item.event != "Stop" || h.item.waits() {
			continue
		}
		in.Wired = in.checkHook(h) || in.Wired
		hooks = append(hooks, h.file)
		if h.item.installed() && !slices.ContainsFunc(in.hooks, func(h inFile[hook]) bool { return h.item.waits() }) {
			in.Warning = "the hooks in " + h.file + " are out of date, so they hold Claude up and do not check " +
				"its work; " + reinstall + " again (add --global for the user's)"
		}
	}

	const keepOne = "keep one: `gemini-consult install --uninstall` (add --global for the user's), " +
		"`claude plugin uninstall gemini-consult`, or "
	if len(hooks) > 1 {
		in.report(keepOne+"delete the hook", "the Stop hook is set up more than once: %s", strings.Join(hooks, ", "))
	} else if len(servers) > 1 {
		in.report(keepOne+"`claude mcp remove NAME`",
			"the server is set up more than once: %s", strings.Join(servers, ", "))
	}
	if in.hooksOff != "" && len(hooks) > 0 {
		in.Wired = false
		in.report("remove that setting", "disableAllHooks in %s keeps the hooks from running", in.hooksOff)
	}
	return in.Report
}

func (in *inspection) report(fix, format string, args ...any) {
	in.Problems = append(in.Problems, badSetup(fix, format, args...))
}

// read returns nil for a file that Claude Code cannot use.
func (in *inspection) read(path string) *jsonc.File {
	f, err := jsonc.Open(path)
	switch {
	case err != nil:
		in.Problems = append(in.Problems, fault.From(err))
	case !f.Root.IsStandard():
		in.report("remove them", "Claude Code ignores %s, because it holds comments or trailing commas", path)
	default:
		return f
	}
	in.skipped = true
	return nil
}

// readServers goes from the scope that yields to the one that wins.
func (in *inspection) readServers(at places) {
	add := func(f *jsonc.File, keys ...string) {
		if f != nil {
			for id, s := range jsonc.Decode[map[string]server](jsonc.Find(&f.Root, keys...)) {
				in.servers[id] = inFile[server]{s, f.Path}
			}
		}
	}
	state := in.read(at.state)
	add(state, "mcpServers")
	add(in.read(filepath.Join(at.project, ".mcp.json")), "mcpServers")
	add(state, "projects", at.projectKey(), "mcpServers")
	if state != nil {
		disabled := jsonc.Find(&state.Root, "projects", at.projectKey(), "disabledMcpServers")
		in.disabled = jsonc.Decode[[]string](disabled)
	}
}

func (in *inspection) readSettings(at places) {
	for _, path := range slices.Compact([]string{
		filepath.Join(at.userDir, "settings.json"),
		filepath.Join(at.project, ".claude", "settings.json"),
		filepath.Join(at.project, ".claude", "settings.local.json"),
		filepath.Join(at.shared, ".claude", "settings.local.json"),
	}) {
		f := in.read(path)
		if f == nil {
			continue
		}
		for _, h := range hooksIn(&f.Root) {
			if h.runsUs() {
				in.hooks = append(in.hooks, inFile[hook]{h, path})
			}
		}
		for id, on := range jsonc.Decode[map[string]bool](jsonc.Find(&f.Root, "enabledPlugins")) {
			if strings.HasPrefix(id, name+"@") {
				in.plugins[id] = on
			}
		}
		if off := jsonc.Find(&f.Root, "disableAllHooks"); jsonc.Decode[bool](off) {
			in.hooksOff = path
		} else if off != nil {
			in.hooksOff = ""
		}
	}
}

// checkServer reports whether the entry is ours.
func (in *inspection) checkServer(id string, s inFile[server]) bool {
	if s.item.URL != "" {
		if s.item.Type == "" && (strings.Contains(id, "gemini") || strings.Contains(s.item.URL, ":8006")) {
			in.report(`add "type": "http" to it`,
				`Claude Code skips the server %q in %s, because it has a url but no "type"`, id, s.file)
		}
		return id == name
	}
	if !s.item.runsUs() {
		return false
	}
	in.Demo = in.Demo || slices.Contains(s.item.Args, "--demo")
	if len(in.hooks) == 0 {
		if slices.Contains(s.item.Args, hookFlag) && len(in.plugins) == 0 && !in.skipped {
			in.report(reinstall, "the server %q in %s waits for a Stop hook, but none is set up", id, s.file)
		}
		in.canRun(s.item.Command, s.file, reinstall)
	}
	return true
}

// checkHook reports whether the hook can reach us.
func (in *inspection) checkHook(h inFile[hook]) bool {
	if h.item.Tool == "" || h.item.Server == pluginServer {
		return true
	}
	s, ok := in.servers[h.item.Server]
	switch {
	case !ok:
		in.report(reinstall, "the Stop hook in %s calls the server %q, which is not set up", h.file, h.item.Server)
	case slices.Contains(in.disabled, h.item.Server):
		in.report("turn it on with /mcp in Claude Code",
			"the Stop hook in %s calls the server %q, which is turned off", h.file, h.item.Server)
	case s.item.URL != "":
		return s.item.Type != ""
	case !slices.Contains(s.item.Args, hookFlag):
		in.report(reinstall, "the Stop hook needs %s among the args of the server %q in %s",
			hookFlag, h.item.Server, s.file)
	default:
		return in.canRun(s.item.Command, s.file, reinstall)
	}
	return false
}

func (in *inspection) canRun(command, source, fix string) bool {
	if strings.Contains(command, "${") { // Claude Code fills these in
		return true
	}
	_, err := exec.LookPath(command)
	if err != nil {
		in.report(fix, "%s starts %s, which is missing or cannot be run", source, command)
	}
	return err == nil
}
