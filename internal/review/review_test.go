package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

func local(t testing.TB, repo *rt.Repo, s change.Selection) *change.Change {
	t.Helper()
	c, err := change.Local(t.Context(), repo.Dir, s)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func patch(t testing.TB, root, text string) *change.Change {
	t.Helper()
	c, err := change.Patch(root, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// withDefaults completes a task as the callers of Run do.
func withDefaults(c *change.Change, task Task) Task {
	task.Change, task.Redactor, task.Gated = c, redact.New(), true
	task.Policy.Timeout.Value = cmp.Or(task.Policy.Timeout.Value, time.Hour)
	task.Policy.ReviewComments = config.Defaults().ReviewComments
	if task.Models == nil {
		task.Models = []string{""}
	}
	if task.Progress == nil {
		task.Progress = func(string) {}
	}
	return task
}

func runTask(ctx context.Context, asker Asker, c *change.Change, task Task) (*report.Report, error) {
	return Run(ctx, asker, withDefaults(c, task))
}

func run(t testing.TB, model *rt.Model, c *change.Change) *report.Report {
	t.Helper()
	result, err := runTask(t.Context(), model, c, Task{})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// sent returns what Gemini is shown of a change.
func sent(t testing.TB, c *change.Change) string {
	t.Helper()
	model := rt.Saying()
	run(t, model, c)
	return model.Sent()
}

func has(t testing.TB, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("missing %q in:\n%s", want, text.Clip(got, 3000))
		}
	}
}

func lacks(t testing.TB, got string, unwanted ...string) {
	t.Helper()
	for _, s := range unwanted {
		if strings.Contains(got, s) {
			t.Errorf("unwanted %q in:\n%s", s, text.Clip(got, 3000))
		}
	}
}

// explained is an error with its hint.
func explained(err error) string {
	return fmt.Sprintf("%+v", *fault.From(cmp.Or(err, errors.New("no error"))))
}

// bulk returns a file of about n parts.
func bulk(n int) string {
	return strings.Repeat(strings.Repeat("ab ", 300)+"\n", n*100)
}

func TestAnEmptyDiffMakesNoCall(t *testing.T) {
	repo := rt.NewRepo(t).Write("a.go", "a\n")
	repo.Commit("first")
	repo.Write("a.go", "a\n") // touched, and the same
	for _, c := range []*change.Change{local(t, repo, uncommitted), local(t, repo, staged), patch(t, repo.Dir, "\n")} {
		model := rt.Saying()
		has(t, run(t, model, c).Text(false), "No changes to review.")
		if len(model.Prompts()) > 0 {
			t.Error("the model was asked")
		}
	}
}

func TestAnUnreadableAnswerIsAskedForOnceMore(t *testing.T) {
	repo := rt.NewRepo(t).Write("a.go", "boom()\n")
	good := rt.Answer(rt.Bug("a.go", 1, "boom()", "It explodes"))
	for name, bad := range map[string]string{
		"prose":          "Looks good to me, no issues!",
		"cut short":      good[:len(good)-30],
		"odd severity":   strings.Replace(good, "high", "高", 1),
		"no severity":    strings.Replace(good, "high", "", 1),
		"no findings":    "```json\n{\"summary\": \"Fine.\"}\n```",
		"wrong shape":    "```json\n{\"findings\": [\"a.go is wrong\"]}\n```",
		"empty findings": "```json\n{\"findings\": [{\"issue\": \"other keys\"}]}\n```",
	} {
		t.Run(name, func(t *testing.T) {
			mended := &rt.Model{Reply: func(prompt string) (string, error) {
				if strings.Contains(prompt, "could not be read") {
					return good, nil
				}
				return bad, nil
			}}
			has(t, run(t, mended, local(t, repo, change.Selection{})).Text(false), "It explodes")

			stubborn := &rt.Model{Reply: func(string) (string, error) { return bad, nil }}
			result, err := runTask(t.Context(), stubborn, local(t, repo, change.Selection{}), Task{})
			if err == nil || !result.Incomplete || len(stubborn.Prompts()) != 2 {
				t.Fatalf("err = %v after %d prompts", err, len(stubborn.Prompts()))
			}
			lacks(t, result.Text(false)+result.Markdown(nil, 0), "No findings", "no issues")
		})
	}
}

func TestLooseAnswersAreRead(t *testing.T) {
	r, err := readReply(`{"findings": [{"line": "42-44", "severity": "**High**", "title": "x", "suggestion": null},
		{"line": null, "severity": "low", "body": "y"}]}`)
	if err != nil || r.Findings[0].Line != 42 || severity(r.Findings[0].Severity) != finding.High {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestPartsRunSideBySideAndOneMayFail(t *testing.T) {
	repo := rt.NewRepo(t).Write("a.go", bulk(1)+"boom()\n", "b.go", bulk(1), "c.go", bulk(1))
	var together sync.WaitGroup
	together.Add(3)
	overloaded := errors.New("overloaded")
	model := &rt.Model{Reply: func(prompt string) (string, error) {
		together.Done()
		together.Wait()
		if strings.Contains(prompt, "## b.go") {
			return "", overloaded
		}
		return rt.Answer(rt.Bug("a.go", 1, "boom()", "It explodes")), nil
	}}
	var progress sync.Map
	result, err := runTask(t.Context(), model, local(t, repo, change.Selection{}),
		Task{Progress: func(s string) { progress.Store(s, true) }})
	if !errors.Is(err, overloaded) {
		t.Fatalf("err = %v", err)
	}
	has(t, result.Text(false), "The review is incomplete: 1 finding (1 high); 2 files reviewed, 1 skipped.",
		"a.go:101", "b.go: not reviewed in full", "overloaded")
	if _, shown := progress.Load("Reviewing, 3 of 3 parts done"); !shown {
		t.Error("the progress never reached the last part")
	}
	for _, prompt := range model.Prompts() {
		has(t, prompt, "All changed files", "- a.go (new)", "- c.go (new)")
	}
}

func TestCancellingGivesNoReport(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	model := &rt.Model{Reply: func(string) (string, error) { cancel(); return "", ctx.Err() }}
	result, err := runTask(ctx, model, local(t, rt.NewRepo(t).Write("a.go", "a\n"), change.Selection{}), Task{})
	if result != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", result, err)
	}
}

func TestAnOversizeChangeIsRefusedBeforeAnyCall(t *testing.T) {
	repo := rt.NewRepo(t).Write("a.go", bulk(50), "b.go", bulk(50))
	model := rt.Saying()
	_, err := runTask(t.Context(), model, local(t, repo, change.Selection{}), Task{})
	has(t, explained(err), "takes 8 MB", "a few paths")
	if len(model.Prompts()) > 0 {
		t.Error("the model was asked")
	}
}

func TestGuidanceAndFocusAreSentOnce(t *testing.T) {
	repo := rt.NewRepo(t).Write("GEMINI.md", "Money is in cents.\n", "CLAUDE.md", "Never panic.\n", "AGENTS.md",
		"Never panic.\n")
	repo.Commit("guidance")
	repo.Write("a.go", "a\n")
	model := rt.Saying()
	if _, err := runTask(t.Context(), model, local(t, repo, change.Selection{}), Task{Focus: "rounding"}); err != nil {
		t.Fatal(err)
	}
	has(t, model.Sent(), "> Money is in cents.", "> rounding")
	if n := strings.Count(model.Sent(), "Never panic."); n != 1 {
		t.Errorf("the same guidance was sent %d times", n)
	}

	repo.Write("GEMINI.md", bulk(1))
	has(t, run(t, model, local(t, repo, change.Selection{Paths: []string{"a.go"}})).Text(false),
		"the end of GEMINI.md did not fit")
}

func BenchmarkRun(b *testing.B) {
	for _, lines := range []int{5000, 50000} {
		b.Run(fmt.Sprint(lines, " lines"), func(b *testing.B) {
			repo := rt.NewRepo(b).WriteChange(lines)
			for b.Loop() {
				run(b, rt.Saying(), local(b, repo, change.Selection{}))
			}
		})
	}
}

func TestReadingAChangeHasATimeout(t *testing.T) {
	repo := rt.NewRepo(t).Write("a.go", "a\n")
	task := Task{Policy: workspace.Policy{Root: repo.Dir}}
	task.Policy.Timeout.Value = time.Nanosecond
	_, err := runTask(t.Context(), rt.Saying(), local(t, repo, uncommitted), task)
	for _, err := range []error{err, task.SelectLocal(t.Context(), uncommitted)} {
		if !fault.Is(err, fault.Timeout) {
			t.Errorf("got %v", err)
		}
	}
}

func TestGuidanceFollowsTheRulesOfTheUsersFolders(t *testing.T) {
	repo, origin := rt.NewRepo(t).Write("AGENTS.md", "hush\n"), rt.NewRepo(t)
	repo.Commit("first")
	repo.Write("a.go", "a\n")
	deny := fmt.Sprintf(`{"permissions": {"deny": ["Read(/%s/AGENTS.md)"]}}`, paths.Real(repo.Dir))
	origin.Write(".claude/settings.json", deny)
	model, options := rt.Saying(), Task{Policy: workspace.Policy{Origins: []string{origin.Dir}}}
	if _, err := runTask(t.Context(), model, local(t, repo, uncommitted), options); err != nil {
		t.Fatal(err)
	}
	lacks(t, model.Sent(), "hush")
}
