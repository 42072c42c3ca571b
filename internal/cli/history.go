package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// historyOptions are the flags of the history commands. Each takes those that fit it.
type historyOptions struct {
	history.Filter
	json bool
}

func newHistoryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List, search, export and clear the project's consultations",
		Example: `  gemini-consult history list --thread queue
  gemini-consult history search redis streams
  gemini-consult history export > history.json
  gemini-consult history clear --thread queue`,
		// Runnable, or cobra would answer a misspelt subcommand with help and success.
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newHistoryListCommand(a), newHistoryShowCommand(a), newHistorySearchCommand(a),
		newHistoryExportCommand(a), newHistoryImportCommand(a), newHistoryClearCommand(a))
	return cmd
}

func (o *historyOptions) addOwnerFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.Owner, "owner", "", "use the history of this token `subject` of a shared server")
}

func (o *historyOptions) addFilterFlags(cmd *cobra.Command) {
	o.addOwnerFlag(cmd)
	cmd.Flags().StringVar(&o.Thread, "thread", "", "only the thread with this `name`")
}

// withHistory runs a history command on an open bridge, as the chosen owner.
func withHistory(cmd *cobra.Command, a *app, opts *historyOptions, run func(context.Context, *bridge) error) error {
	opts.Thread = strings.TrimSpace(opts.Thread)
	switch {
	case a.demo:
		return usageError(cmd, "--demo stores nothing, so it has no history")
	case cmd.Flags().Changed("thread") && opts.Thread == "":
		return usageError(cmd, "--thread needs a name")
	case opts.Limit < 0:
		return usageError(cmd, "--limit is a count, or 0 for all")
	}
	b, err := a.open(wiring{})
	if err != nil {
		return err
	}
	defer b.Close()
	if b.setupErr != nil {
		return b.setupErr // the settings that failed may be those that say where the store is
	}
	err = run(consult.WithOwner(cmd.Context(), opts.Owner), b)
	a.notes(b.Store().Notices()...)
	return err
}

func newHistoryShowCommand(a *app) *cobra.Command {
	var opts historyOptions
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Print one consultation in full",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withHistory(cmd, a, &opts, func(ctx context.Context, b *bridge) error {
				entry, err := b.Store().Get(ctx, opts.Owner, args[0])
				if err != nil {
					return err
				}
				if opts.json {
					return a.printJSON(entry)
				}
				return a.printText(entry.Markdown())
			})
		},
	}
	opts.addOwnerFlag(cmd)
	cmd.Flags().BoolVar(&opts.json, "json", false, "print it as JSON")
	return cmd
}

func newHistoryClearCommand(a *app) *cobra.Command {
	var (
		opts historyOptions
		all  bool
	)
	cmd := &cobra.Command{
		Use:   "clear {--thread NAME | --all}",
		Short: "Erase a thread, or the project's whole history",
		Long:  "Erase a thread, or the project's whole history, for good. Statistics and the toggle stay.",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case all == cmd.Flags().Changed("thread"):
				return usageError(cmd, "say what to erase: either --thread NAME or --all")
			case all && cmd.Flags().Changed("owner"):
				return usageError(cmd, "--all erases the history of every owner, so it takes no --owner")
			}
			return withHistory(cmd, a, &opts, func(ctx context.Context, b *bridge) error { return runHistoryClear(ctx, a, b, opts) })
		},
	}
	opts.addFilterFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "every consultation of the project, whoever made it")
	cmd.Flags().BoolVar(&opts.json, "json", false, "print the count as JSON")
	return cmd
}

func runHistoryClear(ctx context.Context, a *app, b *bridge, opts historyOptions) (err error) {
	var result struct {
		Cleared int `json:"cleared_entries"`
	}
	if opts.Thread != "" {
		result.Cleared, err = b.Clear(ctx, opts.Thread)
	} else {
		result.Cleared, err = b.ClearAll(ctx)
	}
	if err != nil {
		return err
	}
	if opts.Thread != "" && result.Cleared == 0 {
		a.notes("there is no thread of that name; `gemini-consult history list` shows the names")
	}
	if opts.json {
		return a.printJSON(result)
	}
	return a.printText("Erased " + text.Plural(result.Cleared, "consultation") + ".\n")
}
