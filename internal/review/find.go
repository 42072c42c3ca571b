package review

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/block"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// partsAtOnce limits concurrent requests, so that one review does not fill the rate limiter's queue.
const partsAtOnce = 8

// A response is the outcome of one request to a model.
type response struct {
	llm.Reply
	reader *window.Reader // nil if no request was made
	err    error
}

// addTo adds the response's usage, notes and files read to a report.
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

// ask makes one request. An answer that was cut or blocked is an error, even if it can be read.
func (p plan) ask(ctx context.Context, q consult.Question, withTools bool) response {
	c := response{reader: p.window.NewReader(q.Progress)}
	q.Policy, q.Source, q.Thinking = p.Policy, historyMode, p.Thinking
	if withTools && p.window.Explorable() == nil {
		q.Tools = c.reader
	}
	c.Reply, c.err = p.asker.Ask(ctx, q)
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
	finish  llm.Finish // Complete, unless the answer to some part ended in another way
	model   string     // the first model that gave a full answer

	repeat map[string]bool // the paths whose request to at least one model failed
	failed map[string]bool // the paths whose request to every model failed
	err    error           // set if failed has any paths
}

// find has each model review each part.
func (p plan) find(ctx context.Context) search {
	s := search{repeat: map[string]bool{}, failed: map[string]bool{}}
	if !p.differs() {
		s.summary = p.Earlier.Summary
	}
	if len(p.parts) == 0 {
		return s
	}
	var summaries []string
	failures := 0
	for i, calls := range p.askAll(ctx) {
		summary, answered := "", slices.IndexFunc(calls, func(c response) bool { return c.err == nil })
		for k, c := range calls {
			// The findings in an answer that was cut still count, if they can be read.
			answer, _ := readReply(c.Text)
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
				for _, path := range p.parts[i].paths {
					s.repeat[path] = true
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
		for _, path := range p.parts[i].paths {
			s.failed[path] = true
		}
	}
	s.summary = strings.Join(summaries, "\n\n")
	if failures > 0 && len(p.parts) > 1 {
		s.err = fmt.Errorf("%d of %d parts failed: %w", failures, len(p.parts), s.err)
	}
	return s
}

// failureNote returns the note that tells the user that a request failed.
func (p plan) failureNote(request string, err error) string {
	return request + " failed: " + text.OneLine(p.clean(err.Error()))
}

// askAll sends the parts concurrently, and returns the responses by part and then by model.
func (p plan) askAll(ctx context.Context) [][]response {
	var done atomic.Int32
	progress := func(detail string) {
		doing := "Reviewing"
		if len(p.parts) > 1 {
			doing += fmt.Sprintf(", %d of %d parts done", done.Load(), len(p.parts))
		}
		p.showProgress(doing, detail)
	}
	progress("")
	askers := text.Each(p.Models, func(model string) partAsker { return p.newPartAsker(ctx, model) })
	calls := make([][]response, len(p.parts))
	var g errgroup.Group
	g.SetLimit(max(partsAtOnce/len(askers), 2))
	for i, part := range p.parts {
		calls[i] = make([]response, len(askers))
		g.Go(func() error {
			question := consult.Question{
				Instructions: instructions, Text: p.partText(part), FollowUp: askAgainIfUnreadable, Progress: progress,
			}
			if len(askers) > 1 {
				question.Panel = rand.Text()
			}
			var asking sync.WaitGroup
			for k, ask := range askers {
				asking.Go(func() { calls[i][k] = ask(question) })
			}
			asking.Wait()
			done.Add(1)
			progress("")
			return nil
		})
	}
	// The errors are in the responses.
	_ = g.Wait()
	return calls
}

// A partAsker sends a part's question to one model.
type partAsker func(consult.Question) response

// newPartAsker returns the partAsker for a model. After an error that would affect every part, such as a bad key, the
// parts that have not reached the model are cancelled. The parts that the model is already answering are finished.
func (p plan) newPartAsker(ctx context.Context, model string) partAsker {
	stopped, stop := context.WithCancelCause(ctx)
	return func(q consult.Question) response {
		if err := context.Cause(stopped); err != nil {
			return response{err: err}
		}
		ctx, cancel := context.WithCancelCause(ctx)
		defer cancel(nil)
		// The request may be queued in the rate limiter. stop cancels it until its first event shows that it has begun.
		detach := context.AfterFunc(stopped, func() { cancel(context.Cause(stopped)) })
		q.Model, q.OnEvent = model, func(llm.Event) { detach() }
		c := p.ask(ctx, q, true)
		if fault.Is(c.err, fault.BadCredential, fault.NoCredential, fault.SignInRequired, fault.UnsupportedAccount,
			fault.UnknownModel, fault.QuotaExhausted, fault.Unavailable, fault.Network) {
			stop(c.err)
		}
		if _, err := readReply(c.Text); err != nil && c.err == nil {
			message := fmt.Sprintf("%s's answer could not be read, twice: %v", llm.Name(model), err)
			c.err = fault.New(fault.UnreadableReply, message, "run the review again, or try another model")
		}
		return c
	}
}

// askAgainIfUnreadable returns a follow-up question if the answer cannot be parsed, and otherwise "".
func askAgainIfUnreadable(answer string) string {
	if _, err := readReply(answer); err != nil {
		return fmt.Sprintf(askAgain, err)
	}
	return ""
}

// showProgress says what the review is doing. The detail, such as a tool call, may be empty.
func (p plan) showProgress(doing, detail string) {
	p.Progress(strings.TrimSuffix(doing+": "+text.OneLine(detail), ": "))
}

// A reply is the JSON object that ends the answer to a first call.
type reply struct {
	Summary  string
	Findings []claim
}

// A claim is a finding as the model wrote it, before its quote is looked up in the code.
type claim struct {
	Path       string
	Line       block.Line
	Quote      string
	Severity   string
	Title      string
	Body       string
	Suggestion string
	// Repeats is the id of an earlier finding, "new", or empty if the model did not say.
	Repeats looseString
	Older   looseString
}

// A looseString is a string that a model may write as a number, a boolean or null.
type looseString string

// UnmarshalJSON implements json.Unmarshaler.
func (s *looseString) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*s = looseString(strings.Trim(string(data), `"`))
	}
	return nil
}

