package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/autoconsult"
	"github.com/geminiconsult/gemini-consult/internal/claudecode"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

type installOptions struct {
	claudecode.Options
	dryRun bool
}

func newInstallCommand(a *app) *cobra.Command {
	var opts installOptions
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Set Claude Code up: the server, the hooks and the skills",
		Long: "Set Claude Code up for this project: the server, the hooks and the skills. Your other settings are kept.\n" +
			"It also prints the entry for Claude Desktop, Cursor, VS Code and Codex.",
		Example: `  gemini-consult install
  gemini-consult install --global --dry-run
  gemini-consult install --uninstall`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if opts.Global && a.projectRoot != "" {
				return usageError(cmd, "--global is for all projects, and --project-root for one: give only one of them")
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
	opts.Getenv = os.Getenv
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
	changes, err := claudecode.Plan(opts.Options)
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
			fmt.Fprintf(a.stdout, "%s %s: %s\n", verb, change.What, text.Plain(change.Path))
		}
	}
	return a.printText(afterInstall(a, opts, len(changes) > 0))
}

// afterInstall notes what is still amiss, and returns the closing words.
func afterInstall(a *app, opts installOptions, changed bool) string {
	var report claudecode.Report
	if !opts.dryRun {
		report = claudecode.Inspect(opts.Project, os.Getenv)
		for _, problem := range report.Problems {
			a.notes(problem.Message + "; " + problem.Hint)
		}
		if opts.Uninstall && report.Wired {
			a.notes("a hook is still in force here: from the plugin, your own settings, or an install with or without --global")
		}
	}
	var words string
	switch {
	case !opts.dryRun && !opts.Uninstall && !report.Wired:
		words = "The hooks will not run here until what the notes name is mended.\n"
	case !changed && opts.Uninstall:
		words = "There is nothing to remove.\n"
	case !changed:
		words = "Claude Code is already set up.\n"
	case !opts.dryRun:
		words = "Restart Claude Code for this to take effect.\n"
	}
	if opts.Uninstall {
		return words
	}
	_, settings, _ := a.load(config.Sources{}) // doctor reports a fault in them
	notice := autoconsult.Notice(settings) + "\n" +
		"/gemini-consult-toggle turns that off, and `gemini-consult doctor` checks the set-up."
	if a.demo {
		notice = "This is a demo: every answer is scripted, and nothing goes to Google. Run install again without --demo to end it."
	}
	return words + "\n" + notice + "\n\n" + claudecode.OtherClients(opts.Binary, opts.Project, os.Environ())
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
		return "", &fault.Error{Kind: fault.BadSettings, Message: "`go run` keeps its binary only for a while, so Claude Code cannot be pointed at it",
			Hint: "run `go install .`, then `gemini-consult install`"}
	}
	return filepath.Abs(path)
}
