//go:build servers

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	giteaPassword = "only-for-this-test"
	giteaRepo     = "/acme/shop"
	giteaPull     = "/repos" + giteaRepo + "/pulls/1"
	giteaBot      = "reviewer"
)

// A realGitea has an organisation's private repository. The maintainer owns it,
// the bot may write to it, and the author's team may only read it.
type realGitea struct {
	t    *testing.T
	url  string
	repo *rt.Repo
}

// newRealGitea starts a Gitea, and opens the life's pull request on it.
func newRealGitea(l *life) *realGitea {
	g := &realGitea{t: l.t, repo: l.repo}
	g.start()
	for _, login := range []string{giteaBot, lifeAuthor} {
		g.call(lifeMaintainer, "POST", "/admin/users", fmt.Sprintf(`{"username": %q, "email": "%[1]s@example.com",
			"password": %q, "must_change_password": false}`, login, giteaPassword), nil)
	}
	g.call(lifeMaintainer, "POST", "/orgs", `{"username": "acme"}`, nil)
	g.call(lifeMaintainer, "POST", "/orgs/acme/repos", `{"name": "shop", "private": true}`, nil)
	g.call(lifeMaintainer, "PUT", "/repos"+giteaRepo+"/collaborators/"+giteaBot, `{"permission": "write"}`, nil)
	var team struct{ ID int }
	g.call(lifeMaintainer, "POST", "/orgs/acme/teams", `{"name": "readers", "includes_all_repositories": true,
		"permission": "read", "units_map": {"repo.code": "read", "repo.pulls": "read", "repo.issues": "read"}}`, &team)
	g.call(lifeMaintainer, "PUT", fmt.Sprintf("/teams/%d/members/%s", team.ID, lifeAuthor), "", nil)
	// The team makes the author assignable, which must not make this collaborator pass for one who may write.
	g.call(lifeMaintainer, "PUT", "/repos"+giteaRepo+"/collaborators/"+lifeAuthor, `{"permission": "read"}`, nil)
	g.repo.Git("push", "--quiet", g.remote(), "main", "feature")
	testbed.Eventually(l.t, "Gitea takes the pull request", func() bool {
		const pull = `{"title": "Cache the totals", "base": "main", "head": "feature"}`
		return g.try(lifeAuthor, "POST", "/repos"+giteaRepo+"/pulls", pull, nil) == nil
	})
	l.forge, l.pr = g, 1
	return g
}

// botToken returns the variables with which a person would run a review as the bot.
func (g *realGitea) botToken() []string {
	var token struct{ SHA1 string }
	g.call(giteaBot, "POST", "/users/"+giteaBot+"/tokens",
		`{"name": "review", "scopes": ["read:user", "read:organization", "write:repository", "write:issue"]}`, &token)
	return []string{"GITEA_URL=" + g.url, "GITEA_TOKEN=" + token.SHA1, "GITEA_REPOSITORY=" + giteaRepo[1:]}
}

func TestRealGitea(t *testing.T) {
	t.Parallel()
	l := newLife(t)
	l.Setenv(newRealGitea(l).botToken()...)
	l.live()
}

// takeJob registers a runner and takes a job, as Gitea's own runner does, and returns the variables that it would set.
func (g *realGitea) takeJob() []string {
	var registration struct{ Token string }
	g.call(lifeMaintainer, "POST", "/admin/actions/runners/registration-token", "", &registration)
	var answer struct {
		Runner struct{ UUID, Token string }
		Task   struct {
			Secrets map[string]string
			Context struct {
				Event      json.RawMessage
				Repository string
				API        string `json:"api_url"`
			}
		}
	}
	rpc := func(method, body string) {
		address := g.url + "/api/actions/runner.v1.RunnerService/" + method
		request, err := http.NewRequest(http.MethodPost, address, strings.NewReader(body))
		testbed.Must(g.t, err)
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("X-Runner-Uuid", answer.Runner.UUID)
		request.Header.Set("X-Runner-Token", answer.Runner.Token)
		data, err := readAnswer(http.DefaultClient.Do(request))
		testbed.Must(g.t, errors.Join(err, json.Unmarshal(data, &answer)))
	}
	rpc("Register", fmt.Sprintf(`{"name": "test", "token": %q, "labels": ["ubuntu-latest"]}`, registration.Token))
	testbed.Eventually(g.t, "Gitea has a job", func() bool {
		rpc("FetchTask", "{}")
		return answer.Task.Secrets != nil
	})
	job, event := answer.Task.Context, filepath.Join(g.t.TempDir(), "event.json")
	testbed.Must(g.t, os.WriteFile(event, job.Event, 0o600))
	return []string{
		"GITEA_ACTIONS=true", "GITHUB_ACTIONS=true", "GITHUB_API_URL=" + job.API, "GITHUB_EVENT_PATH=" + event,
		"GITHUB_REPOSITORY=" + job.Repository, "GITEA_TOKEN=" + answer.Task.Secrets["GITEA_TOKEN"],
	}
}

