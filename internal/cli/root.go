package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/httpmode"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/container"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/mcpserver"
)

const additional = "ADDITIONAL COMMANDS"

// serveCommand holds the flags of the root command, which runs the server.
type serveCommand struct {
	*app
	http, claudeHook bool
	port             uint16
	host             string
}

func newRootCommand(a *app) *cobra.Command {
	s := &serveCommand{app: a}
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
		RunE:          s.run,
	}
	global := cmd.PersistentFlags()
	global.StringVar(&a.projectRoot, "project-root", "",
		"the project's `folder` (default: the top of the current git repository)")
	global.StringVar(&a.configFile, "config", "", "a further settings `file`")
	global.BoolVar(&a.demo, "demo", false, "get scripted answers, with no key; nothing is stored or posted")
	cmd.Flags().BoolVar(&s.http, "http", false, "serve HTTP")
	cmd.Flags().Uint16Var(&s.port, "port", 0, "serve HTTP on this `port` (default: the port setting, or 8006)")
	cmd.Flags().StringVar(&s.host, "host", "",
		"the `address` to serve HTTP on (default: 127.0.0.1; others need GEMINI_AUTH_SECRET_KEY)")
	cmd.Flags().BoolVar(&s.claudeHook, "claude-hook", false, "also serve Claude Code's hooks")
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

func (s *serveCommand) run(cmd *cobra.Command, _ []string) error {
	ctx, portGiven := cmd.Context(), cmd.Flags().Changed("port")
	s.http = s.http || portGiven
	if s.host != "" && !s.http {
		return usageError(cmd, "--host needs --http or --port")
	}
	b := s.open(openOptions{server: true, http: s.http})
	_, noCredential := gemini.FindRoute(os.Environ())
	canAsk := noCredential == nil || s.demo || len(b.settings.Providers.Value) > 0
	refusal := container.Check(b.settings.ContainerPolicy.Value, container.Detect(), canAsk)
	if refusal != nil && !s.demo && !s.claudeHook {
		return refusal
	}
	// A server that Claude Code's hooks rely on stays up, and reports the refusal.
	if b.Workspace.Fault == nil {
		b.Workspace.Fault = refusal
	}
	options := mcpserver.Options{Reporter: b.Reporter, Settings: b.settings, HTTP: s.http}
	if s.claudeHook {
		runner, err := b.newRunner(autoconsult.Claude, !s.http)
		if err != nil {
			return err
		}
		defer runner.Close()
		options.Hook = runner.Handle
	}
	server := mcpserver.New(options)
	if failure := server.Health(); failure != nil {
		note(failure.Message + "; " + failure.Hint)
	}
	if s.http {
		if !portGiven {
			s.port = uint16(b.settings.Port.Value)
		}
		secret := b.settings.AuthSecretKey.Value
		listener, err := httpmode.Listen(cmp.Or(s.host, b.settings.Host.Value), int(s.port), secret)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "listening on http://%s\n", listener.Addr())
		b.prewarm(ctx)
		return listener.Serve(ctx, server, s.version)
	}
	if isTerminal(os.Stdin) {
		note("waiting for an MCP client on stdin; to ask a question, run `gemini-consult ask`")
	}
	if b.settings.Prewarm.Value {
		b.prewarm(ctx)
	}
	return server.ServeStdio(ctx, os.Stdin, os.Stdout, slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn))
}
