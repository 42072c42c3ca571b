package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/internal/config"
)

func newConfigCommand(a *app) *cobra.Command {
	subcommand := func(use, short string, run func(args []string) error) *cobra.Command {
		cmd := &cobra.Command{
			Use: use, Short: short, Args: cobra.ExactArgs(strings.Count(use, " ")), ValidArgs: config.Keys(),
			RunE: func(cmd *cobra.Command, args []string) error {
				if a.demo || a.configFile != "" {
					return usageError(cmd, "config works on your own file, so it takes neither --config nor --demo")
				}
				err := run(args)
				if err == nil && len(args) > 0 {
					a.noteOverride(args[0])
				}
				return err
			},
		}
		cmd.Flags().SetInterspersed(false) // A value may start with a dash.
		return cmd
	}
	cmd := &cobra.Command{
		Use:   "config",
		Short: "Read and edit your own settings file",
		Long: "Read and edit your own settings file, keeping its comments. The keys are:\n\n" +
			strings.Join(config.Keys(), ", "),
		Example: `  gemini-consult config set model pro
  gemini-consult config set auto_moments stuck,plan`,
	}
	return withSubcommands(cmd,
		subcommand("get KEY", "Print a key's value in your file, or its default", runConfigGet),
		subcommand("set KEY VALUE", "Check a value and store it", func(args []string) error {
			return config.Set(args[0], args[1])
		}),
		subcommand("unset KEY", "Go back to a key's default", func(args []string) error {
			return config.Unset(args[0])
		}),
		subcommand("path", "Print the file's path", func([]string) error {
			path, err := config.UserFile()
			if err != nil {
				return err
			}
			return printText(path + "\n")
		}))
}

func runConfigGet(args []string) error {
	own, err := config.LoadUser()
	if err != nil {
		return err
	}
	value, err := own.Get(args[0])
	if err != nil {
		return err
	}
	return printText(value + "\n")
}

// noteOverride says if the value in force is not the one in the user's file.
func (a *app) noteOverride(key string) {
	own, _ := config.LoadUser()
	b := a.open(openOptions{quiet: true})
	if err := b.Workspace.Fault; err != nil {
		note(err.Error())
	}
	stored, _ := own.Get(key) // The key is known by now.
	if inForce, _ := b.settings.Get(key); inForce != stored {
		note("here, a variable or another settings file makes " + key + " " + inForce)
	}
}
