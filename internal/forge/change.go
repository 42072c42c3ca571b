package forge

import (
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/review"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Proposal is a pull request's change, with what is needed to review it.
type Proposal struct {
	*change.Change
	// Subject names the review in the history.
	Subject string
	// Settings is the project's settings file in the base, if it has one. The pull request's own is not trusted.
	Settings []byte
}

func (p *pullRequest) Change(ctx context.Context, root string, only []string) (proposal Proposal, err error) {
	if err := p.getCommits(ctx, root); err != nil {
		return proposal, err
	}
	var folder string
	if top, found := git.TopLevel(root); found && top != root {
		folder, _ = paths.Within(top, root)
	}
	dir := filepath.Join(p.scratch.Dir, folder)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return proposal, err
	}
	proposal.Subject = fmt.Sprintf("%s%s#%d on %s", review.PullRequestSubject, p.repository, p.number, p.name)
	if folder != "" || len(only) > 0 {
		scope := fmt.Sprintf("%q", append([]string{folder}, slices.Sorted(slices.Values(only))...))
		proposal.Subject += ", only " + scope
		p.scope = " " + text.Hash(scope)
	}
	base := p.info.Base.SHA
	baseFiles := source.Revision{Dir: dir, Rev: base, Only: []string{config.FileName}}
	held, err := baseFiles.Has(ctx, config.FileName)
	if held {
		proposal.Settings, err = git.Blob(ctx, dir, base+":./"+config.FileName)
	}
	if err != nil {
		return proposal, err
	}
	proposal.Change = &change.Change{
		Root: dir, Folder: folder, From: p.info.MergeBase, To: p.info.Head.SHA, Base: base,
		Description: p.info.Title + "\n\n" + p.info.Body,
	}
	return proposal, proposal.LoadProposed(ctx, only)
}

// getCommits finds the merge base, and puts the pull request's commits in a scratch repository. The commits are
// borrowed from the clone at root if they are there, and otherwise fetched. A workflow's clone usually has only a merge
// commit.
func (p *pullRequest) getCommits(ctx context.Context, root string) (err error) {
	base, head := p.info.Base.SHA, p.info.Head.SHA
	unnamed := fault.New(fault.GitHub, p.name+" did not name the pull request's commits",
		"check that its branches still exist, and run this in a clone that has both")
	if !isCommitID(base) || !isCommitID(head) {
		return unnamed
	}
	if local, err := git.MergeBase(ctx, root, base, head); err == nil {
		p.info.MergeBase = local
	} else if p.info.MergeBase == "" {
		var comparison struct {
			MergeBase branch `json:"merge_base_commit"`
		}
		if err := p.get(ctx, p.repo("/compare/%s...%s?per_page=1", base, head), &comparison); err != nil {
			return p.explain("finding where the pull request's branch began", err)
		}
		p.info.MergeBase = comparison.MergeBase.SHA
	}
	if !isCommitID(p.info.MergeBase) {
		return unnamed
	}
	if p.scratch, err = git.NewScratch(ctx); err != nil {
		return err
	}
	commits := []string{base, p.info.MergeBase, head}
	if p.scratch.Borrow(ctx, root, commits...) {
		return nil
	}
	// The base repository has the commits of a pull request from a fork too.
	address := p.info.Base.Repo.CloneURL
	var authorization string
	if p.token != "" && p.holds(address) {
		authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte("x-access-token:"+p.token))
	}
	if err := p.scratch.Fetch(ctx, address, authorization, commits...); err != nil {
		return fault.Wrap(fault.GitHub, fmt.Errorf("fetching the pull request's commits: %w", err),
			"the token needs "+p.permissions+"; or fetch them first (with actions/checkout, fetch-depth: 0)")
	}
	return nil
}

func (p *pullRequest) Close() {
	if p.scratch != nil {
		p.scratch.Close()
	}
}

func isCommitID(id string) bool { return len(id) >= 40 && strings.Trim(id, "0123456789abcdef") == "" }
