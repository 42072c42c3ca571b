package gemini

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// goos is a variable so that tests of the keychain give the same result on every system.
var goos = runtime.GOOS

// Credential is what the CLI will sign in with.
type Credential struct {
	Kind     string  // "api_key", "vertex", "sign_in" or "none"
	Source   string  // "environment", "~/.gemini/.env" or "stored sign-in"
	AuthType string  // for the CLI's security.auth.selectedType
	Env      Environ `json:"-"` // its variables; for a sign-in, also the variables that route the CLI
	APIKey   string  `json:"-"` // for the Gemini API, or for Vertex AI in express mode
}

// NeedsUserHome reports whether the credential is kept by the CLI itself, which
// then cannot be given a private home.
func (c Credential) NeedsUserHome() bool { return c.Source == sourceStored }

// Fingerprint tells credentials apart without giving one away.
func (c Credential) Fingerprint() string {
	return text.Hash(fmt.Sprint(c.AuthType, c.Env))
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
	selectedAPIKey     = "gemini-api-key"
	selectedVertex     = "vertex-ai"
	selectedGoogle     = "oauth-personal"
	selectedCompute    = "compute-default-credentials"
	selectedCloudShell = "cloud-shell" // the older name of selectedCompute
	selectedGateway    = "gateway"

	// GetKeyHint says how to get a key.
	GetKeyHint = "run `gemini-consult auth` with a key from " + KeyPage + ", or set GEMINI_API_KEY"
	// KeyPage is where Google gives out keys.
	KeyPage = "https://aistudio.google.com/apikey"
	// SelectKeyHint says how to stop another sign-in from outranking a key.
	SelectKeyHint = `if ~/.gemini/settings.json selects another sign-in, ` +
		`set security.auth.selectedType there to "gemini-api-key"`
)

// authType returns the way to sign in. The settings outrank the variables, as they do for the CLI.
func (s setup) authType() (string, error) {
	auth := s.settings.Security.Auth
	selected, enforced := s.expand(auth.SelectedType), s.expand(auth.EnforcedType)
	if selected == selectedCloudShell {
		selected = selectedCompute
	}
	if enforced == "" && s.system.Security.Auth.SelectedType == "" && s.isLeftOver(selected) {
		selected = ""
	}
	chosen := cmp.Or(selected, s.switchedOn())
	if enforced != "" && chosen != "" && chosen != enforced {
		return "", fault.New(fault.NoCredential,
			fmt.Sprintf("the Gemini CLI's settings enforce the sign-in %q, but %q is chosen", enforced, chosen),
			fmt.Sprintf("set security.auth.selectedType to %q in ~/.gemini/settings.json", enforced))
	}
	return cmp.Or(chosen, enforced, s.implied()), nil
}

// isLeftOver reports whether the user's selection has no credential behind it, in which case the variables
// decide. A Google Cloud project suggests a company's sign-in, so an API key never replaces that sign-in.
func (s setup) isLeftOver(selected string) bool {
	switch selected {
	case selectedAPIKey:
		return s.get("GEMINI_API_KEY") == "" && s.switchedOn() != ""
	case selectedGoogle:
		_, signedIn := s.credential(selectedGoogle)
		return !signedIn && (s.project() == "" || s.switchedOn() != "")
	}
	return false
}

// switchedOn returns the way to sign in that a variable asks for, or "".
func (s setup) switchedOn() string {
	switch {
	case s.on("CLOUD_SHELL") || s.on("GEMINI_CLI_USE_COMPUTE_ADC"):
		return selectedCompute
	case s.on("GOOGLE_GENAI_USE_GCA"):
		return selectedGoogle
	case s.on("GOOGLE_GENAI_USE_VERTEXAI"):
		return selectedVertex
	}
	return ""
}

// implied returns the way to sign in when nothing chooses one.
func (s setup) implied() string {
	switch {
	case s.get("GOOGLE_GEMINI_BASE_URL") != "" && s.settings.Security.Auth.UseExternal:
		return selectedGateway
	case s.get("GEMINI_API_KEY") != "":
		return selectedAPIKey
	}
	return selectedGoogle
}

