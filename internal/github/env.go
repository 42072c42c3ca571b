package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

// Env is what the environment says about GitHub.
type Env struct {
	Token      string
	APIURL     string
	Repository string // owner/name
	// Login is the account behind an app's token, which cannot ask who it is.
	Login string
	// InActions is true in a workflow.
	InActions bool

	eventPath, summaryPath string
}

// FromEnv reads the variables that GitHub Actions sets.
func FromEnv(getenv func(string) string) Env {
	return Env{
		Token:       cmp.Or(strings.TrimSpace(getenv("GITHUB_TOKEN")), strings.TrimSpace(getenv("GH_TOKEN"))),
		APIURL:      cmp.Or(getenv("GITHUB_API_URL"), "https://api.github.com"),
		Repository:  getenv("GITHUB_REPOSITORY"),
		Login:       cmp.Or(getenv("GEMINI_REVIEW_LOGIN"), "github-actions[bot]"),
		eventPath:   getenv("GITHUB_EVENT_PATH"),
		summaryPath: getenv("GITHUB_STEP_SUMMARY"),
		InActions:   getenv("GITHUB_ACTIONS") == "true" || getenv("GITHUB_STEP_SUMMARY") != "",
	}
}

// An Event is what started a workflow.
type Event struct {
	Number int // of its pull request, or 0
	// NoSecrets is true for a fork's or Dependabot's pull request, whose runs
	// GitHub gives no secrets.
	NoSecrets bool
}

// Event reads the workflow's event. Outside a workflow it is empty.
func (e Env) Event() (Event, error) {
	if e.eventPath == "" {
		return Event{}, nil
	}
	var payload struct {
		Number      int             `json:"number"`
		PullRequest *gh.PullRequest `json:"pull_request"`
		Issue       *gh.Issue       `json:"issue"`
	}
	data, err := os.ReadFile(e.eventPath)
	if err == nil {
		err = json.Unmarshal(data, &payload)
	}
	switch pr := payload.PullRequest; {
	case err != nil:
		return Event{}, fmt.Errorf("reading the event in GITHUB_EVENT_PATH: %w", err)
	case pr != nil:
		fork := pr.GetHead().GetRepo().GetFullName() != cmp.Or(pr.GetBase().GetRepo().GetFullName(), e.Repository)
		return Event{cmp.Or(pr.GetNumber(), payload.Number), fork || pr.GetUser().GetLogin() == "dependabot[bot]"}, nil
	case payload.Issue.GetPullRequestLinks() != nil: // a comment on a pull request
		return Event{Number: payload.Issue.GetNumber()}, nil
	}
	return Event{}, nil
}

// repository prefers a clone's upstream to its origin, since a fork's pull
// requests live there.
func (e Env) repository(ctx context.Context, root string) (owner, name string, err error) {
	const hint = "set GITHUB_REPOSITORY=owner/name, and GITHUB_API_URL for GitHub Enterprise"
	full := e.Repository
	for _, remote := range []string{"upstream", "origin"} {
		if full != "" {
			break
		}
		if address, err := git.Run(ctx, root, "config", "--get", "remote."+remote+".url"); err == nil {
			full = e.repositoryAt(strings.TrimSpace(string(address)))
		}
	}
	if full == "" {
		return "", "", fault.Wrap(fault.GitHub, errors.New("neither the upstream nor the origin remote is a repository on this GitHub"), hint)
	}
	owner, name, _ = strings.Cut(full, "/")
	if owner == "" || name == "" || strings.ContainsAny(owner+name, "/?#% ") {
		return "", "", fault.Wrap(fault.GitHub, fmt.Errorf("%q is not a repository's name", full), hint)
	}
	return owner, name, nil
}

// repositoryAt returns the owner/name in a remote's address, if it is on the API's site.
func (e Env) repositoryAt(address string) string {
	if !strings.Contains(address, "://") { // git@host:owner/name
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	remote, errRemote := url.Parse(address)
	api, errAPI := url.Parse(e.APIURL)
	if cmp.Or(errRemote, errAPI) != nil || strings.TrimPrefix(remote.Hostname(), "ssh.") != strings.TrimPrefix(api.Hostname(), "api.") {
		return ""
	}
	return strings.TrimSuffix(strings.Trim(remote.Path, "/"), ".git")
}
