package gemini

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// An Environ is a list of KEY=value, in which the last entry for a key wins.
type Environ []string

// Get returns a variable's value, or "".
func (e Environ) Get(key string) string {
	for _, entry := range slices.Backward(e) {
		name, value, _ := strings.Cut(entry, "=")
		if name == key || runtime.GOOS == "windows" && strings.EqualFold(name, key) {
			return value
		}
	}
	return ""
}

var unexpanded = regexp.MustCompile(`^\$\{[^{}]+\}$`)

// ValueOf returns a variable's value without the space around it. It returns "" for the ${NAME} that Claude Code
// passes on when its settings name a variable that it does not have.
func ValueOf(variable string) string {
	return unexpanded.ReplaceAllString(strings.TrimSpace(variable), "")
}

// onlyThisKey marks an Environ from WithKey.
const onlyThisKey = "GEMINI_CONSULT_ONLY_THIS_KEY"

// WithKey returns e for a stand-in at baseURL. The API key is the only credential, and the user's
// route and the CLI's files are ignored.
func (e Environ) WithKey(key, baseURL string) Environ {
	return append(slices.Clone(e), "GEMINI_API_KEY="+key, "GOOGLE_GEMINI_BASE_URL="+baseURL, onlyThisKey+"=true")
}

// CLIHome is the folder in which the user's own CLI keeps .gemini; "" if there is no home.
func (e Environ) CLIHome() string { return setup{getenv: e.Get}.cliHome() }

// HomeDir is [os.UserHomeDir] for a given system and environment.
func HomeDir(goos string, getenv func(string) string) string {
	if goos == "windows" {
		return getenv("USERPROFILE")
	}
	return getenv("HOME")
}
