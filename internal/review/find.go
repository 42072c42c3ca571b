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
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const partsAtOnce = 8 // leaves space in the limiter's queue for other callers

// A response is the outcome of one request to a model.
type response struct {
	llm.Reply
	reader *window.Reader // nil if no request was made
	err    error
}

// addTo adds what the call used, read and noted to a report.
func (c response) addTo(r *report.Report) {
	r.Model, r.Engine = cmp.Or(r.Model, c.Model), cmp.Or(r.Engine, c.Engine)
	r.Usage.Add(c.Usage)
	r.Notes = text.AppendNew(r.Notes, c.Notes...)
	if c.reader != nil {
		r.Redactions += c.reader.Redactions()
		r.FilesRead = text.AppendNew(r.FilesRead, c.reader.FilesRead()...)
		r.Notes = text.AppendNew(r.Notes, c.reader.Notes()...)
	}
}

// ask makes one call. An answer that was cut or blocked is an error, even if it can be read.
func (p plan) ask(ctx context.Context, asker Asker, q consult.Question, withTools bool) response {
	c := response{reader: p.window.NewReader(q.Progress)}
	q.Policy, q.Source, q.Thinking = p.Policy, historyMode, p.Thinking
	if withTools && p.window.Explorable() == nil {
		q.Tools = c.reader
	}
	c.Reply, c.err = asker.Ask(ctx, q)
	if c.err != nil && ctx.Err() != nil {
		c.err = context.Cause(ctx)
	} else if c.err == nil && (c.Finish == llm.Cut || c.Finish == llm.Blocked) {
		c.err = fault.New(fault.UnreadableReply, fmt.Sprintf("%s's answer was %s", llm.Name(q.Model), c.Finish),
			"review fewer paths, or try another model")
	}
	return c
}

// A search is the outcome of the requests that look for findings.
type search struct {
	calls   []response
	found   []finding.Record
	summary string
	finish  llm.Finish
	model   string // the first that answered in full

	repeat map[string]bool // the paths that some model did not review in full
	failed map[string]bool // the paths that no model reviewed in full
	err    error           // set if failed has any paths
}

// find has each model review each part.
func (p plan) find(ctx context.Context, asker Asker) search {
	s := search{repeat: map[string]bool{}, failed: map[string]bool{}}
	if !p.differs() {
		s.summary = p.Earlier.Summary
	}
	if len(p.parts) == 0 {
		return s
	}
	var summaries []string
	failures := 0
	for i, calls := range p.askAll(ctx, asker) {
		summary, answered := "", slices.IndexFunc(calls, func(c response) bool { return c.err == nil })
		for k, c := range calls {
			answer, _ := readReply(c.Text) // the findings of a cut answer count, if they can be read
			summary = cmp.Or(summary, strings.TrimSpace(p.clean(answer.Summary)))
			for _, claim := range answer.Findings {
				record := p.place(ctx, claim)
				if len(p.Models) > 1 {
					record.Models = []string{p.Models[k]}
				}
				s.found = append(s.found, record)
			}
			if c.err != nil {
				c.Notes = append(c.Notes, p.failureNote("A request to "+cmp.Or(p.Models[k], "the model"), c.err))
				for _, f := range p.parts[i].files {
					s.repeat[f.Path] = true
				}
			}
			s.calls = append(s.calls, c)
		}
		summaries = text.AppendNew(summaries, summary)
		if s.finish == "" || s.finish == llm.Complete {
			s.finish = cmp.Or(calls[max(answered, 0)].Finish, s.finish)
		}
		if answered >= 0 {
			s.model = cmp.Or(s.model, p.Models[answered])
			continue
		}
		failures++
		if s.err == nil {
			s.err = calls[0].err
		}
		for _, f := range p.parts[i].files {
			s.failed[f.Path] = true
		}
	}
	s.summary = strings.Join(summaries, "\n\n")
	if failures > 0 && len(p.parts) > 1 {
		s.err = fmt.Errorf("%d of %d parts failed: %w", failures, len(p.parts), s.err)
	}
	return s
}

// failureNote is the note on a request that failed.
func (p plan) failureNote(request string, err error) string {
	return request + " failed: " + text.OneLine(p.clean(err.Error()))
}

// askAll sends the parts side by side, and returns the calls by part and by model.
func (p plan) askAll(ctx context.Context, asker Asker) [][]response {
	progress := partProgress(p.Progress, "Reviewing", len(p.parts))
	progress(0, "")
	members := make([]member, len(p.Models))
	for i, model := range p.Models {
		stopped, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		members[i] = member{model, stopped, stop}
	}
	calls := make([][]response, len(p.parts))
	var g errgroup.Group
	g.SetLimit(max(partsAtOnce/len(members), 2))
	for i, part := range p.parts {
		calls[i] = make([]response, len(members))
		g.Go(func() error {
			defer progress(1, "")
			question := consult.Question{
				Instructions: instructions, Text: p.partText(part), FollowUp: askAgainIfUnreadable,
				Progress: func(detail string) { progress(0, detail) },
			}
			if len(members) > 1 {
				question.Panel = rand.Text()
			}
			var asking sync.WaitGroup
			for k, m := range members {
				asking.Go(func() { calls[i][k] = p.askMember(ctx, asker, m, question) })
			}
			asking.Wait()
			return nil
		})
	}
	_ = g.Wait() // failures are in the calls
	return calls
}

// A member is one of a review's models. A fault that would hit all of its parts stops those that have not started.
type member struct {
	model   string
	stopped context.Context
	stop    context.CancelCauseFunc
}

func (p plan) askMember(ctx context.Context, asker Asker, m member, q consult.Question) response {
	if err := context.Cause(m.stopped); err != nil {
		return response{err: err}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// While the part waits for the limiter, a fault of an earlier part still stops it.
	started := context.AfterFunc(m.stopped, func() { cancel(context.Cause(m.stopped)) })
	q.Model, q.OnEvent = m.model, func(llm.Event) { started() }
	c := p.ask(ctx, asker, q, true)
	if fault.Is(c.err, fault.BadCredential, fault.NoCredential, fault.SignInRequired, fault.UnsupportedAccount,
		fault.UnknownModel, fault.QuotaExhausted, fault.Unavailable, fault.Network) {
		m.stop(c.err)
	}
	if _, err := readReply(c.Text); err != nil && c.err == nil {
		message := fmt.Sprintf("%s's answer could not be read, twice: %v", llm.Name(m.model), err)
		c.err = fault.New(fault.UnreadableReply, message, "run the review again, or try another model")
	}
	return c
}

func askAgainIfUnreadable(answer string) string {
	if _, err := readReply(answer); err != nil {
		return fmt.Sprintf(askAgain, err)
	}
	return ""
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
