package forge

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
)

// gitea is the dialect of Gitea and Forgejo.
type gitea struct{}

// A diffLine is a line on one side of a file's diff.
type diffLine struct {
	Path    string
	NewLine int `json:"position"`
	OldLine int `json:"original_position"`
}

type giteaComment struct {
	comment
	diffLine
	Review   int64 `json:"pull_request_review_id"`
	Resolver user
}

// readThreads groups the comments into threads, because Gitea does not say which comment a reply answers.
//
// A comment of ours always starts a thread. Gitea's web pages file a reply under the review that it answers, so a
// comment joins its own review's thread on the same line, if there is one. Otherwise it joins the last thread on that
// line.
func (gitea) readThreads(ctx context.Context, p *pullRequest) ([]thread, error) {
	reviews, err := list[postedReview](ctx, p, p.pull("/reviews"))
	if err != nil {
		return nil, err
	}
	var all, firsts []giteaComment
	for _, r := range reviews {
		if r.State == pending {
			continue
		}
		var comments []giteaComment
		if err := p.get(ctx, p.pull("/reviews/%d/comments", r.ID), &comments); err != nil {
			return nil, err
		}
		all = append(all, comments...)
	}
	slices.SortFunc(all, func(a, b giteaComment) int { return cmp.Compare(a.ID, b.ID) })

	var threads []thread
	for _, next := range all {
		parent, sameReview := -1, false
		for i, first := range firsts {
			if first.diffLine == next.diffLine && (first.Review == next.Review || !sameReview) {
				parent, sameReview = i, first.Review == next.Review
			}
		}
		if parent >= 0 && !strings.HasPrefix(next.Body, report.Marker) {
			threads[parent].replies = append(threads[parent].replies, next.comment)
			continue
		}
		threads = append(threads, thread{comment: next.comment})
		firsts, p.resolvers[next.ID] = append(firsts, next), next.Resolver.Login
	}
	return threads, nil
}

// readResolvers has nothing to do, because Gitea gives the resolver with each comment.
func (gitea) readResolvers(context.Context, *pullRequest) error { return nil }

// inferWrite starts from who can be assigned. That is everyone with write access, but also the members of teams that
// may only read, and Gitea does not say who those are. So if the repository has such a team, only the organisation's
// owners are known to have write access.
func (gitea) inferWrite(ctx context.Context, p *pullRequest, login string) (bool, error) {
	var assignees []user
	err := p.get(ctx, p.repo("/assignees"), &assignees)
	if err != nil || !slices.Contains(assignees, user{login}) {
		return false, err
	}
	type team struct {
		Units map[string]string `json:"units_map"`
	}
	var teams []team
	err = p.get(ctx, p.repo("/teams"), &teams)
	readOnly := func(t team) bool { return !slices.Contains(writeLevels, t.Units["repo.code"]) }
	// Gitea answers 405 for a person's repository, which has no teams.
	if status(err) == http.StatusMethodNotAllowed || err == nil && !slices.ContainsFunc(teams, readOnly) {
		return true, nil
	}
	var member struct {
		IsOwner bool `json:"is_owner"`
	}
	address := "users/" + url.PathEscape(login) + "/orgs/" + path.Dir(p.repository) + "/permissions"
	err = p.get(ctx, address, &member)
	return member.IsOwner, err
}

func (gitea) lineComment(f finding.Finding, body string) any {
	c := struct {
		Path    string `json:"path"`
		Body    string `json:"body"`
		NewLine int    `json:"new_position,omitempty"`
		OldLine int    `json:"old_position,omitempty"`
	}{Path: f.Path, Body: body, NewLine: f.EndLine}
	if f.Place == finding.Deleted {
		c.NewLine, c.OldLine = 0, f.EndLine
	}
	return c
}
