package review

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// historyMode is the mode under which the history lists a review.
const historyMode = "review"

// A Reviewer runs reviews under a service's settings, and keeps them in its history.
type Reviewer struct {
	Service *consult.Service
	// Terminal makes a review count as the terminal's last answer, which `ask -c` continues.
	Terminal bool
}

// A Task is a change to review.
type Task struct {
	Change *change.Change
	// Subject names the work in the history. A review starts from the last one with the same subject.
	Subject string
	// Posts says that the review goes to a pull request, which is then its only memory.
	Posts bool
	Options
}

// SelectLocal makes the task's change some local work in the root of its policy.
func (t *Task) SelectLocal(ctx context.Context, s change.Selection) (err error) {
	if t.Policy.NoFiles != nil {
		return t.Policy.NoFiles
	}
	ctx, cancel := limitTime(ctx, t.Policy)
	defer cancel()
	t.Subject = localSubject(ctx, t.Policy.Root, s)
	t.Change, err = change.Local(ctx, t.Policy.Root, s)
	return err
}

// localSubject names local work. Uncommitted work is new work after each commit.
func localSubject(ctx context.Context, root string, s change.Selection) string {
	head, _ := git.Head(ctx, root) // Local reports a failure
	subject := fmt.Sprintf("the uncommitted changes on %.8s", head)
	if s.Staged {
		subject = fmt.Sprintf("the staged changes on %.8s", head)
	} else if s.Base != "" {
		branch, _ := git.Run(ctx, root, "symbolic-ref", "--quiet", "--short", "HEAD")
		subject = fmt.Sprintf("%s since %s", cmp.Or(strings.TrimSpace(string(branch)), head), s.Base)
		if s.Uncommitted {
			subject += " with its uncommitted changes"
		}
	}
	if len(s.Paths) > 0 {
		subject += fmt.Sprintf(", only %q", slices.Sorted(slices.Values(s.Paths)))
	}
	return subject + ", in " + root
}

// PatchSubject names a patch by its content, since nothing says which other patch it follows.
func PatchSubject(c *change.Change) string {
	return "the patch " + c.PatchDigest
}

// Run is [Run] from where the last review of the subject ended, unless the task brings its own earlier state.
func (r Reviewer) Run(ctx context.Context, t Task) (*report.Report, error) {
	lastID, err := r.resume(ctx, &t)
	if err != nil {
		return nil, err
	}
	result, failure := Run(ctx, r.Service, t.Change, t.Options)
	if result == nil {
		return nil, failure
	}
	result.Root = t.Policy.Root
	if !t.Policy.LogConsultations.Value || result.Reviewed+len(result.State.Records)+len(t.Earlier.Records) == 0 {
		return result, failure
	}
	result.ID, err = r.save(ctx, t, result, lastID)
	if err == nil && r.Terminal {
		err = r.Service.Store().MarkTerminal(ctx, result.ID)
	}
	if err != nil {
		note := fmt.Sprintf("This review could not be stored, so the next will start afresh: %v", err)
		result.Notes = append(result.Notes, note)
	}
	return result, failure
}

// save stores a review's state and lists the review in the history, with its diff for follow-up questions. It returns
// the id of its entry, which is lastID if the subject's last review was the same.
func (r Reviewer) save(ctx context.Context, t Task, result *report.Report, lastID string) (string, error) {
	state := result.State
	state.Undismissed = t.Earlier.Undismissed
	entry := history.Entry{
		Context: strings.TrimSpace(r.Service.Redact(t.Focus) + "\n" + result.Diff),
		Model:   result.Model, Response: result.Markdown(nil, 0),
	}
	last, _ := r.Service.Store().Get(ctx, consult.Owner(ctx), lastID) // if it is gone, a new entry takes its place
	if last.Response == entry.Response && bytes.Equal(last.Result, entryResult(state)) {
		return lastID, nil
	}
	return r.update(ctx, &entry, func(reviews []history.Review) (string, *finding.State) {
		if t.Change.Base == "" {
			// Keep what was dismissed or undismissed while this review ran. A dismissal that it has ended stays ended.
			now := withDismissals(state, reviews)
			now.Records = slices.DeleteFunc(now.Records, func(record finding.Record) bool {
				before := t.Earlier.Find(record.ID)
				return state.Find(record.ID) == nil && before != nil && before.Status == finding.Dismissed
			})
			state = now
		}
		return r.Service.Redact(t.Subject), &state
	})
}

