package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/github"
	"github.com/geminiconsult/gemini-consult/internal/review"
)

type reviewOptions struct {
	review.Selection
	review.Options
	diff   string
	pr     int
	post   bool
	failOn review.Severity
	format string

	github github.Env
	event  github.Event
}

func newReviewCommand(a *app) *cobra.Command {
	var (
		opts   reviewOptions
		failOn string
	)
	cmd := &cobra.Command{
		Use:   "review [PATH...]",
		Short: "Have Gemini review uncommitted work, a branch, a patch or a pull request",
		Long: "Have Gemini review a change: by default everything uncommitted, or in GitHub Actions the event's pull request.\n\n" +
			"The exit code is 1 if the review failed or is incomplete, and 3 if a finding reached --fail-on.",
		Example: `  gemini-consult review
  gemini-consult review --staged --fail-on high
  gemini-consult review --base main --format sarif src/
  git show | gemini-consult review --diff -
  GITHUB_TOKEN=$(gh auth token) gemini-consult review --pr 42 --post`,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.Paths, opts.github = args, github.FromEnv(os.Getenv)
			if err := opts.complete(cmd, failOn); err != nil {
				return err
			}
			err := runReview(cmd.Context(), a, opts)
			if failure := fault.From(err); failure != nil && review.Inert(failure.Message) != failure.Message {
				failure.Message = review.Inert(failure.Message) // it may name a pull request's files
				return failure
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&opts.Staged, "staged", false, "review what is staged")
	flags.StringVar(&opts.Base, "base", "", "review the commits since this branch left `ref`")
	flags.StringVar(&opts.diff, "diff", "", "review the patch in this `file`; - is stdin")
	flags.IntVar(&opts.pr, "pr", 0, "review the pull request with this `number`; 0 is the workflow event's")
	flags.BoolVar(&opts.post, "post", false, "post the review to the pull request")
	flags.StringVar(&failOn, "fail-on", "", "exit 3 for a finding of this `severity` or worse: critical, high, medium or low")
	flags.StringVar(&opts.format, "format", "text", "the output's `format`: text, markdown, json or sarif")
	flags.StringVar(&opts.Focus, "focus", "", "`text` that says what to look at most")
	flags.StringVarP(&opts.Model, "model", "m", "", "flash, pro, or another `model`")
	flags.StringVar(&opts.Thinking, "thinking", "", "the `effort`: "+strings.Join(llm.Efforts(), ", "))
	cmd.MarkFlagsMutuallyExclusive("staged", "base", "diff", "pr")
	return cmd
}

// complete checks the flags, and takes a workflow's pull request if they select nothing else.
func (o *reviewOptions) complete(cmd *cobra.Command, failOn string) (err error) {
	given := cmd.Flags().Changed
	if failOn != "" {
		if o.failOn, err = review.ParseSeverity(failOn); err != nil {
			return usageError(cmd, "--fail-on: %v", err)
		}
	}
	local := o.Staged || o.Base != "" || o.diff != ""
	if o.event, err = o.github.Event(); err != nil && !local {
		return err
	}
	if !local && o.pr == 0 {
		o.pr = o.event.Number
	}
	switch {
	case !slices.Contains([]string{"text", "markdown", "json", "sarif"}, o.format):
		return usageError(cmd, "--format is text, markdown, json or sarif, not %q", o.format)
	case given("base") && o.Base == "", given("diff") && o.diff == "": // as from an unset variable
		return usageError(cmd, "--base or --diff is empty")
	case o.diff != "" && len(o.Paths) > 0:
		return usageError(cmd, "paths cannot narrow a --diff")
	case o.post && local:
		return usageError(cmd, "--post is for a pull request, and does not go with --staged, --base or --diff")
	case o.pr < 0, o.pr == 0 && (o.post || given("pr")):
		return usageError(cmd, "there is no pull request: give its number with --pr, or run on a pull_request event")
	}
	return nil
}

func runReview(ctx context.Context, a *app, opts reviewOptions) error {
	if _, err := gemini.FindCredential(os.Getenv); err != nil && opts.event.NoSecrets && !a.demo {
		const skipped = "The review was skipped: there is no Gemini key, as GitHub gives no secrets to a fork's or Dependabot's run."
		if opts.format != "text" {
			a.notes(skipped)
		}
		return errors.Join(printReport(a, review.NotRun(skipped), opts.format), opts.github.Summarize(skipped))
	}
	if opts.post && opts.github.Token == "" && !a.demo {
		return &fault.Error{Kind: fault.GitHub, Message: "--post needs a GitHub token", Hint: "set GITHUB_TOKEN, for instance to $(gh auth token)"}
	}
	progress, stop := a.spinner("Reading the change")
	defer stop()
	source, err := openReviewSource(ctx, a, opts)
	if err != nil {
		return err
	}
	defer source.close()
	b, err := a.open(wiring{quiet: true, sources: config.Sources{ReplaceProjectFile: source.pull != nil, ProjectFile: source.settings}})
	if err != nil {
		return err
	}
	defer b.Close()
	// In CI a missing key is to show at once, not with the first change that needs it.
	if failure := b.Health(); failure != nil && (!source.change.Empty() || opts.github.InActions) {
		return failure
	}

	opts.Progress, opts.Redactor = progress, b.redactor
	report, failure := review.Run(ctx, b, source.change, opts.Options)
	stop()
	a.notes(b.settings.Remarks...)
	if report == nil {
		return failure
	}
	failure = errors.Join(failure, printReport(a, report, opts.format))
	if opts.post {
		failure = errors.Join(failure, postReport(ctx, a, source.pull, report, opts.format))
	}
	if failure == nil && opts.failOn != "" && report.Reaching(opts.failOn) > 0 {
		a.notes(fmt.Sprintf("findings that reach --fail-on %s: %d", opts.failOn, report.Reaching(opts.failOn)))
		return exitError(exitFindings)
	}
	return failure
}

func printReport(a *app, report *review.Report, format string) (err error) {
	var text string
	switch format {
	case "markdown":
		text = review.Inert(report.Markdown(nil, 0))
	case "json":
		text, err = report.JSON()
	case "sarif":
		text, err = report.SARIF()
	default:
		_, colour := terminal(a.stdout)
		text = report.Text(colour && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
	}
	if err == nil {
		_, err = io.WriteString(a.stdout, text)
	}
	return err
}

func postReport(ctx context.Context, a *app, pull *github.PullRequest, report *review.Report, format string) error {
	if a.demo {
		a.notes("This is a demo, so nothing was posted.")
		return nil
	}
	// A workflow reads annotations from either stream, and they must not spoil a document.
	log := a.stderr
	if format == "text" {
		log = a.stdout
	}
	done, err := pull.Post(ctx, report, log)
	if err == nil {
		a.notes(done)
	}
	return err
}
