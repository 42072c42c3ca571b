package review

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

const (
	historyMode = "review"
	// searchedReviews is how far back a finding can be dismissed.
	searchedReviews = 50
)

// A Reviewer runs reviews under a service's settings, and keeps them in its history.
type Reviewer struct{ Service *consult.Service }

// A Task is a change to review.
type Task struct {
	Change *Change
	Root   string
	// Subject names the work in the history. A review starts from the last one with the same subject.
	Subject string
	// Posts says that the review goes to a pull request, which is then its only memory.
	Posts bool
	Options
}

// Subject names local work. Uncommitted work is new work after each commit.
func Subject(ctx context.Context, root string, s Selection) string {
	head, _ := git.Head(ctx, root) // Local reports a failure
	subject := fmt.Sprintf("the uncommitted changes on %.8s", head)
	if s.Staged {
		subject = fmt.Sprintf("the staged changes on %.8s", head)
	} else if s.Base != "" {
		branch, _ := git.Run(ctx, root, "symbolic-ref", "--quiet", "--short", "HEAD")
		subject = fmt.Sprintf("%s since %s", cmp.Or(strings.TrimSpace(string(branch)), head), s.Base)
	}
	if len(s.Paths) > 0 {
		subject += fmt.Sprintf(", only %q", slices.Sorted(slices.Values(s.Paths)))
	}
	return subject + ", in " + root
}

// PatchSubject names a patch by its content, since nothing says which other patch it follows.
func PatchSubject(c *Change) string {
	return "the patch " + newID(each(c.files, (*file).fingerprint))
}

// stored is the result of a review's entry.
type stored struct {
	Review State `json:"review"`
}

// Run is [Run] from where the last review of the subject ended, unless the task brings its own earlier state.
func (r Reviewer) Run(ctx context.Context, t Task) (*Report, error) {
	last, err := r.complete(ctx, &t)
	if err != nil {
		return nil, err
	}
	report, failure := Run(ctx, r.Service, t.Change, t.Options)
	if report == nil {
		return nil, failure
	}
	report.Root = t.Root
	if !r.Service.Settings().LogConsultations || report.Reviewed == 0 && len(report.State.Records) == 0 {
		return report, failure
	}
	entry := history.Entry{Query: r.query(t.Subject), Context: r.Service.Redact(t.Focus), Model: report.Model, Response: report.Markdown(nil, 0)}
	entry.Result, _ = json.Marshal(stored{report.State}) // it holds nothing that JSON cannot
	if entry.Response == last.Response && string(entry.Result) == string(last.Result) {
		report.ID = last.ID
	} else if report.ID, err = r.add(ctx, entry); err != nil {
		report.Notes = append(report.Notes, fmt.Sprintf("This review could not be stored, so the next will start afresh: %v", err))
	}
	return report, failure
}

// Health returns what would stop all of the models before they reached their API, or nil.
func (r Reviewer) Health(ctx context.Context, models []string) (failure *fault.Error) {
	if cmp.Or(models...) == "" {
		return r.Service.Health()
	}
	for _, name := range models {
		model, err := r.Service.CheckModel(strings.TrimSpace(name), "")
		if err == nil {
			_, err = r.Service.Info(ctx, llm.Provider(model))
		}
		if err == nil {
			return nil
		}
		failure = cmp.Or(failure, r.Service.Fault(err))
	}
	return failure
}

// Preview is [Preview] for the review that Run would make.
func (r Reviewer) Preview(ctx context.Context, t Task) ([]Request, error) {
	if _, err := r.complete(ctx, &t); err != nil {
		return nil, err
	}
	return Preview(ctx, t.Change, t.Options)
}

