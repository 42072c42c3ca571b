package github

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
)

// Only GraphQL says whether a thread is resolved. Its databaseId is too narrow for today's comments.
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
		ResolvedBy struct{ Login string }
		Comments   struct {
			Nodes []struct{ FullDatabaseID json.Number }
		}
	}
}

// graphQL returns the address of the GraphQL API. GitHub Enterprise has it beside /api/v3, not below.
func (e Env) graphQL() string {
	return cmp.Or(e.graphQLURL, strings.TrimSuffix(strings.TrimSuffix(e.APIURL, "/"), "/v3")+"/graphql")
}

func (c client) Resolvers(ctx context.Context) (map[int64]string, error) {
	request := threadsRequest{Query: threadsQuery}
	request.Variables.Owner, request.Variables.Name, _ = strings.Cut(c.Repository, "/")
	request.Variables.Number = c.Number
	resolvers := map[int64]string{}
	for {
		var response threadsResponse
		if err := c.Call(ctx, http.MethodPost, c.graphQLURL, request, &response); err != nil {
			return nil, err
		}
		if len(response.Errors) > 0 { // they come with the status 200
			return nil, errors.New(response.Errors[0].Message)
		}
		page := response.Data.Repository.PullRequest.ReviewThreads
		for _, thread := range page.Nodes {
			if !thread.IsResolved || len(thread.Comments.Nodes) == 0 {
				continue
			}
			if id, err := thread.Comments.Nodes[0].FullDatabaseID.Int64(); err == nil {
				resolvers[id] = thread.ResolvedBy.Login
			}
		}
		if !page.PageInfo.HasNextPage {
			return resolvers, nil
		}
		request.Variables.After = page.PageInfo.EndCursor
	}
}
