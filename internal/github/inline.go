package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
	gh "github.com/google/go-github/v93/github"

	"github.com/geminiconsult/gemini-consult/internal/review"
)

const (
	reviewMarker  = review.Marker + ":review -->"
	findingMarker = review.Marker + ":finding "
	maxInline     = 30 // the worst; the summary has the others
)

// comment posts the findings that lie in the diff as one review. Those that
// GitHub will not take stay NotPosted, which puts them in the summary.
func (p *poster) comment(ctx context.Context) error {
	if err := p.recognize(ctx, review.PostedEarlier); err != nil {
		return err
	}
	err := p.submit(ctx, func(review.Finding) bool { return true })
	if !mendable(err) {
		return err
	}
	// One comment off GitHub's diff fails them all, and a failure may still leave
	// the review behind. See what is there before the second and last try.
	if err := p.recognize(ctx, review.PostedNow); err != nil {
		return err
	}
	if err := p.discardPending(ctx); err != nil {
		return err
	}
	accepts, err := p.diff(ctx)
	if err != nil {
		return err
	}
	if err := p.submit(ctx, accepts); !mendable(err) {
		return err
	}
	return p.recognize(ctx, review.PostedNow)
}

func mendable(err error) bool {
	return status(err) == http.StatusUnprocessableEntity || status(err) >= http.StatusInternalServerError
}

// recognize gives a state to each finding whose lines bear a comment of ours.
func (p *poster) recognize(ctx context.Context, state review.Posted) error {
	seen := map[string]bool{}
	options := &gh.PullRequestListCommentsOptions{ListOptions: gh.ListOptions{PerPage: pageSize}}
	for comment, err := range p.client.PullRequests.ListCommentsIter(ctx, p.owner, p.repo, p.number, options) {
		if err != nil {
			return err
		}
		if p.ours(comment.GetUser(), comment.GetBody(), findingMarker) {
			marks, _, _ := strings.Cut(comment.GetBody()[len(findingMarker):], "-->")
			for mark := range strings.FieldsSeq(marks) {
				seen[mark] = true
			}
		}
	}
	for i, f := range p.report.Findings {
		if p.posted[i] == review.NotPosted && slices.ContainsFunc(f.Marks(), func(mark string) bool { return seen[mark] }) {
			p.posted[i] = state
		}
	}
	return nil
}

func (p *poster) submit(ctx context.Context, accepts func(review.Finding) bool) error {
	request := &gh.PullRequestReviewRequest{
		CommitID: new(p.head()), Event: new("COMMENT"),
		Body: new(reviewMarker + "\nGemini's comments on this commit. The summary is in the conversation."),
	}
	var sent []int
	for i, f := range p.report.Findings {
		inDiff := f.Place == review.InDiff || f.Place == review.Deleted
		if inDiff && p.posted[i] == review.NotPosted && len(sent) < maxInline && accepts(f) {
			sent = append(sent, i)
			request.Comments = append(request.Comments, draft(f))
		}
	}
	if len(sent) == 0 {
		return nil
	}
	if _, _, err := p.client.PullRequests.CreateReview(ctx, p.owner, p.repo, p.number, request); err != nil {
		return err
	}
	for _, i := range sent {
		p.posted[i] = review.PostedNow
	}
	return nil
}

func draft(f review.Finding) *gh.DraftReviewComment {
	side := "RIGHT"
	if f.Place == review.Deleted {
		side = "LEFT"
	}
	comment := &gh.DraftReviewComment{
		Path: &f.Path, Line: &f.EndLine, Side: &side,
		Body: new(fmt.Sprintf("%s%s -->\n%s", findingMarker, strings.Join(f.Marks(), " "), f.Comment())),
	}
	if f.Line < f.EndLine {
		comment.StartLine, comment.StartSide = &f.Line, &side
	}
	return comment
}

// discardPending deletes a review that a failure left unsubmitted: nobody else
// can see it, and it blocks the next.
func (p *poster) discardPending(ctx context.Context) error {
	for left, err := range p.client.PullRequests.ListReviewsIter(ctx, p.owner, p.repo, p.number, &gh.ListOptions{PerPage: pageSize}) {
		if err != nil {
			return err
		}
		if left.GetState() == "PENDING" && p.ours(left.GetUser(), left.GetBody(), reviewMarker) {
			_, _, err := p.client.PullRequests.DeletePendingReview(ctx, p.owner, p.repo, p.number, left.GetID())
			return err
		}
	}
	return nil
}

// diff returns a test of whether a finding lies within one hunk of GitHub's own
// diff, which leaves out large files and may pair lines differently from ours.
func (p *poster) diff(ctx context.Context) (func(review.Finding) bool, error) {
	hunks := map[string][]*gitdiff.TextFragment{}
	for file, err := range p.client.PullRequests.ListFilesIter(ctx, p.owner, p.repo, p.number, &gh.ListOptions{PerPage: pageSize}) {
		if err != nil {
			return nil, err
		}
		if parsed, _, err := gitdiff.Parse(strings.NewReader("--- f\n+++ f\n" + file.GetPatch() + "\n")); err == nil && len(parsed) == 1 {
			hunks[file.GetFilename()] = parsed[0].TextFragments
		}
	}
	return func(f review.Finding) bool {
		return slices.ContainsFunc(hunks[f.Path], func(h *gitdiff.TextFragment) bool {
			start, lines := h.NewPosition, h.NewLines
			if f.Place == review.Deleted {
				start, lines = h.OldPosition, h.OldLines
			}
			return start <= int64(f.Line) && int64(f.EndLine) < start+lines
		})
	}, nil
}
