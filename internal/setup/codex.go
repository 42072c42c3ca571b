package setup

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const codexHook = "hook --client codex"

var (
	// ourTables matches our entry in config.toml with its subtables. A table ends at the next header, and a comment
	// before that header belongs to the next table.
	ourTables = regexp.MustCompile(
		`(?m)(^\r?\n)?^\[mcp_servers\."?` + name + `"?[\].].*\n?((\s*(#.*\n\s*)*)[^\[\s#].*\n?)*`)
	// startKeys matches the lines of an entry that say how the server starts.
	startKeys = regexp.MustCompile(`(?m)^\s*(command|args)\s*=.*\n?`)
	envVars   = regexp.MustCompile(`(?m)^\s*env_vars\s*=\s*\[`)
)

// codexDirs returns Codex's folders for a project and for the user.
func codexDirs(project string) (projectDir, userDir string) {
	return filepath.Join(project, ".codex"), cmp.Or(os.Getenv("CODEX_HOME"), filepath.Join(paths.Home(), ".codex"))
}

// PlanCodex is like [PlanClaude], for the server and the hooks in Codex CLI.
func PlanCodex(opts Options) ([]Change, error) {
	dir, userDir := codexDirs(opts.Project)
	if opts.Global {
		dir = userDir
	} else if err := checkNotUsers(dir, userDir); err != nil {
		return nil, err
	}
	changes, args, err := planCodexServer(filepath.Join(dir, "config.toml"), opts)
	if err != nil {
		return nil, err
	}
	// Codex takes exit code 2 as an order to go on, so no failure of the command may reach it.
	command := shellWords(append([]string{opts.Binary}, args...)...) + " " + codexHook + "; exit 0"
	wanted := []hook{
		{event: "UserPromptSubmit", Timeout: 10},
		{event: "PostToolUse", Timeout: 10, matcher: "Bash|mcp__.*"},
		{event: "Stop", Timeout: 180, Status: "Asking Gemini, if need be"},
		{event: "SessionEnd"},
	}
	for i := range wanted {
		wanted[i].Type, wanted[i].Command = "command", command
	}
	hooks, err := planHooks(filepath.Join(dir, "hooks.json"), wanted, opts)
	exclusion := planExclusion(git.MainWorktree(opts.Project), "/.codex/config.toml\n/.codex/hooks.json\n", opts)
	return slices.Concat(exclusion, changes, hooks), err
}

// planCodexServer edits config.toml as text, to keep its comments, and then parses the result to check the edit.
// In an existing entry it changes only the command, its arguments and env_vars. It also returns the arguments.
func planCodexServer(path string, opts Options) (_ []Change, args []string, _ error) {
	saved, err := paths.ReadIfThere(path)
	if err != nil {
		return nil, nil, err
	}
	content := string(text.ToUTF8(saved))
	old, err := codexServer(path, content)
	if err != nil {
		return nil, nil, err
	}
	want := server{Command: opts.Binary, Args: mergeArgs(old.Args, opts.Args), EnvVars: passedOn(old.EnvVars)}
	switch {
	case opts.Uninstall && old.runsUs():
		content, want = ourTables.ReplaceAllString(content, ""), server{}
	case opts.Uninstall || old.toml() == want.toml() && len(old.EnvVars) == len(want.EnvVars):
		return nil, want.Args, nil
	case old.runsUs():
		entry := ourTables.FindString(content)
		header, keys, _ := strings.Cut(entry, "]")
		keys = strings.TrimLeft(keys, "\r\n")
		if old.toml() != want.toml() {
			keys = want.toml() + startKeys.ReplaceAllString(keys, "")
		}
		if !envVars.MatchString(keys) {
			keys = "env_vars = []\n" + keys
		}
		// Add to the list in place, to keep its comments.
		at := envVars.FindStringIndex(keys)[1]
		for _, added := range want.EnvVars[len(old.EnvVars):] {
			keys = keys[:at] + quoted(added) + "," + keys[at:]
		}
		content = strings.Replace(content, entry, header+"]\n"+keys, 1)
	default:
		// Codex allows a tool 60 seconds by default, and a review takes longer.
		content += fmt.Sprintf("\n[mcp_servers.%s]\n%senv_vars = %s\ntool_timeout_sec = 900\n",
			name, want.toml(), quoted(want.EnvVars))
	}
	if edited, err := codexServer(path, content); err != nil || edited.Command != want.Command {
		return nil, nil, badSetup("remove it with `codex mcp remove "+name+"`, then try again",
			"%s has a server named %s that install cannot edit", path, name)
	}
	c := Change{Path: path, What: "MCP server", before: saved}
	if content != "" || isLink(path) {
		c.after = []byte(content)
	}
	return []Change{c}, want.Args, nil
}

