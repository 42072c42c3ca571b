package review

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A desk is a terminal that reviews one repository, with a history.
type desk struct {
	Reviewer
	t      *testing.T
	repo   *rt.Repo
	engine *testbed.Engine
	claims []rt.Claim
	during func() // runs while the model answers
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	d := &desk{t: t, repo: cart(t), claims: []rt.Claim{division()}, during: func() {}}
	d.engine = &testbed.Engine{Reply: func(context.Context, testbed.Sent) (llm.Reply, error) {
		d.during()
		return llm.Reply{Text: rt.Answer(d.claims...), Finish: llm.Complete}, nil
	}}
	service := consult.New(consult.Options{Engines: map[string]llm.Engine{"": d.engine}, OneShot: true})
	d.Reviewer = Reviewer{Service: service, Terminal: true}
	t.Cleanup(func() { d.Service.Close() })
	return d
}

func (d *desk) review(want string, s change.Selection) *report.Report {
	d.t.Helper()
	task := Task{Policy: workspace.Policy{Settings: config.Defaults(), Root: d.repo.Dir}}
	task.Policy.RateLimitDelay.Value, task.Progress = 0, func(string) {}
	testbed.Must(d.t, task.SelectLocal(d.t.Context(), s))
	result, err := d.Run(d.t.Context(), task)
	if testbed.Must(d.t, err); !strings.HasPrefix(result.Verdict(), want) {
		d.t.Fatalf("got %q, want %q", result.Verdict(), want)
	}
	return result
}

func (d *desk) set(id string, dismissed bool) {
	d.t.Helper()
	if _, err := d.SetDismissed(d.t.Context(), []string{id}, dismissed); err != nil {
		d.t.Error(err)
	}
}

var (
	uncommitted = change.Selection{}
	staged      = change.Selection{Staged: true}
)

func TestADismissalAndItsUndoingHoldForAllLocalWork(t *testing.T) {
	d := newDesk(t)
	d.repo.Git("add", "--all")
	id := d.review("1 finding", uncommitted).Findings[0].ID
	for range 2 {
		d.set(id[:4], true)
		d.review("No findings; 1 dismissed", uncommitted)
		d.review("No findings; 1 dismissed", staged)
		d.set(strings.ToUpper(id), false)
		d.review("1 finding", uncommitted)
		d.review("1 finding", staged)
	}
}

func TestWhatIsDismissedDuringAReviewHolds(t *testing.T) {
	d := newDesk(t)
	id := d.review("1 finding", uncommitted).Findings[0].ID
	for i, want := range []string{"No findings; 1 dismissed", "1 finding"} {
		d.during = func() { d.set(id, i == 0) }
		d.repo.Write("other.go", fmt.Sprintln("push", i))
		d.review("", uncommitted)
		d.review(want, uncommitted)
	}
}

func TestHundredsOfDismissalsHold(t *testing.T) {
	d := newDesk(t)
	d.repo.Write("many.go", rt.Source(250, nil))
	d.claims = nil
	for line := 1; line <= 250; line++ {
		d.claims = append(d.claims, rt.Bug("many.go", line, fmt.Sprintf("step(%d)", line), "Bug"))
	}
	found := d.review("250 findings", uncommitted).Findings
	for _, f := range found {
		d.set(f.ID, true)
	}
	d.review("No findings; 250 dismissed", uncommitted)
	d.repo.Write("many.go", rt.Source(251, nil))
	d.review("No findings; 250 dismissed", uncommitted)

	kinds := map[string]fault.Kind{found[0].ID[:1]: fault.InvalidArgument, "": fault.NotFound, "xyz": fault.NotFound}
	for prefix, kind := range kinds {
		if _, err := d.SetDismissed(t.Context(), []string{prefix}, true); !fault.Is(err, kind) {
			t.Errorf("%q gave %v", prefix, err)
		}
	}
}

func TestADismissalInAScratchFileCoversNoLaterFile(t *testing.T) {
	const line = "run(query + name)"
	d := newDesk(t)
	write := func(name string) {
		d.repo.Write(name, line+"\n")
		d.claims = []rt.Claim{rt.Bug(name, 1, line, "SQL injection")}
	}
	write("scratch.go")
	d.set(d.review("1 finding", uncommitted).Findings[0].ID, true)
	d.review("No changes", staged) // the index lacks the file, which has not ended
	d.review("No findings; 1 dismissed", uncommitted)
	testbed.Must(t, os.Remove(filepath.Join(d.repo.Dir, "scratch.go")))
	d.repo.Commit("Other work")
	write("server.go")
	d.review("1 finding (1 high); 1 file", uncommitted)
	write("scratch.go")
	d.review("2 findings", uncommitted)
}

func TestAStoredSuggestionCanBeFound(t *testing.T) {
	d := newDesk(t)
	d.claims[0].Suggestion = "sum := div(a, b)"
	d.review("1 finding", uncommitted)
	record, err := d.Find(t.Context(), d.review("1 finding", uncommitted).Findings[0].ID[:3])
	if err != nil || !record.Replaces || record.Suggestion != "\tsum := div(a, b)" {
		t.Errorf("got %+v, %v", record, err)
	}
}

func TestASecretDismissedInOtherWorkCountsInAnotherFile(t *testing.T) {
	d := newDesk(t)
	d.claims = nil
	d.repo.Write("server.go", `auth := "`+token+"\"\nserve()\n").Git("add", "server.go")
	d.review("1 finding", staged)
	d.repo.Write("server.go", "serve()\n", "scratch.go", `auth := "`+token+"\"\n")
	d.set(d.review("1 finding", uncommitted).Findings[0].ID, true)
	d.review("1 finding", staged)
}

func TestSeveralIDsAreDismissedInTheirOwnReviews(t *testing.T) {
	d := newDesk(t)
	repos := []*rt.Repo{d.repo, rt.NewRepo(t).Write("a.go", "boom()\n")}
	claims := []rt.Claim{division(), rt.Bug("a.go", 1, "boom()", "It explodes")}
	// The second project is reviewed first. It lacks the first one's file, so it drops its copy of that dismissal.
	reviewBoth := func(want string) (ids []string) {
		t.Helper()
		for _, i := range []int{1, 0} {
			d.repo, d.claims = repos[i], claims[i:i+1]
			for _, f := range d.review(want, uncommitted).Findings {
				ids = slices.Insert(ids, 0, f.ID)
			}
		}
		return ids
	}
	ids := reviewBoth("1 finding")
	for _, step := range []struct {
		dismissed     bool
		before, after string
	}{{true, "1 finding", "No findings; 1 dismissed"}, {false, "No findings; 1 dismissed", "1 finding"}} {
		result, err := d.SetDismissed(t.Context(), []string{ids[0], "xyz", ids[1]}, step.dismissed)
		if !fault.Is(err, fault.NotFound) || result.Summary != "" {
			t.Errorf("a wrong id gave %v and %q", err, result.Summary)
		}
		reviewBoth(step.before)
		result, err = d.SetDismissed(t.Context(), ids, step.dismissed)
		testbed.Must(t, err)
		has(t, result.Summary, ids...)
		reviewBoth(step.after)
	}
}
