// Package review has a model review a change. Get one from package change,
// pass it to [Run], and print the report.
//
// A review has four steps. Prepare works out what has changed since the last review, find has the model propose
// findings, verify has it check and rank them, and assemble makes the report and the state from which the next review
// starts. What becomes of a finding is decided in package finding.
package review

import (
	"cmp"
	"context"
	"slices"
	"strings"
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

// An Asker puts questions to a model, as consult.Service does.
type Asker interface {
	Ask(context.Context, consult.Question) (llm.Reply, error)
}

// Options adjust a review. All may be left empty.
type Options struct {
	Policy          workspace.Policy
	Redactor        *redact.Redactor
	Models          []string // several each review the whole change
	Focus, Thinking string
	Verify          bool
	Earlier         finding.State
	Full            bool         // of Earlier, only the ids and the dismissals count
	Progress        func(string) // called from one goroutine at a time
}

// Run reviews a change. It redacts the change in place, so a change can be reviewed only once. If some code was not
// reviewed, Run returns both an incomplete report and an error.
func Run(ctx context.Context, asker Asker, c *change.Change, o Options) (*report.Report, error) {
	start := time.Now()
	p, err := prepare(ctx, c, o)
	defer p.close()
	if err != nil {
		return nil, err
	}
	first := p.find(ctx, asker)
	if fault.Is(first.err, fault.Disabled, fault.InvalidArgument, fault.ModelNotAllowed) {
		return nil, first.err // refused, not failed: there is no review to show or post
	}
	records, second := p.verify(ctx, asker, p.withFound(first), first)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	result, err := p.assemble(finding.Settle(records), first, second)
	result.Elapsed = time.Since(start)
	return result, err
}

// assemble makes the report, and the state from which the next review starts. The gate must never pass on code that
// was not read, so it returns an error if a request failed or a source file was skipped.
func (p plan) assemble(records []finding.Record, first search, second response) (*report.Report, error) {
	r := report.New()
	r.Reviewer, r.Summary, r.Finish = llm.Name(p.Models[0]), first.summary, first.finish
	r.Skipped = append(r.Skipped, p.skipped...)
	r.Notes, r.Redactions = append(r.Notes, p.notes...), redactedLines(p.fresh)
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
		fingerprint := f.fingerprint
		if first.repeat[f.Path] {
			fingerprint = pathDigest(f.Path) // it is still in the change, but has to be sent again
		}
		r.State.Reviewed = append(r.State.Reviewed, fingerprint)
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
	if p.change.Empty() {
		r.Summary = "No changes to review."
	}
	p.list(r, records)

	err := first.err
	unread := text.Filter(p.skipped, func(s change.Skip) bool { return s.Incomplete })
	if err == nil && len(unread) > 0 {
		hint := "the report lists the skipped files; to leave a file out on purpose, list it in .geminiignore"
		if p.change.HasBase() {
			hint += " on the base branch"
		}
		err = fault.New(fault.FileRefused, text.Plural(len(unread), "source file")+" could not be reviewed", hint)
	}
	r.Error, r.Incomplete = fault.From(err), err != nil
	return r, err
}

// list puts each finding in the report's list for its status. In a report, paths start at the top of the repository.
func (p plan) list(r *report.Report, records []finding.Record) {
	fromTop := func(name string) string { return strings.TrimPrefix(p.change.Folder+"/", "/") + name }
	lists := map[finding.Status]*[]finding.Finding{
		finding.Open: &r.Findings, finding.Refuted: &r.Refuted, finding.Older: &r.Older,
		finding.Dismissed: &r.Dismissed, finding.Fixed: &r.Fixed,
	}
	for _, record := range records {
		list, f := lists[record.Status], record.Finding
		// A dismissal is remembered after its code has left the change, but not shown.
		elsewhere := f.Outdated || p.change.Base == "" && p.changed[f.Path] == nil
		if list == nil || record.Status == finding.Dismissed && elsewhere {
			continue
		}
		if f.Place == finding.Nowhere {
			list = &r.Unverified
		}
		if record.Hidden { // a report reaches models too, through an agent or a follow-up question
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
