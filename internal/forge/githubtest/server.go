// Package githubtest is a loopback GitHub with one pull request. Call [New] with
// a repository whose branch "feature" is proposed for "main".
//
// It follows GitHub's documented rules: lists come in pages, one comment off the
// diff fails a whole review, bodies have a limit, and a workflow's token cannot
// ask who it is. Git is served too, by git itself.
package githubtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	gh "github.com/google/go-github/v93/github"

	"github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

// The server's repository, pull request and accounts.
const (
	Repository = "acme/shop"
	Number     = 7
	Token      = "loopback-" + "workflow-token"
	Author     = "contributor" // of the pull request
	Bot        = "github-actions[bot]"
)

// Server is the loopback GitHub. Set its fields between runs, not during one.
type Server struct {
	URL string

	Login    string // whose token it is; one that ends in [bot] is an app
	ReadOnly bool
	Source   string // the repository that has the branch; change it for a fork
	NoPatch  string // a file too large for GitHub to show its diff
	// Intercept sees each request first. It may answer, with or without calling next.
	Intercept func(w http.ResponseWriter, r *http.Request, next http.Handler)

	Reviews  []*gh.PullRequestReview
	Inline   []*gh.PullRequestComment
	Comments []*gh.IssueComment
	Resolved map[int64]string // who resolved the thread that a comment began
	// Writers have write access. If it is nil, the token may not ask who has.
	Writers  []string
	Requests []string // as "POST /path"

	t      testing.TB
	repo   *reviewtest.Repo
	mu     sync.Mutex
	lastID int64
}

// New starts a server that stops with the test.
func New(t testing.TB, repo *reviewtest.Repo) *Server {
	s := &Server{t: t, repo: repo, Login: Bot, Source: Repository, Resolved: map[int64]string{}}
	git, err := exec.LookPath("git")
	testbed.Must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/"+Repository+".git/", &cgi.Handler{
		Path: git, Args: []string{"http-backend"}, Root: "/" + Repository + ".git",
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Join(repo.Dir, ".git"), "GIT_HTTP_EXPORT_ALL=1"},
	})
	const home = "/repos/" + Repository
	pull, comments := fmt.Sprint(home, "/pulls/", Number), fmt.Sprint(home, "/issues/", Number, "/comments")
	mux.HandleFunc("GET /user", s.user)
	mux.HandleFunc("GET "+pull, func(w http.ResponseWriter, _ *http.Request) {
		reply(w, http.StatusOK, s.pullRequest())
	})
	mux.HandleFunc("GET "+home+"/compare/{range}", s.compare)
	mux.HandleFunc("GET "+pull+"/comments", pages(&s.Inline))
	mux.HandleFunc("GET "+pull+"/reviews", pages(&s.Reviews))
	mux.HandleFunc("POST "+pull+"/reviews", s.createReview)
	mux.HandleFunc("DELETE "+pull+"/reviews/{id}", changeComment(&s.Reviews, nil))
	mux.Handle(home+"/pulls/comments/{id}",
		changeComment(&s.Inline, func(c *gh.PullRequestComment, body *string) { c.Body = body }))
	mux.HandleFunc("GET "+home+"/collaborators/{login}/permission", s.permission)
	mux.HandleFunc("POST /graphql", s.threads)
	mux.HandleFunc("GET "+comments, pages(&s.Comments))
	mux.HandleFunc("POST "+comments, s.createComment)
	mux.Handle(home+"/issues/comments/{id}",
		changeComment(&s.Comments, func(c *gh.IssueComment, body *string) { c.Body = body }))

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.Requests = append(s.Requests, r.Method+" "+r.URL.Path)
		_, password, _ := r.BasicAuth()
		switch {
		case r.Header.Get("Authorization") != "Bearer "+Token && password != Token:
			Refuse(w, http.StatusUnauthorized, "Bad credentials")
		case s.ReadOnly && r.Method != http.MethodGet && strings.HasPrefix(r.URL.Path, "/repos/"):
			answer(w, false, nil)
		case s.Intercept != nil:
			s.Intercept(w, r, mux)
		default:
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Sync must be called between a test's use of the fields and a run of another process. The race detector cannot see
// that process start or end, and would report a race.
func (s *Server) Sync() {
	s.mu.Lock()
	defer s.mu.Unlock()
}

// Workflow returns the variables of a run for the pull request.
func (s *Server) Workflow() map[string]string {
	dir := s.t.TempDir()
	event := testbed.JSON(gh.PullRequestEvent{PullRequest: s.pullRequest()})
	return map[string]string{
		"GITHUB_ACTIONS": "true", "GITHUB_API_URL": s.URL, "GITHUB_REPOSITORY": Repository, "GITHUB_TOKEN": Token,
		"GITHUB_EVENT_PATH":   testbed.Write(s.t, filepath.Join(dir, "event.json"), event),
		"GITHUB_STEP_SUMMARY": filepath.Join(dir, "summary.md"),
	}
}

func (s *Server) pullRequest() *gh.PullRequest {
	home := &gh.Repository{FullName: new(Repository), CloneURL: new(s.URL + "/" + Repository + ".git")}
	return &gh.PullRequest{
		Number: new(Number), Title: new("Speed up the cart"), Body: new("Totals are now cached."),
		User: &gh.User{Login: new(Author)},
		Base: &gh.PullRequestBranch{SHA: new(s.repo.ID("main")), Repo: home},
		Head: &gh.PullRequestBranch{SHA: new(s.repo.ID("feature")), Repo: &gh.Repository{FullName: &s.Source}},
	}
}

func (s *Server) user(w http.ResponseWriter, _ *http.Request) {
	answer(w, !strings.HasSuffix(s.Login, "[bot]"), gh.User{Login: &s.Login})
}

// answer replies with body if the token may know it.
func answer(w http.ResponseWriter, allowed bool, body any) {
	if allowed {
		reply(w, http.StatusOK, body)
	} else {
		Refuse(w, http.StatusForbidden, "Resource not accessible by integration")
	}
}

func (s *Server) compare(w http.ResponseWriter, r *http.Request) {
	base, head, _ := strings.Cut(r.PathValue("range"), "...")
	mergeBase := gh.RepositoryCommit{SHA: new(strings.TrimSpace(s.repo.Git("merge-base", base, head)))}
	reply(w, http.StatusOK, gh.CommitsComparison{MergeBaseCommit: &mergeBase})
}

// Refuse answers with an error in GitHub's shape.
func Refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, gh.ErrorResponse{Message: message})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

// pages serves a list. A page has 30 items, or as many as are asked for up to 100.
func pages[T any](list *[]T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.FormValue("per_page"))
		at, _ := strconv.Atoi(r.FormValue("page"))
		items, size, at := *list, min(cmp.Or(size, 30), 100), max(at, 1)
		if at*size < len(items) {
			next := fmt.Sprintf("http://%s%s?per_page=%d&page=%d", r.Host, r.URL.Path, size, at+1)
			w.Header().Set("Link", "<"+next+`>; rel="next"`)
		}
		reply(w, http.StatusOK, append([]T{}, items[min((at-1)*size, len(items)):min(at*size, len(items))]...))
	}
}

// Meanwhile is for use inside Intercept. It calls do, and serves other requests until do returns.
func (s *Server) Meanwhile(do func()) {
	s.mu.Unlock()
	defer s.mu.Lock()
	do()
}
