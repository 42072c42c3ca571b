//go:build servers

package e2e

import (
	"encoding/json"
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
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/review/report"
	rt "github.com/geminiconsult/gemini-consult/internal/review/reviewtest"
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

func TestRealGitea(t *testing.T) {
	t.Parallel()
	l := newLife(t)
	g := &realGitea{t: t, repo: l.repo}
	g.start()
	for _, login := range []string{giteaBot, lifeAuthor} {
		g.call(lifeMaintainer, "POST", "/admin/users", fmt.Sprintf(`{"username": %q, "email": "%s@example.com", "password": %q, "must_change_password": false}`,
			login, login, giteaPassword), nil)
	}
	g.call(lifeMaintainer, "POST", "/orgs", `{"username": "acme"}`, nil)
	g.call(lifeMaintainer, "POST", "/orgs/acme/repos", `{"name": "shop", "private": true, "default_branch": "main"}`, nil)
	g.call(lifeMaintainer, "PUT", "/repos"+giteaRepo+"/collaborators/"+giteaBot, `{"permission": "write"}`, nil)
	var team struct{ ID int }
	g.call(lifeMaintainer, "POST", "/orgs/acme/teams",
		`{"name": "readers", "includes_all_repositories": true, "permission": "read", "units_map": {"repo.code": "read", "repo.pulls": "read", "repo.issues": "read"}}`, &team)
	g.call(lifeMaintainer, "PUT", fmt.Sprintf("/teams/%d/members/%s", team.ID, lifeAuthor), "", nil)
	g.repo.Git("push", "--quiet", g.remote(), "main", "feature")
	testbed.Eventually(t, "Gitea takes the pull request", func() bool {
		return g.try(lifeAuthor, "POST", "/repos"+giteaRepo+"/pulls", `{"title": "Cache the totals", "base": "main", "head": "feature"}`, nil) == nil
	})
	var token struct{ SHA1 string }
	g.call(giteaBot, "POST", "/users/"+giteaBot+"/tokens", `{"name": "review", "scopes": ["read:user", "read:organization", "write:repository", "write:issue"]}`, &token)

	l.Setenv("GITEA_URL="+g.url, "GITEA_TOKEN="+token.SHA1, "GITEA_REPOSITORY="+giteaRepo[1:])
	l.forge, l.pr = g, 1
	l.live()
}

func (g *realGitea) start() {
	t, dir := g.t, g.t.TempDir()
	program := filepath.Join(testbed.Conda(t, "gitea", "gitea=1.25"), "gitea")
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
		{"admin", "user", "create", "--admin", "--username", lifeMaintainer, "--password", giteaPassword, "--email", "maintainer@example.com"},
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
	testbed.Eventually(t, "Gitea answers", func() bool { return g.try(lifeMaintainer, "GET", "/version", "", nil) == nil })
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
		return pull.Head.SHA == head && pull.MergeBase == mergeBase && strings.Contains(g.repo.Git("ls-remote", g.remote(), "refs/pull/1/head"), head)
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
		if g.call(lifeMaintainer, "GET", fmt.Sprintf("%s/reviews?page=%d", giteaPull, page), "", &reviews); len(reviews) == 0 {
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
	page, err := readAnswer(browser.PostForm(g.url+"/user/login", url.Values{"user_name": {login}, "password": {giteaPassword}}))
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
	g.submit(login, "/issues/resolve_conversation", url.Values{"action": {"Resolve"}, "comment_id": {fmt.Sprint(thread)}})
}
