package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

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

func (r *reviewRun) run(ctx context.Context) error {
	switch {
	case r.acts():
		return r.act(ctx)
	case r.workflow.MergeQueue:
		return r.skip(&report.Report{
			Summary: "There is nothing to review in a merge queue: each pull request was reviewed before it joined.",
		})
	case r.workflow.NoSecrets && !r.dryRun && r.lacksKey(ctx):
		return r.skip(report.NotRun("The review was skipped: a fork's or Dependabot's run is given no key."))
	}

	var stop func()
	r.Progress, stop = spinner("Reading the change")
	defer stop()
	if err := r.readChange(ctx); err != nil {
		return err
	}
	if r.dryRun {
		stop()
		return r.preview(ctx)
	}
	// In CI a missing key is reported at once, and not only with the first change that needs a call.
	if r.workflow.Running || !r.Change.Empty() {
		if failure := r.reviewer.Health(ctx, r.Policy, r.Models); failure != nil {
			return failure
		}
	}
	result, failure := r.reviewer.Run(ctx, r.Task)
	stop()
	note(r.Policy.Remarks...)
	if result == nil {
		return failure
	}
	r.asking = failure != nil && result.Reviewed == 0
	r.memory.Complete(result)
	if r.demo {
		result.ID = "" // Nothing was stored.
	}
	return r.finish(ctx, result, failure)
}

// finish prints and posts the report, and chooses the exit code.
func (r *reviewRun) finish(ctx context.Context, result *report.Report, failure error) error {
	failing := 0
	if r.failOn != "" {
		failing = result.Reaching(r.failOn)
	}
	// A clean pass of staged work through a gate is how a hook usually ends, so it needs no --quiet.
	cleanHook := r.Staged && r.failOn != "" && len(result.Findings) == 0
	oneLine := (r.quiet || cleanHook) && r.format == "text" && failing == 0 && failure == nil

	// People get the report before the wait for posting. JSON comes after, since it holds any error.
	if oneLine {
		failure = printText(result.Verdict() + "\n")
	} else if r.format != "json" {
		failure = errors.Join(failure, r.print(result))
		r.noteNextSteps(result)
	}
	if r.Posts {
		failure = errors.Join(failure, r.publish(ctx, result))
	}
	if r.format == "json" {
		result.Error = fault.From(failure)
		failure = errors.Join(failure, r.print(result))
	} else if !oneLine {
		defer footer(result.Model, result.Elapsed, result.Usage, result.ID)
	}
	if failing == 0 || failure != nil && ctx.Err() != nil {
		return failure
	}
	// The findings decide the exit code, so that a hook can tell them from a failure.
	if failure != nil {
		printError(fault.From(failure))
	}
	note(fmt.Sprintf("findings that reach --fail-on %s: %d", r.failOn, failing))
	return exitError(exitFindings)
}

func (r *reviewRun) noteNextSteps(result *report.Report) {
	if result.Unchanged > 0 {
		note(text.Plural(result.Unchanged, "file") + " had not changed since the last review; --full starts over")
	}
	if result.ID != "" && len(result.Findings) > 0 && r.pull == nil && os.Getenv("CI") == "" {
		note("next, try `review --apply ID`, `review --dismiss ID` or `ask -c QUESTION`")
	}
}

// lacksKey reports that the models cannot be asked for want of a credential. It reads nothing of the pull request.
func (r *reviewRun) lacksKey(ctx context.Context) bool {
	b := r.open(openOptions{quiet: true, sources: config.Sources{ReplaceProjectFile: true}})
	_, noGemini := gemini.FindRoute(os.Environ())
	model := cmp.Or(cmp.Or(r.Models...), b.settings.Model.Value)
	if llm.Provider(model) == "" {
		return noGemini != nil && !r.demo
	}
	failure := b.Health(ctx, workspace.Policy{Settings: b.settings}, model)
	return failure != nil && failure.Kind == fault.NoCredential
}

func (r *reviewRun) skip(result *report.Report) error {
	if r.format != "text" {
		note(result.Summary)
	}
	return errors.Join(r.print(result), r.workflow.Summarize(result.Summary))
}

func (r *reviewRun) preview(ctx context.Context) error {
	requests, err := r.reviewer.Preview(ctx, r.Task)
	if err != nil {
		return err
	}
	if r.format == "json" {
		return printJSON(struct {
			Root     string           `json:"root"`
			Requests []review.Request `json:"requests"`
		}{r.Policy.Root, requests})
	}
	var shown strings.Builder
	for i, request := range requests {
		fmt.Fprintf(&shown, "--- request %d of %d, to %s ---\n%s\n", i+1, len(requests), request.Model, request.Prompt)
	}
	defer note("nothing was sent; the review would search for findings in " + text.Plural(len(requests), "request"))
	return printText(report.Inert(text.Plain(shown.String())))
}

func (r *reviewRun) print(result *report.Report) (err error) {
	var output string
	switch r.format {
	case "markdown":
		output = report.Inert(result.Markdown(nil, 0))
	case "json":
		output, err = text.JSON(result)
	case "sarif":
		output, err = result.SARIF()
	case "codequality":
		output, err = result.CodeQuality()
	default:
		renderer := newRenderer(os.Stdout)
		result.Width = renderer.Width
		output = result.Text(renderer.Colour)
	}
	if err != nil {
		return err
	}
	r.printed = true
	_, err = os.Stdout.WriteString(output)
	return err
}

// publish posts the review. If that fails in a workflow, it writes the job summary and annotations instead. A token
// that may not write is then no error, because every fork's run gets such a token.
func (r *reviewRun) publish(ctx context.Context, result *report.Report) error {
	if r.demo {
		note("This is a demo, so nothing was posted.")
		return nil
	}
	printed := len(result.Notes)
	done, err := r.pull.Publish(ctx, result)
	if err == nil {
		note(result.Notes[printed:]...)
		note(done)
	}
	if err == nil || ctx.Err() != nil || !r.workflow.Running {
		return err
	}
	// A workflow reads annotations from either stream, and they must not spoil a document.
	log := os.Stderr
	if r.format == "text" {
		log = os.Stdout
	}
	if failed := r.workflow.Show(result, log); failed != nil || !forge.Denied(err) {
		return errors.Join(err, failed)
	}
	note("The token may not write to the pull request, so the review is in the job summary and annotations.")
	return nil
}
