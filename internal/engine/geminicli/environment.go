package geminicli

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A launch is what the CLI fixes when it starts.
type launch struct {
	credential gemini.Credential // when relayed, only the kind and the way to sign in
	system     string
	model      string // the one that needs no request to select
}

func launchFor(connection *gemini.Connection, spec llm.Spec) launch {
	credential := connection.Credential
	if connection.Direct() {
		credential = gemini.Credential{Kind: credential.Kind, AuthType: credential.AuthType}
	}
	return launch{credential, spec.System, spec.Model}
}

func relayedKey() gemini.Credential {
	return gemini.Credential{Kind: gemini.KindAPIKey, AuthType: "gemini-api-key"}
}

func (l launch) relayed() bool { return l.credential.Kind != gemini.KindSignIn }

// serves reports whether a process started as l can take the sessions of other.
func (l launch) serves(other launch) bool {
	return l.system == other.system && l.credential.Fingerprint() == other.credential.Fingerprint()
}

// withheld reports whether a variable is kept from the CLI: it is another
// program's secret, a credential that was not chosen, or a switch that would
// sandbox, trace or reconfigure the CLI. The route's variables come with a sign-in; a relayed CLI needs none.
func (l launch) withheld(name string) bool {
	switch name = strings.ToUpper(name); name {
	case "GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH":
		return false
	case "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NODE_EXTRA_CA_CERTS":
		return true
	case "CLOUD_SHELL":
		return l.relayed()
	case "DEBUG", "DEBUG_MODE", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GOOGLE_CLOUD_ACCESS_TOKEN":
		return true
	}
	return strings.HasSuffix(name, "_API_KEY") || l.relayed() && strings.HasPrefix(name, "GOOGLE_") ||
		text.HasAnyPrefix(name, "GEMINI_", "SANDBOX", "OTEL_", "ANTHROPIC_", "CLAUDE", "GITHUB_", "GITEA_", "GH_", "ACTIONS_", "INPUT_")
}

// environment is that of the child process. It is given the relay's address and token only if it is relayed.
func (l launch) environment(own gemini.Environ, program Program, dir *workDir, relayURL, relayToken string) []string {
	env := slices.DeleteFunc(slices.Clone(own), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return l.withheld(name) || gemini.IsUnset(value)
	})
	env = append(env, l.credential.Env...)
	if l.relayed() {
		// The system's settings outrank the room's. Whichever API they select is the relay,
		// but a sign-in would pass it by, even for a stand-in or the list of models.
		env = append(env, "GEMINI_API_KEY="+relayToken, "GOOGLE_GEMINI_BASE_URL="+relayURL, "GOOGLE_API_KEY="+relayToken, "GOOGLE_VERTEX_BASE_URL="+relayURL)
		if own.SystemSelectsSignIn() {
			env = append(env, "GEMINI_CLI_SYSTEM_SETTINGS_PATH="+dir.path("no-system-settings.json"))
		}
	}
	// Our tools must not be asked for through a proxy.
	noProxy := strings.TrimPrefix(cmp.Or(env.Get("NO_PROXY"), env.Get("no_proxy"))+",127.0.0.1", ",")
	if noProxy == "*,127.0.0.1" {
		noProxy = "*"
	}
	path := append(slices.Clone(program.PathDirs), own.Get("PATH"))
	return append(env,
		"PATH="+strings.Join(path, string(os.PathListSeparator)),
		"NO_PROXY="+noProxy, "no_proxy="+noProxy,
		"TMPDIR="+dir.path("tmp"), "TEMP="+dir.path("tmp"), "TMP="+dir.path("tmp"),
		"NODE_OPTIONS="+strings.TrimSpace(own.Get("NODE_OPTIONS")+" --require "+strconv.Quote(dir.path("preload.cjs"))),
		"NO_BROWSER=true", "NO_COLOR=1",
		"GEMINI_CLI_HOME="+dir.cliHome,
		"GEMINI_CLI_TRUST_WORKSPACE=true", // the room, never the project
		"GEMINI_CLI_NO_RELAUNCH=true",
		"GEMINI_SANDBOX=false", // with ACP it deadlocks
		"GEMINI_SYSTEM_MD="+dir.path("system.md"),
	)
}
