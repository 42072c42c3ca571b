// Package review has a model review a change. Put a change in a [Task], pass the task to [Reviewer.Run], and print the
// report.
//
// A review has four steps:
//
//   - prepare works out which files have changed since the last review, and splits them into parts;
//   - find asks the model for findings in each part (the "first call");
//   - verify asks the model to check and rank those findings (the "second call");
//   - assemble makes the report, and the state from which the next review starts.
//
// Package finding decides how a finding's status changes from one review to the next.
package review

import (
	"cmp"
	"context"
	"path"
	"slices"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// An Asker sends a question to a model. consult.Service implements it.
type Asker interface {
	Ask(context.Context, consult.Question) (llm.Reply, error)
}

// A Task is a change to review, and how to review it. [Reviewer.Run] fills in Redactor and Earlier, and chooses the
// default model if Models is empty.
type Task struct {
	Change *change.Change
	// Subject names the work in the history. A review starts from the last review that has the same subject.
	Subject string
	// Posts is true if the review is posted to a pull request. The earlier state then never comes from the history.
	Posts bool

	Policy          workspace.Policy
	Redactor        *redact.Redactor
	Models          []string // each model reviews the whole change
	Focus, Thinking string
	Verify          bool          // make the second call
	Gated           bool          // the result decides an exit code, as with --fail-on
	Earlier         finding.State // the state from the last review
	Full            bool          // keep only the ids and the dismissals of Earlier
	Progress        func(string)  // must be safe for concurrent use
}

// Run reviews a change. It redacts the change in place, so a change can be reviewed only once. If some code was not
// reviewed, Run returns both an incomplete report and an error.
func Run(ctx context.Context, asker Asker, t Task) (*report.Report, error) {
	start := time.Now()
	p, err := prepare(ctx, asker, t)
	defer p.close()
	if err != nil {
		return nil, err
	}
	first := p.find(ctx)
	if fault.Is(first.err, fault.Disabled, fault.InvalidArgument, fault.ModelNotAllowed) {
		// The request was refused before it was sent, so there is no review to show or post.
		return nil, first.err
	}
	records, second := p.verify(ctx, p.withFound(first), first)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	result, err := p.assemble(finding.Settle(records), first, second)
	result.Elapsed = time.Since(start)
	return result, err
}

// assemble makes the report, and the state from which the next review starts. It also returns an error if a request
// failed or a source file could not be read, because --fail-on must never pass code that was not reviewed.
func (p plan) assemble(records []finding.Record, first search, second response) (*report.Report, error) {
	r := &report.Report{
		Root: p.Policy.Root, Comments: p.Policy.ReviewComments.Value,
		Reviewer: llm.Name(cmp.Or(p.Models...)), Summary: first.summary, Finish: first.finish,
		Skipped: slices.Clone(p.skipped), Notes: p.notes, Redactions: redactedLines(p.fresh),
	}
	for _, c := range append(first.calls, second) {
		c.addTo(r)
	}
	r.Model = cmp.Or(r.Model, p.Earlier.Model)
	if len(p.Models) > 1 {
		r.Models = p.Models
	}
	r.State = finding.State{Records: records, Summary: r.Summary, Model: r.Model}
	reviewed := map[string]bool{}
	for _, f := range p.files {
		if first.repeat[f.Path] {
			// A bare path digest tells the next review that the file was in the change, and must be sent again.
			f.fingerprint = pathDigest(f.Path)
		}
		r.State.Reviewed = append(r.State.Reviewed, f.fingerprint)
		if first.failed[f.Path] {
			skip := change.Skip{Path: f.Path, Reason: "not reviewed in full: its request failed"}
			r.Skipped = text.AppendNew(r.Skipped, skip)
		} else if !f.nameOnly {
			reviewed[f.Path] = true
		}
	}
	r.Reviewed = len(reviewed)
	r.Unchanged = min(len(p.files)-len(p.fresh), r.Reviewed)
	r.Diff = p.diff(p.files, nil, usualContext, discussedBytes)
	if p.Change.Empty() {
		r.Summary = "No changes to review."
	}
	p.list(r, records)

	err := first.err
	unread := text.Filter(p.skipped, func(s change.Skip) bool { return s.Incomplete })
	if err == nil && len(unread) > 0 {
		hint := "the report lists the skipped files; to leave a file out on purpose, list it in .geminiignore"
		if p.Change.HasBase() {
			hint += " on the base branch"
		}
		err = fault.New(fault.FileRefused, text.Plural(len(unread), "source file")+" could not be reviewed", hint)
	}
	r.Error, r.Incomplete = fault.From(err), err != nil
	return r, err
}

// list puts each finding in the report's list for its status. In a report, paths start at the top of the repository.
func (p plan) list(r *report.Report, records []finding.Record) {
	fromTop := func(name string) string { return path.Join(p.Change.Folder, name) }
	lists := map[finding.Status]*[]finding.Finding{
		finding.Open: &r.Findings, finding.Refuted: &r.Refuted, finding.Older: &r.Older,
		finding.Dismissed: &r.Dismissed, finding.Fixed: &r.Fixed,
	}
	for _, record := range records {
		list, f := lists[record.Status], record.Finding
		// A dismissed finding whose code has left the change stays in the state, but is not shown.
		elsewhere := f.Outdated || p.Change.Base == "" && p.changed[f.Path] == nil
		if list == nil || record.Status == finding.Dismissed && elsewhere {
			continue
		}
		if f.Place == finding.Nowhere {
			list = &r.Unverified
		}
		// A hidden file's code is left out, because an agent or a follow-up question may send the report to a model.
		if record.Hidden {
			f.Quote, f.Suggestion, f.Replaces = "", "", false
			f.Body = "This file is hidden now, so the finding is not shown in full, and was not checked again."
		}
		f.Path, f.Duplicates = fromTop(f.Path), slices.Clone(f.Duplicates)
		for i, other := range f.Duplicates {
			f.Duplicates[i].Path = fromTop(other.Path)
		}
		*list = append(*list, f)
	}
	for i, s := range r.Skipped {
		r.Skipped[i].Path = fromTop(s.Path)
	}
	r.FilesRead = text.Each(r.FilesRead, fromTop)
}
