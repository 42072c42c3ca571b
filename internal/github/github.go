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
	"os"
	"path/filepath"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/review"
)

// A PullRequest is one pull request, as it was when opened.
type PullRequest struct {
	env         Env
	client      *gh.Client
	owner, repo string
	number      int
	info        *gh.PullRequest
	scratch     *git.Scratch
	dir         string   // the project's root within scratch
	scope       []string // the folder and paths to which the review is narrowed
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
		return nil, fault.Wrap(fault.GitHub, err, "check GITHUB_API_URL")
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
// checked out at root, which in a workflow is a merge commit with no history. If
// root lies below its repository's top, the change covers that folder alone.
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
			return nil, fault.Wrap(fault.GitHub,
				fmt.Errorf("fetching the pull request's commits: %w", err),
				"the token needs contents: read; or fetch them first (with actions/checkout, fetch-depth: 0)",
			)
		}
	}
	folder := folderOf(root)
	p.dir = filepath.Join(p.scratch.Dir, folder)
	if err := os.MkdirAll(p.dir, 0o700); err != nil {
		return nil, err
	}
	if folder != "" || len(paths) > 0 {
		p.scope = append([]string{folder}, slices.Sorted(slices.Values(paths))...)
	}
	return review.Proposed(ctx, review.Proposal{
		Dir: p.dir, Folder: folder, Base: base, MergeBase: mergeBase, Head: head,
		Description: p.info.GetTitle() + "\n\n" + p.info.GetBody(),
	}, paths)
}

// folderOf returns the path to root from the top of its repository, if it is below one.
func folderOf(root string) string {
	top, _ := git.TopLevel(root)
	if folder, err := filepath.Rel(top, root); err == nil && folder != "." && filepath.IsLocal(folder) {
		return filepath.ToSlash(folder)
	}
	return ""
}

// BaseFile returns a file of the project in the base branch, or nil if it has none. Call Change first.
func (p *PullRequest) BaseFile(ctx context.Context, name string) ([]byte, error) {
	base := p.info.GetBase().GetSHA()
	if held, err := git.Holds(ctx, p.dir, base, name); !held {
		return nil, err
	}
	return git.Blob(ctx, p.dir, base+":./"+name)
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

// denied reports a lack of permission, for which GitHub also answers "not found".
func denied(err error) bool {
	return status(err) == http.StatusForbidden || status(err) == http.StatusNotFound
}

// explain says what failed, and what usually mends it.
func explain(doing string, err error) error {
	hint := "try again later; if GitHub is unreachable, check GITHUB_API_URL and the proxy"
	switch {
	case status(err) == http.StatusUnauthorized:
		hint = "GitHub refused the token in GITHUB_TOKEN; try GITHUB_TOKEN=$(gh auth token)"
	case denied(err):
		hint = "check the number, and that GITHUB_TOKEN has contents: read and, to post, pull-requests: write"
	}
	return fault.Wrap(fault.GitHub, fmt.Errorf("%s: %w", doing, err), hint)
}
