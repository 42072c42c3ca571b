package e2e

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// verifyingBed is reviewBed with a model that finds the bug and confirms it.
func verifyingBed(t *testing.T) (*testbed.Bed, *rt.Repo, func(code, calls int, args ...string) report.Report) {
	t.Parallel()
	b, repo := reviewBed(t)
	useEngine(b, "api")
	b.Setenv("GEMINI_REVIEW_VERIFY")
	return b, repo, func(code, calls int, args ...string) report.Report {
		t.Helper()
		b.Script(func(r *standin.Request) standin.Reply {
			if rt.Verifies(r.Text()) {
				return standin.Reply{Text: rt.Verdicts(r.Text(), func(string) string { return "confirmed" })}
			}
			return standin.Reply{Text: rt.Answer(reviewBug())}
		})
		out := reviewEnds(t, b.Run("", append([]string{"review", "--json", "--fail-on", "high"}, args...)...), code)
		result := testbed.Decode[report.Report](t, out.Stdout)
		if len(b.Requests()) != calls || result.Usage.APICalls != calls {
			t.Errorf("%q: %d calls, want %d\n%s", args, len(b.Requests()), calls, out.Stdout)
		}
		return result
	}
}

func TestALocalReviewIsRemembered(t *testing.T) {
	b, repo, run := verifyingBed(t)
	repo.Git("add", "--all")
	wantIn(t, reviewEnds(t, b.Run("", "review", "--dry-run"), 0).Stdout, "+42|\tsum := a / b")
	if b.Calls() != 0 {
		t.Error("a dry run made a call")
	}
	first := run(3, 2, "--staged")
	if again := run(3, 0, "--staged"); again.ID != first.ID || again.Root != repo.Dir || again.Unchanged != 1 {
		t.Errorf("after %s: %+v", first.ID, again)
	}
	run(3, 1, "--staged", "--full", "--no-verify")

	wantIn(t, b.Run("", "history", "show", first.ID).Stdout, "Details of division by zero.")
	b.Say("Because b can be 0.")
	reviewEnds(t, b.Run("", "ask", "--comparison-mode=false", "--branch-from", first.ID, "Why?"), 0)
	wantIn(t, b.Last().Text(), "Details of division by zero.")
	run(3, 1, "--staged") // it checks the finding that --no-verify left
	b.Say("Check b first.")
	reviewEnds(t, b.Run("", "ask", "--comparison-mode=false", "-c", "And the fix?"), 0)
	wantIn(t, b.Last().Text(), "Details of division by zero.", "+42|\tsum := a / b")
	wantNotIn(t, b.Last().Text(), "Why?")

	run(1, 0, "--dismiss", "unknown")
	run(0, 0, "--dismiss", first.Findings[0].ID)
	run(0, 0, "--staged")
	if other := run(0, 1); len(other.Dismissed) != 1 {
		t.Errorf("another selection of the same work gave %+v", other)
	}
}

func TestAReviewByAPanel(t *testing.T) {
	b, _, run := verifyingBed(t)
	result := run(3, 3, "-m", "flash,custom:small")
	if len(result.Findings) != 1 || strings.Join(result.Findings[0].Models, " ") != "flash custom:small" {
		t.Errorf("got %+v", result.Findings)
	}
	same := testbed.Call[report.Report](b.Stdio(), "review_changes",
		`{"models": ["custom:small", "flash"], "dismiss": ["`+result.Findings[0].ID+`"]}`)
	if len(same.Dismissed) != 1 || same.Usage.APICalls != 0 {
		t.Errorf("the tool gave %+v", same)
	}
	b.Say("No block.")
	wantIn(t, reviewEnds(t, b.Run("", "review", "-m", "custom:small"), 1).Stderr,
		"custom:small's answer could not be read")
}

func TestEveryFailureOfAReviewIsJSON(t *testing.T) {
	b, _, run := verifyingBed(t)
	for _, test := range []struct {
		code int
		kind fault.Kind
		env  string
		args []string
	}{
		{2, fault.InvalidArgument, "", []string{"--staged", "--base", "main"}},
		{2, fault.InvalidArgument, "", []string{"-m", "flash,flash"}},
		{1, fault.BadDiff, "", []string{"--base", "nowhere"}},
		{1, fault.GitHub, "", []string{"--pr", "7"}},
		{1, fault.NoCredential, "GEMINI_API_KEY=", nil},
		{1, fault.Disabled, "GEMINI_ENABLED=false", []string{"-m", "custom:small"}},
	} {
		if test.env != "" {
			b.Setenv(test.env)
		}
		if result := run(test.code, 0, test.args...); result.Error == nil || result.Error.Kind != test.kind ||
			!result.Incomplete {
			t.Errorf("%q: got %+v", test.args, result.Error)
		}
	}
}

func TestAReviewOfManyPartsStopsAtTheFirstFault(t *testing.T) {
	t.Parallel()
	b, repo := reviewBed(t)
	useEngine(b, "api")
	b.Setenv("GEMINI_RATE_LIMIT", "GEMINI_MAX_API_CALLS=2") // the default delay, under which the parts queue
	for i := range 12 {
		repo.Write(fmt.Sprintf("part%d.go", i), reviewBulk())
	}
	for kind, reply := range map[fault.Kind]standin.Reply{
		fault.BadCredential: standin.Fail(401, "UNAUTHENTICATED", "API key not valid."),
		fault.Unavailable:   standin.Fail(503, "UNAVAILABLE", "The model is overloaded."),
	} {
		b.Replies(reply)
		result := testbed.Decode[report.Report](t, reviewEnds(t, b.Run("", "review", "--json"), 1).Stdout)
		if calls := len(b.Requests()); result.Error.Kind != kind || calls > 2 || result.Usage.APICalls != calls {
			t.Errorf("%d calls gave %+v, %+v", calls, result.Error, result.Usage)
		}
	}
}

func TestTheDocumentedHookBlocksOnlyForFindings(t *testing.T) {
	b, repo, _ := verifyingBed(t)
	repo.Git("add", "--all")
	hookLine := regexp.MustCompile(`(?m)^gemini-consult (review --staged .*\|\|.*)`)
	line := hookLine.FindStringSubmatch(readFile(t, "../docs/review.md"))[1]
	blocks := func() bool {
		hook := exec.Command("sh", "-c", `"$0" `+line, testbed.Binary(t))
		hook.Dir, hook.Env = b.Project, b.Env
		return hook.Run() != nil
	}
	b.Replies(standin.Fail(400, "INVALID_ARGUMENT", "Refused for the test."))
	if blocks() {
		t.Error("a failed review blocked the commit")
	}
	repo.Write("auth.go", `token := "ghp_`+"Zx81kQm3Vt7LpR2aYc9WbN4sHd6JfG0uEo5T\"\n").Git("add", "--all")
	if !blocks() {
		t.Error("a failed review let a token through")
	}
	b.Setenv("GEMINI_ENABLED=false")
	if blocks() {
		t.Error("a review that is turned off blocked the commit")
	}
}
