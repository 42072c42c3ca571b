package review

import (
	"cmp"
	"context"
	_ "embed" // the prompt
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/block"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

//go:embed prompts/verify.md
var verifyInstructions string

const (
	candidatesBytes  = 160 << 10
	candidateContext = 10 // lines of code on each side of a candidate
	codeBytes        = 6 << 10
	changeBytes      = 24 << 10 // of the diff, for candidates that lie outside it
	reasonBytes      = 400
	quoteBytes       = 1000
	bodyBytes        = 8000
)

// A verdict is the model's judgement of one candidate.
type verdict struct {
	ID      looseString `json:"id"`
	Verdict string      `json:"verdict"`
	Reason  string      `json:"reason"`
}

// verify has one fresh call try to refute the findings that are new, or whose
// code may have changed. Whatever it does not refute stands.
func (j *job) verify(ctx context.Context, findFailure error) {
	candidates := slices.DeleteFunc(slices.Clone(j.records), func(r *finding.Record) bool {
		return r.Status != finding.Open || !r.Pending || r.Place == finding.Nowhere
	})
	if !j.Verify {
		for _, r := range candidates {
			if r.Outdated && !j.failed[r.Path] {
				r.Status = finding.Fixed // its code is gone, and the model did not find it again
			}
		}
		return
	}
	// After a failure in every part, another call would fail too.
	if len(candidates) == 0 || findFailure != nil && len(j.failed) == len(j.fresh) {
		return
	}
	slices.SortStableFunc(candidates, func(a, b *finding.Record) int { return compareFindings(a.Finding, b.Finding) })
	question, asked := j.verifyText(ctx, candidates)
	if left := len(candidates) - len(asked); left > 0 {
		j.note("One request could not hold all the findings, so %s had no second check.", text.Plural(left, "finding"))
	}

	show := partProgress(j.Progress, "Checking "+text.Plural(len(asked), "finding"), 1)
	progress := func(detail string) { show(0, detail) }
	progress("")
	reader := j.window.NewReader(progress)
	answer, err := j.asker.Ask(ctx, consult.Question{
		Policy: j.Policy, Source: historyMode, Instructions: verifyInstructions, Text: question, Model: cmp.Or(j.verifier, j.Models[0]), Thinking: j.Thinking,
		Tools: j.tools(reader), Progress: progress,
	})
	addCall(j.report, answer, reader)
	if err != nil {
		j.note("The findings stand, since the call that checks them failed: %s", text.OneLine(j.placer.clean(err.Error())))
		return
	}
	verdicts, unanswered := readVerdicts(answer.Text), 0
	for _, r := range candidates {
		r.Pending = false
	}
	for _, r := range asked {
		v := verdicts[r.ID]
		if !judge(r, v.Verdict, text.Clip(text.OneLine(j.placer.clean(v.Reason)), reasonBytes)) {
			unanswered++
		}
	}
	if unanswered > 0 {
		j.note("The second check gave no verdict on %s. Without one, a finding stands.", text.Plural(unanswered, "finding"))
	}
}

func (j *job) note(format string, args ...any) {
	j.report.Notes = append(j.report.Notes, fmt.Sprintf(format, args...))
}

// judge applies a verdict, and reports whether it was one. A finding that was
// confirmed once is not undone by a second opinion, only by a fix or a maintainer.
func judge(r *finding.Record, verdict, reason string) bool {
	status := finding.Status(strings.ToLower(strings.TrimSpace(verdict)))
	switch {
	case status == "confirmed":
		r.Confirmed = true
		return true
	case status != finding.Fixed && status != finding.Refuted && status != finding.Older:
		return false
	case status == finding.Fixed && !r.Carried:
		status = finding.Refuted
	case status == finding.Refuted && r.Outdated:
		status = finding.Fixed
	case status != finding.Fixed && r.Confirmed && !slices.ContainsFunc(r.Replies, func(reply finding.Reply) bool { return reply.Maintainer }):
		return true
	}
	r.Status, r.Reason = status, reason
	return true
}

// readVerdicts returns by id those verdicts that can be read.
func readVerdicts(answer string) map[string]verdict {
	var closing struct{ Verdicts []json.RawMessage }
	_, object, _ := block.Cut(answer, "verdicts")
	_ = json.Unmarshal(object, &closing) // without verdicts, the findings stand
	verdicts := map[string]verdict{}
	for _, raw := range closing.Verdicts {
		var v verdict
		if json.Unmarshal(raw, &v) == nil {
			verdicts[strings.TrimSpace(string(v.ID))] = v
		}
	}
	return verdicts
}

// verifyText lists as many of the candidates as one request holds.
func (j *job) verifyText(ctx context.Context, candidates []*finding.Record) (question string, asked []*finding.Record) {
	var b strings.Builder
	if slices.ContainsFunc(candidates, func(r *finding.Record) bool { return r.Place == finding.Outside || r.Carried }) {
		b.WriteString(j.latestChanges())
	}
	var dismissed strings.Builder
	for _, r := range j.records {
		if r.Status == finding.Dismissed && r.Rule == finding.RuleModel && hasPath(j.fresh, r.Path) {
			fmt.Fprintf(&dismissed, "- %s: %s\n", j.placer.clean(r.Where()), j.placer.clean(r.Title))
		}
	}
	if dismissed.Len() > 0 {
		fmt.Fprintf(&b, "# Dismissed by a maintainer\n\n%s\n", withoutTags(text.Clip(dismissed.String(), listBytes)))
	}
	b.WriteString("# The candidates\n")
	for _, r := range candidates {
		if b.Len() > candidatesBytes {
			break
		}
		fmt.Fprintf(&b, "\n<candidate id=%q>\n%s</candidate>\n", r.ID, withoutTags(j.candidate(ctx, r)))
		asked = append(asked, r)
	}
	return b.String(), asked
}

// latestChanges shows what a candidate's own lines do not: the cause of a problem
// outside the diff, or a fix that was made somewhere else.
func (j *job) latestChanges() string {
	var b strings.Builder
	for _, f := range j.fresh {
		b.WriteString("\n## " + j.placer.clean(f.heading()) + "\n" + strings.Join(text.Each(f.Around(1), numbered), ""))
		if b.Len() > changeBytes {
			break
		}
	}
	if b.Len() == 0 {
		return ""
	}
	return "# The latest changes\n" + withoutTags(text.Clip(b.String(), changeBytes)) + "\n"
}

func (j *job) candidate(ctx context.Context, r *finding.Record) string {
	var b strings.Builder
	clean := j.placer.clean
	fmt.Fprintf(&b, "%s%s: %s: %s\n%s", clean(r.Where()), r.Remark(), r.Severity, clean(r.Title),
		text.Indent("> ", text.Clip(clean(r.Body), bodyBytes/2)))
	if r.Carried {
		b.WriteString("It was raised on an earlier version of the change.\n")
	}
	b.WriteString("It quotes:\n" + text.Indent("> ", text.Clip(clean(r.Quote), quoteBytes)) + j.replies(r))
	f := j.placer.file(ctx, claim{Path: r.Path})
	if !j.Policy.Explore.Value && !hasPath(j.files, f.Path) {
		return b.String()
	}
	s := change.Side(r.Place == finding.Deleted)
	for _, h := range f.Hunks {
		isNear := func(l change.Line) bool {
			return l.Number(s) > 0 && l.Number(s) >= r.Line-candidateContext && l.Number(s) <= r.EndLine+candidateContext
		}
		first, last := slices.IndexFunc(h, isNear), len(h)-1
		if first < 0 {
			continue
		}
		for !isNear(h[last]) {
			last--
		}
		b.WriteString("The code now:\n" + text.Clip(numbered(h[first:last+1]), codeBytes) + "\n")
	}
	return b.String()
}

// withoutTags keeps a pull request's text from opening or closing a candidate.
func withoutTags(content string) string {
	return strings.NewReplacer("<candidate", "< candidate", "</candidate", "< /candidate").Replace(content)
}
