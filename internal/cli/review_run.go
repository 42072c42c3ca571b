package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/forge"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/review"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

func runReview(ctx context.Context, a *app, opts reviewOptions) error {
	switch {
	case len(opts.dismiss) > 0:
		return dismissFindings(ctx, a, opts)
	case opts.workflow.MergeQueue:
		result := report.NotRun("There is nothing to review in a merge queue: each pull request was reviewed before it joined.")
		result.Incomplete = false
		return skipReview(a, opts, result)
	case opts.workflow.NoSecrets && !opts.dryRun && lacksKey(ctx, a, opts):
		return skipReview(a, opts, report.NotRun("The review was skipped: there is no key, as GitHub gives no secrets to a fork's or Dependabot's run."))
	case opts.post && !a.demo && !opts.dryRun:
		if err := opts.site.CheckToken(); err != nil {
			return reviewFailed(a, opts, "", err)
		}
	}

	progress, stop := a.spinner("Reading the change")
	defer stop()
	var source reviewSource
	defer source.close()
	if err := source.open(ctx, a, opts); err != nil {
		stop()
		return reviewFailed(a, opts, source.root, err)
	}
	source.Progress, source.Redactor = progress, source.service.redactor
	reviewer := review.Reviewer{Service: source.service.Service, Terminal: true}
	if opts.dryRun {
		stop()
		return previewReview(ctx, a, reviewer, source.Task, opts)
	}
	// In CI a missing key is to show at once, not with the first change that needs it.
	if failure := reviewer.Health(ctx, source.Policy, opts.Models); failure != nil && (!source.Change.Empty() || opts.workflow.Running) {
		stop()
		return reviewFailed(a, opts, source.root, failure)
	}
	result, failure := reviewer.Run(ctx, source.Task)
	stop()
	a.notes(source.service.settings.Remarks...)
	if result == nil {
		return reviewFailed(a, opts, source.root, failure)
	}
	source.memory.Complete(result)
	result.Comments = source.Policy.ReviewComments.Value
	if a.demo {
		result.ID = "" // nothing was stored
	}
	return finishReview(ctx, a, opts, source.pull, result, failure)
}

// finishReview posts and prints the report, and chooses the exit code.
func finishReview(ctx context.Context, a *app, opts reviewOptions, pull forge.Forge, result *report.Report, failure error) error {
	// People get the report before the wait for posting. JSON comes after, since it holds any error.
	if opts.format != "json" {
		failure = errors.Join(failure, printReport(a, result, opts.format))
		noteReuse(a, result)
	}
	if opts.post {
		failure = errors.Join(failure, postReport(ctx, a, opts, pull, result))
	}
	if opts.format == "json" {
		result.Error = fault.From(failure)
		failure = errors.Join(failure, printReport(a, result, opts.format))
	}
	if opts.failOn == "" || result.Reaching(opts.failOn) == 0 || ctx.Err() != nil {
		return failure
	}
	if failure != nil { // the findings decide the exit code, so that a hook can tell them from a fault
		a.exit(fault.New(fault.From(failure).Kind, report.Inert(failure.Error()), fault.From(failure).Hint))
	}
	a.notes(fmt.Sprintf("findings that reach --fail-on %s: %d", opts.failOn, result.Reaching(opts.failOn)))
	if pull == nil {
		a.notes("to dismiss one, run `gemini-consult review --dismiss ID`")
	}
	return exitError(exitFindings)
}

func noteReuse(a *app, result *report.Report) {
	if result.Unchanged > 0 {
		a.notes(fmt.Sprintf("%s had not changed since the last review, and cost nothing; --full starts over", text.Plural(result.Unchanged, "file")))
	}
	if result.ID != "" && len(result.Findings) > 0 && os.Getenv("CI") == "" {
		a.notes("to ask about this review, run `gemini-consult ask --branch-from " + result.ID + " QUESTION`")
	}
}

