package cli

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/setup"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A codingAgent is a program that can be set up to use this one.
type codingAgent struct {
	autoconsult.Agent
	product string
	plan    func(setup.Options) ([]setup.Change, error)
	inspect func(project string) setup.Report
}

// agents are the values of hook --client, and of the argument of install.
var agents = map[string]codingAgent{
	"claude": {autoconsult.Claude, "Claude Code", setup.PlanClaude, setup.InspectClaude},
	"codex":  {autoconsult.Codex, "Codex", setup.PlanCodex, setup.InspectCodex},
}

type installOptions struct {
	agent codingAgent
	setup.Options
	dryRun bool
}

func newInstallCommand(a *app) *cobra.Command {
	var opts installOptions
	cmd := &cobra.Command{
		Use:   "install [claude|codex]",
		Short: "Set up Claude Code or Codex",
		Long: "Set up Claude Code, or else Codex, for this project: the server, the hooks and Claude Code's skills. " +
			"Your other settings are kept. It also prints the entry for Claude Desktop, Cursor and VS Code.",
		Example: `  gemini-consult install
  gemini-consult install codex --global --dry-run
  gemini-consult install --uninstall`,
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		ValidArgs: slices.Sorted(maps.Keys(agents)),
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.agent = agents[append(args, "claude")[0]]
			if opts.Global && a.projectRoot != "" {
				return usageError(cmd, "--global is for all projects and --project-root for one: give only one of them")
			}
			return runInstall(a, opts)
		},
	}
	cmd.Flags().BoolVar(&opts.Global, "global", false, "for all of your projects")
	cmd.Flags().BoolVar(&opts.Uninstall, "uninstall", false, "remove what install added")
	cmd.Flags().BoolVar(&opts.dryRun, "dry-run", false, "list the changes, and make none")
	return cmd
}

func runInstall(a *app, opts installOptions) (err error) {
	if opts.Project, err = a.project(); err != nil {
		return err
	}
	if !opts.Uninstall {
		if opts.Binary, err = ownPath(); err != nil {
			return err
		}
		if opts.Args, err = serverFlags(a, opts.Project); err != nil {
			return err
		}
	}
	changes, err := opts.agent.plan(opts.Options)
	if err != nil {
		return err
	}
	verb := "set up"
	switch {
	case opts.dryRun && opts.Uninstall:
		verb = "would remove"
	case opts.dryRun:
		verb = "would set up"
	case opts.Uninstall:
		verb = "removed"
	}
	for _, change := range changes {
		if !opts.dryRun {
			if err := change.Apply(); err != nil {
				return err
			}
		}
		if change.What != "" {
			fmt.Printf("%s %s: %s\n", verb, change.What, text.Plain(change.Path))
		}
	}
	return printText(afterInstall(a, opts, len(changes) > 0))
}

// afterInstall prints a note for each remaining problem, and returns the closing text.
func afterInstall(a *app, opts installOptions, changed bool) string {
	var report setup.Report
	if !opts.dryRun {
		report = opts.agent.inspect(opts.Project)
		for _, problem := range report.Problems {
			note(problem.Message + "; " + problem.Hint)
		}
		if opts.Uninstall && report.Wired {
			note("a hook is still in force here: from the plugin, your own settings, or another install")
		} else if report.Warning != "" && !opts.Uninstall {
			note(report.Warning)
		}
	}
	var words string
	switch {
	case !opts.dryRun && !opts.Uninstall && !report.Wired:
		words = "The hooks will not run here until the problems in the notes are fixed.\n"
	case !changed && opts.Uninstall:
		words = "There is nothing to remove.\n"
	case !changed:
		words = opts.agent.product + " is already set up.\n"
	case !opts.dryRun:
		words = "Restart " + opts.agent.product + " for this to take effect.\n"
	}
	if opts.Uninstall {
		return words
	}
	// doctor reports any error in the settings.
	settings := a.open(openOptions{quiet: true}).settings
	notice := autoconsult.Notice(opts.agent.Agent, settings) + "\n" +
		"`gemini-consult toggle off` turns that off, and `gemini-consult doctor` checks the set-up."
	if a.demo {
		notice = "This is a demo: every answer is scripted, and nothing goes to Google. " +
			"Run install again without --demo to end it."
	}
	notice = hanging("", notice, terminalWidth(os.Stdout))
	// The entries for other clients are not wrapped, so that they can be copied.
	if opts.agent.Name == autoconsult.Claude.Name {
		notice += "\n" + setup.OtherClients(opts.Binary, opts.Project) + "\n"
	}
	return strings.TrimSpace(notice+"\n"+words) + "\n"
}

// serverFlags passes on the global flags that were given.
func serverFlags(a *app, project string) (flags []string, _ error) {
	if a.projectRoot != "" {
		flags = append(flags, "--project-root", project)
	}
	if a.configFile != "" {
		file, err := filepath.Abs(a.configFile)
		if err == nil {
			_, err = os.Stat(file)
		}
		if err != nil {
			return nil, fault.Invalid("pass an existing file to --config", "%v", err)
		}
		flags = append(flags, "--config", file)
	}
	if a.demo {
		flags = append(flags, "--demo")
	}
	return flags, nil
}

// ownPath prefers the path that we were started by: a package manager's link
// outlives the versioned file behind it.
func ownPath() (string, error) {
	path, err := exec.LookPath(os.Args[0])
	if err != nil {
		path, err = os.Executable()
	}
	if err != nil {
		return "", err
	}
	if strings.Contains(path, string(filepath.Separator)+"go-build") {
		return "", fault.New(fault.BadSettings, "`go run` keeps its binary only for a while, so it cannot be installed",
			"run `go install .`, then `gemini-consult install`")
	}
	return filepath.Abs(path)
}
