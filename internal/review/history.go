package review

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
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

// A Reviewer runs reviews through a Service, and stores them in the service's history.
type Reviewer struct {
	Service *consult.Service
	// Terminal is true for the review command. `ask -c` then continues from the review.
	Terminal bool
}

// SelectLocal sets the task's Change and Subject to the selected work in the project's root.
func (t *Task) SelectLocal(ctx context.Context, s change.Selection) (err error) {
	if t.Policy.NoFiles != nil {
		return t.Policy.NoFiles
	}
	ctx, cancel := t.limitTime(ctx)
	defer cancel()
	t.Subject = localSubject(ctx, t.Policy.Root, s)
	t.Change, err = change.Local(ctx, t.Policy.Root, s)
	return err
}

// localSubject returns the Subject for a selection. The subject of uncommitted work includes HEAD, so its review starts
// afresh after a commit.
func localSubject(ctx context.Context, root string, s change.Selection) string {
	// If git fails here, change.Local reports the error.
	head, _ := git.Head(ctx, root)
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

// Run reviews a change as [Run] does, and stores the review. It starts from the last review of the task's subject,
// unless the task brings an earlier state from a pull request.
func (r Reviewer) Run(ctx context.Context, t Task) (*report.Report, error) {
	lastID, err := r.resume(ctx, &t)
	if err != nil {
		return nil, err
	}
	result, failure := Run(ctx, r.Service, t)
	if result == nil {
		return nil, failure
	}
	if !t.Policy.LogConsultations.Value || result.Reviewed+len(result.State.Records)+len(t.Earlier.Records) == 0 {
		return result, failure
	}
	result.ID, err = r.save(ctx, t, result, lastID)
	if err == nil && r.Terminal {
		err = r.Service.Store().MarkTerminal(ctx, result.ID)
	}
	if err != nil {
		result.Notes.Add("This review could not be stored, so the next will start afresh: %v", err)
	}
	return result, failure
}

// save stores a review's state, and adds an entry to the history with the diff for follow-up questions. It returns the
// entry's id. If the entry lastID already holds the same review, save stores nothing and returns lastID.
func (r Reviewer) save(ctx context.Context, t Task, result *report.Report, lastID string) (string, error) {
	state := result.State
	state.Undismissed = t.Earlier.Undismissed
	entry := history.Entry{
		Context: strings.TrimSpace(r.Service.Redact(t.Focus) + "\n" + result.Diff),
		Model:   result.Model, Response: result.Markdown(nil, 0),
	}
	// If the last entry has been deleted, it matches nothing, and a new entry is added.
	last, _ := r.Service.Store().Get(ctx, consult.Owner(ctx), lastID)
	if last.Response == entry.Response && bytes.Equal(last.Result, entryResult(state)) {
		return lastID, nil
	}
	return r.store(ctx, t.Subject, entry, func(reviews []history.Review) finding.State {
		if t.Change.Base != "" {
			return state
		}
		// Copy what the user dismissed or undismissed during this review, except a dismissal whose file is gone.
		now := withDismissals(state, reviews)
		now.Records = slices.DeleteFunc(now.Records, func(record finding.Record) bool {
			before := t.Earlier.Find(record.ID)
			return state.Find(record.ID) == nil && before != nil && before.Status == finding.Dismissed
		})
		return now
	})
}

// store replaces the state of a subject with the one that newState derives from the stored reviews, in one transaction.
// It then adds entry to the history, and returns the entry's id.
func (r Reviewer) store(ctx context.Context, subject string, entry history.Entry,
	newState func([]history.Review) finding.State,
) (string, error) {
	entry.ID, entry.Owner, entry.Mode, entry.Time = consult.NewID(), consult.Owner(ctx), historyMode, time.Now()
	err := r.Service.Store().UpdateReview(ctx, entry.Owner, func(reviews []history.Review) history.Review {
		state := newState(reviews)
		entry.Query, entry.Result = "Review "+subject, entryResult(state)
		// Encoding a State cannot fail.
		encoded, _ := json.Marshal(state)
		return history.Review{Subject: subject, EntryID: entry.ID, State: encoded}
	})
	if err == nil {
		err = r.Service.Store().Record(ctx, history.Record{Entry: &entry})
	}
	if err != nil {
		return "", err
	}
	return entry.ID, nil
}

// entryResult returns the Result of a review's history entry. It holds a copy of the state, so that an export of the
// history includes the state.
func entryResult(state finding.State) json.RawMessage {
	// Encoding a State cannot fail.
	result, _ := json.Marshal(map[string]finding.State{"review": state})
	return result
}

// Health returns nil if at least one of the models can be asked. Otherwise it returns the first model's problem, such
// as a missing key.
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
	p, err := prepare(ctx, r.Service, t)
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

// resume completes a task from the settings and the history: it sets Redactor, Models and Earlier, and redacts Subject.
// It returns the id of the history entry for the subject's last review.
func (r Reviewer) resume(ctx context.Context, t *Task) (lastID string, err error) {
	t.Verify, t.Redactor = t.Verify && t.Policy.ReviewVerify.Value, r.Service.Redactor()
	if !t.Change.Empty() {
		if t.Models, err = r.Service.Models(t.Policy, t.Models, t.Thinking); err != nil {
			return "", err
		}
	}
	// If the history cannot be read, the review starts afresh, which only costs more.
	reviews, _ := r.Service.Store().Reviews(ctx, consult.Owner(ctx))
	t.Subject = r.Service.Redact(t.Subject)
	last := reviewOf(t.Subject, reviews)
	if t.Change.Base == "" {
		t.Earlier = withDismissals(stateOf(last), reviews)
	} else if !t.Posts && len(t.Earlier.Reviewed)+len(t.Earlier.Records) == 0 {
		t.Earlier = stateOf(last)
	}
	return last.EntryID, nil
}

// reviewOf returns the stored review of a subject, or an empty one.
func reviewOf(subject string, reviews []history.Review) history.Review {
	for _, review := range reviews {
		if review.Subject == subject {
			return review
		}
	}
	return history.Review{}
}

// PullRequestSubject is the prefix of a pull request's Subject. A pull request's findings are dismissed on its forge,
// so they share no dismissals with local reviews.
const PullRequestSubject = "pull request "

func isPullRequest(review history.Review) bool {
	return strings.HasPrefix(review.Subject, PullRequestSubject)
}

// withDismissals returns a copy of a local review's state, updated with what was dismissed and undismissed in any local
// review. Only the newest local review is read, because each review copies the dismissals of the one before it.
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
			// The record comes from another review. Its digest is cleared, so that a file in this review that has the
			// same content is not mistaken for the record's file under a new name.
			record.Content = ""
			state.Records = append(state.Records, record)
		case known.Path == record.Path && !known.Severity.WorseThan(record.Severity):
			// The paths are compared because a secret has the same id in every file.
			state.Dismiss(record.ID, record.Reason)
		}
	}
	return state
}

