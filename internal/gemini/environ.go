package gemini

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
)

// An Environ is a list of KEY=value, in which the last of a key counts.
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

// WithKey returns e with an API key in place of any other credential.
func (e Environ) WithKey(key string) Environ {
	return append(slices.Clone(e), "GEMINI_API_KEY="+key, "GOOGLE_GENAI_USE_VERTEXAI=", "GOOGLE_GENAI_USE_GCA=")
}

// CLIHome is the folder in which the user's own CLI keeps .gemini; "" if there is no home.
func (e Environ) CLIHome() string { return cliHome(runtime.GOOS, e.Get) }

func cliHome(goos string, getenv func(string) string) string {
	if goos == "windows" {
		return cmp.Or(getenv("GEMINI_CLI_HOME"), getenv("USERPROFILE"))
	}
	return cmp.Or(getenv("GEMINI_CLI_HOME"), getenv("HOME"))
}
