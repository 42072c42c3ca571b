package forge

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
)

const (
	reviewMarker = report.Marker + ":review -->"
	// outcomeEnd follows the line that is put on top of a comment once its finding no longer counts.
	outcomeEnd   = "\n\n" + report.Marker + ":outcome -->\n"
	summaryBytes = 64_000 // a comment holds 65,536 characters
	maxInline    = 30     // the worst; the summary has the others
	dismissHint  = "With write access, dismiss a finding by resolving its thread, or by commenting `dismiss ID`."
)

// Publish adds one review with the findings that have no comment yet, marks the
// comments of those that no longer count, and writes or updates one summary. It
// returns what it did, in a sentence. Call Previous first.
func (p *PullRequest) Publish(ctx context.Context, result *report.Report) (string, error) {
	done, err := p.publish(ctx, result)
	if err != nil {
		return "", p.explain("posting the review", err)
	}
	return done, nil
}

func (p *PullRequest) publish(ctx context.Context, result *report.Report) (string, error) {
	// Another run may have posted while the model was at work.
	if err := p.readPosts(ctx); err != nil {
		return "", err
	}
	before := len(p.threads)
	if err := p.comment(ctx, result.Findings); err != nil {
		return "", err
	}
	if err := p.writeSummary(ctx, result); err != nil {
		return "", err
	}
	if err := p.markOutcomes(ctx, result.State.Records); err != nil {
		return "", err
	}
	done := fmt.Sprintf("Posted the summary to %s (new inline comments: %d).", p.summary.URL, len(p.threads)-before)
	if author := p.summary.User.Login; !strings.EqualFold(author, p.login) {
		done += fmt.Sprintf(" Set GEMINI_REVIEW_LOGIN=%s, or the next run will not know these comments as its own.", author)
	}
	return done, nil
}

// comment posts the findings that lie in the diff as one review. Those that the
// forge will not take get no thread, which puts them in the summary.
func (p *PullRequest) comment(ctx context.Context, findings []finding.Finding) error {
	err := p.submit(ctx, findings, func(finding.Finding) bool { return true })
	if !worthRetrying(err) {
		return err
	}
	// One comment off the forge's diff fails them all, and a failure may still leave
	// the review behind. See what is there before the second and last try.
	if err := p.cleanUp(ctx); err != nil {
		return err
	}
	accepts, err := p.forge.Accepts(ctx)
	if err != nil {
		return err
	}
	if err := p.submit(ctx, findings, accepts); !worthRetrying(err) {
		return err
	}
	return p.cleanUp(ctx)
}

func worthRetrying(err error) bool {
	return status(err) == http.StatusUnprocessableEntity || status(err) >= http.StatusInternalServerError
}

func (p *PullRequest) submit(ctx context.Context, findings []finding.Finding, accepts func(finding.Finding) bool) error {
	var drafts []Draft
	for _, f := range findings {
		_, commented := p.threads[f.ID]
		inDiff := (f.Place == finding.InDiff || f.Place == finding.Deleted) && !f.Outdated
		if inDiff && !commented && len(drafts) < maxInline && accepts(f) {
			drafts = append(drafts, Draft{f, findingMarker + f.ID + " -->\n" + report.Comment(f)})
		}
	}
	if len(drafts) == 0 {
		return nil
	}
	const body = reviewMarker + "\nComments on this commit. The summary is in the conversation."
	if err := p.forge.Submit(ctx, p.info.Head.SHA, body, drafts); err != nil {
		return err
	}
	for _, draft := range drafts {
		p.threads[draft.Finding.ID] = Thread{Comment: Comment{Body: draft.Body}}
	}
	return nil
}

// cleanUp deletes a review that a failure left unsubmitted, since nobody else
// can see it and it blocks the next. It then reads which threads there are.
func (p *PullRequest) cleanUp(ctx context.Context) error {
	reviews, err := List[Review](ctx, p.API, p.Pull("/reviews"))
	if err != nil {
		return err
	}
	for _, left := range reviews {
		if !left.Pending() || !p.ours(left.Comment, reviewMarker) {
			continue
		}
		if err := p.Call(ctx, http.MethodDelete, p.Pull("/reviews/%d", left.ID), nil, nil); err != nil {
			return err
		}
	}
	return p.readThreads(ctx)
}

// markOutcomes says at the top of each of our comments what has become of its
// finding. Editing needs no more permission than posting, as resolving would.
func (p *PullRequest) markOutcomes(ctx context.Context, records []finding.Record) error {
	for _, r := range records {
		thread, ok := p.threads[r.ID]
		if !ok {
			continue
		}
		marker, comment, _ := strings.Cut(thread.Body, "\n")
		if _, original, marked := strings.Cut(comment, outcomeEnd); marked {
			comment = original
		}
		if outcome := report.Outcome(r); outcome != "" {
			comment = outcome + outcomeEnd + comment
		}
		if body := marker + "\n" + comment; body != thread.Body {
			if err := p.forge.EditFirst(ctx, thread.ID, body); err != nil && status(err) != http.StatusNotFound {
				return err
			}
		}
	}
	return nil
}

func (p *PullRequest) writeSummary(ctx context.Context, result *report.Report) error {
	commented := map[string]bool{}
	for id := range p.threads {
		commented[id] = true
	}
	footer := "Reviewed at " + p.info.Head.SHA + "."
	if len(result.Findings) > 0 {
		footer += " " + dismissHint
	}
	state, whole := packState(result.State)
	if !whole {
		footer += " There are too many findings to remember, so the next run reviews everything again."
	}
	body := fmt.Sprintf("%s\n%s\n%s\n<sub>%s</sub>", p.summaryMarker(), state, result.Markdown(commented, summaryBytes-len(state)), footer)
	if body == p.summary.Body {
		return nil
	}
	if p.summary.ID != 0 {
		if err := p.Edit(ctx, p.Repo("/issues/comments/%d", p.summary.ID), body); status(err) != http.StatusNotFound {
			return err
		}
	}
	return p.Call(ctx, http.MethodPost, p.Repo("/issues/%d/comments", p.Number), commentText{body}, &p.summary)
}
