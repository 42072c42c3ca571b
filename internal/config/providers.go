package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Providers are the providers other than Google that the user allows, by name.
type Providers map[string]Provider

// Provider says how to reach a provider. For a built-in one, an empty field
// stands for its usual address or variable.
type Provider struct {
	BaseURL string `json:"base_url,omitempty"`
	KeyEnv  string `json:"key_env,omitempty"` // the variable that holds the API key
}

var (
	builtInProviders = []string{"openai", "openrouter", "xai", "deepseek", "ollama", "custom"}

	providerName = regexp.MustCompile(`^[a-z0-9][-a-z0-9_]*$`)
	variableName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

// parseProviders reads an object, or a list of names. A listed name keeps the
// address and variable that an earlier file gave it.
func parseProviders(in input, current Providers) (Providers, error) {
	providers := Providers{}
	if in.object != nil {
		decoder := json.NewDecoder(bytes.NewReader(in.object))
		decoder.DisallowUnknownFields()
		if decoder.Decode(&providers) != nil {
			return nil, errors.New(`a list of names, or an object such as {"lab": {"base_url": "https://lab.example/v1", "key_env": "LAB_KEY"}}`)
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

// check quotes no address and no key_env, since either may hold a key by mistake.
func (p Providers) check() error {
	for name, provider := range p {
		switch {
		case !providerName.MatchString(name):
			return mismatch(`names in lower case, such as "openai"`, name)
		case provider.BaseURL == "" && !slices.Contains(builtInProviders, name):
			return mismatch("among "+strings.Join(builtInProviders, ", ")+" and those with a base_url in your own file", name)
		case provider.BaseURL != "" && !isBaseURL(provider.BaseURL):
			return fmt.Errorf("given a base_url for %q that starts with https:// or http://, and has no password or query", name)
		case provider.KeyEnv != "" && !variableName.MatchString(provider.KeyEnv):
			return fmt.Errorf("given a key_env for %q that is a variable's name, such as LAB_KEY, and not the key itself", name)
		}
	}
	return nil
}

func isBaseURL(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && u.Host != "" && u.User == nil && u.RawQuery == ""
}
