package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// reviewIDs runs a review in which the model makes the claims, and returns the findings' ids by their titles.
func reviewIDs(t *testing.T, b *testbed.Bed, claims ...rt.Claim) map[string]string {
	t.Helper()
	useEngine(b, "api")
	b.Say(rt.Answer(claims...))
	out, ids := reviewEnds(t, b.Run("", "review", "--json"), 0), map[string]string{}
	for _, f := range testbed.Decode[report.Report](t, out.Stdout).Findings {
		ids[f.Title] = f.ID
	}
	return ids
}

func reviewFix(path string, line int, quote, suggestion string) rt.Claim {
	claim := rt.Bug(path, line, quote, "Fix "+quote)
	claim.Suggestion = suggestion
	return claim
}

func TestReviewAppliesSuggestions(t *testing.T) {
	t.Parallel()
	b, repo := reviewBed(t)
	windows := func(content string) string {
		saved, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content)
		return saved
	}
	script := filepath.Join(repo.Dir, "web", "run.ps1")
	repo.Write("web/run.ps1", windows("first()\r\n# é\r\nlast()"))
	testbed.Must(t, os.Chmod(script, 0o751))
	ids := reviewIDs(t, b, reviewFix("web/run.ps1", 1, "first()", "guard()\nfirst()"),
		reviewFix("web/run.ps1", 3, "last()", "final()"))
	first, last := ids["Fix first()"], ids["Fix last()"]

	wantIn(t, reviewEnds(t, b.Run("", "review", "--apply", last, "--dry-run"), 0).Stdout, "@@ -3,1 +3,1 @@")
	cmd := b.Command("review", "--apply", first[:5]+","+last)
	cmd.Dir = filepath.Dir(script)
	wantIn(t, reviewEnds(t, b.Finish(cmd, ""), 0).Stdout, "+++ b/web/run.ps1\n@@ -4,1 +4,1 @@\n-last()\n+final()\n")
	wantIn(t, reviewEnds(t, b.Run("", "review", "--apply", first), 1).Stderr, "already")
	wantIn(t, reviewEnds(t, b.Run("", "review", "--apply", last, "--json"), 1).Stdout, "changed since the review")
	info, err := os.Stat(script)
	testbed.Must(t, err)
	if got := readFile(t, script); got != windows("guard()\r\nfirst()\r\n# é\r\nfinal()") || info.Mode() != 0o751 {
		t.Errorf("the file has mode %v, and holds %q", info.Mode(), got)
	}
	if b.Calls() != 1 {
		t.Errorf("%d calls", b.Calls())
	}
}

func TestReviewAppliesASuggestionToOneOfTwoEqualLines(t *testing.T) {
	t.Parallel()
	b, repo := reviewBed(t)
	const secret = "key := \"ghp_" + "Zq81LmXw4Rt7Vb2Nc9Kd5Hs3Jf6Pg0YaUeIo\"\r\n"
	repo.Write("twins.go", "twin()\r\n"+secret+"twin()")
	ids := reviewIDs(t, b, reviewFix("twins.go", 3, "twin()", "other()"))
	reviewEnds(t, b.Run("", "review", "--apply", ids["Fix twin()"]), 0)
	if got := readFile(t, filepath.Join(repo.Dir, "twins.go")); got != "twin()\r\n"+secret+"other()" {
		t.Errorf("the file holds %q", got)
	}
}

func TestReviewRefusesUnsafeSuggestions(t *testing.T) {
	t.Parallel()
	b, repo := reviewBed(t)
	repo.Write("twins.go", "twin()\nmiddle()\ntwin()\n", "lib/link.go", "linked()\n", "key.go", "connect()\n")
	ids := reviewIDs(t, b, reviewFix("twins.go", 1, "twin()", "other()"),
		reviewFix("lib/link.go", 1, "linked()", "other()"),
		reviewFix("key.go", 1, "connect()", `connect("[REDACTED:github-pat]")`))

	repo.Write("twins.go", "fixedByHand()\nmiddle()\ntwin()\n")
	outside := filepath.Join(b.Home, "lib")
	b.Write(filepath.Join(outside, "link.go"), "linked()\n")
	testbed.Must(t, os.RemoveAll(filepath.Join(repo.Dir, "lib")))
	testbed.Must(t, os.Symlink(outside, filepath.Join(repo.Dir, "lib")))
	for path, test := range map[string]struct{ title, says string }{
		"twins.go":    {"Fix twin()", "changed since the review"},
		"lib/link.go": {"Fix linked()", "outside the project"},
		"key.go":      {"Fix connect()", "no suggestion"},
	} {
		before := readFile(t, filepath.Join(repo.Dir, path))
		wantIn(t, reviewEnds(t, b.Run("", "review", "--apply", ids[test.title]), 1).Stderr, test.says)
		if after := readFile(t, filepath.Join(repo.Dir, path)); after != before {
			t.Errorf("%s now holds %q", path, after)
		}
	}
}

