package cli

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func (o *historyOptions) addListFlags(cmd *cobra.Command) {
	o.addFilterFlags(cmd)
	cmd.Flags().IntVar(&o.Limit, "limit", 20, "the most consultations to show; 0 for all")
	cmd.Flags().BoolVar(&o.json, "json", false, "print them in full, as JSON")
}

// oneMore is the filter that allows one entry past the limit, to learn whether there is one.
func (o *historyOptions) oneMore() history.Filter {
	f := o.Filter
	if f.Limit > 0 {
		f.Limit++
	}
	return f
}

func newHistoryListCommand(a *app) *cobra.Command {
	var opts historyOptions
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List consultations, newest first",
		Args:  cobra.NoArgs,
		RunE:  opts.runE(a, runHistoryList),
	}
	opts.addListFlags(cmd)
	return cmd
}

func runHistoryList(ctx context.Context, a *app, b *backend, opts historyOptions) error {
	entries, err := b.Store().List(ctx, opts.oneMore())
	if err != nil {
		return err
	}
	return printEntries(a, opts, entries, "QUESTION", func(e history.Entry) string { return e.Query })
}

func newHistorySearchCommand(a *app) *cobra.Command {
	var opts historyOptions
	cmd := &cobra.Command{
		Use:   "search WORD...",
		Short: "Find consultations that hold all of the words",
		Long: "Find consultations that hold all of the words in their question, context, position, answer " +
			"or file names.\nCase and accents do not count, and a word also matches the start of a longer one.",
		Args: cobra.MinimumNArgs(1),
		RunE: opts.runE(a, runHistorySearch),
	}
	opts.addListFlags(cmd)
	return cmd
}

func runHistorySearch(ctx context.Context, a *app, b *backend, opts historyOptions) error {
	words := strings.Join(opts.args, " ")
	entries, err := b.Store().Search(ctx, opts.oneMore(), words)
	if err != nil {
		return err
	}
	return printEntries(a, opts, entries, "MATCH", excerpter(words))
}

// excerpter returns a function that gives an entry's text from just before the
// first of the words, or its question if the match differs in accents.
func excerpter(words string) func(history.Entry) string {
	anyWord := strings.Join(strings.Fields(regexp.QuoteMeta(strings.ToValidUTF8(words, " "))), "|")
	pattern := regexp.MustCompile(`(?i)(?:\S{1,20} ){0,2}\S{0,20}(?:` + anyWord + `).*`)
	return func(e history.Entry) string {
		searched := strings.Join(append([]string{e.Query, e.Response, e.Position, e.Context}, e.Files...), "\n")
		return cmp.Or(pattern.FindString(searched), e.Query)
	}
}

// printEntries prints a table whose last column is summary.
func printEntries(a *app, opts historyOptions, entries []history.Entry,
	heading string, summary func(history.Entry) string,
) error {
	if opts.Limit > 0 && len(entries) > opts.Limit {
		entries = entries[:opts.Limit]
		defer a.notes("there are older ones: raise --limit, or pass --limit 0 for all")
	}
	if opts.json {
		return a.printJSON(append([]history.Entry{}, entries...))
	}
	if len(entries) == 0 {
		a.notes("no consultation was found")
		return nil
	}
	width, shown := terminal(a.stdout)
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	fmt.Fprintf(columns, "ID\tTIME\tTHREAD\t%s\n", heading)
	for _, e := range entries {
		thread, gist := "-", summary(e)
		if e.Kind == history.Named {
			thread = e.Name
		} else if e.Kind != history.None {
			thread = "(" + string(e.Kind) + ")"
		}
		if status := e.Status(); status != "" {
			gist = "[" + status + "] " + gist
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\n", tableCell(e.ID, 200), e.Time.Local().Format("2006-01-02 15:04"),
			tableCell(thread, cmp.Or(width/4, 200)), tableCell(gist, max(width, 70)))
	}
	_ = columns.Flush() // A strings.Builder takes all.
	rows := strings.Split(table.String(), "\n")
	for i, row := range rows {
		if shown {
			rows[i] = ansi.Truncate(row, width, "...")
		}
	}
	return a.printText(strings.Join(rows, "\n"))
}

// tableCell is text as one plain line of at most width columns.
func tableCell(content string, width int) string {
	return ansi.Truncate(text.OneLine(text.Plain(content)), width, "...")
}