// credential returns the credential for one way to sign in, and whether it is complete. There is
// no fallback to another way, because the choice decides where the user's code is sent.
func (s setup) credential(authType string) (Credential, bool) {
	stored := s.signIn(authType, sourceStored, "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE", "GEMINI_FORCE_FILE_STORAGE")
	// Only the CLI can open the keychain. Where there may be a keychain, assume that it holds the selected credential.
	keychain := goos != "linux" || s.environ.Get("DBUS_SESSION_BUS_ADDRESS") != "" ||
		paths.Exists(s.environ.cliFile("gemini-credentials.json"))
	switch authType {
	case selectedAPIKey, selectedGateway:
		key := s.get("GEMINI_API_KEY")
		if key == "" && (authType == selectedAPIKey || s.get("GOOGLE_GEMINI_BASE_URL") == "") {
			return stored, keychain && authType == selectedAPIKey
		}
		return Credential{Kind: KindAPIKey, Source: s.source("GEMINI_API_KEY"), AuthType: selectedAPIKey,
			Env: []string{"GEMINI_API_KEY=" + key}, APIKey: key}, true
	case selectedVertex:
		// Application default credentials are not looked for here: on Google Cloud they are in no file.
		key := s.get("GOOGLE_API_KEY")
		vertex := Credential{Kind: KindVertex, Source: s.source("GOOGLE_API_KEY", "GOOGLE_CLOUD_PROJECT"),
			AuthType: authType, Env: s.cloudEnv("GOOGLE_API_KEY"), APIKey: key}
		return vertex, key != "" || s.project() != "" && s.get("GOOGLE_CLOUD_LOCATION") != ""
	case selectedGoogle:
		if s.on("GOOGLE_GENAI_USE_GCA") && s.get("GOOGLE_CLOUD_ACCESS_TOKEN") != "" {
			return s.signIn(authType, s.source("GOOGLE_CLOUD_ACCESS_TOKEN"),
				"GOOGLE_GENAI_USE_GCA", "GOOGLE_CLOUD_ACCESS_TOKEN"), true
		}
		return stored, paths.Exists(s.environ.cliFile("oauth_creds.json")) ||
			keychain && s.on("GEMINI_FORCE_ENCRYPTED_FILE_STORAGE")
	case selectedCompute:
		return s.signIn(authType, sourceEnvironment), true
	}
	return Credential{}, false
}

// missing explains why there is no credential for a way to sign in.
func (s setup) missing(authType string) error {
	switch {
	case authType == selectedVertex:
		return fault.New(fault.NoCredential, "Vertex AI is selected, but has no project and location, and no key",
			"set GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION, or GOOGLE_API_KEY; "+
				"or, to use GEMINI_API_KEY, unset GOOGLE_GENAI_USE_VERTEXAI and, "+SelectKeyHint)
	case s.get("GEMINI_API_KEY") != "":
		return fault.New(fault.NoCredential,
			fmt.Sprintf("the Gemini CLI is set to sign in as %q, and is not signed in", authType),
			"run `gemini` once to sign in; "+
				"or, to use GEMINI_API_KEY, unset GOOGLE_GENAI_USE_GCA and, "+SelectKeyHint)
	}
	message := "no Gemini credential: GEMINI_API_KEY is not set, and the Gemini CLI has no stored sign-in"
	if s.get("GOOGLE_API_KEY") != "" {
		message += " (it uses GOOGLE_API_KEY only with GOOGLE_GENAI_USE_VERTEXAI=true)"
	}
	return fault.New(fault.NoCredential, message, GetKeyHint+"; --demo needs no key")
}

func (s setup) project() string {
	return cmp.Or(s.get("GOOGLE_CLOUD_PROJECT"), s.get("GOOGLE_CLOUD_PROJECT_ID"))
}

// source says where the first of keys that is set comes from.
func (s setup) source(keys ...string) string {
	at := slices.IndexFunc(keys, func(key string) bool { return s.get(key) != "" })
	if at >= 0 && s.environ.exported(keys[at]) == "" {
		return sourceDotEnv
	}
	return sourceEnvironment
}

// signIn returns a sign-in whose variables are those of cloudEnv and those of the route, since a CLI with a sign-in
// calls the API itself.
func (s setup) signIn(authType, source string, keys ...string) Credential {
	env := s.cloudEnv(append(keys, routeVariables...)...)
	if proxy := transport.NetworkFrom(s.get).Proxy; proxy != "" {
		env = append(env, "HTTPS_PROXY="+proxy)
	}
	return Credential{Kind: KindSignIn, Source: source, AuthType: authType, Env: env}
}

// cloudEnv returns KEY=value for each of keys, and each variable of a Google Cloud project, that is set.
func (s setup) cloudEnv(keys ...string) []string {
	var env []string
	for _, key := range append(keys, "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID", "GOOGLE_CLOUD_LOCATION",
		"GOOGLE_CLOUD_QUOTA_PROJECT", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS") {
		value := s.get(key)
		if value == "" {
			continue
		}
		if key == "GOOGLE_APPLICATION_CREDENTIALS" || key == "NODE_EXTRA_CA_CERTS" {
			// The CLI runs in another folder.
			value, _ = filepath.Abs(value)
		}
		env = append(env, key+"="+value)
	}
	return env
}
