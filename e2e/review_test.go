package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// reviewBed returns a bed whose project has cart.go committed, and a bug on
// its line 42 uncommitted. Findings are not verified, so the last request is the finder's.
func reviewBed(t testing.TB) (*testbed.Bed, *rt.Repo) {
	b, repo := testbed.New(t), rt.NewRepo(t)
	b.Project = repo.Dir
	b.Setenv("GEMINI_REVIEW_VERIFY=false")
	repo.Write("cart.go", rt.Source(100, nil)).Commit("Add the cart")
	return b, repo.Write("cart.go", rt.Source(100, rt.Edits{42: "\tsum := a / b"}))
}

// reviewBug quotes line 42 but says 22.
func reviewBug() rt.Claim { return rt.Bug("cart.go", 22, "sum := a / b", "Division by zero") }

func reviewReads(path string) standin.Reply {
	return standin.Reply{Calls: []standin.Call{{Name: "mcp_consultwindow_read_file",
		Args: fmt.Appendf(nil, `{"path": %q}`, path)}}}
}

// reviewBulk fills most of a part.
func reviewBulk() string { return strings.Repeat(strings.Repeat("ab ", 30)+"\n", 800) }

func reviewEnds(t testing.TB, out testbed.Output, code int) testbed.Output {
	t.Helper()
	if out.Code != code {
		t.Fatalf("exit code %d, want %d\n%.3000s\n%s", out.Code, code, out.Stdout, out.Stderr)
	}
	return out
}

func TestReviewCommand(t *testing.T) {
	t.Parallel()
	b, repo := reviewBed(t)
	secret := "ghp_" + "Zx81kQm3Vt7LpR2aYc9WbN4sHd6JfG0uEo5T"
	repo.Write("web/auth.go", `token := "`+secret+"\"\n", "tax.go", "staged()\n").Git("add", "--all")
	repo.Write("tax.go", "unstaged()\n")

	b.Replies(reviewReads("tax.go"), standin.Reply{Text: rt.Answer(reviewBug())})
	out := reviewEnds(t, b.Run("", "review", "--staged", "--fail-on", "high"), 3)
	wantIn(t, out.Stdout, "2 findings (1 critical, 1 high)", "cart.go:42: high: Division by zero",
		"web/auth.go:1: critical: Possible secret")
	wantIn(t, string(b.Last().Body), "staged()")
	wantIn(t, b.Last().ToolResults()[0], "staged()")
	wantNotIn(t, string(b.Last().Body)+out.Stdout+out.Stderr, "unstaged()", secret, "\x1b")

	// Paths start from the working folder, and an unverified finding fails nothing.
	repo.Write("web/auth.go", "login()\n")
	b.Say(rt.Answer(rt.Bug("web/auth.go", 1, "logout()", "Invented")))
	cmd := b.Command("review", "--format", "json", "--fail-on", "low", "auth.go")
	cmd.Dir = filepath.Join(repo.Dir, "web")
	report := testbed.Decode[report.Report](t, reviewEnds(t, b.Finish(cmd, ""), 0).Stdout)
	if report.Reviewed != 1 || len(report.Findings) != 0 || len(report.Unverified) != 1 ||
		report.Usage.InputTokens == 0 {
		t.Errorf("got %+v", report)
	}

	// Prose alone is an error, never "no issues".
	b.Say("Looks good, no issues.")
	out = reviewEnds(t, b.Run("", "review", "--fail-on", "low"), 1)
	wantIn(t, out.Stdout+out.Stderr, "The review is incomplete", "error: Gemini's answer could not be read")
	wantNotIn(t, out.Stdout, "No findings", "no issues")
	if n := len(b.Requests()); n != 2 {
		t.Errorf("asked %d times, want 2", n)
	}
}