// lacksKey reports that the models cannot be asked for want of a credential. It reads nothing of the pull request.
func lacksKey(ctx context.Context, a *app, opts reviewOptions) bool {
	b, err := a.open(openOptions{quiet: true, sources: config.Sources{ReplaceProjectFile: true}})
	if err != nil {
		return false
	}
	defer b.Close()
	_, noGemini := gemini.FindCredential(os.Getenv)
	model := cmp.Or(cmp.Or(opts.Models...), b.settings.Model.Value)
	if llm.Provider(model) == "" {
		return noGemini != nil && !a.demo
	}
	failure := b.Health(ctx, workspace.Policy{Settings: b.settings}, model)
	return failure != nil && failure.Kind == fault.NoCredential
}

func skipReview(a *app, opts reviewOptions, result *report.Report) error {
	if opts.format != "text" {
		a.notes(result.Summary)
	}
	return errors.Join(printReport(a, result, opts.format), opts.workflow.Summarize(result.Summary))
}

// reviewFailed returns err, and first prints it as a report if a program waits for JSON.
func reviewFailed(a *app, opts reviewOptions, root string, err error) error {
	if opts.format != "json" {
		return err
	}
	result := report.NotRun("")
	result.Root, result.Error = root, fault.From(err)
	return errors.Join(err, printReport(a, result, opts.format))
}

func dismissFindings(ctx context.Context, a *app, opts reviewOptions) error {
	b, err := a.open(openOptions{})
	if err != nil {
		return reviewFailed(a, opts, "", err)
	}
	defer b.Close()
	result := report.NotRun("Dismissed.")
	result.Root, result.Incomplete = b.root, false
	for _, id := range opts.dismiss {
		found, err := review.Reviewer{Service: b.Service}.Dismiss(ctx, id)
		if err != nil {
			return reviewFailed(a, opts, b.root, err)
		}
		result.Dismissed = append(result.Dismissed, found)
	}
	result.Summary = text.Plural(len(result.Dismissed), "finding") + " will not count again."
	return printReport(a, result, opts.format)
}

func previewReview(ctx context.Context, a *app, reviewer review.Reviewer, task review.Task, opts reviewOptions) error {
	requests, err := reviewer.Preview(ctx, task)
	if err != nil {
		return reviewFailed(a, opts, task.Policy.Root, err)
	}
	if opts.format == "json" {
		return a.printJSON(struct {
			Root     string           `json:"root"`
			Requests []review.Request `json:"requests"`
		}{task.Policy.Root, requests})
	}
	for i, request := range requests {
		if err := a.printText(report.Inert(fmt.Sprintf("--- request %d of %d, to %s ---\n%s\n", i+1, len(requests), request.Model, request.Prompt))); err != nil {
			return err
		}
	}
	a.notes(fmt.Sprintf("nothing was sent; the review would search for findings in %s", text.Plural(len(requests), "request")))
	return nil
}

func printReport(a *app, result *report.Report, format string) (err error) {
	var output string
	switch format {
	case "markdown":
		output = report.Inert(result.Markdown(nil, 0))
	case "json":
		output, err = result.JSON()
	case "sarif":
		output, err = result.SARIF()
	case "codequality":
		output, err = result.CodeQuality()
	default:
		renderer := newRenderer(a.stdout)
		result.Width = renderer.Width
		output = result.Text(renderer.Colour && renderer.Width > 0)
	}
	if err == nil {
		_, err = io.WriteString(a.stdout, output)
	}
	return err
}

// postReport falls back, in a workflow, to the job summary and annotations. A
// token that may not write is then no error: it is what every fork gets.
func postReport(ctx context.Context, a *app, opts reviewOptions, pull forge.Forge, result *report.Report) error {
	if a.demo {
		a.notes("This is a demo, so nothing was posted.")
		return nil
	}
	done, err := pull.Publish(ctx, result)
	if err == nil {
		a.notes(done)
	}
	if err == nil || ctx.Err() != nil || !opts.workflow.Running {
		return err
	}
	// A workflow reads annotations from either stream, and they must not spoil a document.
	log := a.stderr
	if opts.format == "text" {
		log = a.stdout
	}
	if failed := opts.workflow.Show(result, log); failed != nil || !forge.Denied(err) {
		return errors.Join(err, failed)
	}
	a.notes("The token may not write to the pull request, so the review is in the job summary and annotations.")
	return nil
}
