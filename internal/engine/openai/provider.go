package openai

import (
	"cmp"
	"net"
	"net/url"
	"strings"
)

// A Provider is a server with OpenAI's chat API.
type Provider struct {
	Name    string
	BaseURL string // up to and with /v1
	KeyEnv  string // the variable that holds its key; "" for none
	Key     string

	keyOptional bool
}

// Find completes a provider that the user has listed. baseURL and keyEnv are what they gave, if anything.
func Find(name, baseURL, keyEnv string, getenv func(string) string) Provider {
	var usual Provider
	switch name {
	case "openai":
		usual = Provider{BaseURL: "https://api.openai.com/v1", KeyEnv: "OPENAI_API_KEY"}
	case "openrouter":
		usual = Provider{BaseURL: "https://openrouter.ai/api/v1", KeyEnv: "OPENROUTER_API_KEY"}
	case "xai":
		usual = Provider{BaseURL: "https://api.x.ai/v1", KeyEnv: "XAI_API_KEY"}
	case "deepseek":
		usual = Provider{BaseURL: "https://api.deepseek.com/v1", KeyEnv: "DEEPSEEK_API_KEY"}
	case "ollama":
		usual = Provider{BaseURL: ollamaURL(getenv("OLLAMA_HOST"))}
	case "custom":
		usual = Provider{BaseURL: strings.TrimSpace(getenv("CUSTOM_API_URL")), KeyEnv: "CUSTOM_API_KEY", keyOptional: keyEnv == ""}
	}
	p := Provider{Name: name, BaseURL: strings.TrimRight(cmp.Or(baseURL, usual.BaseURL), "/"), KeyEnv: cmp.Or(keyEnv, usual.KeyEnv), keyOptional: usual.keyOptional}
	if p.KeyEnv != "" {
		p.Key = strings.TrimSpace(getenv(p.KeyEnv))
	}
	// An MCP client leaves ${NAME} as it is when the variable is unset.
	if strings.HasPrefix(p.Key, "${") {
		p.Key = ""
	}
	return p
}

// ollamaURL reads OLLAMA_HOST as Ollama does: the scheme, the host and the port may each be left out.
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
