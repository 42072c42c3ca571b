package forge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	reviewMarker = report.Marker + ":review -->"
	// outcomeEnd follows the line that is put on top of a comment once its finding no longer counts.
	outcomeEnd = "\n\n" + report.Marker + ":outcome -->\n"

	// summaryBytes stays below the 65,536 characters that a comment holds.
	summaryBytes = 64_000
	// maxInline applies even to critical findings, because a forge limits how fast comments are added.
	maxInline = 100
)

var errSuperseded = errors.New("a newer commit has been pushed")

// Publish writes the summary, so that it comes first on the page, and adds the inline comments. It then writes the
// summary again with links to them. No forge offers a lock, so each write starts from a fresh reading of the posts.
func (p *pullRequest) Publish(ctx context.Context, result *report.Report) (string, error) {
	added, err := p.publish(ctx, result)
	done := fmt.Sprintf("Posted the summary to %s (new inline comments: %d).", p.written.URL, added)
	if errors.Is(err, errSuperseded) {
		done, err = "A newer commit has been pushed, so the summary is left to that commit's review.", nil
	} else if author := p.written.User.Login; !strings.EqualFold(author, p.login) {
		done += " Set GEMINI_REVIEW_LOGIN=" + author + ", or the next run will not know these comments as its own."
	}
	if err == nil {
		err = p.deleteDuplicates(ctx)
	}
	if err != nil {
		return "", p.explain("posting the review", err)
	}
	return done, nil
}

func (p *pullRequest) publish(ctx context.Context, result *report.Report) (added int, err error) {
	state, whole := packState(result.State, summaryStateBytes)
	if !whole {
		result.Notes.Add(
			"The summary has no space to remember all of this review, so the next run reviews everything again.")
	}
	if err := p.writeSummary(ctx, result, state); err != nil {
		return 0, err
	}
	before := len(p.threads)
	if err := p.postInline(ctx, result); err != nil {
		return 0, err
	}
	if err := p.writeSummary(ctx, result, state); err != nil {
		return 0, err
	}
	return len(p.threads) - before, p.markOutcomes(ctx, result.State)
}

// writeSummary edits our oldest summary, or posts one if there is none. If the reviewed commit is no longer the head, a
// summary that another run wrote is never replaced, because it may be the review of the newer commit.
func (p *pullRequest) writeSummary(ctx context.Context, result *report.Report, state string) error {
	if err := p.readPosts(ctx); err != nil {
		return err
	}
	var now pullInfo
	if err := p.get(ctx, p.pull(""), &now); err != nil {
		return err
	}
	byAnother := func(c comment) bool { return c.Body != p.written.Body }
	if now.Head.SHA != p.info.Head.SHA && slices.ContainsFunc(p.summaries, byAnother) {
		return errSuperseded
	}
	if len(p.summaries) > 0 {
		p.written = p.summaries[0]
	}
	cost := "<sub>" + result.Cost() + "</sub>"
	// A run that made no call keeps the cost of the review that it repeats. The cost is read only from the last line,
	// because quoted code may have a line that looks the same.
	lastLine := p.written.Body[strings.LastIndexByte(p.written.Body, '\n')+1:]
	if result.Usage.APICalls == 0 && strings.HasPrefix(lastLine, "<sub>"+result.Model) {
		cost = lastLine
	}
	footer := "Reviewed at " + p.info.Head.SHA + "."
	if len(result.Findings) > 0 {
		footer += " To dismiss a finding, someone with write access comments `dismiss ID` or resolves its thread."
	}
	body := p.marker("summary") + "\n" + state + "\n" + result.Markdown(p.links, summaryBytes-len(state)) +
		"\n" + footer + "\n\n" + cost
	if body == p.written.Body {
		return nil
	}
	if p.written.ID != 0 {
		err := p.call(ctx, http.MethodPatch, p.repo("/issues/comments/%d", p.written.ID), commentText{body}, &p.written)
		if status(err) != http.StatusNotFound {
			return err
		}
	}
	return p.call(ctx, http.MethodPost, p.repo("/issues/%d/comments", p.number), commentText{body}, &p.written)
}

// links implements report.Links.
func (p *pullRequest) links(f finding.Finding) (code, thread string) {
	commit := p.info.Head.SHA
	if f.Place == finding.Deleted {
		commit = p.info.MergeBase
	}
	if f.Place != finding.Nowhere && !f.Outdated {
		home := strings.TrimSuffix(p.info.Base.Repo.CloneURL, ".git")
		code = fmt.Sprintf(p.fileURL, home, commit, (&url.URL{Path: f.Path}).EscapedPath())
		if f.Line > 0 {
			code += fmt.Sprint("#L", f.Line)
		}
		if f.EndLine > f.Line {
			code += fmt.Sprint("-L", f.EndLine)
		}
	}
	return code, p.threads[f.ID].URL
}

