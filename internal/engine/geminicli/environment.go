package geminicli

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A launch holds the settings that cannot change while a CLI process runs.
type launch struct {
	credential gemini.Credential // when relayed, only the kind and the way to sign in
	system     string
}

func launchFor(connection *gemini.Connection, spec llm.Spec) launch {
	credential := connection.Credential
	if connection.Direct() {
		credential = gemini.Credential{Kind: credential.Kind, AuthType: credential.AuthType}
	}
	return launch{credential, spec.System}
}

func (l launch) relayed() bool { return l.credential.Kind != gemini.KindSignIn }

// withheld reports whether a variable is kept from the CLI: it is another
// program's secret, a credential that was not chosen, or a switch that would
// sandbox, trace or reconfigure the CLI. With a sign-in, the credential adds the route's variables again.
func (l launch) withheld(name string) bool {
	switch name = strings.ToUpper(name); name {
	case "GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GEMINI_CLI_SYSTEM_DEFAULTS_PATH":
		return false
	case "CLOUD_SHELL":
		return l.relayed()
	case "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NODE_EXTRA_CA_CERTS", "DEBUG", "DEBUG_MODE",
		"GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GOOGLE_CLOUD_ACCESS_TOKEN":
		return true
	}
	return strings.HasSuffix(name, "_API_KEY") || l.relayed() && strings.HasPrefix(name, "GOOGLE_") ||
		text.HasAnyPrefix(name, "GEMINI_", "SANDBOX", "OTEL_", "ANTHROPIC_", "CLAUDE",
			"GITHUB_", "GITEA_", "GH_", "ACTIONS_", "INPUT_")
}

// machineOptions matches the options of Node.js that describe the machine: its certificates, its network and
// its memory. The rest of NODE_OPTIONS is meant for the user's own programs, and is withheld. An option that
// loads code would fail outside the project, and a tracer that did load would record the prompts.
var machineOptions = regexp.MustCompile(
	`--(use-(openssl|system)-ca|no-network-family-autoselection|dns-result-order=\w+|max[-_]old[-_]space[-_]size=\d+)`)

// environment is that of the child process. It holds the relay's address and token only if the CLI is relayed.
func (p *process) environment(program Program) gemini.Environ {
	l, dir, own := p.launch, p.workDir, p.engine.options.Client.Environ
	env := slices.DeleteFunc(slices.Clone(own), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return l.withheld(name) || gemini.ValueOf(value) == ""
	})
	env = append(env, l.credential.Env...)
	if l.relayed() {
		// The system's settings outrank the profile's, so both APIs that they could select lead to
		// the relay. If they select a sign-in, which would bypass the relay, they are not read.
		env = append(env, "GEMINI_API_KEY="+p.token, "GOOGLE_GEMINI_BASE_URL="+p.url,
			"GOOGLE_API_KEY="+p.token, "GOOGLE_VERTEX_BASE_URL="+p.url)
		if own.SystemSelectsSignIn() {
			env = append(env, "GEMINI_CLI_SYSTEM_SETTINGS_PATH="+dir.path("no-system-settings.json"))
		}
	}
	// Our tools must not be asked for through a proxy.
	noProxy := strings.TrimPrefix(cmp.Or(env.Get("NO_PROXY"), env.Get("no_proxy"))+",127.0.0.1", ",")
	// Node.js knows "*" only on its own.
	if noProxy == "*,127.0.0.1" {
		noProxy = "*"
	}
	const separator = string(os.PathListSeparator)
	options := strings.Join(machineOptions.FindAllString(own.Get("NODE_OPTIONS"), -1), " ")
	return append(env,
		"PATH="+strings.TrimPrefix(program.NodeDir+separator+own.Get("PATH"), separator),
		"NO_PROXY="+noProxy, "no_proxy="+noProxy,
		"TMPDIR="+dir.path("tmp"), "TEMP="+dir.path("tmp"), "TMP="+dir.path("tmp"),
		"NODE_OPTIONS="+options+" --require "+strconv.Quote(dir.path("preload.cjs")),
		"NO_BROWSER=true", "NO_COLOR=1",
		"GEMINI_CLI_HOME="+dir.cliHome,
		"GEMINI_CLI_TRUST_WORKSPACE=true", // our own folder, never the project
		"GEMINI_CLI_NO_RELAUNCH=true",
		"GEMINI_SANDBOX=false", // with ACP it deadlocks
		"GEMINI_SYSTEM_MD="+dir.path("system.md"),
	)
}
