package github

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/geminiconsult/gemini-consult/internal/forge"
	"github.com/geminiconsult/gemini-consult/internal/forge/github/githubtest"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func (s *site) tryPost(claims ...rt.Claim) (string, error) {
	s.t.Helper()
	s.focus += "." // so that the model is asked again
	pr, report := s.mustReview(rt.Saying(claims...))
	return pr.Publish(s.t.Context(), report)
}

func (s *site) post(claims ...rt.Claim) string {
	s.t.Helper()
	done, err := s.tryPost(claims...)
	if err != nil {
		s.t.Fatal(err)
	}
	return done
}

func (s *site) want(reviews, inline, comments int) {
	s.t.Helper()
	if len(s.Reviews) != reviews || len(s.Inline) != inline || len(s.Comments) != comments {
		s.t.Fatalf("%d reviews, %d inline comments and %d comments, want %d, %d and %d\n%q",
			len(s.Reviews), len(s.Inline), len(s.Comments), reviews, inline, comments, s.Requests)
	}
}

func (s *site) summary() string { return s.Comments[len(s.Comments)-1].GetBody() }

func (s *site) jobSummary() string {
	text, _ := os.ReadFile(s.vars["GITHUB_STEP_SUMMARY"])
	return string(text)
}

// onReview handles the first n attempts to post a review.
func (s *site) onReview(n int, handle func(w http.ResponseWriter, carryOut func())) {
	s.Intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodPost || !strings.HasSuffix(r.URL.Path, "/reviews") || n == 0 {
			next.ServeHTTP(w, r)
			return
		}
		n--
		handle(w, func() { next.ServeHTTP(httptest.NewRecorder(), r) })
	}
}

func division() rt.Claim { return rt.Bug("cart.go", 22, "sum := a / b", "Division by zero") }
func tax() rt.Claim      { return rt.Bug("tax.go", 1, "tax()", "Tax is charged twice") }

func TestEveryFindingReachesTheReader(t *testing.T) {
	s := newSite(t)
	fix := rt.Bug("cart.go", 22, "\tsum := a / b\n\tpay(sum)", "Division by zero")
	fix.Suggestion = "\tpay(div(a, b))"
	pr, report := s.mustReview(rt.Saying(fix, rt.Bug("cart.go", 70, "step(70)", "A step is lost"),
		rt.Bug("cart.go", 5, "step(5)", "Off the diff"), rt.Bug("cart.go", 1, "nothing()", "Invented")))
	reviewed := s.repo.ID("feature")
	s.repo.Write("cart.go", cartSource(strings.Repeat("// pushed meanwhile\n", 20))).Commit("another push")
	if _, err := pr.Publish(t.Context(), report); err != nil {
		t.Fatal(err)
	}

	s.want(1, 2, 1)
	var places []string
	for _, c := range s.Inline {
		places = append(places, fmt.Sprint(c.GetSide(), c.GetStartLine(), c.GetLine(), c.GetCommitID() == reviewed))
	}
	if !slices.Equal(places, []string{"RIGHT42 43 true", "LEFT0 70 true"}) {
		t.Errorf("comments are at %q", places)
	}
	has(t, s.Inline[0].GetBody(), "**high**: Division by zero", "```suggestion\n\tpay(div(a, b))\n```")
	has(t, s.summary(), "3 findings", "Details of off the diff.", "Details of invented.", "- `cart.go:42-43` **high**", reviewed)
}

func TestASecondRunRepeatsNothing(t *testing.T) {
	for _, login := range []string{githubtest.Bot, "maintainer"} {
		t.Run(login, func(t *testing.T) {
			s := newSite(t)
			s.Login = login
			for range 120 { // ours land on the second page
				s.Inline = append(s.Inline, &gh.PullRequestComment{Body: new("nit")})
				s.Comments = append(s.Comments, &gh.IssueComment{Body: new("+1")})
			}
			s.post(division())
			s.post(rt.Bug("cart.go", 42, "sum := a / b\npay(sum)", "Divides by b, which may be nought"))
			s.want(1, 121, 121)
			has(t, s.summary(), "1 finding", "b, which may be nought")

			s.repo.Write("cart.go", cartSource("// the lines move\n")).Commit("another push")
			s.post(division(), tax())
			s.want(2, 122, 121)
			s.post()
			has(t, s.summary(), "2 findings")
		})
	}
}

