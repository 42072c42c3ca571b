// Package github reads a pull request and posts its review. Read the
// surroundings with [FromEnv], then call [Open], [PullRequest.Change] and
// [PullRequest.Post].
package github

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/review"
)

// hinted is an error that knows its fix.
type hinted struct {
	error
	hint string
}

func (e hinted) Unwrap() error   { return e.error }
func (e hinted) Hint() string    { return e.hint }
func (hinted) ErrorKind() string { return "github" }

// A PullRequest is one pull request, as it was when opened.
type PullRequest struct {
	env         Env
	client      *gh.Client
	owner, repo string
	number      int
	info        *gh.PullRequest
	scratch     *git.Scratch
}

// Open looks up a pull request of the repository that env names, or else of the
// one that the clone at root came from. The caller must Close it.
func Open(ctx context.Context, env Env, root string, number int) (*PullRequest, error) {
	owner, repo, err := env.repository(ctx, root)
	if err != nil {
		return nil, err
	}
	options := []gh.ClientOptionsFunc{
		gh.WithTransport(patient{http.DefaultTransport}), gh.WithTimeout(requestTimeout), gh.WithDisableRateLimitCheck(),
		gh.WithURLs(&env.APIURL, nil), gh.WithUserAgent("gemini-consult"),
	}
	if env.Token != "" {
		options = append(options, gh.WithAuthToken(env.Token))
	}
	client, err := gh.NewClient(options...)
	if err != nil {
		return nil, hinted{err, "check GITHUB_API_URL"}
	}
	p := &PullRequest{env: env, client: client, owner: owner, repo: repo, number: number}
	if p.info, _, err = client.PullRequests.Get(ctx, owner, repo, number); err != nil {
		return nil, explain(fmt.Sprintf("reading %s/%s#%d", owner, repo, number), err)
	}
	return p, nil
}

// Close removes what Change fetched.
func (p *PullRequest) Close() {
	if p.scratch != nil {
		p.scratch.Close()
	}
}

func (p *PullRequest) head() string { return p.info.GetHead().GetSHA() }

// Change returns what the pull request proposes. It does not depend on what is
// checked out at root, which in a workflow is a merge commit with no history.
func (p *PullRequest) Change(ctx context.Context, root string, paths []string) (*review.Change, error) {
	var err error
	if p.scratch, err = git.NewScratch(ctx); err != nil {
		return nil, err
	}
	base, head := p.info.GetBase().GetSHA(), p.head()
	if !isCommitID(base) || !isCommitID(head) {
		return nil, errors.New("GitHub did not name the pull request's commits")
	}
	mergeBase, err := git.MergeBase(ctx, root, base, head)
	if err != nil { // the clone, if there is one, lacks the history
		comparison, _, err := p.client.Repositories.CompareCommits(ctx, p.owner, p.repo, base, head, &gh.ListOptions{PerPage: 1})
		if err != nil {
			return nil, explain("finding where the pull request's branch began", err)
		}
		if mergeBase = comparison.GetMergeBaseCommit().GetSHA(); !isCommitID(mergeBase) {
			return nil, errors.New("GitHub did not say where the pull request's branch began")
		}
	}
	if !p.scratch.Borrow(ctx, root, base, mergeBase, head) {
		if err := p.fetch(ctx, base, mergeBase, head); err != nil {
			return nil, hinted{
				fmt.Errorf("fetching the pull request's commits: %w", err),
				"the token needs contents: read; or fetch them first (with actions/checkout, fetch-depth: 0)",
			}
		}
	}
	return review.Proposed(ctx, review.Proposal{
		Dir: p.scratch.Dir, Base: base, MergeBase: mergeBase, Head: head,
		Description: p.info.GetTitle() + "\n\n" + p.info.GetBody(),
	}, paths)
}

// BaseFile returns a file of the base branch, or nil if it has none. Call Change first.
func (p *PullRequest) BaseFile(ctx context.Context, name string) ([]byte, error) {
	base := p.info.GetBase().GetSHA()
	listed, err := git.Run(ctx, p.scratch.Dir, "ls-tree", base, "--", name)
	if err != nil || len(listed) == 0 {
		return nil, err
	}
	return git.Run(ctx, p.scratch.Dir, "cat-file", "blob", base+":"+name)
}

// fetch gets the commits from the base repository, which also holds a fork's.
func (p *PullRequest) fetch(ctx context.Context, commits ...string) error {
	address := p.info.GetBase().GetRepo().GetCloneURL()
	var authorization string
	if p.env.Token != "" && sameSite(address, p.env.APIURL) {
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+p.env.Token))
	}
	return p.scratch.Fetch(ctx, address, authorization, commits...)
}

// sameSite reports whether an address belongs to the API's own GitHub, and so may be given its token.
func sameSite(address, api string) bool {
	a, errA := url.Parse(address)
	b, errB := url.Parse(api)
	return cmp.Or(errA, errB) == nil && a.Scheme == b.Scheme && (a.Host == b.Host || "api."+a.Host == b.Host)
}

func isCommitID(id string) bool { return len(id) >= 40 && strings.Trim(id, "0123456789abcdef") == "" }

// status is the HTTP status of a refusal. It is 0 for a rate limit, which can
// look like a lack of permission, and for a failure to get any answer.
func status(err error) int {
	if refusal, ok := errors.AsType[*gh.ErrorResponse](err); ok && !rateLimited(refusal.Response) {
		return refusal.Response.StatusCode
	}
	return 0
}

// explain says what failed, and what usually mends it.
func explain(doing string, err error) error {
	hint := "try again later; if GitHub is unreachable, check GITHUB_API_URL and the proxy"
	switch status(err) {
	case http.StatusUnauthorized:
		hint = "GitHub refused the token in GITHUB_TOKEN; try GITHUB_TOKEN=$(gh auth token)"
	case http.StatusForbidden, http.StatusNotFound:
		hint = "check the number, and that GITHUB_TOKEN has contents: read and, to post, pull-requests: write"
	}
	return hinted{fmt.Errorf("%s: %w", doing, err), hint}
}
