package cli

import (
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/forge"
	"github.com/geminiconsult/gemini-consult/internal/review"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
)

type reviewOptions struct {
	change.Selection
	review.Options
	diff    string
	pr      int
	post    bool
	failOn  finding.Severity
	format  string
	dryRun  bool
	dismiss []string

	site     forge.Site
	workflow forge.Workflow
}

func newReviewCommand(a *app) *cobra.Command {
	var (
		opts             reviewOptions
		failOn           string
		asJSON, noVerify bool
	)
	cmd := &cobra.Command{
		Use:   "review [PATH...]",
		Short: "Have Gemini review uncommitted work, a branch, a patch or a pull request",
		Long: "Have Gemini review a change: by default everything uncommitted, or in GitHub Actions the event's pull request.\n" +
			"Only what has changed since the last review of the same work is sent.\n\n" +
			"The exit code is 3 if a finding reached --fail-on, and otherwise 1 if the review failed or is incomplete.",
		Example: `  gemini-consult review
  gemini-consult review --staged --fail-on high
  gemini-consult review --base main --format sarif src/
  git show | gemini-consult review --diff -
  GITHUB_TOKEN=$(gh auth token) gemini-consult review --pr 42 --post`,
		RunE: func(cmd *cobra.Command, args []string) error {
			opts.Paths, opts.Verify = args, !noVerify
			if asJSON {
				opts.format = "json"
			}
			if err := opts.complete(cmd, failOn); err != nil {
				return reviewFailed(a, opts, "", err)
			}
			err := runReview(cmd.Context(), a, opts)
			if failure := fault.From(err); failure != nil && report.Inert(failure.Message) != failure.Message {
				failure.Message = report.Inert(failure.Message) // it may name a pull request's files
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
	flags.StringVar(&opts.format, "format", "text", "the output's `format`: "+strings.Join(reviewFormats(), ", "))
	flags.BoolVar(&asJSON, "json", false, "short for --format json")
	flags.StringVar(&opts.Focus, "focus", "", "`text` that says what to look at most")
	flags.StringSliceVarP(&opts.Models, "model", "m", nil, "flash, pro, or another `model`; or 2 to 5, with commas between")
	flags.StringVar(&opts.Thinking, "thinking", "", "the `effort`: "+strings.Join(llm.Efforts(), ", "))
	flags.BoolVar(&opts.Full, "full", false, "start over: review every file, and keep only the dismissals")
	flags.BoolVar(&noVerify, "no-verify", false, "make no second call to check the findings")
	flags.BoolVar(&opts.dryRun, "dry-run", false, "print what would be sent, and send nothing")
	flags.StringSliceVar(&opts.dismiss, "dismiss", nil, "dismiss the finding of a local review that has this `id`, and review nothing")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	return cmd
}

func reviewFormats() []string { return []string{"text", "markdown", "json", "sarif", "codequality"} }

// complete checks the flags, and takes a workflow's pull request if they select nothing else.
func (o *reviewOptions) complete(cmd *cobra.Command, failOn string) (err error) {
	given := cmd.Flags().Changed
	if failOn != "" {
		if o.failOn, err = finding.ParseSeverity(failOn); err != nil {
			return usageError(cmd, "--fail-on: %v", err)
		}
	}
	o.site = forge.FromEnv(os.Getenv)
	sources := slices.DeleteFunc([]string{"staged", "base", "diff", "pr"}, func(flag string) bool { return !given(flag) })
	local := len(o.dismiss) > 0 || o.Staged || o.Base != "" || o.diff != ""
	if o.workflow, err = forge.ReadWorkflow(os.Getenv); err != nil && !local {
		return err
	}
	if !local && o.pr == 0 {
		o.pr = o.workflow.Number
	}
	switch {
	case len(sources) > 1:
		return usageError(cmd, "--%s and --%s select different changes", sources[0], sources[1])
	case !slices.Contains(reviewFormats(), o.format):
		return usageError(cmd, "--format is one of %s, not %q", strings.Join(reviewFormats(), ", "), o.format)
	case len(o.dismiss) > 0 && (given("pr") || o.post || o.dryRun):
		return usageError(cmd, "--dismiss is for local reviews, and does not go with --pr, --post or --dry-run")
	case given("base") && o.Base == "", given("diff") && o.diff == "": // as from an unset variable
		return usageError(cmd, "--base or --diff is empty")
	case o.diff != "" && len(o.Paths) > 0:
		return usageError(cmd, "paths cannot narrow a --diff")
	case o.post && local:
		return usageError(cmd, "--post is for a pull request, and does not go with --staged, --base or --diff")
	case o.pr < 0, o.pr == 0 && (o.post || given("pr")) && !o.workflow.MergeQueue:
		return usageError(cmd, "there is no pull request: give its number with --pr, or run on a pull_request event")
	}
	o.workflow.MergeQueue = o.workflow.MergeQueue && !local && o.pr == 0
	return nil
}
