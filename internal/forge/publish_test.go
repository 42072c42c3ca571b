package forge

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

	"github.com/geminiconsult/gemini-consult/internal/forge/githubtest"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
)

func (s *fixture) tryPost(claims ...rt.Claim) (string, error) {
	s.t.Helper()
	s.focus += "." // so that the model is asked again
	pr, result := s.mustReview(rt.Saying(claims...))
	return pr.Publish(s.t.Context(), result)
}

func (s *fixture) post(claims ...rt.Claim) string {
	s.t.Helper()
	done, err := s.tryPost(claims...)
	if err != nil {
		s.t.Fatal(err)
	}
	return done
}

func (s *fixture) want(reviews, inline, comments int) {
	s.t.Helper()
	if len(s.Reviews) != reviews || len(s.Inline) != inline || len(s.Comments) != comments {
		s.t.Fatalf("%d reviews, %d inline comments and %d comments, want %d, %d and %d\n%q",
			len(s.Reviews), len(s.Inline), len(s.Comments), reviews, inline, comments, s.Requests)
	}
}

// summary returns our last summary.
func (s *fixture) summary() (body string) {
	for _, c := range s.Comments {
		if strings.HasPrefix(c.GetBody(), report.Marker) {
			body = c.GetBody()
		}
	}
	return body
}

func (s *fixture) publish(pr Forge, result *report.Report) string {
	s.t.Helper()
	done, err := pr.Publish(s.t.Context(), result)
	if err != nil {
		s.t.Fatal(err)
	}
	return done
}

func (s *fixture) jobSummary() string {
	text, _ := os.ReadFile(s.vars["GITHUB_STEP_SUMMARY"])
	return string(text)
}

// onReview handles the first n attempts to post a review.
func (s *fixture) onReview(n int, handle func(w http.ResponseWriter, carryOut func())) {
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
	s := newFixture(t)
	fix := rt.Bug("cart.go", 22, "\tsum := a / b\n\tpay(sum)", "Division by zero")
	fix.Suggestion = "\tpay(div(a, b))"
	pr, result := s.mustReview(rt.Saying(fix, rt.Bug("cart.go", 70, "step(70)", "A step is lost"),
		rt.Bug("cart.go", 5, "step(5)", "Off the diff"), rt.Bug("cart.go", 1, "nothing()", "Invented")))
	reviewed := s.repo.ID("feature")
	s.repo.Write("cart.go", cartSource(strings.Repeat("// pushed meanwhile\n", 20))).Commit("another push")
	if _, err := pr.Publish(t.Context(), result); err != nil {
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
	blob := s.URL + "/acme/shop/blob/"
	has(t, s.summary(), "3 findings", "Details of off the diff.", "Details of invented.",
		"[Division by zero]("+s.Inline[0].GetHTMLURL()+")",
		"[`cart.go:42-43`]("+blob+reviewed+"/cart.go?plain=1#L42-L43)",
		blob+s.repo.ID("main~")+"/cart.go?plain=1#L70)", "`dismiss ID`", "\n<sub>scripted · ")
	has(t, s.Inline[0].GetBody(), "replies `dismiss`")
	if s.Comments[0].GetID() > s.Reviews[0].GetID() || s.Reviews[0].GetBody() != reviewMarker {
		t.Errorf("the summary is not first, or the review shows %q", s.Reviews[0].GetBody())
	}
}

func TestASecondRunRepeatsNothing(t *testing.T) {
	for _, login := range []string{githubtest.Bot, "maintainer"} {
		t.Run(login, func(t *testing.T) {
			s := newFixture(t)
			s.Login = login
			for range 120 { // ours land on the second page
				s.Inline = append(s.Inline, &gh.PullRequestComment{Body: new("nit")})
				s.Comments = append(s.Comments, &gh.IssueComment{Body: new("+1")})
			}
			s.post(division())
			s.post(rt.Bug("cart.go", 42, division().Quote, "Divides by b, which may be nought"))
			s.want(1, 121, 121)
			has(t, s.summary(), "1 finding", "Division by zero")

			s.repo.Write("cart.go", cartSource("// the lines move\n")).Commit("another push")
			s.post(division(), tax())
			s.want(2, 122, 121)
			s.post()
			has(t, s.summary(), "2 findings")
		})
	}
}

func TestACopiedMarkerIsNotBelieved(t *testing.T) {
	s := newFixture(t)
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
		s := newFixture(t)
		s.NoPatch = "tax.go"
		s.post(division(), tax())
		s.want(1, 1, 1)
		has(t, s.summary(), "Details of tax is charged twice.")
	})
	t.Run("every time", func(t *testing.T) {
		s := newFixture(t)
		s.onReview(9, func(w http.ResponseWriter, _ func()) { unprocessable(w) })
		s.post(division())
		s.want(0, 0, 1)
		has(t, s.summary(), "Details of division by zero.")
	})
	for _, code := range []int{http.StatusUnprocessableEntity, http.StatusBadGateway} {
		t.Run(fmt.Sprint(code, " after it was made"), func(t *testing.T) {
			s := newFixture(t)
			s.onReview(1, func(w http.ResponseWriter, carryOut func()) { carryOut(); w.WriteHeader(code) })
			has(t, s.post(division()), "new inline comments: 1")
			s.want(1, 1, 1)
		})
	}
	t.Run("left pending", func(t *testing.T) {
		s := newFixture(t)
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
		"429": limit(http.StatusTooManyRequests, "Retry-After", "0"),
		"403": limit(http.StatusForbidden, "Retry-After", "1"),
		"reset": limit(http.StatusForbidden, "X-Ratelimit-Remaining", "0",
			"X-Ratelimit-Reset", fmt.Sprint(time.Now().Unix())),
	} {
		t.Run(name, func(t *testing.T) {
			s := newFixture(t)
			s.onReview(1, handle)
			s.post(division())
			s.want(1, 1, 1)
		})
	}
	t.Run("too long to wait", func(t *testing.T) {
		s := newFixture(t)
		s.onReview(9, limit(http.StatusForbidden, "Retry-After", "3600"))
		_, err := s.tryPost(division())
		has(t, fmt.Sprint(err), "rate limit")
	})
}