// update stores the state that edit returns for a subject, with no write in
// between, and then lists entry in the history. If the state is nil it does neither,
// and returns no id.
func (r Reviewer) update(ctx context.Context, entry *history.Entry,
	edit func([]history.Review) (subject string, state *finding.State),
) (id string, err error) {
	entry.Owner, entry.Mode, entry.Time = consult.Owner(ctx), historyMode, time.Now()
	err = r.Service.Store().UpdateReview(ctx, entry.Owner, func(reviews []history.Review) *history.Review {
		subject, state := edit(reviews)
		if state == nil {
			return nil
		}
		entry.ID = "c_" + strings.ToLower(rand.Text()[:12])
		entry.Query, entry.Result = "Review "+subject, entryResult(*state)
		encoded, _ := json.Marshal(state) // it holds nothing that JSON cannot
		return &history.Review{Subject: subject, EntryID: entry.ID, State: encoded}
	})
	if err != nil || entry.ID == "" {
		return "", err
	}
	if err := r.Service.Store().Record(ctx, history.Record{Entry: entry}); err != nil {
		return "", err
	}
	return entry.ID, nil
}

// entryResult is the result of a review's entry. It repeats the state, so that an export carries it.
func entryResult(state finding.State) json.RawMessage {
	result, _ := json.Marshal(map[string]finding.State{"review": state}) // it holds nothing that JSON cannot
	return result
}

// Health returns what would stop all of the models before they reached their API, or nil.
func (r Reviewer) Health(ctx context.Context, p workspace.Policy, models []string) (failure *fault.Error) {
	if len(models) == 0 {
		models = []string{""}
	}
	for _, model := range models {
		problem := r.Service.Health(ctx, p, strings.TrimSpace(model))
		if problem == nil {
			return nil
		}
		failure = cmp.Or(failure, problem)
	}
	return failure
}

// A Request is one message that a review would send.
type Request struct {
	Model  string `json:"model"`
	Prompt string `json:"prompt"`
}

// Preview returns the requests with which Run would search for findings, and sends nothing.
func (r Reviewer) Preview(ctx context.Context, t Task) ([]Request, error) {
	if _, err := r.resume(ctx, &t); err != nil {
		return nil, err
	}
	p, err := prepare(ctx, t.Change, t.Options)
	defer p.close()
	if err != nil {
		return nil, err
	}
	requests := []Request{}
	for _, part := range p.parts {
		for _, model := range p.Models {
			requests = append(requests, Request{model, instructions + "\n" + p.partText(part)})
		}
	}
	return requests, nil
}

// resume adds the settings and the earlier state to a task, and returns the id of the subject's last entry.
func (r Reviewer) resume(ctx context.Context, t *Task) (lastID string, err error) {
	t.Verify, t.Redactor = t.Verify && t.Policy.ReviewVerify.Value, r.Service.Redactor()
	if !t.Change.Empty() {
		if t.Models, err = r.Service.Models(t.Policy, t.Models, t.Thinking); err != nil {
			return "", err
		}
	}
	// Without a history that can be read, a review only costs more.
	reviews, _ := r.Service.Store().Reviews(ctx, consult.Owner(ctx))
	var last history.Review
	subject := r.Service.Redact(t.Subject)
	if i := slices.IndexFunc(reviews, func(review history.Review) bool { return review.Subject == subject }); i >= 0 {
		last = reviews[i]
	}
	if t.Change.Base == "" {
		t.Earlier = withDismissals(stateOf(last), reviews)
	} else if !t.Posts && len(t.Earlier.Reviewed)+len(t.Earlier.Records) == 0 {
		t.Earlier = stateOf(last)
	}
	return last.EntryID, nil
}

// PullRequestSubject starts the subject of a pull request, whose findings are dismissed on its forge.
const PullRequestSubject = "pull request "

