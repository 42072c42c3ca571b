package gemini

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Credential is what the CLI will sign in with.
type Credential struct {
	Kind     string   // "api_key", "vertex", "sign_in" or "none"
	Source   string   // "environment", "~/.gemini/.env" or "stored sign-in"
	AuthType string   // for the CLI's security.auth.selectedType
	Env      []string `json:"-"` // KEY=value for the CLI; credential keys only
	APIKey   string   `json:"-"` // for the Gemini API, or for Vertex AI in express mode
}

// NeedsUserHome reports whether the credential is kept by the CLI itself, which
// then cannot be given a private home.
func (c Credential) NeedsUserHome() bool { return c.Source == sourceStored }

// Fingerprint tells credentials apart without giving one away.
func (c Credential) Fingerprint() string {
	sum := sha256.Sum256(fmt.Append(nil, c.AuthType, c.Env))
	return hex.EncodeToString(sum[:8])
}

// The kinds of credential.
const (
	KindAPIKey = "api_key"
	KindVertex = "vertex"
	KindSignIn = "sign_in"
)

const (
	sourceEnvironment = "environment"
	sourceDotEnv      = "~/.gemini/.env"
	sourceStored      = "stored sign-in"

	// The CLI's names for its ways to sign in.
	selectedAPIKey  = "gemini-api-key"
	selectedVertex  = "vertex-ai"
	selectedGoogle  = "oauth-personal"
	selectedCompute = "compute-default-credentials"

	// GetKeyHint says how to get a key.
	GetKeyHint = "get a key at https://aistudio.google.com/apikey and set GEMINI_API_KEY, in the environment or in ~/.gemini/.env"
)

// FindCredential returns the first of: a credential in the environment, one in
// ~/.gemini/.env, and the CLI's stored sign-in. A blank variable is unset. With
// none, Kind is "none" and the error is of kind "no_credential".
func FindCredential(getenv func(string) string) (Credential, error) {
	credential, err := machine{goos: runtime.GOOS, getenv: getenv}.findCredential()
	if err != nil {
		return Credential{Kind: "none"}, err
	}
	return credential, nil
}

// A machine lets a test on one system stand in for another.
type machine struct {
	goos   string
	getenv func(string) string
}

func (m machine) findCredential() (Credential, error) {
	environment := variables(func(key string) string { return strings.TrimSpace(m.getenv(key)) })
	if credential, ok := environment.credential(sourceEnvironment); ok {
		return credential, nil
	}
	file, err := ReadVariables(m.cliFile(".env"))
	if err != nil {
		return Credential{}, fault.New(fault.NoCredential, err.Error(), "make that file readable, or "+GetKeyHint)
	}
	both := variables(func(key string) string { return cmp.Or(environment(key), file[key]) })
	if credential, ok := both.credential(sourceDotEnv); ok {
		// A key that is kept beside a gateway's address must not go to Google.
		for _, key := range []string{"GOOGLE_GEMINI_BASE_URL", "GOOGLE_VERTEX_BASE_URL"} {
			if environment(key) == "" && file[key] != "" {
				credential.Env = append(credential.Env, key+"="+file[key])
			}
		}
		return credential, nil
	}
	selected, err := m.selectedAuthType()
	switch {
	case err != nil:
		return Credential{}, fault.New(fault.NoCredential, err.Error(), "mend that file, or "+GetKeyHint)
	case both.on("GOOGLE_GENAI_USE_VERTEXAI") || selected == selectedVertex:
		if credential, ok := environment.vertex(sourceEnvironment); ok {
			return credential, nil
		}
		if credential, ok := both.vertex(sourceDotEnv); ok {
			return credential, nil
		}
		return Credential{}, fault.New(fault.NoCredential, "Vertex AI is selected, but has no project and location, and no key",
			"set GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, or GOOGLE_API_KEY; or unset GOOGLE_GENAI_USE_VERTEXAI and set GEMINI_API_KEY")
	}
	if authType := m.storedAuthType(selected, both); authType != "" {
		return Credential{Kind: KindSignIn, Source: sourceStored, AuthType: authType,
			Env: both.cloudEnv("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE", "GEMINI_FORCE_FILE_STORAGE")}, nil
	}
	message := "no Gemini credential: GEMINI_API_KEY is not set, and the Gemini CLI has no stored sign-in"
	if both("GOOGLE_API_KEY") != "" {
		message += " (it uses GOOGLE_API_KEY only with GOOGLE_GENAI_USE_VERTEXAI=true)"
	}
	return Credential{}, fault.New(fault.NoCredential, message, GetKeyHint+"; --demo needs no key")
}

// cliFile is the path of a file in the CLI's own folder; "" if there is no home.
func (m machine) cliFile(name string) string {
	home := cliHome(m.goos, m.getenv)
	if home == "" {
		return ""
	}
	return filepath.Join(home, ".gemini", name)
}

