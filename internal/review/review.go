// Package review has Gemini review a change. Get a [Change] from [Local],
// [Proposed] or [Patch], pass it to [Run], and print the [Report].
//
// Gemini proposes findings and code places them: each must quote the file that
// it names, and the quote decides its line.
package review

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const (
	maxChangeBytes = 8 << 20 // of changed lines
	partsAtOnce    = 8       // leaves room in the service's queue for other callers
)

// An Asker puts questions to Gemini, as consult.Service does.
type Asker interface {
	Ask(context.Context, consult.Question) (consult.Answer, error)
	Prewarm()
}

// Options adjust a review. All may be left empty.
type Options struct {
	Redactor               *redact.Redactor
	Focus, Model, Thinking string
	Progress               func(string) // called from one goroutine at a time
}

// Run reviews the change, which it uses up. If a request fails, it returns both
// an incomplete report and the error.
func Run(ctx context.Context, asker Asker, c *Change, o Options) (*Report, error) {
	report := newReport(c.notes...)
	if c.Empty() {
		report.Summary = "No changes to review."
		return report, nil
	}
	redactor := cmp.Or(o.Redactor, redact.New())
	w := c.window(c.rev, redactor)
	defer w.Close()
	files, unsent, skipped, err := c.sift(ctx, w)
	if err != nil {
		return nil, err
	}
	if err := checkSize(files); err != nil {
		return nil, err
	}
	report.Skipped, report.Notes = append(report.Skipped, skipped...), text.AppendNew(report.Notes, c.notes...)
	defer report.nameFromTop(c.folder)
	if len(files) > 0 {
		asker.Prewarm()
	}
	findings, redactions := c.redactAll(redactor, files)
	findings = slices.Concat(findings, unsentSecrets(redactor, unsent), c.credentialFindings(redactor))
	if len(files) == 0 {
		report.Findings = merge(findings)
		return report, nil
	}

	preface, notes := c.preface(ctx, redactor, o.Focus)
	report.Redactions, report.Notes = redactions, append(report.Notes, notes...)
	parts := split(files)
	outcomes := ask(ctx, asker, w, preface+scope(files, len(parts)), parts, o)
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err := outcomes[0].err; fault.Is(err, fault.Disabled, fault.InvalidArgument, fault.ModelNotAllowed) {
		return nil, err // refused, not failed: there is no review to show or post
	}

	p := placer{files, w, redactor}
	var summaries []string
	for _, out := range outcomes {
		report.absorb(out.answer, out.reader)
		summaries = text.AppendNew(summaries, strings.TrimSpace(p.clean(out.reply.Summary)))
		for _, claim := range out.reply.Findings {
			findings = append(findings, p.place(ctx, claim))
		}
	}
	report.Summary = strings.Join(summaries, "\n\n")
	for _, f := range merge(findings) {
		if f.Place == Nowhere {
			report.Unverified = append(report.Unverified, f)
		} else {
			report.Findings = append(report.Findings, f)
		}
	}
	err = report.account(parts, outcomes, p.clean)
	report.Error = fault.From(err)
	return report, err
}

func checkSize(files []*file) error {
	total := 0
	for _, f := range files {
		_, size := f.changedSize()
		total += size
	}
	if total > maxChangeBytes {
		return tooLarge(fmt.Sprintf("the change has %.1f MB of changed lines, and a review takes %d MB", float64(total)/(1<<20), maxChangeBytes>>20))
	}
	return nil
}

// An outcome is what came of one part.
type outcome struct {
	answer consult.Answer
	reader *window.Reader
	reply  reply
	err    error
}

