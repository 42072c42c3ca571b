// Package gitea is Gitea, or Forgejo, as a forge. Read the surroundings with [FromEnv], then call [Env.Open].
package gitea

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/forge"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
)

// Env is what the environment says about Gitea.
type Env struct{ site forge.Site }

// FromEnv reads the variables, and reports whether they name a Gitea.
func FromEnv(getenv func(string) string) (Env, bool) {
	address := strings.TrimRight(strings.TrimSpace(getenv("GITEA_URL")), "/")
	return Env{forge.Site{
		Name: "Gitea", APIURL: strings.TrimSuffix(address, "/api/v1") + "/api/v1", URLHint: "GITEA_URL",
		Token: strings.TrimSpace(getenv("GITEA_TOKEN")), Repository: getenv("GITEA_REPOSITORY"), Login: getenv("GEMINI_REVIEW_LOGIN"),
		Permissions: "read:user, read:organization, write:repository and write:issue",
	}}, address != ""
}

// Site returns the Gitea that the environment names.
func (e Env) Site() forge.Site { return e.site }

// Open looks up a pull request of the repository that the environment names, or
// else of the one that the clone at root came from. The caller must Close it.
func (e Env) Open(ctx context.Context, root string, number int) (*forge.PullRequest, error) {
	api, err := forge.NewAPI(ctx, e.site, root, number)
	if err != nil {
		return nil, err
	}
	return forge.Open(ctx, api, &client{API: api})
}

// A client implements forge.Forge.
type client struct {
	*forge.API
	resolvers map[int64]string
}

func (*client) MergeBase(_ context.Context, pull forge.Pull) (string, error) {
	return pull.MergeBase, nil
}

// A spot is a line on one side of a file's diff.
type spot struct {
	Path    string `json:"path"`
	NewLine int    `json:"position"`
	OldLine int    `json:"original_position"`
}

type lineComment struct {
	forge.Comment
	spot
	Review   int64      `json:"pull_request_review_id"`
	Resolver forge.User `json:"resolver"`
}

// Threads puts the comments together, since Gitea does not say what replies to what. A reply
// from its pages joins the review that it answers; any other goes to the last thread on its line.
func (c *client) Threads(ctx context.Context) ([]forge.Thread, error) {
	comments, err := c.lineComments(ctx)
	c.resolvers = map[int64]string{}
	var threads []forge.Thread
	var firsts []lineComment
	for _, next := range comments {
		parent := -1
		for i, first := range firsts {
			if first.spot == next.spot && (parent < 0 || first.Review == next.Review || firsts[parent].Review != next.Review) {
				parent = i
			}
		}
		if parent >= 0 && !strings.HasPrefix(next.Body, report.Marker) {
			threads[parent].Replies = append(threads[parent].Replies, next.Comment)
			continue
		}
		threads, firsts = append(threads, forge.Thread{Comment: next.Comment}), append(firsts, next)
		c.resolvers[next.ID] = next.Resolver.Login
	}
	return threads, err
}

// lineComments returns the comments of all submitted reviews, oldest first.
func (c *client) lineComments(ctx context.Context) ([]lineComment, error) {
	reviews, err := forge.List[forge.Review](ctx, c.API, c.Pull("/reviews"))
	if err != nil {
		return nil, err
	}
	var all []lineComment
	for _, r := range reviews {
		if r.Pending() || r.Comments == 0 {
			continue
		}
		var comments []lineComment
		if err := c.Call(ctx, http.MethodGet, c.Pull("/reviews/%d/comments", r.ID), nil, &comments); err != nil {
			return nil, err
		}
		all = append(all, comments...)
	}
	slices.SortFunc(all, func(a, b lineComment) int { return cmp.Compare(a.ID, b.ID) })
	return all, nil
}

func (c *client) Resolvers(context.Context) (map[int64]string, error) { return c.resolvers, nil }

// InferWrite starts from who can be assigned. That is everyone with write access,
// but also an organisation's teams that may only read, so those are ruled out.
func (c *client) InferWrite(ctx context.Context, login, _ string) (bool, error) {
	owner, _, _ := strings.Cut(c.Repository, "/")
	if strings.EqualFold(login, owner) {
		return true, nil
	}
	var assignees []forge.User
	if err := c.Call(ctx, http.MethodGet, c.Repo("/assignees"), nil, &assignees); err != nil || !slices.Contains(assignees, forge.User{Login: login}) {
		return false, unlessDenied(err)
	}
	if err := c.Call(ctx, http.MethodGet, c.Repo("/collaborators/%s", url.PathEscape(login)), nil, nil); !forge.Denied(err) {
		return err == nil, err
	}
	var inOrganisation struct {
		CanWrite bool `json:"can_write"`
	}
	err := c.Call(ctx, http.MethodGet, "users/"+url.PathEscape(login)+"/orgs/"+owner+"/permissions", nil, &inOrganisation)
	return inOrganisation.CanWrite, unlessDenied(err)
}

func unlessDenied(err error) error {
	if forge.Denied(err) {
		return nil
	}
	return err
}

func (c *client) Submit(ctx context.Context, commit, body string, drafts []forge.Draft) error {
	type comment struct {
		Path    string `json:"path"`
		Body    string `json:"body"`
		NewLine int    `json:"new_position,omitempty"`
		OldLine int    `json:"old_position,omitempty"`
	}
	request := struct {
		Commit   string    `json:"commit_id"`
		Event    string    `json:"event"`
		Body     string    `json:"body"`
		Comments []comment `json:"comments"`
	}{Commit: commit, Event: "COMMENT", Body: body}
	for _, draft := range drafts {
		next := comment{Path: draft.Finding.Path, Body: draft.Body, NewLine: draft.Finding.EndLine}
		if draft.Finding.Place == finding.Deleted {
			next.NewLine, next.OldLine = 0, draft.Finding.EndLine
		}
		request.Comments = append(request.Comments, next)
	}
	return c.Call(ctx, http.MethodPost, c.Pull("/reviews"), request, nil)
}

// Accepts accepts everything, as Gitea takes a comment on any line.
func (*client) Accepts(context.Context) (func(finding.Finding) bool, error) {
	return func(finding.Finding) bool { return true }, nil
}

func (c *client) EditFirst(ctx context.Context, id int64, body string) error {
	return c.Edit(ctx, c.Repo("/issues/comments/%d", id), body)
}