func (m machine) selectedAuthType() (string, error) {
	path := m.cliFile("settings.json")
	data, err := readUserText(path)
	if len(strings.TrimSpace(string(data))) == 0 {
		return "", err
	}
	var settings struct {
		Security struct{ Auth struct{ SelectedType string } }
	}
	if data, err = hujson.Standardize(append(data, '\n')); err == nil {
		err = json.Unmarshal(data, &settings)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return settings.Security.Auth.SelectedType, nil
}

// storedAuthType names the sign-in that the CLI keeps, if there is a sign of one.
// Only the CLI can open the keychain, so there its selection has to be believed.
func (m machine) storedAuthType(selected string, vars variables) string {
	has := func(name string) bool {
		_, err := os.Stat(m.cliFile(name))
		return err == nil
	}
	keychain := m.goos != "linux" || m.getenv("DBUS_SESSION_BUS_ADDRESS") != "" || has("gemini-credentials.json")
	switch {
	case selected == selectedCompute, selected == selectedAPIKey && keychain:
		return selected
	case selected != "" && selected != selectedGoogle:
		return ""
	case has("oauth_creds.json"), keychain && vars.on("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE"):
		return selectedGoogle
	}
	return ""
}

// variables looks up a variable, which is "" when unset or blank.
type variables func(key string) string

func (v variables) on(key string) bool { return strings.EqualFold(v(key), "true") || v(key) == "1" }

// credential ranks the variables as the CLI does. Whoever chose Vertex AI chose
// where their code goes, so an API key never stands in for it.
func (v variables) credential(source string) (Credential, bool) {
	switch key := v("GEMINI_API_KEY"); {
	case v.on("GOOGLE_GENAI_USE_GCA") && v("GOOGLE_CLOUD_ACCESS_TOKEN") != "":
		return Credential{Kind: KindSignIn, Source: source, AuthType: selectedGoogle,
			Env: v.cloudEnv("GOOGLE_GENAI_USE_GCA", "GOOGLE_CLOUD_ACCESS_TOKEN")}, true
	case v.on("GOOGLE_GENAI_USE_VERTEXAI"):
		return v.vertex(source)
	case key != "":
		return Credential{Kind: KindAPIKey, Source: source, AuthType: selectedAPIKey,
			Env: []string{"GEMINI_API_KEY=" + key}, APIKey: key}, true
	case v.on("CLOUD_SHELL") || v.on("GEMINI_CLI_USE_COMPUTE_ADC"):
		return Credential{Kind: KindSignIn, Source: source, AuthType: selectedCompute, Env: v.cloudEnv()}, true
	}
	return Credential{}, false
}

// vertex leaves application default credentials for the CLI to find: on Google
// Cloud they are in no file.
func (v variables) vertex(source string) (Credential, bool) {
	project := cmp.Or(v("GOOGLE_CLOUD_PROJECT"), v("GOOGLE_CLOUD_PROJECT_ID"))
	if v("GOOGLE_API_KEY") == "" && (project == "" || v("GOOGLE_CLOUD_LOCATION") == "") {
		return Credential{}, false
	}
	return Credential{Kind: KindVertex, Source: source, AuthType: selectedVertex,
		Env: append(v.cloudEnv("GOOGLE_API_KEY"), "GOOGLE_GENAI_USE_VERTEXAI=true")}, true
}

// cloudEnv lists those that are set among keys and the variables of a Google Cloud project.
func (v variables) cloudEnv(keys ...string) []string {
	var env []string
	for _, key := range append(keys, "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_LOCATION",
		"GOOGLE_CLOUD_QUOTA_PROJECT", "CLOUDSDK_CONFIG") {
		if value := v(key); value != "" {
			env = append(env, key+"="+value)
		}
	}
	if path := v("GOOGLE_APPLICATION_CREDENTIALS"); path != "" {
		// The CLI runs in another folder.
		if absolute, err := filepath.Abs(path); err == nil {
			path = absolute
		}
		env = append(env, "GOOGLE_APPLICATION_CREDENTIALS="+path)
	}
	return env
}

// readUserText reads a file as an editor may have saved it. A missing file is empty.
func readUserText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text.ToUTF8(data), err
}

// ReadVariables reads a file of KEY=value lines. A missing file is empty.
func ReadVariables(path string) (map[string]string, error) {
	data, err := readUserText(path)
	return parseVariables(string(data)), err
}

// parseVariables reads KEY=value lines. Like the CLI it passes over any other line,
// expands nothing, and lets the last of two lines win.
func parseVariables(text string) map[string]string {
	vars := map[string]string{}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		key, value, ok := strings.Cut(line, "=")
		if !ok {
			continue
		}
		key = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(key), "export "))
		value = strings.TrimSpace(value)
		end := "#"
		if value != "" && strings.ContainsAny(value[:1], "\"'`") {
			end, value = value[:1], value[1:]
		}
		value, _, _ = strings.Cut(value, end)
		vars[key] = strings.TrimSpace(value)
	}
	return vars
}
