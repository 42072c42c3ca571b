package gemini

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A setup holds the variables and settings that decide where plain gemini sends requests, outside any project.
type setup struct {
	environ  Environ
	dotEnv   map[string]string
	settings cliSettings // the three files, merged
	system   cliSettings // the system's file, which overrides the settings that we give the CLI
}

// cliSettings is the part of the CLI's settings.json that routes requests.
type cliSettings struct {
	Security struct {
		Auth struct {
			SelectedType, EnforcedType string
			UseExternal                bool
		}
	}
	Model   struct{ Name string }
	Billing struct {
		VertexAI struct{ RequestType, SharedRequestType string }
	}
}

// readSetup reads the files as they are now. With an error it still returns what it could read.
func (e Environ) readSetup() (setup, error) {
	if e.Get(onlyThisKey) != "" {
		return setup{environ: Environ{
			"GEMINI_API_KEY=" + e.Get("GEMINI_API_KEY"), "GOOGLE_GEMINI_BASE_URL=" + e.Get("GOOGLE_GEMINI_BASE_URL"),
		}}, nil
	}
	dotEnv, err := ReadVariables(e.cliFile(".env"))
	s := setup{environ: e, dotEnv: dotEnv}
	system, defaults := e.systemFiles()
	user := e.cliFile("settings.json")
	// Reading the same file into s.settings reports any error.
	_ = s.system.read(system)
	return s, errors.Join(err, s.settings.read(defaults), s.settings.read(user), s.settings.read(system))
}

// exported returns a variable of the environment.
func (e Environ) exported(key string) string { return ValueOf(e.Get(key)) }

// get returns a variable of the environment, or else of ~/.gemini/.env.
func (s setup) get(key string) string { return cmp.Or(s.environ.exported(key), ValueOf(s.dotEnv[key])) }

func (s setup) on(key string) bool { return strings.EqualFold(s.get(key), "true") || s.get(key) == "1" }

// expand fills in $NAME and ${NAME:-default}, as the CLI does in its settings.
func (s setup) expand(setting string) string {
	return os.Expand(setting, func(reference string) string {
		name, fallback, _ := strings.Cut(reference, ":-")
		return cmp.Or(s.get(name), fallback)
	})
}

// cliFile is the path of a file in the CLI's own folder; "" if there is no home.
func (e Environ) cliFile(name string) string {
	home := e.CLIHome()
	if home == "" {
		return ""
	}
	return filepath.Join(home, ".gemini", name)
}

// CLIHome is the folder in which the user's own CLI keeps .gemini; "" if there is no home.
func (e Environ) CLIHome() string {
	return cmp.Or(e.exported("GEMINI_CLI_HOME"), HomeDir(runtime.GOOS, e.Get))
}

// systemFiles returns the paths of the settings that an administrator imposes, and of those that are only defaults.
func (e Environ) systemFiles() (system, defaults string) {
	switch runtime.GOOS {
	case "darwin":
		system = "/Library/Application Support/GeminiCli/settings.json"
	case "windows":
		system = `C:\ProgramData\gemini-cli\settings.json`
	default:
		system = "/etc/gemini-cli/settings.json"
	}
	system = cmp.Or(e.exported("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), system)
	defaults = filepath.Join(filepath.Dir(system), "system-defaults.json")
	return system, cmp.Or(e.exported("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), defaults)
}

// read lays the file at path over c. Like the CLI, it passes over a value of the wrong type.
func (c *cliSettings) read(path string) error {
	data, err := readUserText(path)
	if err == nil {
		err = jsonc.Unmarshal(data, c)
	}
	if _, wrongType := errors.AsType[*json.UnmarshalTypeError](err); err != nil && !wrongType {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// SystemSelectsSignIn reports whether the system's settings make every CLI that reads them use a Google account.
func (e Environ) SystemSelectsSignIn() bool {
	s := setup{environ: e}
	system, _ := e.systemFiles()
	// The CLI reports a broken file.
	_ = s.system.read(system)
	selected := s.expand(s.system.Security.Auth.SelectedType)
	return selected == selectedGoogle || selected == selectedCompute || selected == selectedCloudShell
}

// PreferredModel is the model that plain gemini is told to use, or "" if it is left to choose.
func PreferredModel(environ Environ) string {
	// FindRoute reports a broken file.
	s, _ := environ.readSetup()
	model := cmp.Or(s.get("GEMINI_MODEL"), strings.TrimSpace(s.expand(s.settings.Model.Name)))
	if model == "auto" || strings.HasPrefix(model, "auto-") {
		return ""
	}
	return model
}

// FileSecrets returns the keys and tokens that ~/.gemini/.env holds now, whether or not they are in use.
func FileSecrets(environ Environ) []string {
	// FindRoute reports a broken file.
	file, _ := ReadVariables(environ.cliFile(".env"))
	return []string{file["GEMINI_API_KEY"], file["GOOGLE_API_KEY"], file["GOOGLE_CLOUD_ACCESS_TOKEN"]}
}

// readUserText reads a file as an editor may have saved it. As for the CLI, a file that cannot be found is empty.
func readUserText(path string) ([]byte, error) {
	if info, err := os.Stat(path); err != nil || info.IsDir() {
		return nil, nil //nolint:nilerr // A file that cannot be found counts as empty.
	}
	data, err := os.ReadFile(path)
	return text.ToUTF8(data), err
}

// ReadVariables reads a file of KEY=value lines. A missing file is empty.
func ReadVariables(path string) (map[string]string, error) {
	data, err := readUserText(path)
	return parseVariables(string(data)), err
}

// parseVariables reads lines of KEY=value or KEY: value. Like the CLI it passes over
// any other line, expands nothing, and lets the last of two lines win.
func parseVariables(text string) map[string]string {
	vars := map[string]string{}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		at := strings.IndexAny(line, "=:")
		if at < 0 {
			continue
		}
		key := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(line[:at]), "export "))
		value := strings.TrimSpace(line[at+1:])
		end := "#"
		if value != "" && strings.ContainsAny(value[:1], "\"'`") {
			end, value = value[:1], value[1:]
		}
		value, _, _ = strings.Cut(value, end)
		vars[key] = strings.TrimSpace(value)
	}
	return vars
}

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

// HomeDir is [os.UserHomeDir] for a given system and environment.
func HomeDir(goos string, getenv func(string) string) string {
	if goos == "windows" {
		return getenv("USERPROFILE")
	}
	return getenv("HOME")
}
