package forge

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
)

// github is the dialect of GitHub and GitHub Enterprise.
type github struct{ graphQLURL string }

func (github) readThreads(ctx context.Context, p *pullRequest) ([]thread, error) {
	type threadComment struct {
		comment
		InReplyTo int64 `json:"in_reply_to_id"`
	}
	comments, err := list[threadComment](ctx, p, p.pull("/comments"))
	var threads []thread
	for _, next := range comments {
		if next.InReplyTo == 0 {
			threads = append(threads, thread{comment: next.comment})
		} else if i := slices.IndexFunc(threads, func(t thread) bool { return t.ID == next.InReplyTo }); i >= 0 {
			threads[i].replies = append(threads[i].replies, next.comment)
		}
	}
	return threads, err
}

// inferWrite uses the author_association of the person's posts. A member or a collaborator may have only read access,
// so this is the fallback for a token that may not ask for permissions. A workflow's token always may.
//
// A login that has no post comes from a resolved thread. Only the pull request's author and people with write access
// can resolve a thread, and the author's description counts as a post.
func (github) inferWrite(_ context.Context, p *pullRequest, login string) (bool, error) {
	posts := append([]comment{p.info.comment}, p.conversation...)
	for _, t := range p.threads {
		posts = append(posts, t.replies...)
	}
	i := slices.IndexFunc(posts, func(c comment) bool { return c.User.Login == login })
	return i < 0 || slices.Contains([]string{"OWNER", "MEMBER", "COLLABORATOR"}, posts[i].Association), nil
}

func (github) lineComment(f finding.Finding, body string) any {
	c := struct {
		Path      string `json:"path"`
		Body      string `json:"body"`
		Line      int    `json:"line"`
		Side      string `json:"side"`
		StartLine int    `json:"start_line,omitempty"`
		StartSide string `json:"start_side,omitempty"`
	}{Path: f.Path, Body: body, Line: f.EndLine, Side: "RIGHT"}
	if f.Place == finding.Deleted {
		c.Side = "LEFT"
	}
	if f.Line < f.EndLine {
		c.StartLine, c.StartSide = f.Line, c.Side
	}
	return c
}

// Only GraphQL says whether a thread is resolved. The query asks for fullDatabaseId because
// databaseId has 32 bits, and the ids of comments no longer fit.
const threadsQuery = `query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved resolvedBy { login } comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}`

type threadsRequest struct {
	Query     string `json:"query"`
	Variables struct {
		Owner  string `json:"owner"`
		Name   string `json:"name"`
		Number int    `json:"number"`
		After  string `json:"after,omitempty"`
	} `json:"variables"`
}

type threadsResponse struct {
	Errors []struct{ Message string }
	Data   struct {
		Repository struct {
			PullRequest struct{ ReviewThreads threadsPage }
		}
	}
}

type threadsPage struct {
	PageInfo struct {
		HasNextPage bool
		EndCursor   string
	}
	Nodes []struct {
		IsResolved bool
		ResolvedBy user
		Comments   struct {
			Nodes []struct {
				ID int64 `json:"fullDatabaseId,string"`
			}
		}
	}
}

func (g github) readResolvers(ctx context.Context, p *pullRequest) error {
	request := threadsRequest{Query: threadsQuery}
	request.Variables.Owner, request.Variables.Name, _ = strings.Cut(p.repository, "/")
	request.Variables.Number = p.number
	for {
		var response threadsResponse
		if err := p.call(ctx, http.MethodPost, g.graphQLURL, request, &response); err != nil {
			return err
		}
		// GraphQL reports errors with the status 200.
		if len(response.Errors) > 0 {
			return errors.New(response.Errors[0].Message)
		}
		page := response.Data.Repository.PullRequest.ReviewThreads
		for _, node := range page.Nodes {
			if node.IsResolved && len(node.Comments.Nodes) > 0 {
				p.resolvers[node.Comments.Nodes[0].ID] = node.ResolvedBy.Login
			}
		}
		if !page.PageInfo.HasNextPage {
			return nil
		}
		request.Variables.After = page.PageInfo.EndCursor
	}
}