func TestWithoutWriteAccess(t *testing.T) {
	s := newFixture(t)
	s.ReadOnly = true
	sly := division()
	sly.Title, sly.Body = "a,line=1::b", "100%\n::stop-commands::x ##[error]y"
	pr, result := s.mustReview(rt.Saying(sly))
	_, err := pr.Publish(t.Context(), result)
	if !Denied(err) || !strings.Contains(hint(err), "pull-requests: write") {
		t.Errorf("got %v", err)
	}
	var log strings.Builder
	workflow, _ := ReadWorkflow(s.getenv)
	if err := workflow.Show(result, &log); err != nil {
		t.Fatal(err)
	}
	has(t, s.jobSummary(), "cart.go:42", "100%")
	want := "::error file=cart.go,line=42,endLine=42,title=a%2Cline=1%3A%3Ab" +
		"::100%25%0A\u200b::stop-commands::x ##\u200b[error]y\n"
	if log.String() != want {
		t.Errorf("annotations are %q", &log)
	}
}

func TestADamagedStateStartsAfresh(t *testing.T) {
	s := newFixture(t)
	s.post(division())
	s.Comments[0].Body = new(strings.Replace(s.summary(), "H4sI", "AAAA", 1))
	s.post(division())
	has(t, s.notes, "started afresh")
	s.want(1, 1, 1)
}

// flood adds a file, and returns a claim on each of its lines. Their text is random, so it does not compress.
func (s *fixture) flood(n int) (claims []rt.Claim) {
	s.repo.Write("big.go", rt.Source(n, nil)).Commit("more")
	for line := 1; line <= n; line++ {
		claim := rt.Bug("big.go", line, fmt.Sprintf("step(%d)", line), strings.ToLower(randomText(5)))
		claim.Body = strings.Repeat("Far too long. ", 30)
		claims = append(claims, claim)
	}
	return claims
}

