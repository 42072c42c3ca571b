package review

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const partsAtOnce = 8 // leaves space in the limiter's queue for other callers

// An outcome is what one model made of one part.
type outcome struct {
	model  string
	answer llm.Reply
	reader *window.Reader
	reply  reply
	err    error
}

// find has each model review each part, and adds what they found to the
// records. It returns an error if some part was reviewed by none of them.
func (j *job) find(ctx context.Context) error {
	if len(j.parts) == 0 {
		j.report.Model = j.Earlier.Model
		if !j.changed {
			j.report.Summary = j.Earlier.Summary
		}
		return nil
	}
	var (
		summaries []string
		found     []*finding.Record
		failures  []error
	)
	for i, outcomes := range j.askAll(ctx) {
		summary := ""
		for _, out := range outcomes {
			addCall(j.report, out.answer, out.reader)
			summary = cmp.Or(summary, strings.TrimSpace(j.placer.clean(out.reply.Summary)))
			for _, claim := range out.reply.Findings {
				record := &finding.Record{Finding: j.placer.place(ctx, claim), Status: finding.Open, Pending: true, Repeats: string(claim.Repeats)}
				if len(j.Models) > 1 {
					record.Models = []string{out.model}
				}
				found = append(found, record)
			}
		}
		summaries = text.AppendNew(summaries, summary)
		if err := j.notePart(j.parts[i], outcomes); err != nil {
			failures = append(failures, err)
		}
	}
	j.report.Summary = strings.Join(summaries, "\n\n")
	j.addFound(merge(found))
	switch {
	case len(failures) == 0:
		return nil
	case len(j.parts) == 1:
		return failures[0]
	}
	return fmt.Errorf("%d of %d parts failed: %w", len(failures), len(j.parts), failures[0])
}

// notePart records a part's failures, and returns the first if no model answered.
func (j *job) notePart(p *part, outcomes []outcome) error {
	r := j.report
	answered := slices.ContainsFunc(outcomes, func(out outcome) bool { return out.err == nil })
	for _, out := range outcomes {
		if (out.err == nil || !answered) && (r.Finish == "" || r.Finish == llm.Complete) {
			r.Finish = cmp.Or(out.answer.Finish, r.Finish)
		}
		if out.err == nil {
			j.verifier = cmp.Or(j.verifier, out.model)
			continue
		}
		request := "A request"
		if len(outcomes) > 1 {
			request += " to " + out.model
		}
		r.Notes = text.AppendNew(r.Notes, request+" failed: "+text.OneLine(j.placer.clean(out.err.Error())))
		for _, f := range p.files {
			j.repeat[f.Path] = true
			if !answered && !j.failed[f.Path] {
				j.failed[f.Path] = true
				r.Skipped = append(r.Skipped, change.Skip{Path: f.Path, Reason: "not reviewed in full: its request failed"})
			}
		}
	}
	if answered {
		return nil
	}
	return outcomes[0].err
}

// askAll sends the parts side by side, and returns the outcomes by part and by model.
func (j *job) askAll(ctx context.Context) [][]outcome {
	progress := partProgress(j.Progress, "Reviewing", len(j.parts))
	progress(0, "")
	members := make([]*member, len(j.Models))
	for i, model := range j.Models {
		members[i] = newMember(ctx, model)
		defer members[i].cancel(nil)
	}
	outcomes := make([][]outcome, len(j.parts))
	var g errgroup.Group
	g.SetLimit(max(partsAtOnce/len(members), 2))
	for i, part := range j.parts {
		outcomes[i] = make([]outcome, len(members))
		g.Go(func() error {
			defer progress(1, "")
			show := func(detail string) { progress(0, detail) }
			question := consult.Question{
				Policy: j.Policy, Source: historyMode,
				Instructions: instructions, Thinking: j.Thinking, FollowUp: askAgainIfUnreadable, Progress: show,
			}
			if len(members) > 1 {
				question.Panel = rand.Text()
			}
			var asking sync.WaitGroup
			for k, m := range members {
				asking.Go(func() { outcomes[i][k] = j.askOne(m, part, question, j.window.NewReader(show)) })
			}
			asking.Wait()
			return nil
		})
	}
	_ = g.Wait() // failures are in the outcomes
	return outcomes
}