// codexServer returns our entry in the content of the config.toml at path.
func codexServer(path, content string) (server, error) {
	var config struct {
		Servers map[string]server `toml:"mcp_servers"`
	}
	if err := toml.Unmarshal([]byte(content), &config); err != nil {
		return server{}, badSetup("correct that file, then try again", "%s: %v", path, err)
	}
	return config.Servers[name], nil
}

func (s server) toml() string {
	return fmt.Sprintf("command = %s\nargs = %s\n", quoted(s.Command), quoted(s.Args))
}

// InspectCodex reads Codex's settings for a project, and starts no process.
func InspectCodex(project string) (r Report) {
	var stops []string
	projectDir, userDir := codexDirs(project)
	for _, dir := range slices.Compact([]string{userDir, projectDir}) {
		config, hooksFile := filepath.Join(dir, "config.toml"), filepath.Join(dir, "hooks.json")
		// A fault in files that do not mention this program is not ours to report.
		if !strings.Contains(readText(config)+readText(hooksFile), name) {
			continue
		}
		s, err := codexServer(config, readText(config))
		if err != nil {
			r.Problems = append(r.Problems, fault.From(err))
		}
		runs := s.runsUs() && r.canRun(s.Command, config, "run `gemini-consult install codex`")
		r.Demo = r.Demo || slices.Contains(s.Args, "--demo")
		if !slices.ContainsFunc(r.read(hooksFile, &struct{}{}), hook.runsUs) {
			if runs && r.Problems == nil {
				r.Warning = "the tools are set up, but not the hooks; `gemini-consult install codex` adds them"
			}
			continue
		}
		r.Wired, stops = r.Problems == nil, append(stops, hooksFile)
		// Codex notes in the user's config.toml which hooks are trusted.
		if !strings.Contains(readText(filepath.Join(userDir, "config.toml")), hooksFile+":stop:") {
			r.Warning = "the hooks will not run until you trust them: start codex here, and accept them under /hooks"
		}
	}
	if len(stops) > 1 {
		r.add("keep one: `gemini-consult install codex --uninstall`",
			"the hooks are set up more than once: %s", strings.Join(stops, ", "))
	}
	return r
}

// readText returns "" for a file that cannot be read. Codex can make no use of such a file either.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return string(text.ToUTF8(data))
}

// OtherClients returns the entries to paste into MCP clients that get only the tools. They start a server in no
// particular folder, so each entry names the project.
func OtherClients(binary, project string) string {
	entry := func(key, root string) string {
		s := server{Type: "stdio", Command: binary, Args: []string{"--project-root", root}}
		return quoted(map[string]map[string]server{key: {name: s}})
	}
	return "Claude Desktop (claude_desktop_config.json):\n  " + entry("mcpServers", project) +
		"\nCursor (.cursor/mcp.json):\n  " + entry("mcpServers", "${workspaceFolder}") +
		"\nVS Code (.vscode/mcp.json):\n  " + entry("servers", "${workspaceFolder}")
}

// passedOn adds the variables that the server needs from Codex, which hands over only those that are listed.
func passedOn(names []any) []any {
	usual := strings.Fields(`GEMINI_API_KEY GOOGLE_API_KEY GOOGLE_GEMINI_BASE_URL GOOGLE_GENAI_USE_VERTEXAI
		GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION GOOGLE_APPLICATION_CREDENTIALS HTTPS_PROXY NO_PROXY
		NODE_EXTRA_CA_CERTS`)
	for _, entry := range append(usual, os.Environ()...) {
		if variable, _, _ := strings.Cut(entry, "="); neededVariable.MatchString(variable) {
			names = text.AppendNew(names, any(variable))
		}
	}
	return names
}

var neededVariable = regexp.MustCompile(`^(GEMINI_.*|GOOGLE_.*|.*_(?i:proxy)|XDG_(CONFIG|STATE|CACHE)_HOME|` +
	`(OPENAI|OPENROUTER|XAI|DEEPSEEK|CUSTOM)_API_KEY|CUSTOM_API_URL|OPENAI_BASE_URL|OLLAMA_HOST|` +
	`NODE_EXTRA_CA_CERTS|CLAUDE_CONFIG_DIR|CLOUDSDK_CONFIG|DBUS_SESSION_BUS_ADDRESS)$`)

// quoted writes strings, and lists of them, in a way that is both JSON and TOML.
func quoted(value any) string {
	// Strings always marshal.
	encoded, _ := json.Marshal(value)
	return string(encoded)
}
