// Package github is GitHub as a forge, and GitHub Actions as a place to run.
// Read the surroundings with [FromEnv], then call [Env.Open].
package github

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"

	"github.com/geminiconsult/gemini-consult/internal/forge"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
)

// Site returns the GitHub that the environment names.
func (e Env) Site() forge.Site {
	return forge.Site{
		Name: "GitHub", APIURL: e.APIURL, URLHint: "GITHUB_API_URL", Token: e.Token,
		Repository: e.Repository, Login: e.Login,
		Permissions: "contents: read and, to post, pull-requests: write",
	}
}

// Open looks up a pull request of the repository that the environment names, or
// else of the one that the clone at root came from. The caller must Close it.
func (e Env) Open(ctx context.Context, root string, number int) (*forge.PullRequest, error) {
	api, err := forge.NewAPI(ctx, e.Site(), root, number)
	if err != nil {
		return nil, err
	}
	return forge.Open(ctx, api, client{api, e.graphQL()})
}

// A client implements forge.Forge.
type client struct {
	*forge.API
	graphQLURL string
}

func (c client) MergeBase(ctx context.Context, pull forge.Pull) (string, error) {
	var comparison struct {
		MergeBase struct{ SHA string } `json:"merge_base_commit"`
	}
	path := c.Repo("/compare/%s...%s?per_page=1", pull.Base.SHA, pull.Head.SHA)
	err := c.Call(ctx, http.MethodGet, path, nil, &comparison)
	return comparison.MergeBase.SHA, err
}

func (c client) Threads(ctx context.Context) ([]forge.Thread, error) {
	type comment struct {
		forge.Comment
		InReplyTo int64 `json:"in_reply_to_id"`
	}
	comments, err := forge.List[comment](ctx, c.API, c.Pull("/comments"))
	var threads []forge.Thread
	for _, next := range comments { // oldest first
		if next.InReplyTo == 0 {
			threads = append(threads, forge.Thread{Comment: next.Comment})
		} else if i := slices.IndexFunc(threads, func(t forge.Thread) bool { return t.ID == next.InReplyTo }); i >= 0 {
			threads[i].Replies = append(threads[i].Replies, next.Comment)
		}
	}
	return threads, err
}

func (client) InferWrite(_ context.Context, _, association string) (bool, error) {
	return slices.Contains([]string{"OWNER", "MEMBER", "COLLABORATOR"}, association), nil
}

func (c client) Submit(ctx context.Context, commit, body string, drafts []forge.Draft) error {
	type comment struct {
		Path      string `json:"path"`
		Body      string `json:"body"`
		Line      int    `json:"line"`
		Side      string `json:"side"`
		StartLine int    `json:"start_line,omitempty"`
		StartSide string `json:"start_side,omitempty"`
	}
	request := struct {
		Commit   string    `json:"commit_id"`
		Event    string    `json:"event"`
		Body     string    `json:"body"`
		Comments []comment `json:"comments,omitempty"`
	}{Commit: commit, Event: "COMMENT", Body: body}
	for _, draft := range drafts {
		f, side := draft.Finding, "RIGHT"
		if f.Place == finding.Deleted {
			side = "LEFT"
		}
		inline := comment{Path: f.Path, Line: f.EndLine, Side: side, Body: draft.Body}
		if f.Line < f.EndLine {
			inline.StartLine, inline.StartSide = f.Line, side
		}
		request.Comments = append(request.Comments, inline)
	}
	return c.Call(ctx, http.MethodPost, c.Pull("/reviews"), request, nil)
}

// Accepts tests whether a finding lies within one hunk of GitHub's own diff,
// which leaves out large files and may pair lines differently from ours.
func (c client) Accepts(ctx context.Context) (func(finding.Finding) bool, error) {
	files, err := forge.List[struct{ Filename, Patch string }](ctx, c.API, c.Pull("/files"))
	hunks := map[string][]*gitdiff.TextFragment{}
	for _, file := range files {
		parsed, _, err := gitdiff.Parse(strings.NewReader("--- f\n+++ f\n" + file.Patch + "\n"))
		if err == nil && len(parsed) == 1 {
			hunks[file.Filename] = parsed[0].TextFragments
		}
	}
	return func(f finding.Finding) bool {
		return slices.ContainsFunc(hunks[f.Path], func(h *gitdiff.TextFragment) bool {
			start, lines := h.NewPosition, h.NewLines
			if f.Place == finding.Deleted {
				start, lines = h.OldPosition, h.OldLines
			}
			return start <= int64(f.Line) && int64(f.EndLine) < start+lines
		})
	}, err
}

func (c client) EditFirst(ctx context.Context, id int64, body string) error {
	return c.Edit(ctx, c.Repo("/pulls/comments/%d", id), body)
}