func isPullRequest(review history.Review) bool {
	return strings.HasPrefix(review.Subject, PullRequestSubject)
}

// withDismissals returns a copy of a local review's state that agrees with the dismissals in all local reviews. Each
// review stores what was dismissed and undismissed before it, so only the newest review needs reading.
func withDismissals(state finding.State, reviews []history.Review) finding.State {
	state.Records = slices.Clone(state.Records)
	i := slices.IndexFunc(reviews, func(review history.Review) bool { return !isPullRequest(review) })
	if i < 0 {
		return state
	}
	newest := stateOf(reviews[i])
	state.Undismissed = newest.Undismissed
	for _, id := range newest.Undismissed {
		state.Undismiss(id)
	}
	for _, record := range newest.Records {
		switch known := state.Find(record.ID); {
		case record.Status != finding.Dismissed:
		case known == nil:
			record.Content = "" // in other work, a file with the same content is not a renamed file
			state.Records = append(state.Records, record)
		case known.Path == record.Path && !known.Severity.WorseThan(record.Severity): // a secret has one id in any file
			state.Dismiss(record.Finding, record.Reason)
		}
	}
	return state
}

// lookUp finds a record by its id, or by a prefix that only one id has. It returns the newest review that holds it.
func lookUp(reviews []history.Review, prefix string) (holder history.Review, found finding.Record, err error) {
	for _, review := range reviews {
		for _, record := range stateOf(review).Records {
			switch {
			case prefix == "" || !strings.HasPrefix(record.ID, strings.ToLower(prefix)):
			case found.ID == "":
				holder, found = review, record
			case found.ID != record.ID:
				err = fault.Invalid("give more of the id", "%q starts both %s and %s", prefix, found.ID, record.ID)
			}
		}
	}
	if found.ID == "" {
		err = fault.New(fault.NotFound, fmt.Sprintf("no recent local review has a finding with the id %.40q", prefix),
			"use the id that is shown under the finding; on a pull request, resolve its thread")
	}
	return holder, found, err
}

// Find returns a finding of a stored review, by its id or a unique prefix. Its path starts at the project's root.
func (r Reviewer) Find(ctx context.Context, id string) (finding.Record, error) {
	reviews, err := r.Service.Store().Reviews(ctx, consult.Owner(ctx))
	if err != nil {
		return finding.Record{}, err
	}
	_, record, err := lookUp(reviews, id)
	return record, err
}

// SetDismissed dismisses findings of local reviews, or takes that back, and returns those findings. An id may be a
// unique prefix. If any id is wrong, nothing changes.
//
// It updates the newest review that has the last of the findings. Later reviews take their dismissals from there.
func (r Reviewer) SetDismissed(ctx context.Context, ids []string, dismissed bool) (found []finding.Finding, bad error) {
	var entry history.Entry
	_, err := r.update(ctx, &entry, func(reviews []history.Review) (string, *finding.State) {
		reviews = slices.DeleteFunc(reviews, isPullRequest)
		var holder history.Review
		for _, id := range ids {
			var record finding.Record
			if holder, record, bad = lookUp(reviews, id); bad != nil {
				return "", nil
			}
			found = append(found, record.Finding)
		}
		state := withDismissals(stateOf(holder), reviews)
		for _, f := range found {
			state.Undismissed = slices.DeleteFunc(state.Undismissed, func(id string) bool { return id == f.ID })
			if dismissed {
				state.Dismiss(f, "")
			} else {
				state.Undismiss(f.ID)
				state.Undismissed = append(state.Undismissed, f.ID)
			}
			entry.Response += DismissalLine(f, dismissed)
		}
		return holder.Subject, &state
	})
	return found, errors.Join(err, bad)
}

// DismissalLine says what SetDismissed has done to a finding.
func DismissalLine(f finding.Finding, dismissed bool) string {
	if dismissed {
		return f.ID + " at " + f.Where() + " will not count again.\n"
	}
	return f.ID + " at " + f.Where() + " counts again.\n"
}

// stateOf returns as much of a review's state as can be read.
func stateOf(review history.Review) (state finding.State) {
	_ = json.Unmarshal(review.State, &state) // what is missing is only reviewed again
	return state
}
