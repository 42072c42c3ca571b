package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

// A Site is a forge's server, and how to sign in to it.
type Site struct {
	dialect
	name        string // "GitHub" or "Gitea"; in capitals, it starts the names of the variables
	apiURL      string
	urlVariable string // where apiURL came from
	token       string
	permissions string // what the token needs, for a hint
	repository  string // owner/name; if empty, the clone's remote decides
	login       string // the token's account; it must be given for an app's token, which cannot look it up

	threadComments string // the path below a repository at which a comment on lines is edited
	fileURL        string // the format of a file's page, from the repository's address, a commit and a path
	reviewBody     string // the text of a review that only carries comments
	suggests       bool   // a suggestion can be applied with a click
}

// FromEnv returns the site that the environment names. That is Gitea if GITEA_URL is
// set or a Gitea or Forgejo runner started the program, and otherwise GitHub.
func FromEnv(getenv func(string) string) Site {
	get := func(name string) string { return strings.TrimSpace(getenv(name)) }
	address, token, repository := get("GITEA_URL"), get("GITEA_TOKEN"), get("GITEA_REPOSITORY")
	// A Gitea or Forgejo runner describes its server in GitHub's variables. Anywhere else those variables are for
	// GitHub, and its token must not go to Gitea.
	if get("GITEA_ACTIONS") == "true" || get("FORGEJO_ACTIONS") == "true" {
		address = cmp.Or(address, get("GITHUB_API_URL"), get("GITHUB_SERVER_URL"))
		token, repository = cmp.Or(token, get("GITHUB_TOKEN")), cmp.Or(repository, get("GITHUB_REPOSITORY"))
	}
	if address != "" {
		return Site{
			dialect: gitea{}, name: "Gitea", urlVariable: "GITEA_URL",
			apiURL: strings.TrimSuffix(strings.TrimRight(address, "/"), "/api/v1") + "/api/v1",
			token:  token, repository: repository, login: get("GEMINI_REVIEW_LOGIN"),
			permissions:    "read:user, read:organization, write:repository and write:issue",
			threadComments: "/issues/comments", fileURL: "%s/src/commit/%s/%s?display=source",
		}
	}
	address = strings.TrimSuffix(cmp.Or(get("GITHUB_API_URL"), "https://api.github.com"), "/")
	// GitHub Enterprise has its GraphQL API beside /api/v3, not below.
	graphQL := cmp.Or(get("GITHUB_GRAPHQL_URL"), strings.TrimSuffix(address, "/v3")+"/graphql")
	return Site{
		dialect: github{graphQL}, name: "GitHub", urlVariable: "GITHUB_API_URL", apiURL: address,
		token: cmp.Or(get("GITHUB_TOKEN"), get("GH_TOKEN")), repository: get("GITHUB_REPOSITORY"),
		login:          cmp.Or(get("GEMINI_REVIEW_LOGIN"), "github-actions[bot]"),
		permissions:    "contents: read and, to post, pull-requests: write",
		threadComments: "/pulls/comments", fileURL: "%s/blob/%s/%s?plain=1", suggests: true,
		// GitHub requires a review to have a body. This one is invisible.
		reviewBody: reviewMarker,
	}
}

// CheckToken returns an error if there is no token with which to post.
func (s Site) CheckToken() error {
	if s.token != "" {
		return nil
	}
	hint := "set " + s.variable("TOKEN") + " to one that has " + s.permissions
	return fault.New(fault.GitHub, "--post needs a "+s.name+" token", hint)
}

// variable returns the name of one of the site's variables, such as GITHUB_TOKEN.
func (s Site) variable(suffix string) string { return strings.ToUpper(s.name) + "_" + suffix }

// explain says what failed, and what usually fixes it.
func (s Site) explain(doing string, err error) error {
	hint := fmt.Sprintf("try again later; if %s is unreachable, check %s and the proxy", s.name, s.urlVariable)
	switch {
	case status(err) == http.StatusUnauthorized:
		hint = fmt.Sprintf("%s refused the token in %s; give one that is valid", s.name, s.variable("TOKEN"))
	case Denied(err):
		hint = fmt.Sprintf("check the number, and that %s has %s", s.variable("TOKEN"), s.permissions)
	}
	return fault.Wrap(fault.GitHub, fmt.Errorf("%s: %w", doing, err), hint)
}

// findRepository returns the owner/name from the environment, or else from the clone's remotes. The remote upstream is
// preferred to origin, because in the clone of a fork, the pull requests are upstream.
func (s Site) findRepository(ctx context.Context, root string) (string, error) {
	hint := fmt.Sprintf("set %s=owner/name, and check %s; Gitea needs GITEA_URL and GITEA_TOKEN",
		s.variable("REPOSITORY"), s.urlVariable)
	full := s.repository
	for _, remote := range []string{"upstream", "origin"} {
		if full != "" {
			break
		}
		if address, err := git.Run(ctx, root, "config", "--get", "remote."+remote+".url"); err == nil {
			full = s.repositoryAt(strings.TrimSpace(string(address)))
		}
	}
	if full == "" {
		message := "neither the upstream nor the origin remote is a repository on this " + s.name
		return "", fault.New(fault.GitHub, message, hint)
	}
	owner, name, _ := strings.Cut(full, "/")
	if owner == "" || name == "" || strings.ContainsAny(owner+name, "/?#% ") {
		return "", fault.New(fault.GitHub, fmt.Sprintf("%q is not a repository's name", full), hint)
	}
	return full, nil
}

// repositoryAt returns the owner/name in a remote's address, if it is on the API's site.
func (s Site) repositoryAt(address string) string {
	if !strings.Contains(address, "://") { // git@host:owner/name
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	remote, errRemote := url.Parse(address)
	api, errAPI := url.Parse(s.apiURL)
	if errRemote != nil || errAPI != nil {
		return ""
	}
	if strings.TrimPrefix(remote.Hostname(), "ssh.") != strings.TrimPrefix(api.Hostname(), "api.") {
		return ""
	}
	// Gitea may be served below a folder.
	folder, _, _ := strings.Cut(api.Path, "/api/")
	return strings.TrimSuffix(strings.Trim(strings.TrimPrefix(remote.Path, folder+"/"), "/"), ".git")
}

// holds reports whether an address belongs to the site, and so may be given its token. The scheme, host and port must
// match the API's, except that github.com belongs to api.github.com.
func (s Site) holds(address string) bool {
	a, errA := url.Parse(address)
	b, errB := url.Parse(s.apiURL)
	return errA == nil && errB == nil && a.Scheme == b.Scheme && (a.Host == b.Host || "api."+a.Host == b.Host)
}
