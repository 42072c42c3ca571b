package github

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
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

	graphQLURL, eventName, eventPath, summaryPath string
}

// FromEnv reads the variables that GitHub Actions sets.
func FromEnv(getenv func(string) string) Env {
	return Env{
		Token:       cmp.Or(strings.TrimSpace(getenv("GITHUB_TOKEN")), strings.TrimSpace(getenv("GH_TOKEN"))),
		APIURL:      cmp.Or(getenv("GITHUB_API_URL"), "https://api.github.com"),
		Repository:  getenv("GITHUB_REPOSITORY"),
		Login:       cmp.Or(getenv("GEMINI_REVIEW_LOGIN"), "github-actions[bot]"),
		graphQLURL:  getenv("GITHUB_GRAPHQL_URL"),
		eventName:   getenv("GITHUB_EVENT_NAME"),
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
	// MergeQueue is true for a merge queue's run, which has no pull request.
	MergeQueue bool
}

// Event reads the workflow's event. Outside a workflow it is empty.
func (e Env) Event() (Event, error) {
	if e.eventPath == "" {
		return Event{MergeQueue: e.eventName == "merge_group"}, nil
	}
	type branch struct {
		Repo struct {
			FullName string `json:"full_name"`
		}
	}
	var payload struct {
		Number      int
		PullRequest *struct {
			Number     int
			Head, Base branch
			User       struct{ Login string }
		} `json:"pull_request"`
		Issue struct {
			Number      int
			PullRequest *struct{} `json:"pull_request"`
		}
		MergeGroup *struct{} `json:"merge_group"`
	}
	data, err := os.ReadFile(e.eventPath)
	if err == nil {
		err = json.Unmarshal(data, &payload)
	}
	if err != nil {
		return Event{}, fmt.Errorf("reading the event in GITHUB_EVENT_PATH: %w", err)
	}
	pr := payload.PullRequest
	switch {
	case payload.MergeGroup != nil || e.eventName == "merge_group":
		return Event{MergeQueue: true}, nil
	case pr != nil:
		fork := pr.Head.Repo.FullName != cmp.Or(pr.Base.Repo.FullName, e.Repository)
		untrusted := fork || pr.User.Login == "dependabot[bot]"
		// pull_request_target runs the base's workflow, which has its secrets.
		noSecrets := untrusted && e.eventName != "pull_request_target"
		return Event{Number: cmp.Or(pr.Number, payload.Number), NoSecrets: noSecrets}, nil
	case payload.Issue.PullRequest != nil: // a comment on a pull request
		return Event{Number: payload.Issue.Number}, nil
	}
	return Event{}, nil
}
