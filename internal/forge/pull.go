package forge

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/review"
)

// A PullRequest is one pull request, as it was when opened.
type PullRequest struct {
	*API
	forge   Forge
	info    Pull
	scratch *git.Scratch
	dir     string   // the project's root within scratch
	scope   []string // the folder and paths to which the review is narrowed

	login        string
	conversation []Comment
	summary      Comment           // ours; its id is 0 if there is none
	threads      map[string]Thread // ours, by their finding's id
	writers      map[string]bool
}

// Open looks up a pull request. The caller must Close it.
func Open(ctx context.Context, api *API, forge Forge) (*PullRequest, error) {
	p := &PullRequest{API: api, forge: forge, writers: map[string]bool{}}
	if err := api.Call(ctx, http.MethodGet, api.Pull(""), nil, &p.info); err != nil {
		return nil, p.explain(fmt.Sprintf("reading %s#%d", api.Repository, api.Number), err)
	}
	return p, nil
}

// Close removes what Change fetched.
func (p *PullRequest) Close() {
	if p.scratch != nil {
		p.scratch.Close()
	}
}

// Subject names the review in the history. Call Change first.
func (p *PullRequest) Subject() string {
	subject := fmt.Sprintf("%s%s#%d on %s", review.PullRequestSubject, p.Repository, p.Number, p.Name)
	if p.scope != nil {
		subject += fmt.Sprintf(", only %q", p.scope)
	}
	return subject
}

// Change returns what the pull request proposes. It does not depend on what is
// checked out at root, which in a workflow is a merge commit with no history. If
// root lies below its repository's top, the change covers that folder alone.
func (p *PullRequest) Change(ctx context.Context, root string, paths []string) (*change.Change, error) {
	var err error
	if p.scratch, err = git.NewScratch(ctx); err != nil {
		return nil, err
	}
	base, head := p.info.Base.SHA, p.info.Head.SHA
	if !isCommitID(base) || !isCommitID(head) {
		return nil, fault.New(fault.GitHub, p.Name+" did not name the pull request's commits", "check that its branches still exist")
	}
	mergeBase, err := git.MergeBase(ctx, root, base, head)
	if err != nil { // the clone, if there is one, lacks the history
		if mergeBase, err = p.forge.MergeBase(ctx, p.info); err != nil {
			return nil, p.explain("finding where the pull request's branch began", err)
		}
		if !isCommitID(mergeBase) {
			return nil, fault.New(fault.GitHub, p.Name+" did not say where the pull request's branch began", "run this in a clone that has both branches")
		}
	}
	if !p.scratch.Borrow(ctx, root, base, mergeBase, head) {
		if err := p.fetch(ctx, base, mergeBase, head); err != nil {
			return nil, fault.Wrap(fault.GitHub,
				fmt.Errorf("fetching the pull request's commits: %w", err),
				"the token needs "+p.Permissions+"; or fetch them first (with actions/checkout, fetch-depth: 0)",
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
	return change.Proposed(ctx, change.Proposal{
		Dir: p.dir, Folder: folder, Base: base, MergeBase: mergeBase, Head: head,
		Description: p.info.Title + "\n\n" + p.info.Body,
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
	base := p.info.Base.SHA
	if held, err := git.Holds(ctx, p.dir, base, name); !held {
		return nil, err
	}
	return git.Blob(ctx, p.dir, base+":./"+name)
}

// fetch gets the commits from the base repository, which also holds a fork's.
func (p *PullRequest) fetch(ctx context.Context, commits ...string) error {
	address := p.info.Base.Repo.CloneURL
	var authorization string
	if p.Token != "" && p.holds(address) {
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+p.Token))
	}
	return p.scratch.Fetch(ctx, address, authorization, commits...)
}

func isCommitID(id string) bool { return len(id) >= 40 && strings.Trim(id, "0123456789abcdef") == "" }
