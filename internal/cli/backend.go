package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/httpmode"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/container"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/status"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// openOptions are what differs between the commands that need a backend.
type openOptions struct {
	server, http bool
	// staysUp keeps a server running in a container that it would leave.
	staysUp bool
	// quiet prints no remarks on the settings.
	quiet bool
	// sources may replace the project's settings file. Its other fields are filled in.
	sources config.Sources
}

// A backend is the process's one Service, and what it was made from.
type backend struct {
	*consult.Service
	root      string
	settings  config.Settings
	workspace *workspace.Workspace
	engines   map[string]llm.Engine // by provider; Google is ""
	log       *slog.Logger
	redactor  *redact.Redactor
	version   string
	standin   *standin.Server
	environ   gemini.Environ // of the Gemini engines
}

// startDir is the folder that the user started in, themselves or through Claude Code.
func startDir() string {
	dir, _ := filepath.Abs(os.Getenv("CLAUDE_PROJECT_DIR"))
	return dir
}

// project finds the project's root, with symlinks resolved.
func (a *app) project() (string, error) {
	dir, err := filepath.Abs(cmp.Or(a.projectRoot, startDir()))
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if info, statErr := os.Stat(dir); err == nil && statErr == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a folder", dir)
	}
	if err != nil {
		return "", fault.New(fault.BadSettings, "cannot use the project's folder: "+err.Error(),
			"pass an existing folder to --project-root")
	}
	if top, ok := git.TopLevel(dir); ok && a.projectRoot == "" {
		return top, nil
	}
	return dir, nil
}

// load reads the project's settings. Even with an error, they are usable.
func (a *app) load(sources config.Sources) (root string, _ config.Settings, _ error) {
	root, rootErr := a.project()
	sources.ProjectRoot, sources.File = root, a.configFile
	settings, err := config.Load(sources)
	return root, settings, cmp.Or(rootErr, err)
}

// open builds the backend, and starts no CLI. The caller closes it.
func (a *app) open(opts openOptions) (*backend, error) {
	b := &backend{version: a.version}
	w := &workspace.Workspace{Named: a.projectRoot != "", StartDir: paths.Real(startDir()), Remote: opts.http}
	b.root, b.settings, w.Fault = a.load(opts.sources)
	b.workspace, w.Project, w.Sources = w, b.root, opts.sources
	w.Sources.ProjectRoot, w.Sources.File = b.root, a.configFile
	if !opts.quiet {
		a.notes(b.settings.Remarks...)
	}
	credential, noCredential := gemini.FindCredential(os.Getenv)
	if opts.server {
		canAsk := noCredential == nil || a.demo || len(b.settings.Providers.Value) > 0
		err := container.Check(b.settings.ContainerPolicy.Value, container.Detect(os.Getenv), canAsk)
		if err != nil && !opts.staysUp {
			return nil, err
		}
		w.Fault = cmp.Or(w.Fault, err)
	}
	secrets := knownSecrets(credential, b.settings)
	fileSecrets := func() []string { return gemini.FileSecrets(os.Getenv) }
	b.redactor = redact.New(secrets...).Following(fileSecrets)
	b.log = newLogger(a.stderr, b.redactor, b.settings.DebugMode.Value)
	slog.SetDefault(b.log) // so that what libraries log is redacted too
	client := &gemini.Client{Environ: os.Environ(), StateDir: b.settings.StateDir.Value}
	options := consult.Options{
		Workspace: w, Store: history.New(b.settings.StateDir.Value, b.root), Redactor: b.redactor, Log: b.log,
		OneShot: !opts.server, Demo: a.demo,
	}
	if opts.http && a.projectRoot == "" && b.settings.AuthSecretKey.Value == "" {
		w.Project = "" // any local program may call, and nobody chose to share this folder
	}
	if opts.http && b.settings.AuthSecretKey.Value == "" && !httpmode.KnowsCallers() {
		w.Project, options.Store = "", history.InMemory()
		a.notes("this system does not tell which user is calling, so no files are read and no history is stored; " +
			"set GEMINI_AUTH_SECRET_KEY to have both")
	}
	if a.demo {
		var err error
		if b.standin, err = standin.Start(standin.Demo); err != nil {
			return nil, err
		}
		client.Environ, client.StateDir = standinEnviron(b.standin), ""
	}
	if a.demo || b.settings.StateDir.Value == "" {
		options.Store = history.InMemory()
	}
	if options.Store.Path() != "" {
		w.StateDir = b.settings.StateDir.Value
	}
	b.addEngines(&options, client)
	b.Service, b.environ = consult.New(options), client.Environ
	return b, nil
}

// Close stops whatever the backend started.
func (b *backend) Close() {
	b.Service.Close()
	if b.standin != nil {
		_ = b.standin.Close()
	}
}

// standinEnviron points the CLI at api, and keeps the user's credential from it.
func standinEnviron(api *standin.Server) gemini.Environ {
	return gemini.Environ(os.Environ()).WithKey("stand-in", api.URL)
}

func (b *backend) reporter() status.Reporter {
	return status.Reporter{
		Service: b.Service, Workspace: b.workspace, Engines: b.engines, Version: b.version, Demo: b.standin != nil,
		Environ: b.environ,
	}
}

// prewarm starts the engine for the usual question.
func (b *backend) prewarm(ctx context.Context) {
	if policy, err := b.workspace.Policy(ctx, workspace.Where{}); err == nil {
		b.Prewarm(policy, "", "")
	}
}

// newLogger passes every value, and the message, through the redactor.
func newLogger(stderr io.Writer, redactor *redact.Redactor, debug bool) *slog.Logger {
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
	return slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level, ReplaceAttr: clean}))
}

// knownSecrets are redacted wherever they appear, whatever they look like.
func knownSecrets(credential gemini.Credential, settings config.Settings) []string {
	secrets := []string{credential.APIKey, settings.AuthSecretKey.Value}
	for _, name := range []string{"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN",
		"GITHUB_TOKEN", "GH_TOKEN", "GITEA_TOKEN",
		"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"} {
		secrets = append(secrets, os.Getenv(name))
	}
	for _, provider := range providers(settings) {
		secrets = append(secrets, provider.Secrets()...)
	}
	return secrets
}

// withStore runs a command that works only on the store.
func (a *app) withStore(run func(*backend) error) error {
	b, err := a.open(openOptions{})
	if err != nil {
		return err
	}
	defer b.Close()
	if b.workspace.Fault != nil {
		return b.workspace.Fault // The settings that failed may be those that say where the store is.
	}
	defer func() { a.notes(b.Store().Notices()...) }()
	return run(b)
}