func TestReviewTool(t *testing.T) {
	t.Parallel()
	b, repo := reviewBed(t)
	client := b.Stdio()
	type result struct {
		Status string
		report.Report
	}
	call := func(args string) result { return testbed.Call[result](client, "review_changes", args) }

	answered(t, client, `{"query": "An earlier question"}`)
	b.Replies(standin.Reply{Text: "It divides by zero."}, standin.Reply{Text: rt.Answer(reviewBug())})
	if got := call(`{"focus": "Mind the rounding"}`); got.Status != "success" || len(got.Findings) != 1 ||
		got.Findings[0].Line != 42 {
		t.Errorf("after a second try: %+v", got)
	}
	wantIn(t, b.Last().Text(), "Mind the rounding", "+42|\tsum := a / b", "could not be read")
	wantNotIn(t, b.Last().Text(), "An earlier question")

	b.Say(rt.Answer())
	if got := call(`{"staged": true}`); got.Summary != "No changes to review." || len(b.Requests()) != 0 {
		t.Errorf("with nothing staged: %+v", got)
	}
	if got := call(`{"full": true}`); got.Status != "success" || len(got.Findings) != 0 || got.Reviewed != 1 {
		t.Errorf("a clean diff: %+v", got)
	}
	for _, args := range []string{`{"base": "nowhere"}`, `{"paths": ["../.."]}`} {
		if got := call(args); got.Error == nil || got.Error.Kind != "bad_diff" {
			t.Errorf("%s: %+v", args, got)
		}
	}

	// Both parts must be with the API at once, and one fails.
	repo.Write("a.go", reviewBulk(), "z.go", reviewBulk())
	var together sync.WaitGroup
	together.Add(2)
	b.Script(func(r *standin.Request) standin.Reply {
		together.Done()
		together.Wait()
		if strings.Contains(r.Text(), "## z.go") {
			return standin.Fail(400, "INVALID_ARGUMENT", "Refused for the test.")
		}
		return standin.Reply{Text: rt.Answer(reviewBug())}
	})
	if got := call(`{"full": true}`); got.Status != "error" || !got.Incomplete || len(got.Findings) != 1 ||
		len(got.Skipped) != 1 {
		t.Errorf("with a failed part: %+v", got)
	}

	var flood []rt.Claim
	for line := 1; line <= 40; line++ {
		claim := rt.Bug("cart.go", line, fmt.Sprintf("step(%d)", line), "Wrong")
		claim.Body = rt.Source(200, nil)
		flood = append(flood, claim)
	}
	flood[39].Severity = "critical"
	b.Say(rt.Answer(flood...))
	text := client.Call("review_changes", `{"paths": ["cart.go"]}`).Content[0].Text
	if wantIn(t, text, `"critical"`, "In full: 40 findings"); len(text) > 40_000 {
		t.Errorf("the result has %d bytes", len(text))
	}
}

// BenchmarkReview times the whole command, the CLI's start included, with a
// model that answers at once.
func BenchmarkReview(b *testing.B) {
	for _, lines := range []int{5000, 25000, 50000} {
		b.Run(fmt.Sprint(lines, " lines"), func(b *testing.B) {
			bed, repo := reviewBed(b)
			repo.WriteChange(lines)
			benchmarkReview(b, bed, 0)
		})
	}
}

func BenchmarkReviewOfFourSlowParts(b *testing.B) {
	bed, repo := reviewBed(b)
	repo.Write("a.go", reviewBulk(), "b.go", reviewBulk(), "c.go", reviewBulk(), "d.go", reviewBulk())
	benchmarkReview(b, bed, 5*time.Second)
}

func benchmarkReview(b *testing.B, bed *testbed.Bed, delay time.Duration) {
	testbed.Binary(b)
	var cpu time.Duration
	for b.Loop() {
		bed.Replies(standin.Reply{Text: rt.Answer(), Delay: delay})
		cmd := bed.Command("review")
		reviewEnds(b, bed.Finish(cmd, ""), 0)
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(float64(bed.Calls())/float64(b.N), "parts")
	b.ReportMetric(cpu.Seconds()/float64(b.N), "cpu-s/op")
}