// complete adds the settings and the earlier state to a task, and returns the subject's last entry.
func (r Reviewer) complete(ctx context.Context, t *Task) (last history.Entry, err error) {
	settings := r.Service.Settings()
	t.Explore, t.SystemPrompt, t.Delay = settings.Explore, settings.SystemPrompt, settings.Delay
	t.Verify = t.Verify && !settings.NoReviewVerify
	if !t.Change.Empty() {
		if t.Models, err = r.models(t.Models, t.Thinking); err != nil {
			return last, err
		}
	}
	// Without a history that can be read, a review only costs more.
	if entries, _ := r.entries(ctx, r.query(t.Subject), 1); len(entries) > 0 {
		last = entries[0]
	}
	if t.Change.base == "" {
		t.Earlier = r.withDismissals(ctx, stateOf(last))
	} else if !t.Posts && len(t.Earlier.Reviewed)+len(t.Earlier.Records) == 0 {
		t.Earlier = stateOf(last)
	}
	return last, nil
}

func (r Reviewer) models(names []string, thinking string) ([]string, error) {
	if len(names) > 1 {
		if _, err := r.Service.CheckModel(names[0], thinking); err != nil {
			return nil, err
		}
		return r.Service.CheckPanel(names)
	}
	model, err := r.Service.CheckModel(cmp.Or(names...), thinking)
	return []string{model}, err
}

// withDismissals adds what was dismissed in other local reviews. Each passes all of them on, so the newest has them.
func (r Reviewer) withDismissals(ctx context.Context, state State) State {
	entries, _ := r.entries(ctx, "", searchedReviews)
	i := slices.IndexFunc(entries, func(e history.Entry) bool { return !strings.HasPrefix(e.Query, r.query(PullRequestSubject)) })
	if i < 0 {
		return state
	}
	for _, record := range stateOf(entries[i]).Records {
		if record.Status != Dismissed {
			continue
		}
		if known := state.Find(record.ID); known != nil {
			known.Status, known.Reason = Dismissed, record.Reason
		} else {
			state.Records = append(state.Records, record)
		}
	}
	return state
}

// PullRequestSubject starts the subject of a pull request, whose findings are dismissed on its forge.
const PullRequestSubject = "pull request "

// Dismiss keeps a finding of a local review from counting again, and returns it.
func (r Reviewer) Dismiss(ctx context.Context, id string) (Finding, error) {
	entries, err := r.entries(ctx, "", searchedReviews)
	if err != nil {
		return Finding{}, err
	}
	for _, entry := range entries {
		state := stateOf(entry)
		if state.Find(id) == nil || strings.HasPrefix(entry.Query, r.query(PullRequestSubject)) {
			continue
		}
		state = r.withDismissals(ctx, state)
		record := state.Find(id)
		record.Status, record.Reason = Dismissed, ""
		entry.Response = "Dismissed:\n\n" + record.listItem()
		entry.Result, _ = json.Marshal(stored{state})
		_, err := r.add(ctx, entry)
		return record.Finding, err
	}
	return Finding{}, fault.New(fault.NotFound, fmt.Sprintf("no recent local review has a finding with the id %.40q", id),
		"use the id that is shown under the finding; on a pull request, resolve its thread")
}

func (r Reviewer) query(subject string) string { return r.Service.Redact("Review " + subject) }

func (r Reviewer) entries(ctx context.Context, query string, limit int) ([]history.Entry, error) {
	return r.Service.Store().OfMode(ctx, consult.Owner(ctx), historyMode, query, limit)
}

func (r Reviewer) add(ctx context.Context, e history.Entry) (id string, err error) {
	e.ID = "c_" + strings.ToLower(rand.Text()[:12])
	e.Owner, e.Mode, e.Time = consult.Owner(ctx), historyMode, time.Now()
	if err := r.Service.Store().Add(ctx, e); err != nil {
		return "", err
	}
	return e.ID, nil
}

// stateOf returns an empty state for an entry that holds none.
func stateOf(e history.Entry) State {
	var result stored
	if json.Unmarshal(e.Result, &result) != nil {
		return State{}
	}
	return result.Review
}