func TestReviewUndismisses(t *testing.T) {
	t.Parallel()
	b, _ := reviewBed(t)
	id := reviewIDs(t, b, reviewBug())[reviewBug().Title]
	reviewEnds(t, b.Run("", "review", "--dismiss", id+",unknown"), 1)
	reviewEnds(t, b.Run("", "review", "--fail-on", "high"), 3)
	wantIn(t, reviewEnds(t, b.Run("", "review", "--fail-on", ""), 2).Stderr, "--fail-on is empty")
	wantIn(t, reviewEnds(t, b.Run("", "review", "--dismiss", id[:4]), 0).Stdout, id+" at cart.go:42")
	reviewEnds(t, b.Run("", "review", "--fail-on", "high"), 0)
	reviewEnds(t, b.Run("", "review", "--undismiss", id[:4]), 0)
	reviewEnds(t, b.Run("", "review", "--fail-on", "high"), 3)
}

func TestReviewOfABranchWithUncommittedWork(t *testing.T) {
	t.Parallel()
	b, repo := reviewBed(t)
	repo.Git("switch", "--quiet", "--create", "feature")
	repo.Commit("Divide")
	repo.Write("new.go", "untracked\u009b() // ##[error]\n")
	out := reviewEnds(t, b.Run("", "review", "--base", "main", "--uncommitted", "--dry-run", "--json"), 0)
	wantIn(t, out.Stdout, "sum := a / b", "untracked")
	wantNotIn(t, out.Stdout, "##[", "\u009b")
}

func TestThePreCommitHook(t *testing.T) {
	t.Parallel()
	b, repo := reviewBed(t)
	useEngine(b, "api")
	var hooks []struct{ Entry string }
	testbed.Must(t, yaml.Unmarshal([]byte(reviewSourceFile(t, ".pre-commit-hooks.yaml")), &hooks))
	commit := func(reply standin.Reply, args string, code int) string {
		t.Helper()
		repo.Git("add", "--all")
		b.Replies(reply)
		hook := exec.Command("sh", "-c", `PATH=$0:$PATH; `+hooks[0].Entry+args, filepath.Dir(testbed.Binary(t)))
		hook.Dir, hook.Env = b.Project, b.Env
		out := reviewEnds(t, b.Finish(hook, ""), code)
		return out.Stdout + out.Stderr
	}
	wantIn(t, commit(standin.Fail(400, "INVALID_ARGUMENT", "Refused for the test."), "", 0), "Refused for the test")
	minor := reviewBug()
	minor.Severity = "medium"
	answer := standin.Reply{Text: rt.Answer(minor)}
	if out := commit(answer, "", 0); out != "1 finding (1 medium); 1 file reviewed.\n" {
		t.Errorf("a passing hook printed:\n%s", out)
	}
	wantIn(t, commit(answer, " --fail-on medium", 1), "Details of division by zero.")
}

func TestAReviewOnATerminal(t *testing.T) {
	t.Parallel()
	b, _ := reviewBed(t)
	useEngine(b, "api")
	b.Setenv("GEMINI_REVIEW_COMMENTS=1")
	bug, minor := reviewBug(), rt.Bug("cart.go", 43, "step(43)", "A step is skipped")
	bug.Body, minor.Severity = strings.Repeat("The well-known divisor is nought. ", 8), "medium"
	b.Say(rt.Answer(bug, minor))
	c := onTerminal(b, t, "review", "--fail-on", "critical")
	shown := c.wait()
	wantIn(t, shown, "cart.go:43: medium: A step is skipped\n", "1 API call", "tokens in")
	wantNotIn(t, shown, minor.Body)
	if strings.Count(shown, "well-known") != 8 || strings.Count(shown, "divisor") != 8 {
		t.Errorf("words are broken:\n%s", shown)
	}
	id := shown[strings.LastIndex(shown, "c_"):]
	stored := reviewEnds(t, b.Run("", "history", "show", strings.TrimSpace(id)), 0).Stdout
	wantIn(t, stored, minor.Body)
	wantNotIn(t, stored, "<sub>", "<details>")
}
