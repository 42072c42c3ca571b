package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/paths"
)

// questionOptions are the flags that ask and chat share.
type questionOptions struct {
	request consult.Request
	resume  bool
	// leadingArgs counts the arguments before the first -f.
	leadingArgs int
}

func (o *questionOptions) addFlags(cmd *cobra.Command, defaultMode string) {
	r, flags := &o.request, cmd.Flags()
	flags.BoolVarP(&o.resume, "continue", "c", false, "continue the last question or review, with its model and files")
	flags.StringVar(&r.Thread, "thread", "", "continue the conversation with this `name`")
	flags.StringVar(&r.BranchFrom, "branch-from", "", "continue from the consultation with this `id`")
	flags.FuncP("files", "f", "attach each `path`: a file, file:10-40, folder or glob", func(path string) error {
		if r.Files == nil {
			o.leadingArgs = flags.NArg()
		}
		r.Files = append(r.Files, path)
		return nil
	})
	flags.StringVarP(&r.Model, "model", "m", "",
		"flash, pro, or another `model`; a,b asks a panel (default: the model setting)")
	flags.StringVar(&r.Mode, "mode", "",
		"the `kind` of help: "+strings.Join(consult.Modes(config.Settings{}), ", ")+" (default: "+defaultMode+")")
	flags.StringVar(&r.Thinking, "thinking", "",
		"the `effort`: "+strings.Join(llm.Efforts(), ", ")+" (default: the mode's, or high)")
	flags.BoolVar(&r.WebSearch, "web-search", false, "search the web instead of exploring the project")
	flags.StringVar(&r.SearchFrom, "search-from", "", "search only pages from this `date` on, as 2026-01-31")
	flags.StringVar(&r.SearchTo, "search-to", "", "search only pages up to this `date` (default: today)")
	flags.StringVar((*string)(&r.CacheTTL), "cache-ttl", "",
		"have the API keep a thread's files for this `time`, as 30m (default: no cache)")
	flags.StringVar(&r.Root, "root", "", "read this `worktree` of the project (default: the current one)")
	flags.BoolVar(&r.Force, "force", false, "consult even if consultations are disabled")
	cmd.MarkFlagsMutuallyExclusive("continue", "branch-from")
	flags.SetNormalizeFunc(toolSpelling)
}

// toolSpelling lets the argument names of the consult_gemini tool work as flags, as in --web_search.
func toolSpelling(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	switch name {
	case "file":
		name = "files"
	case "models":
		name = "model"
	}
	return pflag.NormalizedName(strings.ReplaceAll(name, "_", "-"))
}

// setModels sets one model, or a panel if there are commas between several names.
func setModels(r *consult.Request, names string) {
	r.Model, r.Models = names, nil
	if strings.Contains(names, ",") {
		r.Model, r.Models = "", strings.Fields(strings.ReplaceAll(names, ",", " "))
	}
}

// resolve returns the request that the flags stand for.
func (o questionOptions) resolve(ctx context.Context, b *backend) (r consult.Request, err error) {
	r = o.request
	setModels(&r, r.Model)
	if r.FilesFrom, err = os.Getwd(); err != nil {
		return r, err
	}
	if r.BranchFrom != "" {
		from, err := findEntry(ctx, b.Store(), "", r.BranchFrom)
		r.BranchFrom = from.ID
		return r, err
	}
	if !o.resume {
		return r, nil
	}
	last, err := b.Store().LastFromTerminal(ctx)
	// While log_consultations is off, only threads are stored, so any other entry is not the last consultation.
	stale := err == nil && last.Kind != history.Named && !b.settings.LogConsultations.Value
	switch {
	case errors.Is(err, history.ErrNotFound), stale:
		return r, fault.New(fault.NotFound, "there is no stored consultation to continue in this project",
			"ask without -c, or use --thread; -c does not work while log_consultations is off, "+
				"or after a failed question if you use other providers")
	case last.Kind == history.Named && (r.Thread == "" || r.Thread == last.Name):
		r.Thread = last.Name
	default:
		r.BranchFrom = last.ID
	}
	return r, err
}

// keepsProvider reports whether the question is sure to go to the provider of the last answer.
func (o questionOptions) keepsProvider() bool {
	return o.resume && o.request.Model == "" && o.request.Thread == ""
}

// forgetLastAnswer leaves -c nothing to continue until the next answer, if a provider other than Google is set up or
// named in model. It is called after a question has failed. That question may have changed the provider, and -c must
// not send the user's next words to the one that they have left.
func (b *backend) forgetLastAnswer(ctx context.Context, model string) {
	if len(b.Engines) > 1 || strings.Contains(model, ":") {
		// An error in the store is reported with each answer.
		_ = b.Store().Record(ctx, history.Record{Terminal: true})
	}
}

type askOptions struct {
	questionOptions
	dryRun, noStdin bool
}

