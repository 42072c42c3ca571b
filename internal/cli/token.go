package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/httpmode"
)

func newTokenCommand(a *app) *cobra.Command {
	var days int
	cmd := &cobra.Command{
		Use:   "token NAME",
		Short: "Make a token for a shared HTTP server",
		Long: "Make a token for a shared HTTP server, signed with its GEMINI_AUTH_SECRET_KEY.\n\n" +
			"Each NAME has a history of its own, which a new token for the same NAME continues.",
		Example: `  TOKEN=$(gemini-consult token laptop --days 90)
  curl http://localhost:8006/mcp/tools -H "Authorization: Bearer $TOKEN"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) != 1:
				return usageError(cmd, "give one NAME, which says whose token it is")
			case days < 1 || days > 3650:
				return usageError(cmd, "--days %d is not between 1 and 3650", days)
			}
			b := a.open(openOptions{quiet: true})
			if b.Workspace.Fault != nil {
				return b.Workspace.Fault
			}
			token, err := httpmode.Token(b.settings.AuthSecretKey.Value, args[0], time.Duration(days)*24*time.Hour)
			if err != nil {
				return err
			}
			return printText(token + "\n")
		},
	}
	cmd.Flags().IntVar(&days, "days", 30, "how many `days` the token lasts")
	return cmd
}
