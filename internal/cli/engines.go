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

// addEngines gives options the engines that the settings choose.
func (b *backend) addEngines(options *consult.Options, client *gemini.Client) {
	api := geminiapi.Engine{Client: client}
	options.Providers = map[string]llm.Engine{}
	for _, p := range providers(b.settings) {
		client.Environ = withoutKey(client.Environ, p.KeyEnv)
		options.Providers[p.Name] = provider.New(p, transport.NetworkFrom(os.Getenv), client.StateDir)
		if b.standin != nil { // a demo reaches no provider
			options.Providers[p.Name] = api
		}
	}

	options.Engine, options.Direct = api, api
	switch engine, command := b.settings.Engine.Value, b.settings.CLICommand.Value; {
	case engine == "api":
	case engine == "auto" && command == "gemini" && onlyAPIWorks(client):
		api.Reason = "The Gemini CLI is not installed, so the API is called directly."
		options.Engine = api
	default:
		options.Engine = geminicli.New(geminicli.Options{
			Command: command, Client: client, OneShot: options.OneShot, Log: b.log,
		})
	}
	b.engines = maps.Clone(options.Providers)
	b.engines[""] = options.Engine
}

// onlyAPIWorks is false for a CLI that is there but broken, which the user should hear of.
func onlyAPIWorks(client *gemini.Client) bool {
	if _, err := geminicli.Locate("", client.Environ.Get); !fault.Is(err, fault.CLINotFound) {
		return false
	}
	connection, _ := client.Connect() // the engine reports a fault in the route
	return connection.Direct()
}

// withoutKey keeps a provider's key from the CLI.
// Google's own variables are Gemini's key too, and never reach it anyway.
func withoutKey(environ gemini.Environ, name string) gemini.Environ {
	if name == "" || name == "GEMINI_API_KEY" || name == "GOOGLE_API_KEY" {
		return environ
	}
	return slices.DeleteFunc(environ, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// providers returns those that the user has listed.
func providers(settings config.Settings) (listed []provider.Provider) {
	for name, given := range settings.Providers.Value {
		listed = append(listed, provider.Find(name, given, os.Getenv))
	}
	return listed
}
