package githubtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	gh "github.com/google/go-github/v93/github"
)

const maxBody = 65536

func (s *Server) nextID() *int64 {
	s.lastID++
	return new(1<<32 + s.lastID) // past 32 bits, as GitHub's are
}

// onDiff reports whether a comment's lines lie within one hunk of the pull request's diff at a commit.
func (s *Server) onDiff(commit string, c *gh.DraftReviewComment) bool {
	first, last := cmp.Or(c.GetStartLine(), c.GetLine()), c.GetLine()
	if c.GetPath() == s.NoPatch || c.StartLine != nil && (first >= last || c.GetStartSide() != c.GetSide()) {
		return false
	}
	files, _, _ := gitdiff.Parse(strings.NewReader(s.repo.Git("diff", "main..."+commit))) // Git's own diff parses.
	for _, file := range files {
		for _, hunk := range file.TextFragments {
			start, length := hunk.NewPosition, hunk.NewLines
			if c.GetSide() == "LEFT" {
				start, length = hunk.OldPosition, hunk.OldLines
			}
			if cmp.Or(file.NewName, file.OldName) == c.GetPath() && int(start) <= first && last < int(start+length) {
				return true
			}
		}
	}
	return false
}

func (s *Server) createReview(w http.ResponseWriter, r *http.Request) {
	var request gh.PullRequestReviewRequest
	if cause := s.checkReview(r, &request); cause != "" {
		Refuse(w, http.StatusUnprocessableEntity, cause)
		return
	}
	author := &gh.User{Login: new(s.Login)}
	created := &gh.PullRequestReview{ID: s.nextID(), User: author, Body: request.Body, State: new("COMMENTED")}
	s.Reviews = append(s.Reviews, created)
	for _, c := range request.Comments {
		id := s.nextID()
		s.Inline = append(s.Inline, &gh.PullRequestComment{
			ID: id, HTMLURL: s.anchor("discussion_r", *id), User: author, Body: c.Body, CommitID: request.CommitID,
			Path: c.Path, Line: c.Line, Side: c.Side, StartLine: c.StartLine,
		})
	}
	reply(w, http.StatusOK, created)
}

func (s *Server) checkReview(r *http.Request, request *gh.PullRequestReviewRequest) (cause string) {
	switch {
	case json.NewDecoder(r.Body).Decode(request) != nil:
		return "Problems parsing JSON"
	case request.GetEvent() != "COMMENT" || request.GetBody() == "":
		return "a comment review needs a body"
	case !slices.Contains(strings.Fields(s.repo.Git("rev-list", "main..feature")), request.GetCommitID()):
		return "commit_id is not part of the pull request"
	case slices.ContainsFunc(s.Reviews, func(r *gh.PullRequestReview) bool {
		return r.GetState() == "PENDING" && r.GetUser().GetLogin() == s.Login
	}):
		return "User can only have one pending review per pull request"
	}
	for _, c := range request.Comments {
		if !s.onDiff(request.GetCommitID(), c) {
			return "Line could not be resolved"
		}
		if utf8.RuneCountInString(c.GetBody()) > maxBody {
			return "Body is too long"
		}
	}
	return ""
}

func (s *Server) anchor(kind string, id int64) *string {
	return new(fmt.Sprintf("%s/%s/pull/%d#%s%d", s.URL, Repository, Number, kind, id))
}

// readBody returns the text in a request, or refuses the request and returns nil.
func readBody(w http.ResponseWriter, r *http.Request) *string {
	var request gh.IssueCommentRequest
	err := json.NewDecoder(r.Body).Decode(&request)
	if err != nil || request.Body == "" || utf8.RuneCountInString(request.Body) > maxBody {
		Refuse(w, http.StatusUnprocessableEntity, "Body is missing or too long")
		return nil
	}
	return &request.Body
}

// Say adds someone's comment to the conversation.
func (s *Server) Say(login, body string) *gh.IssueComment {
	id := s.nextID()
	comment := &gh.IssueComment{ID: id, User: &gh.User{Login: &login}, Body: &body, CreatedAt: createdAt(*id)}
	comment.HTMLURL = s.anchor("issuecomment-", *id)
	s.Comments = append(s.Comments, comment)
	return comment
}

// createdAt dates each comment one second after the one before it.
func createdAt(id int64) *gh.Timestamp { return &gh.Timestamp{Time: time.Unix(id, 0)} }

func (s *Server) createComment(w http.ResponseWriter, r *http.Request) {
	if body := readBody(w, r); body != nil {
		reply(w, http.StatusCreated, s.Say(s.Login, *body))
	}
}

// changeComment edits or deletes one of the comments or reviews. As on GitHub, whoever may write can change anyone's.
// setBody may be nil for a route that only deletes.
func changeComment[C interface{ GetID() int64 }](comments *[]C, setBody func(C, *string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(*comments, func(c C) bool { return fmt.Sprint(c.GetID()) == r.PathValue("id") })
		if i < 0 {
			Refuse(w, http.StatusNotFound, "Not Found")
		} else if r.Method == http.MethodDelete {
			*comments = slices.Delete(*comments, i, i+1)
			w.WriteHeader(http.StatusNoContent)
		} else if body := readBody(w, r); body != nil {
			setBody((*comments)[i], body)
			reply(w, http.StatusOK, (*comments)[i])
		}
	}
}

// Reply adds someone's reply to the thread that a comment began.
func (s *Server) Reply(thread int64, login, body string) *gh.PullRequestComment {
	comment := &gh.PullRequestComment{ID: s.nextID(), InReplyTo: &thread, User: &gh.User{Login: &login}, Body: &body}
	comment.CreatedAt = createdAt(*comment.ID)
	s.Inline = append(s.Inline, comment)
	return comment
}

func (s *Server) permission(w http.ResponseWriter, r *http.Request) {
	level := "read"
	if slices.Contains(s.Writers, r.PathValue("login")) {
		level = "write"
	}
	answer(w, s.Writers != nil, gh.RepositoryPermissionLevel{Permission: &level})
}

// threads answers the one GraphQL query that reads threads, 100 at a time.
func (s *Server) threads(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Query     string
		Variables struct{ After string }
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || !strings.Contains(request.Query, "reviewThreads") {
		Refuse(w, http.StatusBadRequest, "Unknown query")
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
