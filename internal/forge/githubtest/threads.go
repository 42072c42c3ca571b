package githubtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v93/github"
)

// Reply adds someone's reply to the thread that a comment began.
func (s *Server) Reply(thread int64, login, body string) *gh.PullRequestComment {
	comment := &gh.PullRequestComment{ID: s.nextID(), InReplyTo: &thread, User: &gh.User{Login: &login}, Body: &body}
	comment.CreatedAt = createdAt(*comment.ID)
	s.Inline = append(s.Inline, comment)
	return comment
}

func (s *Server) permission(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.Writers == nil:
		Refuse(w, http.StatusForbidden, "Resource not accessible by integration")
	case slices.Contains(s.Writers, r.PathValue("login")):
		reply(w, http.StatusOK, gh.RepositoryPermissionLevel{Permission: new("write")})
	default:
		reply(w, http.StatusOK, gh.RepositoryPermissionLevel{Permission: new("read")})
	}
}

// threads answers the one GraphQL query that reads threads, 100 at a time.
// It refuses a mutation, as GitHub does without contents: write.
func (s *Server) threads(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Query     string
		Variables struct{ After string }
	}
	err := json.NewDecoder(r.Body).Decode(&request)
	if err != nil || !strings.HasPrefix(request.Query, "query") || !strings.Contains(request.Query, "reviewThreads") {
		fmt.Fprint(w, `{"errors": [{"type": "FORBIDDEN", "message": "Resource not accessible by integration"}]}`)
		return
	}
	var nodes []string
	for _, c := range s.Inline {
		if c.InReplyTo != nil {
			continue
		}
		state := `"isResolved": false, "resolvedBy": null`
		if login := s.Resolved[c.GetID()]; login != "" {
			state = fmt.Sprintf(`"isResolved": true, "resolvedBy": {"login": %q}`, login)
		}
		nodes = append(nodes, fmt.Sprintf(`{%s, "comments": {"nodes": [{"fullDatabaseId": "%d"}]}}`, state, c.GetID()))
	}
	start, _ := strconv.Atoi(request.Variables.After)
	end := min(start+100, len(nodes))
	fmt.Fprintf(w, `{"data": {"repository": {"pullRequest": {"reviewThreads": {
		"pageInfo": {"hasNextPage": %t, "endCursor": "%d"}, "nodes": [%s]}}}}}`,
		end < len(nodes), end, strings.Join(nodes[start:end], ", "))
}