// postInline posts the inline comments as one review. They are the top findings among those that have no thread yet,
// and that are either new or among the top of all open findings. So a re-run adds no comment, and old threads never
// crowd out a new finding.
func (p *pullRequest) postInline(ctx context.Context, result *report.Report) error {
	top, _ := result.Top(result.Findings)
	chosen, _ := result.Top(text.Filter(result.Findings, func(f finding.Finding) bool {
		isTop := slices.ContainsFunc(top, func(other finding.Finding) bool { return other.ID == f.ID })
		// A state without fingerprints may have lost findings too, so a finding that it lacks may not be new.
		isNew := len(p.earlier.Reviewed) > 0 && p.earlier.Find(f.ID) == nil
		return p.threads[f.ID].ID == 0 && (isTop || isNew)
	}))
	chosen = chosen[:min(len(chosen), maxInline)]
	if refused, err := p.submit(ctx, result.State, chosen); !refused || err != nil {
		return err
	}
	// The forge refuses the whole review if one comment is outside its own diff, so the comments are now posted one by
	// one. A finding whose comment is refused again is shown in full in the summary.
	for one := range slices.Chunk(chosen, 1) {
		if _, err := p.submit(ctx, result.State, one); err != nil {
			return err
		}
	}
	return nil
}

// submit posts a review with a comment for each of the findings that lies in the diff and has none yet.
// It reports whether the forge refused the review in a way that makes another try worthwhile.
func (p *pullRequest) submit(ctx context.Context, state finding.State, findings []finding.Finding) (bool, error) {
	request := struct {
		Commit   string `json:"commit_id"`
		Event    string `json:"event"`
		Body     string `json:"body"`
		Comments []any  `json:"comments"`
	}{Commit: p.info.Head.SHA, Event: "COMMENT", Body: p.reviewBody}
	for _, f := range findings {
		inDiff := (f.Place == finding.InDiff || f.Place == finding.Deleted) && !f.Outdated
		if inDiff && p.threads[f.ID].ID == 0 {
			body := p.threadBody(*state.Find(f.ID), report.Comment(f, p.suggests))
			request.Comments = append(request.Comments, p.lineComment(f, body))
		}
	}
	if len(request.Comments) == 0 {
		return false, nil
	}
	err := p.call(ctx, http.MethodPost, p.pull("/reviews"), request, nil)
	if status(err) == http.StatusUnprocessableEntity || status(err) >= http.StatusInternalServerError {
		return true, p.cleanUp(ctx)
	}
	return false, err
}

// threadBody puts the hidden lines, and the finding's outcome if it has one, above the text of a comment.
func (p *pullRequest) threadBody(r finding.Record, visible string) string {
	state, _ := packState(finding.State{Records: []finding.Record{r}}, threadStateBytes)
	if outcome := report.Outcome(r); outcome != "" {
		visible = outcome + outcomeEnd + visible
	}
	return p.marker("finding "+r.ID) + "\n" + state + "\n" + visible
}

// cleanUp runs after posting a review has failed, because the forge may have stored the review all the same. A pending
// review of ours is deleted, since nobody else can see it and it blocks the next one. The posts are then read again, so
// that comments that did arrive are not posted twice.
func (p *pullRequest) cleanUp(ctx context.Context) error {
	reviews, err := list[postedReview](ctx, p, p.pull("/reviews"))
	if err != nil {
		return err
	}
	for _, left := range reviews {
		if left.State != pending || !p.ours(left.comment, reviewMarker) {
			continue
		}
		if err := p.call(ctx, http.MethodDelete, p.pull("/reviews/%d", left.ID), nil, nil); err != nil {
			return err
		}
	}
	return p.readPosts(ctx)
}

// deleteDuplicates removes what two runs posted at the same time. Both keep the oldest post, so they agree on the
// result, and the run that posted last sees every duplicate.
func (p *pullRequest) deleteDuplicates(ctx context.Context) error {
	for _, path := range p.duplicates {
		if err := p.call(ctx, http.MethodDelete, path, nil, nil); err != nil && status(err) != http.StatusNotFound {
			return err
		}
	}
	return nil
}

// markOutcomes edits the first comment of each of our threads to say what has become of its finding. It does not
// resolve the thread, because that needs more permission than posting or editing does.
func (p *pullRequest) markOutcomes(ctx context.Context, state finding.State) error {
	for id, t := range p.threads {
		r := state.Find(id)
		if dropped := p.earlier.Find(id); r == nil && dropped != nil && live(*dropped) {
			r = &finding.Record{Finding: dropped.Finding, Status: finding.Refuted}
			r.Reason = "It is no longer part of the review."
		}
		_, visible, _ := strings.Cut(t.Body, "\n")
		if strings.HasPrefix(visible, stateMarker) {
			_, visible, _ = strings.Cut(visible, "\n")
		}
		outcome, original, marked := strings.Cut(visible, outcomeEnd)
		if !marked {
			outcome, original = "", visible
		}
		if r == nil || outcome == report.Outcome(*r) {
			continue
		}
		edit := commentText{p.threadBody(*r, original)}
		err := p.call(ctx, http.MethodPatch, p.repo("%s/%d", p.threadComments, t.ID), edit, nil)
		if err != nil && status(err) != http.StatusNotFound {
			return err
		}
	}
	return nil
}