func TestACopiedMarkerIsNotBelieved(t *testing.T) {
	s := newSite(t)
	s.Login = "other-app[bot]"
	has(t, s.post(division()), "GEMINI_REVIEW_LOGIN=other-app[bot]")
	theirs := s.summary()
	s.Login = githubtest.Bot
	s.post(division(), tax())
	s.want(2, 3, 2)
	if s.Comments[0].GetBody() != theirs {
		t.Error("somebody else's comment was edited")
	}
	s.Login, s.vars["GEMINI_REVIEW_LOGIN"] = "other-app[bot]", "other-app[bot]"
	s.post(division())
	s.want(2, 3, 2)
}

func TestRefusedReviews(t *testing.T) {
	unprocessable := func(w http.ResponseWriter) {
		githubtest.Refuse(w, http.StatusUnprocessableEntity, "Unprocessable Entity")
	}
	t.Run("one comment is off GitHub's diff", func(t *testing.T) {
		s := newSite(t)
		s.NoPatch = "tax.go"
		s.post(division(), tax())
		s.want(1, 1, 1)
		has(t, s.summary(), "Details of tax is charged twice.")
	})
	t.Run("every time", func(t *testing.T) {
		s := newSite(t)
		s.onReview(9, func(w http.ResponseWriter, _ func()) { unprocessable(w) })
		s.post(division())
		s.want(0, 0, 1)
		has(t, s.summary(), "Details of division by zero.")
	})
	for _, code := range []int{http.StatusUnprocessableEntity, http.StatusBadGateway} {
		t.Run(fmt.Sprint(code, " after it was made"), func(t *testing.T) {
			s := newSite(t)
			s.onReview(1, func(w http.ResponseWriter, carryOut func()) { carryOut(); w.WriteHeader(code) })
			has(t, s.post(division()), "new inline comments: 1")
			s.want(1, 1, 1)
		})
	}
	t.Run("left pending", func(t *testing.T) {
		s := newSite(t)
		s.onReview(1, func(w http.ResponseWriter, carryOut func()) {
			carryOut()
			s.Reviews[0].State, s.Inline = new("PENDING"), nil
			unprocessable(w)
		})
		s.post(division())
		s.want(1, 1, 1)
	})
}

func TestRateLimits(t *testing.T) {
	limit := func(code int, headers ...string) func(http.ResponseWriter, func()) {
		return func(w http.ResponseWriter, _ func()) {
			for pair := range slices.Chunk(headers, 2) {
				w.Header().Set(pair[0], pair[1])
			}
			githubtest.Refuse(w, code, "rate limit exceeded")
		}
	}
	for name, handle := range map[string]func(http.ResponseWriter, func()){
		"429":   limit(http.StatusTooManyRequests, "Retry-After", "0"),
		"403":   limit(http.StatusForbidden, "Retry-After", "1"),
		"reset": limit(http.StatusForbidden, "X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", fmt.Sprint(time.Now().Unix())),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.onReview(1, handle)
			s.post(division())
			s.want(1, 1, 1)
		})
	}
	t.Run("too long to wait", func(t *testing.T) {
		s := newSite(t)
		s.onReview(9, limit(http.StatusForbidden, "Retry-After", "3600"))
		_, err := s.tryPost(division())
		has(t, fmt.Sprint(err), "rate limit")
	})
}

func TestWithoutWriteAccess(t *testing.T) {
	s := newSite(t)
	s.ReadOnly = true
	sly := division()
	sly.Title, sly.Body = "a,line=1::b", "100%\n::stop-commands::x ##[error]y"
	pr, report := s.mustReview(rt.Saying(sly))
	if _, err := pr.Publish(t.Context(), report); !forge.Denied(err) || !strings.Contains(hint(err), "pull-requests: write") {
		t.Errorf("got %v", err)
	}
	var log strings.Builder
	if err := s.env().ShowInWorkflow(report, &log); err != nil {
		t.Fatal(err)
	}
	has(t, s.jobSummary(), "cart.go:42", "100%")
	if want := "::error file=cart.go,line=42,endLine=42,title=a%2Cline=1%3A%3Ab::100%25%0A\u200b::stop-commands::x ##\u200b[error]y\n"; log.String() != want {
		t.Errorf("annotations are %q", &log)
	}
}

