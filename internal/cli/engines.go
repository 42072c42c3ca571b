package cli

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminiapi"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminicli"
	"github.com/geminiconsult/gemini-consult/internal/engine/provider"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// addEngines gives options the engines that the settings choose. It returns them by provider, where Google is "".
func addEngines(options *consult.Options, settings config.Settings, client *gemini.Client) map[string]llm.Engine {
	api := geminiapi.Engine{Client: client}
	options.Providers = map[string]llm.Engine{}
	for _, p := range providers(settings) {
		client.Environ = withoutKey(client.Environ, p.KeyEnv)
		options.Providers[p.Name] = provider.New(p, transport.NetworkFrom(os.Getenv), client.StateDir)
		if options.Demo { // A demo reaches no provider.
			options.Providers[p.Name] = api
		}
	}

	options.Engine, options.Direct = api, api
	switch engine, command := settings.Engine.Value, settings.CLICommand.Value; {
	case engine == "api":
	case engine == "auto" && command == "gemini" && onlyAPIWorks(client):
		api.Reason = "The Gemini CLI is not installed, so the API is called directly."
		options.Engine = api
	default:
		options.Engine = geminicli.New(geminicli.Options{
			Command: command, Client: client, OneShot: options.OneShot, Log: options.Log,
		})
	}
	engines := maps.Clone(options.Providers)
	engines[""] = options.Engine
	return engines
}

// onlyAPIWorks reports whether no Gemini CLI is installed and the credential works without one. It is false for a
// Gemini CLI that is installed but broken, so that the user hears of that.
func onlyAPIWorks(client *gemini.Client) bool {
	if _, err := geminicli.Locate("", client.Environ.Get); !fault.Is(err, fault.CLINotFound) {
		return false
	}
	connection, _ := client.Connect() // the engine reports a fault in the route
	return connection.Direct()
}

// withoutKey removes the variable that holds a provider's key, so that the Gemini CLI never sees it. Google's own
// variables stay, because the Gemini engines read their key from them.
func withoutKey(environ gemini.Environ, name string) gemini.Environ {
	if name == "" || name == "GEMINI_API_KEY" || name == "GOOGLE_API_KEY" {
		return environ
	}
	return slices.DeleteFunc(environ, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// providers returns the providers that the user has listed.
func providers(settings config.Settings) (listed []provider.Provider) {
	for name, given := range settings.Providers.Value {
		listed = append(listed, provider.Find(name, given, os.Getenv))
	}
	return listed
}
