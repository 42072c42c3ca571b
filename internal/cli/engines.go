package cli

import (
	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminiapi"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminicli"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// addEngines gives options the engines that the settings choose.
func (b *bridge) addEngines(options *consult.Options, client *gemini.Client) {
	options.Engine = geminicli.New(geminicli.Options{Command: b.settings.CLICommand.Value, Client: client, OneShot: options.OneShot, Log: b.log})
	options.Direct = geminiapi.Engine{Client: client}
}

// providerKeys returns the keys of the providers that the user has listed.
func providerKeys(config.Settings) []string { return nil }