// lookUp finds a record by its id, or by a prefix that only one id has. It also returns the subject of the newest
// review that has the record.
func lookUp(reviews []history.Review, prefix string) (subject string, found finding.Record, err error) {
	for _, review := range reviews {
		for _, record := range stateOf(review).Records {
			switch {
			case prefix == "" || !strings.HasPrefix(record.ID, strings.ToLower(prefix)):
			case found.ID == "":
				subject, found = review.Subject, record
			case found.ID != record.ID:
				err = fault.Invalid("give more of the id", "%q starts both %s and %s", prefix, found.ID, record.ID)
			}
		}
	}
	if found.ID == "" {
		err = fault.New(fault.NotFound, fmt.Sprintf("no recent local review has a finding with the id %.40q", prefix),
			"use the id that is shown under the finding; on a pull request, resolve its thread")
	}
	return subject, found, err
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

// SetDismissed dismisses findings of local reviews, or takes the dismissals back. An id may be a unique prefix. If any
// id is wrong, nothing changes. The report's summary has a line for each finding.
//
// Each dismissal is stored in the newest review that has the finding, which then becomes the newest review of all.
// Other reviews only copy the dismissal from there, and drop their copy if they lack the finding's file.
func (r Reviewer) SetDismissed(ctx context.Context, ids []string, dismissed bool) (*report.Report, error) {
	result := &report.Report{}
	reviews, err := r.Service.Store().Reviews(ctx, consult.Owner(ctx))
	if err != nil {
		return result, err
	}
	reviews = slices.DeleteFunc(reviews, isPullRequest)
	for _, id := range ids {
		if _, _, err := lookUp(reviews, id); err != nil {
			return result, err
		}
	}
	for _, id := range ids {
		subject, f, _ := lookUp(reviews, id)
		outcome := "counts again"
		if dismissed {
			outcome, result.Dismissed = "will not count again", append(result.Dismissed, f.Finding)
		}
		entry := history.Entry{Response: fmt.Sprintf("%s at %s %s.\n", f.ID, f.Where(), outcome)}
		_, err := r.store(ctx, subject, entry, func(now []history.Review) finding.State {
			state := withDismissals(stateOf(reviewOf(subject, now)), now)
			state.Undismissed = slices.DeleteFunc(state.Undismissed, func(id string) bool { return id == f.ID })
			if dismissed {
				state.Dismiss(f.ID, "")
			} else {
				state.Undismiss(f.ID)
				state.Undismissed = append(state.Undismissed, f.ID)
			}
			return state
		})
		if err != nil {
			return result, err
		}
		result.Summary += entry.Response
	}
	return result, nil
}

// stateOf returns as much of a review's state as can be read.
func stateOf(review history.Review) (state finding.State) {
	// The files of a damaged state are reviewed again: see [finding.State.UnmarshalJSON].
	_ = json.Unmarshal(review.State, &state)
	return state
}
