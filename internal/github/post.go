package github

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/geminiconsult/gemini-consult/internal/review"
)

const (
	summaryMarker = review.Marker + ":summary -->"
	summaryBytes  = 64000 // a comment holds 65,536 characters
	pageSize      = 100
)

// A poster posts one report.
type poster struct {
	*PullRequest
	report *review.Report
	login  string
	posted []review.Posted // parallel to the findings
}

// Post adds one review with the findings that have no comment yet, and writes or
// updates one summary. It returns what it did, in a sentence.
//
// If that fails in a workflow, the report goes to the job summary and, as
// annotations, to log. A token that may not write is then no error: it is what
// every fork gets.
func (p *PullRequest) Post(ctx context.Context, report *review.Report, log io.Writer) (string, error) {
	done, err := (&poster{PullRequest: p, report: report, posted: make([]review.Posted, len(report.Findings))}).post(ctx)
	if err == nil || ctx.Err() != nil {
		return done, err
	}
	readOnly := denied(err)
	err = explain("posting the review", err)
	if !p.env.InActions {
		return "", err
	}
	if failed := errors.Join(annotate(log, report), p.env.Summarize(report.Markdown(nil, jobSummaryBytes))); failed != nil || !readOnly {
		return "", errors.Join(err, failed)
	}
	return "The token may not write to the pull request, so the review is in the job summary and annotations.", nil
}

func (p *poster) post(ctx context.Context) (string, error) {
	switch user, _, err := p.client.Users.Get(ctx, ""); {
	case err == nil:
		p.login = user.GetLogin()
	case denied(err): // an app's token
		p.login = p.env.Login
	default:
		return "", err
	}
	if err := p.comment(ctx); err != nil {
		return "", err
	}
	summary, err := p.summarize(ctx)
	if err != nil {
		return "", err
	}
	fresh := 0
	for _, state := range p.posted {
		if state == review.PostedNow {
			fresh++
		}
	}
	done := fmt.Sprintf("Posted the summary to %s (new inline comments: %d).", summary.GetHTMLURL(), fresh)
	if author := summary.GetUser().GetLogin(); author != p.login {
		done += fmt.Sprintf(" Set GEMINI_REVIEW_LOGIN=%s, or the next run will not know these comments as its own.", author)
	}
	return done, nil
}

// ours reports a post that we made. Anyone can copy a marker, so the author counts too.
func (p *poster) ours(author *gh.User, body, marker string) bool {
	return strings.EqualFold(author.GetLogin(), p.login) && strings.HasPrefix(body, marker)
}

func (p *poster) summarize(ctx context.Context) (*gh.IssueComment, error) {
	// A review of some paths has its own summary, lest its verdict replace that of the whole.
	marker := summaryMarker
	if p.scope != nil {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q", p.scope))
		marker = fmt.Sprintf("%s:summary %x -->", review.Marker, sum[:8])
	}
	body := gh.IssueCommentRequest{
		Body: fmt.Sprintf("%s\n%s\n<sub>Reviewed at %s.</sub>\n", marker, p.report.Markdown(p.posted, summaryBytes), p.head()),
	}
	options := &gh.IssueListCommentsOptions{ListOptions: gh.ListOptions{PerPage: pageSize}}
	for comment, err := range p.client.Issues.ListCommentsIter(ctx, p.owner, p.repo, p.number, options) {
		if err != nil {
			return nil, err
		}
		if !p.ours(comment.GetUser(), comment.GetBody(), marker) {
			continue
		}
		if comment.GetBody() != body.Body {
			_, _, err = p.client.Issues.UpdateComment(ctx, p.owner, p.repo, comment.GetID(), body)
		}
		if err == nil || status(err) != http.StatusNotFound { // otherwise it was deleted just now
			return comment, err
		}
	}
	comment, _, err := p.client.Issues.CreateComment(ctx, p.owner, p.repo, p.number, body)
	return comment, err
}
