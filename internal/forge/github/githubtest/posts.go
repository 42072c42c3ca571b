package githubtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	gh "github.com/google/go-github/v93/github"
)

const maxBody = 65536

func (s *Server) nextID() *int64 {
	s.lastID++
	return new(1<<32 + s.lastID) // past 32 bits, as GitHub's are
}

// files is the pull request's diff at a commit, straight from git.
func (s *Server) files(head string) []*gh.CommitFile {
	var files []*gh.CommitFile
	names := strings.Split(s.repo.Git("diff", "-z", "--name-only", "main..."+head), "\x00")
	for i, section := range strings.Split("\n"+s.repo.Git("diff", "main..."+head), "\ndiff --git ")[1:] {
		file := &gh.CommitFile{Filename: &names[i]}
		if at := strings.Index(section, "\n@@ "); at >= 0 && names[i] != s.NoPatch {
			file.Patch = new(strings.TrimSuffix(section[at+1:], "\n"))
		}
		files = append(files, file)
	}
	return files
}

// onDiff reports whether a comment's lines lie within one hunk.
func onDiff(files []*gh.CommitFile, c *gh.DraftReviewComment) bool {
	first, last := c.GetLine(), c.GetLine()
	if c.StartLine != nil {
		if first = c.GetStartLine(); first >= last || c.GetStartSide() != c.GetSide() {
			return false
		}
	}
	header := regexp.MustCompile(`(?m)^@@ \S+ \+(\d+)(?:,(\d+))? @@`)
	if c.GetSide() == "LEFT" {
		header = regexp.MustCompile(`(?m)^@@ -(\d+)(?:,(\d+))? `)
	}
	for _, file := range files {
		if file.GetFilename() != c.GetPath() {
			continue
		}
		for _, m := range header.FindAllStringSubmatch(file.GetPatch(), -1) {
			start, _ := strconv.Atoi(m[1])
			length, err := strconv.Atoi(m[2])
			if err != nil {
				length = 1
			}
			if start <= first && last < start+length {
				return true
			}
		}
	}
	return false
}

func (s *Server) createReview(w http.ResponseWriter, r *http.Request) {
	var request gh.PullRequestReviewRequest
	if cause := s.checkReview(r, &request); cause != "" {
		Refuse(w, http.StatusUnprocessableEntity, "Unprocessable Entity", cause)
		return
	}
	author := &gh.User{Login: new(s.Login)}
	created := &gh.PullRequestReview{ID: s.nextID(), User: author, Body: request.Body, CommitID: request.CommitID, State: new("COMMENTED")}
	s.Reviews = append(s.Reviews, created)
	for _, c := range request.Comments {
		s.Inline = append(s.Inline, &gh.PullRequestComment{
			ID: s.nextID(), User: author, Body: c.Body, CommitID: request.CommitID,
			Path: c.Path, Line: c.Line, Side: c.Side, StartLine: c.StartLine,
		})
	}
	reply(w, http.StatusOK, created)
}

func (s *Server) checkReview(r *http.Request, request *gh.PullRequestReviewRequest) (cause string) {
	if err := json.NewDecoder(r.Body).Decode(request); err != nil {
		return err.Error()
	}
	switch {
	case request.GetEvent() != "COMMENT" || request.GetBody() == "":
		return "a comment review needs a body"
	case !slices.Contains(strings.Fields(s.repo.Git("rev-list", "main..feature")), request.GetCommitID()):
		return "commit_id is not part of the pull request"
	case slices.ContainsFunc(s.Reviews, func(r *gh.PullRequestReview) bool {
		return r.GetState() == "PENDING" && r.GetUser().GetLogin() == s.Login
	}):
		return "User can only have one pending review per pull request"
	}
	files := s.files(request.GetCommitID())
	for _, c := range request.Comments {
		if !onDiff(files, c) {
			return "Line could not be resolved"
		}
		if utf8.RuneCountInString(c.GetBody()) > maxBody {
			return "Body is too long"
		}
	}
	return ""
}

func (s *Server) deleteReview(w http.ResponseWriter, r *http.Request) {
	i := slices.IndexFunc(s.Reviews, func(review *gh.PullRequestReview) bool {
		return fmt.Sprint(review.GetID()) == r.PathValue("id") && review.GetState() == "PENDING"
	})
	if i < 0 {
		Refuse(w, http.StatusUnprocessableEntity, "Can not delete a non-pending pull request review")
		return
	}
	reply(w, http.StatusOK, s.Reviews[i])
	s.Reviews = slices.Delete(s.Reviews, i, i+1)
}

// writeComment creates or edits a comment in the conversation. As on GitHub,
// whoever may write can edit anyone's.
func (s *Server) writeComment(w http.ResponseWriter, r *http.Request) {
	var request gh.IssueCommentRequest
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.Body == "" || utf8.RuneCountInString(request.Body) > maxBody {
		Refuse(w, http.StatusUnprocessableEntity, "Validation Failed", "Body is missing or too long")
		return
	}
	if r.Method == http.MethodPost {
		id := s.nextID()
		created := &gh.IssueComment{
			ID: id, User: &gh.User{Login: new(s.Login)}, Body: &request.Body,
			HTMLURL: new(fmt.Sprintf("%s/%s/pull/%d#issuecomment-%d", s.URL, Repository, Number, *id)),
		}
		s.Comments = append(s.Comments, created)
		reply(w, http.StatusCreated, created)
		return
	}
	for _, comment := range s.Comments {
		if fmt.Sprint(comment.GetID()) == r.PathValue("id") {
			comment.Body = &request.Body
			reply(w, http.StatusOK, comment)
			return
		}
	}
	Refuse(w, http.StatusNotFound, "Not Found")
}
