package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func newHistoryExportCommand(a *app) *cobra.Command {
	var opts historyOptions
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Print consultations as JSON or Markdown, oldest first",
		Example: `  gemini-consult history export > history.json
  gemini-consult history export --thread queue --format markdown > queue.md`,
		Args: cobra.NoArgs,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if opts.format != history.JSON && opts.format != history.Markdown {
				return usageError(cmd, "--format is json or markdown, not %q", opts.format)
			}
			return nil
		},
		RunE: opts.runE(a, runHistoryExport),
	}
	opts.addFilterFlags(cmd)
	cmd.Flags().StringVar((*string)(&opts.format), "format", string(history.JSON),
		"json, which import reads, or markdown")
	return cmd
}

func runHistoryExport(ctx context.Context, a *app, b *backend, opts historyOptions) error {
	var export strings.Builder
	n, err := b.Store().Export(ctx, &export, opts.Filter, opts.format)
	switch {
	case err != nil:
		return err
	case n == 0 && opts.Thread != "":
		return fault.New(fault.NotFound, fmt.Sprintf("there is no thread %q", opts.Thread),
			"`gemini-consult history list` shows the names")
	case n == 0:
		a.notes("no consultation was found")
	}
	return a.printText(export.String())
}

func newHistoryImportCommand(a *app) *cobra.Command {
	var opts historyOptions
	cmd := &cobra.Command{
		Use:   "import [FILE]",
		Short: "Add the consultations of a JSON export",
		Long: "Add the consultations of a JSON export, read from FILE or stdin. Secrets are redacted.\n" +
			"It adds all of them or none, replaces nothing, and is safe to repeat.",
		Args: cobra.MaximumNArgs(1),
		RunE: opts.runE(a, runHistoryImport),
	}
	cmd.Flags().StringVar(&opts.Owner, "owner", "",
		"give them to this token `subject` of a shared server (default: as exported)")
	return cmd
}

func readExport(ctx context.Context, a *app, path string) ([]history.Entry, error) {
	if path == "" || path == "-" {
		piped, err := a.readPiped(ctx, history.MaxImport)
		if err != nil {
			return nil, err
		}
		return history.Decode(strings.NewReader(piped))
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fault.New(fault.NotFound, err.Error(), "name a file that `gemini-consult history export` wrote")
	}
	defer file.Close()
	return history.Decode(file)
}

func runHistoryImport(ctx context.Context, a *app, b *backend, opts historyOptions) error {
	entries, err := readExport(ctx, a, strings.Join(opts.args, ""))
	if err != nil {
		return err
	}
	secrets := 0
	for i := range entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if opts.reassign {
			entries[i].Owner = opts.Owner
		}
		secrets += redactEntry(b.redactor, &entries[i])
	}
	done, err := b.Store().Import(ctx, entries)
	if err != nil {
		return err
	}
	a.noteRedactions(secrets)
	if len(done.Differing) > 0 {
		a.notes("not imported, since other consultations have the same ids: " + strings.Join(done.Differing, ", "))
	}
	if done.Trimmed > 0 {
		a.notes(fmt.Sprintf("only %d are kept outside named threads, so the oldest %s went",
			history.LogSize, text.Plural(done.Trimmed, "consultation")))
	}
	added := text.Plural(done.Added, "consultation")
	return a.printText(fmt.Sprintf("Imported %s; %d already there.\n", added, done.Present))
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
	// String by string, so that escapes hide nothing and all else stays byte for byte.
	e.Result = jsonString.ReplaceAllFunc(e.Result, func(literal []byte) []byte {
		var field string
		if json.Unmarshal(literal, &field) == nil && clean(&field) {
			literal, _ = json.Marshal(field) // any string encodes
		}
		return literal
	})
	return secrets
}