func TestOnlyTheTopFindingsGoInline(t *testing.T) {
	s := newFixture(t)
	claims := s.flood(12)
	claims[0].Severity = "low"
	s.post(claims...)
	s.want(1, 5, 1)
	_, folded, _ := strings.Cut(s.summary(), "<details><summary>Lower in rank (7)")
	has(t, folded, claims[0].Title, claims[11].Title, "Far too long.")

	s.post(claims...)
	s.want(1, 5, 1)

	// A new finding is not crowded out by the old threads, and a critical one has no limit.
	minor := tax()
	minor.Severity = "medium"
	s.post(minor)
	s.want(2, 6, 1)
	for i := range claims[1:8] {
		claims[i] = rt.Bug("cart.go", 39+i, fmt.Sprintf("step(%d)", 39+i), fmt.Sprint("Critical ", i))
		claims[i].Severity = "critical"
	}
	claims[3].Quote, claims[4].Quote = "sum := a / b", "pay(sum)"
	s.post(claims[:7]...)
	s.want(3, 13, 1)
}

func TestSixHundredFindings(t *testing.T) {
	s := newFixture(t)
	s.Writers = []string{"boss"}
	claims := s.flood(600)
	claims[599].Severity, claims[599].Body = "critical", strings.Repeat("@", 70000)
	pr, result := s.mustReview(rt.Saying(claims...))
	s.publish(pr, result)
	s.want(1, 5, 1)
	has(t, s.Inline[0].GetBody(), "critical")
	has(t, s.summary(), "600 findings", "no space for", "no space to remember", "<sub>scripted")
	has(t, strings.Join(result.Notes, "\n"), "no space to remember")

	s.Say("boss", "dismiss "+idOf(t, result, claims[598].Title)) // The summary has lost this one.
	s.Resolved[s.Inline[0].GetID()] = "boss"
	for range 2 {
		s.publish(s.mustReview(rt.Saying(claims...)))
		has(t, s.summary(), "598 findings (598 high); 2 dismissed")
		s.want(2, 6, 2) // One finding takes the place of the dismissed critical one.
	}
}

func TestAnOlderRunThatEndsLastChangesNothing(t *testing.T) {
	s := newFixture(t)
	for _, claims := range [][]rt.Claim{nil, {tax()}} { // The second time, a summary is there already.
		s.focus += "."
		older, olderResult := s.mustReview(rt.Saying(claims...))
		s.repo.Write("new.go", s.focus).Commit("another push")
		s.post(division())
		newest := s.summary()
		has(t, s.publish(older, olderResult), "A newer commit")
		if s.want(1, 1, 1); s.summary() != newest {
			t.Errorf("the summary is now:\n%s", s.summary())
		}
	}
}

// The second run publishes all that it has just before the nth write of the first, for each n.
func TestTwoRunsThatEndTogetherLeaveNoDuplicates(t *testing.T) {
	for _, pushed := range []bool{false, true} {
		for n := range 2 {
			t.Run(fmt.Sprint("pushed ", pushed, ", write ", n), func(t *testing.T) {
				s := newFixture(t)
				first, firstResult := s.mustReview(rt.Saying(division()))
				if pushed {
					s.repo.Write("new.go", "added()\n").Commit("another push")
				}
				second, secondResult := s.mustReview(rt.Saying(division(), tax()))
				writes := 0
				s.Intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
					if r.Method != http.MethodGet {
						if writes++; writes == n+1 {
							s.Meanwhile(func() { s.publish(second, secondResult) })
						}
					}
					next.ServeHTTP(w, r)
				}
				s.publish(first, firstResult)
				s.want(2, 2, 1)
				if pushed {
					has(t, s.summary(), "2 findings", "Reviewed at "+s.repo.ID("feature"))
				}
				if _, next := s.mustReview(rt.Saying()); len(next.Findings) != 2 {
					t.Errorf("the next run has %+v", next.Findings)
				}
			})
		}
	}
}
