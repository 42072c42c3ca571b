package cli

import (
	"cmp"
	"errors"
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

var reviewFormats = []string{"text", "markdown", "json", "sarif", "codequality"}

// A reviewRun is one run of the review command.
type reviewRun struct {
	*app
	review.Task
	change.Selection
	diff, format              string
	pr                        int
	dryRun, quiet             bool
	failOn                    finding.Severity
	dismiss, undismiss, apply []string

	workflow forge.Workflow
	reviewer review.Reviewer
	pull     forge.Forge // nil for local work
	memory   forge.Memory
	printed  bool // a report has gone to stdout
}

func newReviewCommand(a *app) *cobra.Command {
	r := &reviewRun{app: a}
	var noVerify bool
	cmd := &cobra.Command{
		Use:   "review [PATH...]",
		Short: "Have Gemini review uncommitted work, a branch, a patch or a pull request",
		Long: `Have Gemini review a change: by default everything uncommitted, or in a workflow
the event's pull request. Only what is new since the last review is sent.

The exit code is 3 if a finding reached --fail-on, and otherwise 1 if the review
failed or is incomplete. Any id may be shortened to a unique prefix.`,
		Example: `  gemini-consult review
  gemini-consult review --staged --fail-on high
  gemini-consult review --base main --uncommitted src/
  gemini-consult review --apply 07ce
  git show | gemini-consult review --diff -
  GITHUB_TOKEN=$(gh auth token) gemini-consult review --pr 42 --post`,
		RunE: func(cmd *cobra.Command, args []string) error {
			r.Paths, r.Verify, r.Gated = args, !noVerify, r.failOn != ""
			r.asking = !r.dryRun && !r.acts()
			if r.json {
				r.format = "json"
			}
			err := r.check(cmd)
			if err == nil {
				err = r.run(cmd.Context())
			}
			// A program that waits for JSON gets it after any failure.
			if err != nil && r.format == "json" && !r.printed {
				result := report.NotRun("")
				result.Root, result.Error = r.Policy.Root, fault.From(err)
				err = errors.Join(err, r.print(result))
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&r.Staged, "staged", false, "review what is staged")
	flags.StringVar(&r.Base, "base", "", "review the commits since this branch left `ref`")
	flags.BoolVar(&r.Uncommitted, "uncommitted", false, "with --base, review uncommitted work too")
	flags.StringVar(&r.diff, "diff", "", "review the patch in this `file`; - is stdin")
	flags.IntVar(&r.pr, "pr", 0, "review the pull request with this `number`; 0 is the workflow event's")
	flags.BoolVar(&r.Posts, "post", false, "post the review to the pull request")
	flags.StringVar((*string)(&r.failOn), "fail-on", "",
		"exit 3 for a finding of this `severity` or worse: critical, high, medium or low")
	flags.StringVar(&r.format, "format", "text", "the output's `format`: "+strings.Join(reviewFormats, ", "))
	flags.BoolVar(&r.json, "json", false, "short for --format json")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "print only one line if the review passes")
	flags.StringVar(&r.Focus, "focus", "", "`text` that says what to look at most")
	flags.StringSliceVarP(&r.Models, "model", "m", nil,
		"flash, pro, or another `model`; or 2 to 5, with commas (default: the model setting)")
	flags.StringVar(&r.Thinking, "thinking", "", "the `effort`: "+strings.Join(llm.Efforts(), ", ")+" (default: high)")
	flags.BoolVar(&r.Full, "full", false, "start over: review every file, and keep only the dismissals")
	flags.BoolVar(&noVerify, "no-verify", false, "skip the second step, which confirms and ranks the findings")
	flags.BoolVar(&r.dryRun, "dry-run", false, "print what would be sent or applied, and do neither")
	flags.StringSliceVar(&r.apply, "apply", nil, "apply the suggestion of the finding with this `id`")
	flags.StringSliceVar(&r.dismiss, "dismiss", nil, "dismiss the local finding with this `id`")
	flags.StringSliceVar(&r.undismiss, "undismiss", nil, "take back the dismissal of this `id`")
	cmd.MarkFlagsMutuallyExclusive("json", "format")
	return cmd
}

// acts reports whether the command acts on stored findings, and so reviews nothing.
func (r *reviewRun) acts() bool { return len(r.dismiss)+len(r.undismiss)+len(r.apply) > 0 }

// check checks the flags, and takes a workflow's pull request if they select nothing else.
func (r *reviewRun) check(cmd *cobra.Command) (err error) {
	if r.failOn != "" {
		if r.failOn, err = finding.ParseSeverity(string(r.failOn)); err != nil {
			return usageError(cmd, "--fail-on: %v", err)
		}
	}
	given := func(flags ...string) []string {
		return slices.DeleteFunc(flags, func(flag string) bool { return !cmd.Flags().Changed(flag) })
	}
	local := r.acts() || r.Staged || r.Uncommitted || r.Base != "" || r.diff != ""
	if r.workflow, err = forge.ReadWorkflow(os.Getenv); err != nil && !local {
		return err
	}
	if !local {
		r.pr = cmp.Or(r.pr, r.workflow.Number)
	}
	r.workflow.MergeQueue = r.workflow.MergeQueue && !local && r.pr == 0
	for _, exclusive := range [][]string{
		{"staged", "base", "diff", "pr"},
		{"staged", "uncommitted", "diff", "pr"},
		{"apply", "dismiss", "undismiss", "pr"},
		{"dismiss", "undismiss", "dry-run"},
	} {
		if both := given(exclusive...); len(both) > 1 {
			return usageError(cmd, "--%s does not go with --%s", both[0], both[1])
		}
	}
	// An empty value usually comes from an unset variable.
	for _, flag := range given("base", "diff", "fail-on", "apply", "dismiss", "undismiss") {
		if strings.Trim(cmd.Flag(flag).Value.String(), "[]") == "" {
			return usageError(cmd, "--%s is empty", flag)
		}
	}
	switch {
	case !slices.Contains(reviewFormats, r.format):
		return usageError(cmd, "--format is one of %s, not %q", strings.Join(reviewFormats, ", "), r.format)
	case len(r.Paths) > 0 && (r.diff != "" || r.acts()):
		return usageError(cmd, "paths go neither with --diff nor with ids; put commas between ids")
	case r.Posts && local:
		return usageError(cmd, "--post is for a pull request, not for local work")
	case r.pr < 0, r.pr == 0 && (r.Posts || cmd.Flags().Changed("pr")) && !r.workflow.MergeQueue:
		return usageError(cmd, "there is no pull request: give its number with --pr, or run on a pull_request event")
	}
	return nil
}
