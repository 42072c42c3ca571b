package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/httpmode"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminiapi"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminicli"
	"github.com/geminiconsult/gemini-consult/internal/engine/provider"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/transport"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// openOptions are what differs between the commands that need a backend.
type openOptions struct {
	server, http bool
	// quiet prints no remarks on the settings.
	quiet bool
	// sources may replace the project's settings file. open fills in its other fields.
	sources config.Sources
}

// A backend is the process's one Service with its workspace and engines, and the settings that they were made from.
type backend struct {
	status.Reporter
	settings config.Settings
}

// startDir is the folder that the user started in, themselves or through Claude Code.
func startDir() string {
	dir, _ := filepath.Abs(os.Getenv("CLAUDE_PROJECT_DIR"))
	return dir
}

// project finds the project's root, with symlinks resolved.
func (a *app) project() (string, error) {
	given := cmp.Or(a.projectRoot, startDir())
	dir := paths.Real(given)
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fault.New(fault.BadSettings, fmt.Sprintf("the project %q is not a folder that can be read", given),
			"pass an existing folder to --project-root")
	}
	if top, ok := git.TopLevel(dir); ok && a.projectRoot == "" {
		return top, nil
	}
	return dir, nil
}

// open builds the backend, which is closed when the command ends. It starts no Gemini CLI and writes no file. It cannot
// fail: an error in the project or the settings is kept as Workspace.Fault, so that a server stays up and reports it
// in each request.
func (a *app) open(opts openOptions) *backend {
	root, rootErr := a.project()
	opts.sources.ProjectRoot, opts.sources.File = root, a.configFile
	settings, err := config.Load(opts.sources)
	w := &workspace.Workspace{
		Project: root, Named: a.projectRoot != "", StartDir: paths.Real(startDir()), Remote: opts.http,
		Sources: opts.sources, Fault: errors.Join(rootErr, err),
	}
	if !opts.quiet {
		note(settings.Remarks...)
	}
	redactor := newRedactor(settings)
	// The logger is the default one, so that what libraries log is redacted too.
	slog.SetDefault(newLogger(redactor, settings.DebugMode.Value))

	client := &gemini.Client{Environ: os.Environ(), StateDir: settings.StateDir.Value}
	if a.demo {
		client = &gemini.Client{Environ: standinEnviron(a.demoAPI)}
	}
	w.StateDir = client.StateDir
	if opts.http && settings.AuthSecretKey.Value == "" {
		if !w.Named {
			// Any local program may call, and nobody chose to share this folder.
			w.Project = ""
		}
		if !httpmode.KnowsCallers() {
			w.Project, w.StateDir = "", ""
			note("this system does not tell which user is calling, so no files are read and no history is stored; " +
				"set GEMINI_AUTH_SECRET_KEY to have both")
		}
	}
	options := consult.Options{
		Workspace: w, Store: history.InMemory(), Redactor: redactor,
		OneShot: !opts.server, Demo: a.demo,
	}
	if w.StateDir != "" {
		options.Store = history.New(w.StateDir, root)
	}
	addEngines(&options, settings, client)
	service := consult.New(options)
	cobra.OnFinalize(service.Close)
	return &backend{status.Reporter{
		Service: service, Workspace: w, Engines: options.Engines,
		Version: a.version, Demo: a.demo, Environ: client.Environ,
	}, settings}
}

// withStore returns a command's RunE, which calls action with the store open. It is for commands that only read or
// change what is stored.
func (a *app) withStore(action func(*cobra.Command, *backend, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if a.demo {
			return usageError(cmd, "--demo stores nothing, so it does not go with this command")
		}
		b := a.open(openOptions{})
		if b.Workspace.Fault != nil {
			// The settings that failed may be those that say where the store is.
			return b.Workspace.Fault
		}
		defer func() { note(b.Store().Notices()...) }()
		return action(cmd, b, args)
	}
}

// standinEnviron points the engines at api, and withholds the user's credential.
func standinEnviron(api *standin.Server) gemini.Environ {
	return gemini.Environ(os.Environ()).WithKey("stand-in", api.URL)
}

// prewarm starts the engine for the default model and mode.
func (b *backend) prewarm(ctx context.Context) {
	if policy, err := b.Workspace.Policy(ctx, workspace.Where{}); err == nil {
		b.Prewarm(policy)
	}
}

// newLogger passes every value, and the message, through the redactor.
func newLogger(redactor *redact.Redactor, debug bool) *slog.Logger {
	level := slog.LevelWarn
	if debug {
		level = slog.LevelDebug
	}
	clean := func(_ []string, attr slog.Attr) slog.Attr {
		if redacted, found := redactor.Redact(attr.Value.String()); len(found) > 0 {
			attr.Value = slog.StringValue(redacted)
		}
		return attr
	}
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level, ReplaceAttr: clean}))
}

// newRedactor returns a redactor that also knows the user's own credentials, whatever they look like.
func newRedactor(settings config.Settings) *redact.Redactor {
	credential, _ := gemini.FindRoute(os.Environ()) // The engine reports a missing credential.
	secrets := []string{credential.APIKey, settings.AuthSecretKey.Value}
	for _, name := range []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN",
		"GITHUB_TOKEN", "GH_TOKEN", "GITEA_TOKEN",
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"} {
		secrets = append(secrets, os.Getenv(name))
	}
	for _, provider := range providers(settings) {
		secrets = append(secrets, provider.Secrets()...)
	}
	return redact.New(secrets...).Following(func() []string { return gemini.FileSecrets(os.Environ()) })
}

// addEngines gives options the engines that the settings choose.
func addEngines(options *consult.Options, settings config.Settings, client *gemini.Client) {
	api := geminiapi.Engine{Client: client}
	options.Engines, options.Direct = map[string]llm.Engine{"": api}, api
	for _, p := range providers(settings) {
		client.Environ = withoutKey(client.Environ, p.KeyEnv)
		options.Engines[p.Name] = provider.New(p, networkFor(p), client.StateDir)
		// A demo reaches no provider.
		if options.Demo {
			options.Engines[p.Name] = api
		}
	}

	switch engine, command := settings.Engine.Value, settings.CLICommand.Value; {
	case engine == "api":
	case engine == "auto" && command == "gemini" && onlyAPIWorks(client):
		api.Reason = "The Gemini CLI is not installed, so the API is called directly."
		options.Engines[""] = api
	default:
		options.Engines[""] = geminicli.New(geminicli.Options{
			Command: command, Client: client, OneShot: options.OneShot,
		})
	}
}

// networkFor returns a provider's proxy and certificate settings. An http:// address ignores HTTPS_PROXY, so that the
// proxy does not see unencrypted requests.
func networkFor(p provider.Provider) transport.Network {
	return transport.NetworkFrom(func(name string) string {
		if strings.EqualFold(name, "HTTPS_PROXY") && strings.HasPrefix(strings.ToLower(p.BaseURL), "http:") {
			return ""
		}
		return gemini.ValueOf(os.Getenv(name))
	})
}

// onlyAPIWorks reports whether no Gemini CLI is installed and the credential works without one. It is false for a
// Gemini CLI that is installed but broken, so that the user hears of that.
func onlyAPIWorks(client *gemini.Client) bool {
	if _, err := geminicli.Locate("", client.Environ.Get); !fault.Is(err, fault.CLINotFound) {
		return false
	}
	connection, _ := client.Connect() // The engine reports any error in the route.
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
