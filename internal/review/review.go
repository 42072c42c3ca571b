// Package review has a model review a change. Get one from package change,
// pass it to [Run], and print the [Report].
//
// A review has four steps. Prepare works out what has changed since the last
// review, find has the model propose findings, verify has it try to refute them,
// and assemble makes the report and the [State] from which the next one starts.
package review

import (
	"context"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/window"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// An Asker puts questions to a model, as consult.Service does.
type Asker interface {
	Ask(context.Context, consult.Question) (llm.Reply, error)
	Prewarm(p workspace.Policy, model, thinking string)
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

// A job is one review on its way through the steps.
type job struct {
	Options
	asker  Asker
	change *change.Change
	window *window.Window
	placer placer

	all          []*file // every changed file
	files        []*file // those that a model may review, redacted
	fresh        []*file // those of them that the last review did not cover
	fingerprints map[*file]string
	changed      bool // since the last review
	dropped      bool // some file has left the change
	preface      string
	parts        []*part
	failed       map[string]bool // paths that no model reviewed in full
	repeat       map[string]bool // paths that some model did not

	verifier string // a model that answered
	records  []*finding.Record
	report   *report.Report
}

// Run reviews the change, which it uses up. If a request fails, it returns both
// an incomplete report and the error.
func Run(ctx context.Context, asker Asker, c *change.Change, o Options) (*report.Report, error) {
	start := time.Now()
	j := newJob(asker, c, o)
	defer j.window.Close()
	if err := j.prepare(ctx); err != nil {
		return nil, err
	}
	failure := j.find(ctx)
	if fault.Is(failure, fault.Disabled, fault.InvalidArgument, fault.ModelNotAllowed) {
		return nil, failure // refused, not failed: there is no review to show or post
	}
	j.verify(ctx, failure)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	j.report.Error, j.report.Elapsed = fault.From(failure), time.Since(start)
	return j.assemble(), failure
}

// A Request is one message that a review would send.
type Request struct {
	Model  string `json:"model"`
	Prompt string `json:"prompt"`
}

// Preview returns the requests with which Run would search for findings, and sends nothing.
func Preview(ctx context.Context, c *change.Change, o Options) ([]Request, error) {
	j := newJob(nil, c, o)
	defer j.window.Close()
	if err := j.prepare(ctx); err != nil {
		return nil, err
	}
	requests := []Request{}
	for _, part := range j.parts {
		prompt := instructions + "\n" + j.partText(part)
		for _, model := range j.Models {
			requests = append(requests, Request{model, prompt})
		}
	}
	return requests, nil
}
