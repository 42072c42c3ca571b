package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func newToggleCommand(a *app) *cobra.Command {
	return a.withJSON(&cobra.Command{
		Use:       "toggle [on|off]",
		Short:     "Turn automatic consultations on or off for the project",
		Long:      "Turn automatic consultations on or off for the project. With no argument it flips them.",
		ValidArgs: []string{"on", "off"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE:      a.withStore(a.runToggle),
	})
}

func (a *app) runToggle(cmd *cobra.Command, b *backend, args []string) error {
	// With no argument, enable stays nil, which flips the toggle.
	var enable *bool
	if len(args) > 0 {
		enable = new(args[0] == "on")
	}
	toggle, err := b.Workspace.SetAutoConsult(cmd.Context(), enable)
	if err != nil {
		return err
	}
	if slices.Contains(args, "on") && !toggle.AutoConsult && !a.json {
		note(toggle.Notes...)
		return fault.New(fault.Disabled, "automatic consultations stay off", "change the file that turns them off")
	}
	return a.printResult(toggle, "Automatic consultations are "+onOff[toggle.AutoConsult]+".\n", toggle.Notes...)
}
