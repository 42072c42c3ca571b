package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const threadsHint = "`gemini-consult history list` shows the names"

// historyCommands holds the flags of the history commands. Each command takes the flags that fit it.
type historyCommands struct {
	*app
	filter history.Filter
	limit  int
	all    bool
	format string
}

func newHistoryCommand(a *app) *cobra.Command {
	h := &historyCommands{app: a}
	list := &cobra.Command{
		Use: "list", Short: "List consultations, newest first", Args: cobra.NoArgs, RunE: a.withStore(h.list),
	}
	search := &cobra.Command{
		Use: "search WORD...", Args: cobra.MinimumNArgs(1), RunE: a.withStore(h.list),
		Short: "Find consultations that hold all of the words",
		Long: "Find consultations that hold all of the words in their question, context, position, answer " +
			"or file names. Case and accents do not count, and a word also matches the start of a longer one.",
	}
	show := &cobra.Command{
		Use: "show {ID | last}", Args: cobra.ExactArgs(1), RunE: a.withStore(h.show),
		Short: "Print one consultation in full; the start of its id is enough",
	}
	export := &cobra.Command{
		Use: "export", Args: cobra.NoArgs, RunE: a.withStore(h.export),
		Short: "Print consultations as JSON or Markdown, oldest first",
	}
	importFile := &cobra.Command{
		Use: "import [FILE]", Args: cobra.MaximumNArgs(1), RunE: a.withStore(h.importFile),
		Short: "Add the consultations of a JSON export",
		Long: "Add the consultations of a JSON export, read from FILE or stdin. Secrets are redacted. It adds all " +
			"of them or none, replaces nothing, and is safe to repeat. They keep their owners unless --owner is given.",
	}
	erase := &cobra.Command{
		Use: "clear {--thread NAME | --all}", Args: cobra.NoArgs, RunE: a.withStore(h.clear),
		Short: "Erase a thread or the whole history, but not the statistics",
	}
	for _, cmd := range []*cobra.Command{list, search, export, erase} {
		cmd.Flags().Func("thread", "only the thread with this `name`", h.setThread)
	}
	for _, cmd := range []*cobra.Command{list, search} {
		cmd.Flags().IntVar(&h.limit, "limit", 20, "the most consultations to show; 0 for all")
	}
	export.Flags().StringVar(&h.format, "format", "json", "json, which import reads, or markdown")
	erase.Flags().BoolVar(&h.all, "all", false, "every consultation of the project, whoever made it")

	cmd := &cobra.Command{
		Use:   "history",
		Short: "List, search, export and clear the project's consultations",
		Example: `  gemini-consult history show last
  gemini-consult history search redis streams
  gemini-consult history export > history.json
  gemini-consult history clear --thread queue`,
	}
	cmd.PersistentFlags().StringVar(&h.filter.Owner, "owner", "",
		"use the history of this token `subject` of a shared server")
	return withSubcommands(cmd,
		a.withJSON(list), a.withJSON(show), a.withJSON(search), export, importFile, a.withJSON(erase))
}

// setThread refuses an empty name, as from an unset variable, which would otherwise select every thread.
func (h *historyCommands) setThread(name string) error {
	if h.filter.Thread = strings.TrimSpace(name); h.filter.Thread == "" {
		return errors.New("it needs a name")
	}
	return nil
}

// list lists the consultations that hold the words, or all of them if there are no words.
func (h *historyCommands) list(cmd *cobra.Command, b *backend, words []string) (err error) {
	if h.limit < 0 {
		return usageError(cmd, "--limit is a count, or 0 for all")
	}
	if h.limit > 0 {
		// The extra entry shows whether there are older ones.
		h.filter.Limit = h.limit + 1
	}
	var entries []history.Entry
	heading, query := "QUESTION", strings.Join(words, " ")
	if len(words) > 0 {
		heading = "MATCH"
		entries, err = b.Store().Search(cmd.Context(), h.filter, query)
	} else {
		entries, err = b.Store().List(cmd.Context(), h.filter)
	}
	if err != nil {
		return err
	}
	if h.limit > 0 && len(entries) > h.limit {
		entries = entries[:h.limit]
		defer note("there are older ones: raise --limit, or pass --limit 0 for all")
	}
	if len(entries) == 0 {
		return h.printResult(entries, "", "no consultation was found")
	}
	rows, width := []string{"ID\tTIME\tTHREAD\t" + heading}, terminalWidth(os.Stdout)
	for _, e := range entries {
		thread, summary := "-", e.Query
		if query != "" {
			summary = cmp.Or(excerpt(e, query), summary)
		}
		if e.Kind == history.Named {
			thread = e.Name
		} else if e.Kind != history.None {
			thread = "(" + string(e.Kind) + ")"
		}
		if status := e.Status(); status != "" {
			summary = "[" + status + "] " + summary
		}
		rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", tableCell(e.ID, 200),
			e.Time.Local().Format("2006-01-02 15:04"),
			tableCell(thread, cmp.Or(width/4, 200)), tableCell(summary, max(width, 70))))
	}
	return h.printResult(entries, table(rows))
}