func (j *job) askOne(m *member, p *part, q consult.Question, reader *window.Reader) outcome {
	out := outcome{model: m.model, reader: reader, err: context.Cause(m.starting)}
	if out.err != nil {
		return out
	}
	q.Model, q.Text, q.Tools = m.model, j.partText(p), j.tools(reader)
	ctx, cancel := context.WithCancelCause(m.running)
	defer cancel(nil)
	// While the part waits for the limiter, a fault of an earlier part still stops it.
	started := context.AfterFunc(m.starting, func() { cancel(context.Cause(m.starting)) })
	q.OnEvent = func(llm.Event) { started() }
	out.answer, out.err = j.asker.Ask(ctx, q)
	if out.err != nil {
		out.err = cmp.Or(context.Cause(ctx), out.err)
		m.stopFor(out.err)
		return out
	}
	var err error
	if out.reply, err = readReply(out.answer.Text); err != nil {
		out.err = fault.New(fault.UnreadableReply, fmt.Sprintf("%s's answer could not be read, twice: %v", llm.Name(m.model), err),
			"run the review again, or try another model")
	}
	return out
}

func askAgainIfUnreadable(answer string) string {
	if _, err := readReply(answer); err != nil {
		return fmt.Sprintf(askAgain, err)
	}
	return ""
}

// partText is the question about one part.
func (j *job) partText(p *part) string {
	return j.preface + j.raisedBefore(p.files) + "# The change\n" + string(p.text)
}

func (j *job) tools(reader *window.Reader) llm.Toolbox {
	if j.window.Explorable() != nil {
		return nil
	}
	return reader
}

// A member is one model's share of a review. A fault that would hit its other parts too stops them.
type member struct {
	model                string
	running, starting    context.Context // for the parts under way, and for those not yet sent
	cancel, stopStarting context.CancelCauseFunc
}

func newMember(ctx context.Context, model string) *member {
	m := &member{model: model}
	m.running, m.cancel = context.WithCancelCause(ctx)
	m.starting, m.stopStarting = context.WithCancelCause(m.running)
	return m
}

func (m *member) stopFor(err error) {
	switch {
	case fault.Is(err, fault.BadCredential, fault.NoCredential, fault.SignInRequired, fault.UnsupportedAccount, fault.UnknownModel):
		m.cancel(err)
	case fault.Is(err, fault.QuotaExhausted, fault.Unavailable, fault.Network):
		m.stopStarting(err) // the parts under way may still succeed
	}
}

// partProgress returns a function, safe for concurrent use, that counts finished parts and shows a detail.
func partProgress(show func(string), doing string, parts int) func(finished int, detail string) {
	var mu sync.Mutex
	done := 0
	return func(finished int, detail string) {
		mu.Lock()
		defer mu.Unlock()
		done += finished
		message := doing
		if parts > 1 {
			message += fmt.Sprintf(", %d of %d parts done", done, parts)
		}
		show(strings.TrimSuffix(message+": "+text.OneLine(detail), ": "))
	}
}

// addCall counts what one call used and read.
func addCall(r *report.Report, a llm.Reply, reader *window.Reader) {
	r.Model, r.Engine = cmp.Or(r.Model, a.Model), cmp.Or(r.Engine, a.Engine)
	r.Usage.Add(a.Usage)
	r.Redactions += reader.Redactions()
	r.FilesRead = text.AppendNew(r.FilesRead, reader.FilesRead()...)
	r.Notes = text.AppendNew(r.Notes, slices.Concat(a.Notes, reader.Notes())...)
}
