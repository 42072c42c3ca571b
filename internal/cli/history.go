package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// historyOptions are the flags and arguments of the history commands. Each takes those that fit it.
type historyOptions struct {
	history.Filter
	args      []string
	json, all bool
	format    history.Format
	// reassign says that an import gives its entries to Owner.
	reassign bool
}

func newHistoryCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history",
		Short: "List, search, export and clear the project's consultations",
		Example: `  gemini-consult history show last
  gemini-consult history search redis streams
  gemini-consult history export > history.json
  gemini-consult history clear --thread queue`,
	}
	return withSubcommands(cmd, newHistoryListCommand(a), newHistoryShowCommand(a), newHistorySearchCommand(a),
		newHistoryExportCommand(a), newHistoryImportCommand(a), newHistoryClearCommand(a))
}

func (o *historyOptions) addOwnerFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.Owner, "owner", "", "use the history of this token `subject` of a shared server")
}

func (o *historyOptions) addFilterFlags(cmd *cobra.Command) {
	o.addOwnerFlag(cmd)
	cmd.Flags().StringVar(&o.Thread, "thread", "", "only the thread with this `name`")
}

// A historyAction is the work of one history command.
type historyAction func(context.Context, *app, *backend, historyOptions) error

// runE checks the flags that the history commands share, and calls run with the store open.
func (o *historyOptions) runE(a *app, run historyAction) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		o.args, o.Thread, o.reassign = args, strings.TrimSpace(o.Thread), cmd.Flags().Changed("owner")
		switch {
		case a.demo:
			return usageError(cmd, "--demo stores nothing, so it has no history")
		case cmd.Flags().Changed("thread") && o.Thread == "":
			return usageError(cmd, "--thread needs a name")
		case o.Limit < 0:
			return usageError(cmd, "--limit is a count, or 0 for all")
		}
		return a.withStore(func(b *backend) error { return run(consult.WithOwner(cmd.Context(), o.Owner), a, b, *o) })
	}
}

func newHistoryShowCommand(a *app) *cobra.Command {
	var opts historyOptions
	cmd := &cobra.Command{
		Use:   "show {ID | last}",
		Short: "Print one consultation in full",
		Long:  "Print one consultation in full. The start of an id is enough, and last is the newest.",
		Args:  cobra.ExactArgs(1),
		RunE:  opts.runE(a, runHistoryShow),
	}
	opts.addOwnerFlag(cmd)
	cmd.Flags().BoolVar(&opts.json, "json", false, "print it as JSON")
	return cmd
}

func runHistoryShow(ctx context.Context, a *app, b *backend, opts historyOptions) error {
	entry, err := findEntry(ctx, b.Store(), opts.Owner, opts.args[0])
	switch {
	case err != nil:
		return err
	case opts.json:
		return a.printJSON(entry)
	}
	return a.printMarkdown(entry.Markdown())
}

// findEntry takes an id, the start of one with or without its "c_", or "last".
func findEntry(ctx context.Context, store *history.Store, owner, name string) (history.Entry, error) {
	entry, notFound := store.Get(ctx, owner, name)
	if !errors.Is(notFound, history.ErrNotFound) || name == "" {
		return entry, notFound
	}
	prefixes, limit := []string{name, "c_" + name}, 5
	if name == "last" {
		prefixes, limit = []string{""}, 1
	}
	for _, prefix := range prefixes {
		ids, err := store.IDs(ctx, owner, prefix, limit)
		switch {
		case err != nil:
			return entry, err
		case len(ids) == 1:
			return store.Get(ctx, owner, ids[0])
		case len(ids) > 1:
			return entry, fault.Invalid("give more of the id",
				"several ids start with %q, such as %s", name, strings.Join(ids, ", "))
		}
	}
	return entry, notFound
}

func newHistoryClearCommand(a *app) *cobra.Command {
	var opts historyOptions
	cmd := &cobra.Command{
		Use:   "clear {--thread NAME | --all}",
		Short: "Erase a thread, or the project's whole history",
		Long:  "Erase a thread, or the project's whole history, for good. Statistics and the toggle stay.",
		Args:  cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case opts.all == cmd.Flags().Changed("thread"):
				return usageError(cmd, "say what to erase: either --thread NAME or --all")
			case opts.all && cmd.Flags().Changed("owner"):
				return usageError(cmd, "--all erases the history of every owner, so it takes no --owner")
			}
			return nil
		},
		RunE: opts.runE(a, runHistoryClear),
	}
	opts.addFilterFlags(cmd)
	cmd.Flags().BoolVar(&opts.all, "all", false, "every consultation of the project, whoever made it")
	cmd.Flags().BoolVar(&opts.json, "json", false, "print the count as JSON")
	return cmd
}

func runHistoryClear(ctx context.Context, a *app, b *backend, opts historyOptions) (err error) {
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
