package gemini

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// An environment is a list of KEY=value, in which the last of a key counts.
type environment []string

func (e environment) get(key string) string {
	for _, entry := range slices.Backward(e) {
		name, value, _ := strings.Cut(entry, "=")
		if name == key || runtime.GOOS == "windows" && strings.EqualFold(name, key) {
			return value
		}
	}
	return ""
}

// WithKey returns environ with an API key in place of any other credential.
func WithKey(environ []string, key string) []string {
	return append(slices.Clone(environ), "GEMINI_API_KEY="+key, "GOOGLE_GENAI_USE_VERTEXAI=", "GOOGLE_GENAI_USE_GCA=")
}

// cliHome is the folder in which the user's own CLI keeps .gemini.
func (e environment) cliHome() string {
	return cmp.Or(e.get("GEMINI_CLI_HOME"), e.get("HOME"), e.get("USERPROFILE"))
}

// withheld reports whether a variable is kept from the CLI: it is another
// program's secret, a credential that was not chosen, or a switch that would
// sandbox, trace or reconfigure the CLI.
func withheld(name string) bool {
	name = strings.ToUpper(name)
	switch name {
	case "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_API_KEY_AUTH_MECHANISM", "GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH":
		return false
	case "DEBUG", "DEBUG_MODE", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GOOGLE_CLOUD_ACCESS_TOKEN":
		return true
	}
	return slices.ContainsFunc([]string{"GEMINI_", "SANDBOX", "OTEL_", "ANTHROPIC_", "CLAUDE", "GITHUB_", "GH_", "ACTIONS_", "INPUT_"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// forCLI is the environment of the child process.
func (e environment) forCLI(program Program, credential Credential, h *house) []string {
	env := slices.DeleteFunc(slices.Clone(e), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return withheld(name)
	})
	path := append(slices.Clone(program.PathDirs), e.get("PATH"))
	// The window must not be asked through a proxy.
	noProxy := strings.TrimPrefix(cmp.Or(e.get("no_proxy"), e.get("NO_PROXY"))+",127.0.0.1", ",")
	if noProxy == "*,127.0.0.1" {
		noProxy = "*"
	}
	env = append(env,
		"PATH="+strings.Join(path, string(os.PathListSeparator)),
		"NO_PROXY="+noProxy, "no_proxy="+noProxy,
		"TMPDIR="+h.path("tmp"), "TEMP="+h.path("tmp"), "TMP="+h.path("tmp"),
		"NODE_OPTIONS="+strings.TrimSpace(e.get("NODE_OPTIONS")+" --require "+strconv.Quote(h.path("preload.cjs"))),
		"NO_BROWSER=true", "NO_COLOR=1",
		"GEMINI_CLI_HOME="+h.cliHome,
		"GEMINI_CLI_TRUST_WORKSPACE=true", // the room, never the project
		"GEMINI_CLI_NO_RELAUNCH=true",
		"GEMINI_SANDBOX=false", // with ACP it deadlocks
		"GEMINI_SYSTEM_MD="+h.path("system.md"),
	)
	return append(env, credential.Env...)
}
