// Package forge reads a pull request on GitHub or Gitea, remembers its reviews in
// comments, and posts their findings. Start with [FromEnv] and [Site.Open].
package forge

import (
	"context"
	"fmt"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
)

// A Forge is one pull request on its server. Call the methods in this order.
type Forge interface {
	// Change returns what the pull request proposes, whatever is checked out at root.
	// If root lies below its repository's top, the change covers that folder alone.
	Change(ctx context.Context, root string, paths []string) (Proposal, error)
	// Previous returns what earlier reviews left, and what people have since said.
	Previous(ctx context.Context) (Memory, error)
	// Publish posts a review, and returns a sentence that says what it did.
	Publish(ctx context.Context, result *report.Report) (string, error)
	// Close removes what Change fetched.
	Close()
}

// Open looks up a pull request of the site's repository, or else of the
// repository that the clone at root came from. The caller must Close it.
func (s Site) Open(ctx context.Context, root string, number int) (Forge, error) {
	var err error
	if s.repository, err = s.findRepository(ctx, root); err != nil {
		return nil, err
	}
	p := &pullRequest{Site: s, number: number, writers: map[string]bool{}, resolvers: map[int64]string{}}
	if err := p.get(ctx, p.pull(""), &p.info); err != nil {
		return nil, p.explain(fmt.Sprintf("reading %s#%d", p.repository, number), err)
	}
	return p, nil
}

// A pullRequest implements Forge. Gitea's API follows GitHub's, so the same code
// serves both, and the site's dialect holds the differences.
type pullRequest struct {
	Site
	number int
	info   pullInfo // as it was when opened

	scratch *git.Scratch
	scope   string // a digest of the folder and paths to which the review is narrowed, or ""

	conversation []comment
	summaries    []comment         // our summaries for this scope, oldest first
	threads      map[string]thread // our threads, by their finding's id
	duplicates   []string          // the API paths of the summaries and threads that we posted twice
	resolvers    map[int64]string  // who resolved each thread, by the id of its first comment
	writers      map[string]bool   // whether a login has write access, once that is known
	earlier      finding.State     // what Previous returned
	written      comment           // the summary as this run last wrote it
}

// A dialect does what GitHub and Gitea do differently.
type dialect interface {
	// readThreads returns the comments on lines, oldest first.
	readThreads(ctx context.Context, p *pullRequest) ([]thread, error)
	// readResolvers fills in p.resolvers, unless readThreads has done so.
	readResolvers(ctx context.Context, p *pullRequest) error
	// inferWrite reports whether someone has write access, for a token that may not ask that directly.
	inferWrite(ctx context.Context, p *pullRequest, login string) (bool, error)
	// lineComment returns the JSON value that puts body on a finding's lines.
	lineComment(f finding.Finding, body string) any
}

type pullInfo struct {
	comment
	Number     int
	Title      string
	MergeBase  string `json:"merge_base"` // only on Gitea
	Base, Head branch
}

type branch struct {
	SHA  string
	Repo struct {
		FullName string `json:"full_name"`
		CloneURL string `json:"clone_url"`
	}
}

type user struct{ Login string }

// A comment is a post in the conversation or in a thread.
type comment struct {
	ID          int64
	User        user
	Association string `json:"author_association"` // only on GitHub
	Body        string
	URL         string    `json:"html_url"`
	Created     time.Time `json:"created_at"`
}

// A postedReview is a set of comments on lines that were posted together.
type postedReview struct {
	comment
	State string
}

// pending is the state of a review that has not been submitted, and that only its author sees.
const pending = "PENDING"

// A thread is a comment on some lines, and the replies to it.
type thread struct {
	comment
	replies []comment
}
