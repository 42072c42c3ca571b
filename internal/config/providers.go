package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// Providers are the providers other than Google that the user allows, by name.
type Providers map[string]Provider

// Provider says how to reach a provider. For a built-in one, an empty field
// stands for its usual address or variable.
type Provider struct {
	BaseURL string `json:"base_url,omitempty"`
	KeyEnv  string `json:"key_env,omitempty"` // the variable that holds the API key
	// API is "chat", "responses" or "ollama". If it is empty, the name and the address decide.
	API     string            `json:"api,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
}

// MarshalJSON leaves out each provider's headers and its address's query, which may hold secrets.
func (p Providers) MarshalJSON() ([]byte, error) {
	shown := map[string]Provider(maps.Clone(p))
	for name, provider := range p {
		provider.BaseURL, _, _ = strings.Cut(provider.BaseURL, "?")
		provider.Headers = nil
		shown[name] = provider
	}
	return json.Marshal(shown)
}

// CheckSpelling refuses a model that starts with a known provider's name but lacks the colon, as in "ollama",
// "ollama/llama3" or "ollama_chat/llama3". Such a name would be taken for one of Google's models.
func (p Providers) CheckSpelling(model string) error {
	first, rest, _ := strings.Cut(strings.TrimPrefix(model, "models/"), "/")
	name := strings.TrimSuffix(strings.ToLower(first), "_chat")
	_, builtIn := BuiltInProviders[name]
	if _, listed := p[name]; listed || builtIn || name == "azure" {
		return fault.Invalid("write "+name+":"+cmp.Or(rest, "NAME"), "%.100q needs a colon after its provider", model)
	}
	return nil
}

// BuiltInProviders are the providers that need only be named. The variable AddressEnv may replace Address.
var BuiltInProviders = map[string]struct {
	Address, AddressEnv string
	Responses           bool // it serves the Responses API
}{
	"openai":     {"https://api.openai.com/v1", "OPENAI_BASE_URL", true},
	"xai":        {"https://api.x.ai/v1", "", true},
	"openrouter": {Address: "https://openrouter.ai/api/v1"},
	"deepseek":   {Address: "https://api.deepseek.com/v1"},
	"custom":     {AddressEnv: "CUSTOM_API_URL"},
	"ollama":     {}, // provider.Find reads OLLAMA_HOST as Ollama does
}

var (
	providerName = regexp.MustCompile(`^[a-z0-9][-a-z0-9_]*$`)
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

// parseProviders reads an object, or a list of names. A listed name keeps the
// address and variable that an earlier file gave it.
func parseProviders(in input, current Providers) (Providers, error) {
	providers := Providers{}
	if bytes.HasPrefix(in.json, []byte("{")) {
		decoder := json.NewDecoder(bytes.NewReader(in.json))
		decoder.DisallowUnknownFields()
		if decoder.Decode(&providers) != nil {
			return nil, errors.New("a list of names, or an object of entries with base_url, key_env, api and headers")
		}
		return providers, providers.check()
	}
	names, err := in.items(splitNames)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		name = strings.ToLower(name)
		providers[name] = current[name]
	}
	return providers, providers.check()
}

// check quotes no address, key_env or header, since each may hold a key.
func (p Providers) check() error {
	for name, provider := range p {
		wants := ""
		switch _, builtIn := BuiltInProviders[name]; {
		case !providerName.MatchString(name):
			return mismatch(`names in lower case, such as "openai"`, name)
		case provider.BaseURL == "" && !builtIn:
			known := strings.Join(slices.Sorted(maps.Keys(BuiltInProviders)), ", ")
			return mismatch("among "+known+" and those with a base_url in your own file", name)
		case provider.BaseURL != "" && !isBaseURL(provider.BaseURL):
			wants = "a base_url that starts with https:// or http://, and has no password"
		case provider.KeyEnv != "" && !variableName.MatchString(provider.KeyEnv):
			wants = "a key_env that is a variable's name, such as LAB_KEY, and not the key itself"
		case !slices.Contains([]string{"", "chat", "responses", "ollama"}, provider.API):
			wants = "an api that is chat, responses or ollama"
		}
		for header, value := range provider.Headers {
			if !httpguts.ValidHeaderFieldName(header) || !httpguts.ValidHeaderFieldValue(value) {
				wants = "headers with valid names and values of one line"
			}
		}
		if wants != "" {
			return fmt.Errorf("given, for %q, %s", name, wants)
		}
	}
	return nil
}

func isBaseURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil
}
