// Package forge reads a pull request, remembers its reviews in a comment, and
// posts their findings. Get a [PullRequest] from package github or gitea, then
// call its Change, Previous and Publish in that order.
package forge

import (
	"context"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
)

// A Forge does for one pull request what GitHub and Gitea each do in their own way.
type Forge interface {
	// MergeBase returns the commit at which the pull request's branch began.
	MergeBase(ctx context.Context, pull Pull) (string, error)
	// Threads returns the comments on lines.
	Threads(ctx context.Context) ([]Thread, error)
	// Resolvers returns who resolved each resolved thread, by its first comment's id. Call Threads first.
	Resolvers(ctx context.Context) (map[int64]string, error)
	// InferWrite works out whether someone has write access, for a token that may not ask that outright.
	InferWrite(ctx context.Context, login, association string) (bool, error)
	// Submit posts one review with a comment on the lines of each draft.
	Submit(ctx context.Context, commit, body string, drafts []Draft) error
	// Accepts returns a test of whether the forge takes a comment on a finding's lines.
	Accepts(ctx context.Context) (func(finding.Finding) bool, error)
	// EditFirst replaces the text of a thread's first comment.
	EditFirst(ctx context.Context, id int64, body string) error
}

// Pull is a pull request as both forges describe it.
type Pull struct {
	Title       string `json:"title"`
	Body        string `json:"body"`
	User        User   `json:"user"`
	Association string `json:"author_association"` // GitHub's
	MergeBase   string `json:"merge_base"`         // Gitea's
	Base        Branch `json:"base"`
	Head        Branch `json:"head"`
}

// A Branch is one end of a pull request.
type Branch struct {
	SHA  string `json:"sha"`
	Repo struct {
		CloneURL string `json:"clone_url"`
	} `json:"repo"`
}

// A User is an account.
type User struct {
	Login string `json:"login"`
}

// A Comment is one in the conversation or in a thread.
type Comment struct {
	ID          int64  `json:"id"`
	User        User   `json:"user"`
	Association string `json:"author_association"` // GitHub's
	Body        string `json:"body"`
	URL         string `json:"html_url"`
}

// A Review is a set of comments on lines that were posted together.
type Review struct {
	Comment
	State    string `json:"state"`
	Comments int    `json:"comments_count"` // Gitea's
}

// Pending reports a review that has not been submitted, and that only its author sees.
func (r Review) Pending() bool { return r.State == "PENDING" }

// A Thread is a comment on some lines, and the replies to it.
type Thread struct {
	Comment
	Replies []Comment
}

// A Draft is a finding with the text of its comment.
type Draft struct {
	Finding finding.Finding
	Body    string
}
