package cli

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/httpmode"
	"github.com/geminiconsult/gemini-consult/internal/container"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/mcpserver"
)

const additional = "ADDITIONAL COMMANDS"

type serveOptions struct {
	http, claudeHook, portGiven bool
	port                        int
	host                        string
}

func newRootCommand(a *app) *cobra.Command {
	var opts serveOptions
	cmd := &cobra.Command{
		Use: "gemini-consult [COMMAND]",
		Long: "A second opinion from Gemini, for Claude Code, a terminal, curl and CI.\n\n" +
			"With no command it is an MCP server on stdio, or with --port or --http an HTTP server.",
		Example: `  gemini-consult auth
  gemini-consult ask "Is a mutex enough here?" -f cache.go
  gemini-consult install
  gemini-consult --project-root . --port 8006`,
		Version:       a.version,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.portGiven = cmd.Flags().Changed("port")
			opts.http = opts.http || opts.portGiven
			switch {
			case opts.port < 0 || opts.port > 65535:
				return usageError(cmd, "--port %d is not between 0 and 65535", opts.port)
			case opts.host != "" && !opts.http:
				return usageError(cmd, "--host needs --http or --port")
			}
			return serve(cmd.Context(), a, opts)
		},
	}
	global := cmd.PersistentFlags()
	global.StringVar(&a.projectRoot, "project-root", "",
		"the project's `folder` (default: the top of the current git repository)")
	global.StringVar(&a.configFile, "config", "", "a further settings `file`")
	global.BoolVar(&a.demo, "demo", false, "get scripted answers, with no key; nothing is stored or posted")
	cmd.Flags().BoolVar(&opts.http, "http", false, "serve HTTP")
	cmd.Flags().IntVar(&opts.port, "port", 0, "serve HTTP on this `port` (default: the port setting, or 8006)")
	cmd.Flags().StringVar(&opts.host, "host", "",
		"the `address` to serve HTTP on (default: 127.0.0.1; others need GEMINI_AUTH_SECRET_KEY)")
	cmd.Flags().BoolVar(&opts.claudeHook, "claude-hook", false, "also serve Claude Code's hooks")
	cobra.EnableCommandSorting = false
	addGroup(cmd, "CORE COMMANDS", newAskCommand(a), newReviewCommand(a), newChatCommand(a), newInstallCommand(a))
	addGroup(cmd, "SET-UP COMMANDS", newAuthCommand(a), newConfigCommand(a), newStatusCommand(a),
		newDoctorCommand(a), newToggleCommand(a))
	addGroup(cmd, additional, newUsageCommand(a), newHistoryCommand(a), newImageCommand(a),
		newTokenCommand(a), newDetectCommand(a), newHookCommand(a))
	cmd.SetCompletionCommandGroupID(additional)
	cmd.SetHelpFunc(printHelp)
	return cmd
}

func serve(ctx context.Context, a *app, opts serveOptions) error {
	b := a.open(openOptions{server: true, http: opts.http})
	defer b.Close()
	_, noCredential := gemini.FindCredential(os.Getenv)
	canAsk := noCredential == nil || a.demo || len(b.settings.Providers.Value) > 0
	refusal := container.Check(b.settings.ContainerPolicy.Value, container.Detect(os.Getenv), canAsk)
	if refusal != nil && !a.demo && !opts.claudeHook {
		return refusal
	}
	if b.workspace.Fault == nil {
		b.workspace.Fault = refusal // A server that Claude Code's hooks rely on stays up, and reports the refusal.
	}
	options := mcpserver.Options{Reporter: b.reporter, Settings: b.settings, HTTP: opts.http}
	if opts.claudeHook {
		runner, err := a.newRunner(b, agents["claude"].Agent, !opts.http)
		if err != nil {
			return err
		}
		defer runner.Close()
		options.Hook = runner.Handle
	}
	server := mcpserver.New(options)
	if failure := server.Health(); failure != nil {
		a.notes(failure.Message + "; " + failure.Hint)
	}
	if opts.http {
		return serveHTTP(ctx, a, b, server, opts)
	}
	if isTerminal(a.stdin) {
		a.notes("waiting for an MCP client on stdin; to ask a question, run `gemini-consult ask`")
	}
	if b.settings.Prewarm.Value {
		b.prewarm(ctx)
	}
	return server.ServeStdio(ctx, a.stdin, a.stdout, slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn))
}

func serveHTTP(ctx context.Context, a *app, b *backend, server *mcpserver.Server, opts serveOptions) error {
	port, secret := b.settings.Port.Value, b.settings.AuthSecretKey.Value
	if opts.portGiven {
		port = opts.port
	}
	listener, err := httpmode.Listen(cmp.Or(opts.host, b.settings.Host.Value), port, secret)
	if err != nil {
		return err
	}
	fmt.Fprintf(a.stderr, "listening on http://%s\n", listener.Addr())
	b.prewarm(ctx)
	return httpmode.Serve(ctx, listener, server, httpmode.Options{Secret: secret, Version: a.version})
}