// The manual's workflow starts the job, and the review has only the job's own token and event.
func TestRealGiteaActions(t *testing.T) {
	t.Parallel()
	l := newLife(t)
	_, workflow, _ := strings.Cut(reviewSourceFile(t, "docs/pull-requests.md"), "## Gitea")
	_, workflow, _ = strings.Cut(workflow, "```yaml\n")
	workflow, _, _ = strings.Cut(workflow, "```")
	wantIn(t, workflow, "GITEA_TOKEN: ${{ secrets.GITEA_TOKEN }}")
	l.repo.Git("switch", "--quiet", "main")
	l.repo.Write(".gitea/workflows/review.yml", workflow).Commit("Add the workflow")
	l.repo.Git("rebase", "--quiet", "main", "feature")
	l.Setenv(newRealGitea(l).takeJob()...)
	l.pr = 0
	l.live()
}

func TestRealGiteaKeepsNoDuplicatesOfRunsThatEndTogether(t *testing.T) {
	t.Parallel()
	l := newLife(t)
	g := newRealGitea(l)
	l.Setenv(append(g.botToken(), "GEMINI_REVIEW_VERIFY=false", "GEMINI_LOG_CONSULTATIONS=false")...)
	g.push()
	var asked, runs sync.WaitGroup
	asked.Add(2)
	l.Script(func(*standin.Request) standin.Reply {
		asked.Done()
		asked.Wait()
		return standin.Reply{Text: rt.Answer(rt.Bug("f0.go", 20, "sum := a / b", "Division by zero"))}
	})
	var outputs [2]testbed.Output
	for i := range outputs {
		runs.Go(func() { outputs[i] = l.Run("", "review", "--pr", "1", "--post") })
	}
	runs.Wait()
	for _, out := range outputs {
		reviewEnds(t, out, 0)
	}
	l.thread(1, "Division by zero")
}

func (g *realGitea) start() {
	t, dir := g.t, g.t.TempDir()
	program := filepath.Join(conda(t, "gitea", "gitea=1.25"), "gitea")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	port := listener.Addr().(*net.TCPAddr).Port
	testbed.Must(t, listener.Close())
	g.url = fmt.Sprintf("http://127.0.0.1:%d", port)
	settings := filepath.Join(dir, "app.ini")
	testbed.Must(t, os.WriteFile(settings, fmt.Appendf(nil, `I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %d
ROOT_URL = %s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron.update_checker]
ENABLED = false
[api]
; So that a list has several pages.
MAX_RESPONSE_ITEMS = 2
`, port, g.url), 0o600))
	command := func(args ...string) *exec.Cmd {
		cmd := exec.Command(program, append([]string{"--work-path", dir, "--config", settings}, args...)...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "USER=gitea"}
		return cmd
	}
	for _, args := range [][]string{
		{"migrate"},
		{"admin", "user", "create", "--admin", "--username", lifeMaintainer, "--password", giteaPassword,
			"--email", "maintainer@example.com"},
	} {
		if output, err := command(args...).CombinedOutput(); err != nil {
			t.Fatalf("gitea %s: %v\n%s", args[0], err, output)
		}
	}
	server := command("web")
	testbed.Must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	})
	testbed.Eventually(t, "Gitea answers", func() bool {
		return g.try(lifeMaintainer, "GET", "/version", "", nil) == nil
	})
}

