package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

type toggleOptions struct {
	enable *bool // nil flips
	json   bool
}

func newToggleCommand(a *app) *cobra.Command {
	var opts toggleOptions
	cmd := &cobra.Command{
		Use:       "toggle [on|off]",
		Short:     "Turn automatic consultations on or off for the project",
		Long:      "Turn automatic consultations on or off for the project. With no argument it flips them.",
		ValidArgs: []string{"on", "off"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.demo {
				return usageError(cmd, "--demo stores nothing, so it has no toggle")
			}
			if len(args) > 0 {
				opts.enable = new(args[0] == "on")
			}
			return a.withStore(func(b *backend) error { return runToggle(cmd.Context(), a, b, opts) })
		},
	}
	cmd.Flags().BoolVar(&opts.json, "json", false, "print the new state as JSON")
	return cmd
}

func runToggle(ctx context.Context, a *app, b *backend, opts toggleOptions) error {
	toggle, err := b.workspace.SetAutoConsult(ctx, opts.enable)
	switch {
	case err != nil:
		return err
	case opts.json:
		return a.printJSON(toggle)
	case opts.enable != nil && *opts.enable && !toggle.AutoConsult:
		a.notes(toggle.Notes...)
		return fault.New(fault.Disabled, "automatic consultations stay off", "change the file that turns them off")
	}
	defer a.notes(toggle.Notes...)
	if toggle.AutoConsult {
		return a.printText("Automatic consultations are on.\n")
	}
	return a.printText("Automatic consultations are off.\n")
}