var errNoFindings = errors.New(`it does not end in a valid json block with a list of "findings"`)

// readReply parses the answer to a first call. The error is worded for the model, which is asked once more.
//
// An answer may hold several lists of findings, for example a draft or JSON that it quotes from the code. Choosing the
// wrong list could pass the gate, so the findings of all the lists count. A list that cannot be read is an error,
// unless a later list has findings.
func readReply(answer string) (all reply, unreadable error) {
	read, objects := false, block.All(answer, "summary", "findings")
	for i, object := range objects {
		// "findings": null means no findings, but an object without that key is something else. Only a RawMessage
		// shows the difference.
		var given struct{ Findings json.RawMessage }
		isOther := json.Unmarshal(object.JSON, &given) == nil && given.Findings == nil
		// Every finding has a severity. Without one, a broken object before the last is only quoted code.
		if isOther || object.JSON == nil && i < len(objects)-1 && !text.Mentions(answer, `severity"`, "severity'") {
			continue
		}
		r, err := parseReply(object.JSON)
		if err != nil || len(r.Findings) > 0 {
			unreadable = err
		}
		if len(r.Findings) > 0 || len(all.Findings) == 0 {
			all.Summary = r.Summary
		}
		read, all.Findings = true, append(all.Findings, r.Findings...)
	}
	if !read {
		return reply{}, errNoFindings
	}
	return all, unreadable
}

// parseReply parses one object of an answer.
func parseReply(object []byte) (r reply, _ error) {
	if json.Unmarshal(object, &r) != nil {
		return reply{}, errNoFindings
	}
	for i, c := range r.Findings {
		path, line := window.SplitLine(c.Path)
		r.Findings[i].Path, r.Findings[i].Line = path, cmp.Or(c.Line, block.Line(line))
		if strings.TrimSpace(c.Title+c.Body) == "" || severity(c.Severity) == "" {
			return reply{}, errors.New("each finding needs a title, and a severity of critical, high, medium or low")
		}
	}
	return r, nil
}

// severity parses a severity's name, in any case and with any emphasis. It returns "" for anything else.
func severity(word string) finding.Severity {
	s, _ := finding.ParseSeverity(strings.Trim(word, " *_`."))
	return s
}