func TestWhoMayDismiss(t *testing.T) {
	s := newSite(t)
	s.post(division(), rt.Bug("cart.go", 5, "step(5)", "Off the diff"))
	thread := s.Inline[0].GetID()
	_, report := s.mustReview(rt.Saying())
	outside := report.Findings[0].ID
	say := func(login, association, body string) func() {
		return func() { s.Reply(thread, login, body).AuthorAssociation = &association } //nolint:staticcheck // It is gone only from events.
	}
	for _, test := range []struct {
		name    string
		writers []string
		act     func()
		open    int
	}{
		{"a maintainer's reply", []string{"boss"}, say("boss", "NONE", "False positive."), 1},
		{"a maintainer who agrees", []string{"boss"}, say("boss", "OWNER", "Good catch, not intended."), 2},
		{"a member who may only read", []string{"boss"}, say("intern", "MEMBER", "False positive."), 2},
		{"an owner, by association", nil, say("boss", "OWNER", "False positive."), 1},
		{"a stranger, by association", nil, say("stranger", "NONE", "False positive."), 2},
		{"a maintainer resolves", []string{"boss"}, func() { s.Resolved[thread] = "boss" }, 1},
		{"the author resolves", []string{"boss"}, func() { s.Resolved[thread] = githubtest.Author }, 2},
		{"the author resolves, by association", nil, func() { s.Resolved[thread] = githubtest.Author }, 2},
		{"by its id", []string{"boss"}, func() {
			s.Comments = append(s.Comments, &gh.IssueComment{User: &gh.User{Login: new("boss")}, Body: new("dismiss " + outside)})
		}, 1},
	} {
		s.Writers, s.Inline, s.Resolved = test.writers, s.Inline[:1], map[int64]string{}
		test.act()
		model := rt.Saying()
		if _, report := s.mustReview(model); len(report.Findings) != test.open || model.Started() {
			t.Errorf("%s: %d findings are open, want %d", test.name, len(report.Findings), test.open)
		}
	}
}

func TestADismissalLastsUntilItIsTakenBack(t *testing.T) {
	s := newSite(t)
	for i := range 110 { // ours lands on the second page of threads
		s.Inline = append(s.Inline, &gh.PullRequestComment{ID: new(int64(i + 1)), Body: new("nit")})
	}
	s.post(division())
	ours := s.Inline[110]
	s.Resolved[ours.GetID()] = "boss"
	s.post(division())
	has(t, ours.GetBody(), "**Dismissed.** By boss.")

	s.Intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.URL.Path == "/graphql" {
			fmt.Fprint(w, `{"errors": [{"message": "API rate limit exceeded"}]}`)
			return
		}
		next.ServeHTTP(w, r)
	}
	s.post(division())
	has(t, s.notes+s.summary(), "did not say which threads are resolved", "No findings; 1 dismissed")

	s.Intercept, s.Resolved = nil, nil
	s.post()
	if has(t, s.summary(), "1 finding"); strings.Contains(ours.GetBody(), "Dismissed") {
		t.Error(ours.GetBody())
	}
}

func TestADamagedStateStartsAfresh(t *testing.T) {
	s := newSite(t)
	s.post(division())
	s.Comments[0].Body = new(strings.Replace(s.summary(), "H4sI", "AAAA", 1))
	s.post(division())
	has(t, s.notes, "started afresh")
	s.want(1, 1, 1)
}

func TestAFloodOfFindingsStaysWithinGitHubsLimits(t *testing.T) {
	s := newSite(t)
	s.repo.Write("big.go", rt.Source(50, nil)).Commit("more")
	var claims []rt.Claim
	for line := 1; line <= 50; line++ {
		claim := rt.Bug("big.go", line, fmt.Sprintf("step(%d)", line), "Wrong")
		claim.Body = strings.Repeat("Far too long. ", 300)
		claims = append(claims, claim)
	}
	claims[49].Severity, claims[49].Body = "critical", strings.Repeat("@", 70000)
	s.post(claims...)
	s.want(1, 30, 1)
	has(t, s.Inline[0].GetBody(), "critical")
	has(t, s.summary(), "50 findings", "no space for")
}