func (g *realGitea) try(login, method, path, body string, result any) error {
	request, err := http.NewRequest(method, g.url+"/api/v1"+path, strings.NewReader(body))
	testbed.Must(g.t, err)
	request.SetBasicAuth(login, giteaPassword)
	request.Header.Set("Content-Type", "application/json")
	answer, err := readAnswer(http.DefaultClient.Do(request))
	if err != nil || result == nil {
		return err
	}
	return json.Unmarshal(answer, result)
}

func readAnswer(response *http.Response, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode >= 300 {
		err = fmt.Errorf("%s: %s: %.500s", response.Request.URL.Path, response.Status, body)
	}
	return body, err
}

func (g *realGitea) call(login, method, path, body string, result any) {
	g.t.Helper()
	testbed.Must(g.t, g.try(login, method, path, body, result))
}

func (g *realGitea) remote() string {
	return strings.Replace(g.url, "://", "://"+lifeMaintainer+":"+giteaPassword+"@", 1) + giteaRepo + ".git"
}

// push waits until Gitea has brought the pull request up to date, which it does in the background.
func (g *realGitea) push() {
	g.repo.Git("push", "--quiet", "--force", g.remote(), "main", "feature")
	head, mergeBase := g.repo.ID("feature"), strings.TrimSpace(g.repo.Git("merge-base", "main", "feature"))
	testbed.Eventually(g.t, "Gitea sees the push", func() bool {
		var pull struct {
			Head      struct{ SHA string }
			MergeBase string `json:"merge_base"`
		}
		g.call(lifeMaintainer, "GET", giteaPull, "", &pull)
		return pull.Head.SHA == head && pull.MergeBase == mergeBase &&
			strings.Contains(g.repo.Git("ls-remote", g.remote(), "refs/pull/1/head"), head)
	})
}

type giteaComment struct {
	ID         int64
	Body, Path string
	Position   int
	Review     int64 `json:"pull_request_review_id"`
}

func (g *realGitea) ourComments() map[int64]giteaComment {
	ours := map[int64]giteaComment{}
	for page := 1; ; page++ {
		var reviews []struct{ ID int64 }
		g.call(lifeMaintainer, "GET", fmt.Sprintf("%s/reviews?page=%d", giteaPull, page), "", &reviews)
		if len(reviews) == 0 {
			return ours
		}
		for _, r := range reviews {
			var comments []giteaComment
			g.call(lifeMaintainer, "GET", fmt.Sprintf("%s/reviews/%d/comments", giteaPull, r.ID), "", &comments)
			for _, c := range comments {
				if strings.HasPrefix(c.Body, report.Marker) {
					ours[c.ID] = c
				}
			}
		}
	}
}

func (g *realGitea) posts() (threads map[int64]string, summaries []string) {
	threads = map[int64]string{}
	for id, c := range g.ourComments() {
		threads[id] = c.Body
	}
	var comments []giteaComment
	g.call(lifeMaintainer, "GET", "/repos"+giteaRepo+"/issues/1/comments", "", &comments)
	for _, c := range comments {
		summaries = append(summaries, c.Body)
	}
	return threads, summaries
}

// submit signs in and posts a form, as a person's browser does. The API can neither reply nor resolve.
func (g *realGitea) submit(login, path string, form url.Values) {
	jar, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: jar}
	account := url.Values{"user_name": {login}, "password": {giteaPassword}}
	page, err := readAnswer(browser.PostForm(g.url+"/user/login", account))
	testbed.Must(g.t, err)
	if token := regexp.MustCompile(`csrfToken: '([^']+)'`).FindSubmatch(page); token != nil {
		form.Set("_csrf", string(token[1]))
	}
	form.Set("origin", "timeline")
	_, err = readAnswer(browser.PostForm(g.url+giteaRepo+path, form))
	testbed.Must(g.t, err)
}

func (g *realGitea) reply(login string, thread int64, body string) {
	c := g.ourComments()[thread]
	g.submit(login, "/pulls/1/files/reviews/comments", url.Values{
		"content": {body}, "path": {c.Path}, "line": {fmt.Sprint(c.Position)}, "side": {"proposed"},
		"reply": {fmt.Sprint(c.Review)}, "single_review": {"true"}, "latest_commit_id": {g.repo.ID("feature")},
	})
}

func (g *realGitea) resolve(login string, thread int64) {
	g.submit(login, "/issues/resolve_conversation",
		url.Values{"action": {"Resolve"}, "comment_id": {fmt.Sprint(thread)}})
}
