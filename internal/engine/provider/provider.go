package provider

import (
	"cmp"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// A Provider is an entry of the providers setting, with its defaults filled in and its key read.
type Provider struct {
	config.Provider

	Name, Key   string
	keyOptional bool
}

// responsesAddress matches the addresses that serve the Responses API, whatever the user has named the entry.
// Azure's older addresses, which name a deployment, are an exception that Find makes.
var responsesAddress = regexp.MustCompile(`(api\.openai\.com|api\.x\.ai|\.azure\.com)/|api-version=`)

// Find completes an entry that the user has listed. What the entry says wins over the environment.
func Find(name string, entry config.Provider, getenv func(string) string) Provider {
	variable := func(name string) string { return gemini.ValueOf(getenv(name)) }
	p := Provider{Provider: entry, Name: name, keyOptional: name == "custom" && entry.KeyEnv == ""}
	usual, builtIn := config.BuiltInProviders[name]
	if usual.AddressEnv != "" {
		p.BaseURL = cmp.Or(p.BaseURL, variable(usual.AddressEnv))
	}
	if builtIn && name != "ollama" {
		p.BaseURL, p.KeyEnv = cmp.Or(p.BaseURL, usual.Address), cmp.Or(p.KeyEnv, strings.ToUpper(name)+"_API_KEY")
	}
	p.Key = variable(p.KeyEnv)
	switch {
	case name == "ollama", p.API == "ollama":
		p.BaseURL, p.API = ollamaURL(cmp.Or(p.BaseURL, variable("OLLAMA_HOST"))), cmp.Or(p.API, "ollama")
	case strings.Contains(p.BaseURL, "/deployments/"):
	case usual.Responses, name == "azure", responsesAddress.MatchString(p.BaseURL):
		p.API = cmp.Or(p.API, "responses")
	}
	return p
}

// publicHeaders are the headers whose values are known to be no secret.
var publicHeaders = []string{"accept", "content-type", "user-agent", "http-referer", "x-title"}

// Secrets returns what must never be shown or sent to a model: the key, the value of each header, also without a
// scheme such as "Bearer", the address's password, and the values in its query other than Azure's api-version.
func (p Provider) Secrets() []string {
	secrets := []string{p.Key}
	for name, value := range p.Headers {
		if !slices.Contains(publicHeaders, strings.ToLower(name)) {
			_, credential, _ := strings.Cut(value, " ")
			secrets = append(secrets, value, credential)
		}
	}
	address, err := url.Parse(p.BaseURL)
	if err != nil {
		// No request is made to such an address.
		return secrets
	}
	password, _ := address.User.Password()
	query := address.Query()
	query.Del("api-version")
	for _, values := range query {
		secrets = append(secrets, values...)
	}
	return append(secrets, password)
}

// ollamaURL reads OLLAMA_HOST as Ollama does: the scheme, the host and the port may each be left out.
// The result ends in /v1, like every other provider's address.
func ollamaURL(host string) string {
	host = strings.Trim(host, " \"'")
	hasScheme := strings.Contains(host, "://")
	if !hasScheme {
		host = "http://" + host
	}
	address, err := url.Parse(host)
	if err != nil {
		return host
	}
	name, port := address.Hostname(), address.Port()
	if name == "" || net.ParseIP(name).IsUnspecified() {
		name = "127.0.0.1"
	}
	if !hasScheme {
		port = cmp.Or(port, "11434")
	}
	address.Host = strings.TrimSuffix(net.JoinHostPort(name, port), ":")
	address.Path = strings.TrimSuffix(strings.TrimRight(address.Path, "/"), "/v1") + "/v1"
	return address.String()
}