// excerpt returns the first line of e that has one of the query's words, from a word or two before the match. It
// returns "" if the entry matched only with other accents.
func excerpt(e history.Entry, query string) string {
	anyWord := strings.Join(strings.Fields(regexp.QuoteMeta(text.Plain(query))), "|")
	searched := strings.Join(append([]string{e.Query, e.Response, e.Position, e.Context}, e.Files...), "\n")
	return regexp.MustCompile(`(?i)(?:\b\w.{0,12})?(?:` + anyWord + `).*`).FindString(searched)
}

// tableCell returns content as one plain line of at most width columns.
func tableCell(content string, width int) string {
	return ansi.Truncate(text.OneLine(text.Plain(content)), width, "...")
}

func (h *historyCommands) show(cmd *cobra.Command, b *backend, args []string) error {
	entry, err := findEntry(cmd.Context(), b.Store(), h.filter.Owner, args[0])
	if err != nil {
		return err
	}
	if obeysEscapes(os.Stdout) && !h.json {
		return newScreen(os.Stdout).Finish(newRenderer(os.Stdout).Render(entry.Markdown()))
	}
	return h.printResult(entry, entry.Markdown())
}

// findEntry finds an entry by its id, by the start of its id with or without the "c_", or as "last".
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
		found, err := store.List(ctx, history.Filter{Owner: owner, IDPrefix: prefix, Limit: limit})
		switch {
		case err != nil:
			return entry, err
		case len(found) == 1:
			return found[0], nil
		case len(found) > 1:
			ids := text.Each(found, func(e history.Entry) string { return e.ID })
			return entry, fault.Invalid("give more of the id",
				"several ids start with %q, such as %s", name, strings.Join(ids, ", "))
		}
	}
	return entry, notFound
}

func (h *historyCommands) clear(cmd *cobra.Command, b *backend, _ []string) (err error) {
	var cleared int
	switch ctx := consult.WithOwner(cmd.Context(), h.filter.Owner); {
	case h.all == (h.filter.Thread != ""):
		return usageError(cmd, "say what to erase: either --thread NAME or --all")
	case h.all && cmd.Flags().Changed("owner"):
		return usageError(cmd, "--all erases the history of every owner, so it takes no --owner")
	case h.all:
		cleared, err = b.ClearAll(ctx)
	default:
		cleared, err = b.Clear(ctx, h.filter.Thread)
	}
	if err != nil {
		return err
	}
	if !h.all && cleared == 0 {
		note("there is no thread of that name; " + threadsHint)
	}
	erased := text.Plural(cleared, "consultation")
	return h.printResult(map[string]int{"cleared_entries": cleared}, "Erased "+erased+".\n")
}

func (h *historyCommands) export(cmd *cobra.Command, b *backend, _ []string) error {
	if h.format != "json" && h.format != "markdown" {
		return usageError(cmd, "--format is json or markdown, not %q", h.format)
	}
	entries, err := b.Store().List(cmd.Context(), h.filter)
	switch {
	case err != nil:
		return err
	case len(entries) == 0 && h.filter.Thread != "":
		return fault.New(fault.NotFound, fmt.Sprintf("there is no thread %q", h.filter.Thread), threadsHint)
	case len(entries) == 0:
		note("no consultation was found")
	}
	slices.Reverse(entries)
	if h.format == "markdown" {
		return printText(history.ExportMarkdown(entries))
	}
	export, err := history.Export(entries)
	if err != nil {
		return err
	}
	return printText(export)
}

func (h *historyCommands) importFile(cmd *cobra.Command, b *backend, args []string) error {
	ctx, hint := cmd.Context(), "give a file that `gemini-consult history export` wrote"
	entries, err := parseInput(ctx, append(args, "-")[0], hint, history.Decode)
	if err != nil {
		return err
	}
	secrets := 0
	for i := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if cmd.Flags().Changed("owner") {
			entries[i].Owner = h.filter.Owner
		}
		secrets += redactEntry(b.Redactor(), &entries[i])
	}
	done, err := b.Store().Import(ctx, entries)
	if err != nil {
		return err
	}
	noteRedactions(secrets)
	if len(done.Differing) > 0 {
		note("not imported, since other consultations have the same ids: " + strings.Join(done.Differing, ", "))
	}
	if done.Trimmed > 0 {
		note(fmt.Sprintf("only %d are kept outside named threads, so the oldest %s went",
			history.LogSize, text.Plural(done.Trimmed, "consultation")))
	}
	added := text.Plural(done.Added, "consultation")
	return printText(fmt.Sprintf("Imported %s; %d already there.\n", added, done.Present))
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// redactEntry redacts every text of e, and returns how many secrets it held.
func redactEntry(redactor *redact.Redactor, e *history.Entry) (secrets int) {
	clean := func(field *string) bool {
		var found []redact.Finding
		*field, found = redactor.Redact(*field)
		secrets += len(found)
		return len(found) > 0
	}
	for _, field := range []*string{
		&e.ID, &e.Name, &e.BranchFrom, &e.Mode, &e.Model, &e.Query, &e.Context, &e.Position, &e.Response,
	} {
		clean(field)
	}
	for i := range e.Files {
		clean(&e.Files[i])
	}
	// Each JSON string is decoded and redacted by itself, so that escapes hide nothing and the rest stays unchanged.
	e.Result = jsonString.ReplaceAllFunc(e.Result, func(literal []byte) []byte {
		var field string
		if json.Unmarshal(literal, &field) == nil && clean(&field) {
			literal, _ = json.Marshal(field) // Any string encodes.
		}
		return literal
	})
	return secrets
}