func newAskCommand(a *app) *cobra.Command {
	var opts askOptions
	r := &opts.request
	cmd := &cobra.Command{
		Use:   "ask [QUESTION] [-f PATH...]",
		Short: "Ask Gemini a question",
		Long: "Ask Gemini a question. Piped input is the question, or the context beside one. " +
			"Put the question first: every argument after -f is then a file.",
		Example: `  gemini-consult ask "Is this lock needed?" -f cache.go:40-80
  gemini-consult ask -c "And with a single writer?"
  go test ./... 2>&1 | gemini-consult ask --mode debug "Why does this fail?"
  gemini-consult ask "Which queue?" --position "Redis streams" -m flash,pro`,
		RunE: func(cmd *cobra.Command, args []string) error {
			a.asking = !opts.dryRun && !opts.keepsProvider()
			isValue := func(arg string) bool { return arg == "true" || arg == "false" }
			if cmd.Flags().Changed("comparison-mode") && slices.ContainsFunc(args, isValue) {
				return usageError(cmd, "a switch takes its value after =, as in --comparison-mode=false")
			}
			words, files, err := opts.splitArgs(args)
			if err != nil {
				return err
			}
			if r.Query != "" && len(words) > 0 {
				return usageError(cmd, "the question is given twice: with --query and as an argument")
			}
			r.Query, r.Files = r.Query+strings.Join(words, " "), append(r.Files, files...)
			return a.runAsk(cmd.Context(), opts)
		},
	}
	opts.addFlags(cmd, "opinion")
	flags := cmd.Flags()
	flags.StringVar(&r.Query, "query", "", "the `question`, if it is not an argument")
	flags.StringVar(&r.Context, "context", "", "background `text`")
	flags.StringVar(&r.Position, "position", "", "your own `answer`, for Gemini to agree or disagree with")
	r.ComparisonMode = flags.Bool("comparison-mode", true, "also get a verdict; =false turns it off")
	flags.BoolVar(&r.Blind, "blind", false, "have Gemini answer before it sees the position or the history")
	flags.BoolVarP(&opts.noStdin, "no-stdin", "n", false, "leave stdin alone, as a shell's read loop needs")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "print what would be sent, and send nothing")
	return a.withJSON(cmd)
}

// splitArgs tells the words of the question from the files that a shell made of -f *.go.
//
// If the question comes before -f, every argument after -f is a file. If -f comes first and the next argument is not
// a path, all of the arguments are the question. If it is a path, the arguments are files only when each names a
// regular file and a quoted question ends them. Anything else is refused, because a word such as "test" could be
// part of the question or a folder to send.
func (o *questionOptions) splitArgs(args []string) (words, files []string, _ error) {
	switch {
	case o.request.Files == nil || len(args) == 0:
		return args, nil, nil
	case o.leadingArgs > 0 || o.request.Query != "":
		return args[:o.leadingArgs], args[o.leadingArgs:], nil
	case !paths.Exists(args[0]):
		return args, nil, nil
	}
	files, last := args[:len(args)-1], args[len(args)-1]
	notAFile := func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular()
	}
	if !strings.Contains(last, " ") || paths.Exists(last) || slices.ContainsFunc(files, notAFile) {
		return nil, nil, fault.Invalid(`put the question first, or - for a piped one: ask "Any bugs?" -f *.go`,
			"%q could be a file to attach or a word of the question", args[0])
	}
	return []string{last}, files, nil
}

func (a *app) runAsk(ctx context.Context, opts askOptions) error {
	// fail gives a program that waits for JSON the same result as a failed consultation would.
	fail := func(err error) error {
		if a.json {
			// err matters more than an error in printing.
			_ = printJSON(consult.Failed(fault.From(err)))
		}
		return err
	}
	if err := opts.readQuestion(ctx); err != nil {
		return fail(err)
	}
	b := a.open(openOptions{})
	request, err := opts.resolve(ctx, b)
	if err != nil {
		return fail(err)
	}
	if !opts.dryRun {
		_, err = a.consultAndPrint(ctx, b, request)
		return err
	}
	preview, err := b.Preview(ctx, request)
	if err != nil {
		return fail(err)
	}
	return a.printPreview(preview)
}

// readQuestion adds what comes from stdin to the request.
func (o *askOptions) readQuestion(ctx context.Context) (err error) {
	var piped string
	r := &o.request
	needed := r.Query == "" || r.Query == "-"
	if !o.noStdin {
		piped, err = readStdin(ctx, consult.MaxUncutContext, needed)
	}
	switch {
	case err != nil:
		return err
	case needed:
		r.Query = piped
	case r.Context != "" && piped != "":
		r.Context += "\n\n" + piped
	default:
		r.Context += piped
	}
	if strings.TrimSpace(r.Query) == "" {
		return fault.Invalid(`pass it as an argument or on stdin: gemini-consult ask "Is this safe?"`,
			"there is no question")
	}
	return nil
}

func (a *app) printPreview(p consult.Preview) error {
	if a.json {
		return printJSON(p)
	}
	text := fmt.Sprintf("=== model %s, thinking %s, tools [%s] ===\n=== system prompt ===\n%s\n=== prompt ===\n%s",
		p.Model, p.Thinking, strings.Join(p.Tools, " "), p.System, p.Prompt)
	for _, image := range p.Images {
		text += "=== attached unredacted: " + image + " ===\n"
	}
	if p.SecondTurn != "" {
		text += "=== second turn ===\n" + p.SecondTurn
	}
	note(p.Notes...)
	noteRedactions(p.Redactions)
	if isTerminal(os.Stdout) {
		return printText(text)
	}
	// A file gets the prompt byte for byte.
	_, err := fmt.Print(text)
	return err
}
