package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

type askOptions struct {
	request      consult.Request
	json, dryRun bool
}

func newAskCommand(a *app) *cobra.Command {
	var opts askOptions
	r := &opts.request
	cmd := &cobra.Command{
		Use:   "ask [QUESTION]",
		Short: "Ask Gemini a question",
		Long:  "Ask Gemini a question. Piped input is the question, or the context beside one.",
		Example: `  gemini-consult ask "Is this lock needed?" -f cache.go:40-80
  go test ./... 2>&1 | gemini-consult ask --mode debug "Why does this fail?"
  gemini-consult ask "Which queue?" --position "Redis streams" --blind --thread queue`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if r.Query != "" && len(args) > 0 {
				return usageError(cmd, "the question is given twice: with --query and as an argument")
			}
			isValue := func(arg string) bool { return arg == "true" || arg == "false" }
			if cmd.Flags().Changed("comparison-mode") && slices.ContainsFunc(args, isValue) {
				return usageError(cmd, "a switch takes its value after =, as in --comparison-mode=false")
			}
			r.Query += strings.Join(args, " ")
			return runAsk(cmd.Context(), a, opts)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&r.Query, "query", "", "the `question`, if it is not an argument")
	flags.StringVar(&r.Context, "context", "", "background `text`")
	flags.StringVar(&r.Position, "position", "", "your own `answer`, for Gemini to agree or disagree with")
	flags.StringArrayVarP(&r.Files, "files", "f", nil, "attach a file, `path`:10-40, folder or glob; may be repeated")
	r.ComparisonMode = flags.Bool("comparison-mode", true, "also get a synthesis; turn off with --comparison-mode=false")
	flags.BoolVar(&r.Blind, "blind", false, "have Gemini answer before it sees the position or the history")
	flags.StringVar(&r.Mode, "mode", "", "the `kind` of help: opinion (default), chat, analyze, debug, thinkdeep, security, testgen, refactor, challenge, steps")
	flags.StringVar(&r.Thinking, "thinking", "", "the `effort`: "+strings.Join(llm.Efforts(), ", "))
	flags.StringVarP(&r.Model, "model", "m", "", "flash, pro, or another `model`")
	flags.BoolVar(&r.WebSearch, "web-search", false, "search the web instead of exploring the project")
	flags.StringVar(&r.Thread, "thread", "", "continue the conversation with this `name`")
	flags.StringVar(&r.BranchFrom, "branch-from", "", "continue from the consultation with this `id`")
	flags.BoolVar(&r.Force, "force", false, "consult although consultations are disabled")
	flags.BoolVar(&opts.json, "json", false, "print the whole result as JSON")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "print what would be sent, and send nothing")
	_ = cmd.RegisterFlagCompletionFunc("thinking", cobra.FixedCompletions(llm.Efforts(), cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("mode", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		b, err := a.open(wiring{quiet: true})
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer b.Close()
		return b.Modes(), cobra.ShellCompDirectiveNoFileComp
	})
	// The tool's own spelling works too, as in --web_search.
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "file" {
			return "files"
		}
		return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
	})
	return cmd
}

func runAsk(ctx context.Context, a *app, opts askOptions) error {
	request, err := completeRequest(ctx, a, opts.request)
	if err != nil {
		return printResult(a, consult.Failed(fault.From(err)), opts.json)
	}
	b, err := a.open(wiring{})
	if err != nil {
		return err
	}
	defer b.Close()
	if opts.dryRun {
		preview, err := b.Preview(ctx, request)
		if err != nil {
			return printResult(a, consult.Failed(fault.From(err)), opts.json)
		}
		return printPreview(a, preview, opts.json)
	}
	progress, stop := a.spinner("Starting the Gemini CLI")
	request.Progress = progress
	result := b.Consult(ctx, request)
	stop()
	return printResult(a, result, opts.json)
}

// completeRequest adds what comes from stdin and the working folder.
func completeRequest(ctx context.Context, a *app, r consult.Request) (consult.Request, error) {
	piped, err := a.readPiped(ctx, consult.MaxUncutContext)
	switch {
	case err != nil:
		return r, err
	case r.Query == "" || r.Query == "-":
		r.Query = piped
	case r.Context != "" && piped != "":
		r.Context += "\n\n" + piped
	default:
		r.Context += piped
	}
	if strings.TrimSpace(r.Query) == "" {
		return r, fault.Invalid(`pass it as an argument or on stdin: gemini-consult ask "Is this safe?"`, "there is no question")
	}
	r.FilesFrom, err = os.Getwd()
	return r, err
}

func printResult(a *app, result consult.Result, asJSON bool) error {
	var err error
	if asJSON {
		err = a.printJSON(result)
	} else {
		err = a.printText(resultText(result))
		a.notes(result.Notes...)
		a.noteRedactions(result.Redactions)
		if result.Error == nil && result.Stored && result.Thread != "" {
			a.notes(fmt.Sprintf("this is %s in the thread %q", result.ConsultationID, result.Thread))
		}
	}
	if result.Error != nil {
		return result.Error
	}
	return err
}

func (a *app) noteRedactions(count int) {
	if count > 0 {
		a.notes(fmt.Sprintf("secrets redacted: %d", count))
	}
}

func resultText(result consult.Result) string {
	if result.Response == "" {
		return ""
	}
	var details strings.Builder
	line := func(label, text string) {
		if text != "" && text != "unknown" {
			fmt.Fprintf(&details, "%-15s %s\n", label+":", text)
		}
	}
	if s := result.Synthesis; s != nil {
		line("Agreement", s.Agreement)
		line("Confidence", s.Confidence)
		for _, point := range s.Disputed {
			line("Disputed", point)
		}
		for _, alternative := range s.Alternatives {
			line("Alternative", alternative)
		}
		line("Recommendation", s.Recommendation)
		for _, e := range s.Evidence {
			label := "Evidence"
			if !e.Verified {
				label = "Unverified"
			}
			line(label, fmt.Sprintf("%s:%d  %s", e.Path, e.Line, e.Quote))
		}
	}
	for _, source := range result.Sources {
		line("Source", source.Title+"  "+source.URL)
	}
	if len(result.FilesRead) > 10 {
		line("Files read", fmt.Sprintf("%d (--json lists them)", len(result.FilesRead)))
	} else {
		line("Files read", strings.Join(result.FilesRead, ", "))
	}
	return strings.TrimSpace(result.Response+"\n\n"+details.String()) + "\n"
}

func printPreview(a *app, p consult.Preview, asJSON bool) error {
	if asJSON {
		return a.printJSON(p)
	}
	text := fmt.Sprintf("=== model %s, thinking %s, tools [%s] ===\n=== system prompt ===\n%s\n=== prompt ===\n%s",
		p.Model, p.Thinking, strings.Join(p.Tools, " "), p.System, p.Prompt)
	for _, image := range p.Images {
		text += "=== attached unredacted: " + image + " ===\n"
	}
	if p.SecondTurn != "" {
		text += "=== second turn ===\n" + p.SecondTurn
	}
	a.notes(p.Notes...)
	a.noteRedactions(p.Redactions)
	if _, ok := terminal(a.stdout); ok {
		return a.printText(text)
	}
	_, err := fmt.Fprint(a.stdout, text) // byte for byte
	return err
}