// ask sends the parts side by side. One that fails does not stop the others.
func ask(ctx context.Context, asker Asker, w *window.Window, preface string, parts []*part, o Options) []outcome {
	var mu sync.Mutex
	done := 0
	progress := func(finished int, detail string) {
		mu.Lock()
		defer mu.Unlock()
		done += finished
		message := "Reviewing"
		if len(parts) > 1 {
			message += fmt.Sprintf(", %d of %d parts done", done, len(parts))
		}
		if o.Progress != nil {
			o.Progress(strings.TrimSuffix(message+": "+text.OneLine(detail), ": "))
		}
	}
	progress(0, "")

	outcomes := make([]outcome, len(parts))
	var g errgroup.Group
	g.SetLimit(partsAtOnce)
	for i, part := range parts {
		g.Go(func() error {
			defer progress(1, "")
			out := &outcomes[i]
			out.reader = w.NewReader(func(detail string) { progress(0, detail) })
			var tools llm.Toolbox
			if w.Explorable() == nil {
				tools = out.reader
			}
			out.answer, out.err = asker.Ask(ctx, consult.Question{
				Instructions: instructions, Text: preface + "# The change\n" + string(part.text),
				Model: o.Model, Thinking: o.Thinking, Tools: tools,
				Progress: func(detail string) { progress(0, detail) },
				FollowUp: func(answer string) string {
					if _, err := readReply(answer); err != nil {
						return fmt.Sprintf(askAgain, err)
					}
					return ""
				},
			})
			if out.err == nil {
				var err error
				if out.reply, err = readReply(out.answer.Text); err != nil {
					out.err = &fault.Error{
						Kind: fault.UnreadableReply, Message: "Gemini's answer could not be read, twice: " + err.Error(),
						Hint: "run the review again, or try another model",
					}
				}
			}
			return nil
		})
	}
	_ = g.Wait() // failures are in the outcomes
	return outcomes
}

func (r *Report) absorb(a consult.Answer, reader *window.Reader) {
	r.Model, r.Engine = cmp.Or(r.Model, a.Model), cmp.Or(r.Engine, a.Engine)
	if r.Finish == "" || r.Finish == llm.Complete {
		r.Finish = cmp.Or(a.Finish, r.Finish)
	}
	r.Usage.Add(a.Usage)
	r.Redactions += a.Redactions + reader.Redactions()
	r.FilesRead = text.AppendNew(r.FilesRead, reader.FilesRead()...)
	r.Notes = text.AppendNew(r.Notes, slices.Concat(a.Notes, reader.Notes())...)
}

// account counts the files that were reviewed in full and lists the others. It
// returns the first failure.
func (r *Report) account(parts []*part, outcomes []outcome, clean func(string) string) error {
	var first error
	failures := 0
	failed := map[string]bool{}
	for i, out := range outcomes {
		if out.err == nil {
			continue
		}
		first = cmp.Or(first, out.err)
		failures++
		r.Notes = text.AppendNew(r.Notes, "A request failed: "+text.OneLine(clean(out.err.Error())))
		for _, f := range parts[i].files {
			if !failed[f.path] {
				failed[f.path] = true
				r.Skipped = append(r.Skipped, Skip{f.path, "not reviewed in full: its request failed"})
			}
		}
	}
	reviewed := map[string]bool{}
	for _, part := range parts {
		for _, f := range part.files {
			if !failed[f.path] && !f.nameOnly {
				reviewed[f.path] = true
			}
		}
	}
	r.Reviewed, r.Incomplete = len(reviewed), first != nil
	if failures > 0 && len(parts) > 1 {
		return fmt.Errorf("%d of %d parts failed: %w", failures, len(parts), first)
	}
	return first
}

// nameFromTop turns paths in a folder into paths in its repository, as GitHub wants them.
func (r *Report) nameFromTop(folder string) {
	if folder == "" {
		return
	}
	for _, findings := range [][]Finding{r.Findings, r.Unverified} {
		for i, f := range findings {
			findings[i].Path = path.Join(folder, f.Path)
		}
	}
	for i, s := range r.Skipped {
		r.Skipped[i].Path = path.Join(folder, s.Path)
	}
	r.FilesRead = each(r.FilesRead, func(name string) string { return path.Join(folder, name) })
}
