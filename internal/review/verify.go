package review

import (
	"cmp"
	"context"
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

// The size limits for the pieces of the second call's request.
const (
	candidatesBytes  = 160 << 10
	candidateContext = 12 // lines of code on each side of a candidate
	codeBytes        = 6 << 10
	restBytes        = 16 << 10 // for the changed lines that no candidate shows
	rulesBytes       = 6 << 10
	purposeBytes     = 2 << 10
	bodyBytes        = 4000
	quoteBytes       = 1000
	reasonBytes      = 400
)

// verify makes the second call, which checks, merges and ranks the findings. The call is made only if some finding is
// new or may have been fixed. It then lists every open finding as a candidate, because they are ranked together.
//
// The call gets tools only if it may have to look for the fix of an earlier finding. For new findings, a round of tools
// doubled the cost and almost never changed a verdict.
func (p plan) verify(ctx context.Context, records []finding.Record, first search) ([]finding.Record, response) {
	if !p.Verify {
		for i, r := range records {
			if !first.failed[r.Path] {
				records[i] = finding.Unchecked(r)
			}
		}
		return records, response{}
	}
	state := finding.State{Records: records}
	candidates := text.Filter(records, func(r finding.Record) bool {
		// The duplicate of an open finding is a candidate too, because each place needs its own fix.
		if kept := state.Find(r.Of); r.Status == finding.Duplicate && kept != nil {
			return kept.Counts() && !r.Hidden
		}
		return r.Counts() && r.Rule == finding.RuleModel && !r.Hidden
	})
	// If the first call failed for every part, the second call would fail too.
	allFailed := first.err != nil && len(first.failed) == len(p.isFresh)
	if allFailed || !slices.ContainsFunc(candidates, func(r finding.Record) bool { return r.Pending }) {
		return records, response{}
	}
	slices.SortStableFunc(candidates, finding.Compare)
	question, asked := p.verifyText(ctx, candidates, first.summary)
	doing := "Checking " + text.Plural(len(asked), "finding")
	p.Progress(doing)
	c := p.ask(ctx, consult.Question{
		Instructions: verifyInstructions, Text: question, Model: cmp.Or(first.model, cmp.Or(p.Models...)),
		Progress: func(detail string) { p.showProgress(doing, detail) },
	}, slices.ContainsFunc(candidates, func(r finding.Record) bool { return r.Carried }))
	if c.err != nil {
		c.Notes = append(c.Notes, p.failureNote("The findings stand, since the call that checks them", c.err))
		return records, c
	}
	verdicts := p.readVerdicts(ctx, c.Text, asked)
	if left := len(candidates) - len(verdicts); left > 0 {
		c.Notes = append(c.Notes, "The second step gave no verdict on "+text.Plural(left, "finding")+
			". Without one, a finding stands.")
	}
	return finding.Judge(records, verdicts), c
}

// readVerdicts returns, in the answer's order, the first readable verdict on each candidate that was asked about.
func (p plan) readVerdicts(ctx context.Context, answer string, asked map[string]finding.Record) []finding.Verdict {
	var closing struct{ Verdicts []json.RawMessage }
	_, object := block.Cut(answer, "verdicts")
	// If there are no readable verdicts, the findings stand.
	_ = json.Unmarshal(object, &closing)
	var verdicts []finding.Verdict
	for _, raw := range closing.Verdicts {
		var v struct {
			ID, Of, Severity             looseString
			Verdict, Reason, Path, Quote string
		}
		err := json.Unmarshal(raw, &v)
		r, ok := asked[string(v.ID)]
		status := finding.Status(strings.ToLower(strings.TrimSpace(v.Verdict)))
		if err != nil || !ok || !slices.Contains(finding.Verdicts, status) {
			continue
		}
		delete(asked, r.ID)
		verdict := finding.Verdict{
			ID: r.ID, Status: status, Of: string(v.Of), Severity: severity(string(v.Severity)),
			Reason: text.Clip(text.OneLine(p.clean(v.Reason)), reasonBytes),
		}
		if status == finding.Fixed {
			verdict.Proof = p.prove(ctx, r, v.Path, v.Quote)
		}
		verdicts = append(verdicts, verdict)
	}
	return verdicts
}

// verifyText returns the question of the second call, and the candidates that fit in it.
//
// The question says what the change is for, and shows each candidate with the code around it. No line is shown twice.
// The remaining changed lines are added only if they may have fixed an earlier finding, or caused a finding outside the
// diff.
func (p plan) verifyText(ctx context.Context, candidates []finding.Record, summary string,
) (question string, asked map[string]finding.Record) {
	// This keeps a pull request's text from opening or closing a candidate.
	withoutTags := strings.NewReplacer("<candidate", "< candidate", "</candidate", "< /candidate").Replace
	var list strings.Builder
	var files []*file
	asked, shown := map[string]finding.Record{}, map[fileLine]bool{}
	for _, r := range candidates {
		if list.Len() > candidatesBytes {
			break
		}
		f, _ := p.current(ctx, r.Path)
		fmt.Fprintf(&list, "\n<candidate id=%q>\n%s</candidate>\n", r.ID, withoutTags(p.candidate(r, f, shown)))
		asked[r.ID], files = r, append(files, f)
	}
	about, _ := p.about(ctx, files, rulesBytes, purposeBytes)
	if summary != "" {
		about += "# The reviewer's summary\n\n" + quoted(summary, purposeBytes) + "\n"
	}
	needsRest := slices.ContainsFunc(candidates, func(r finding.Record) bool {
		return r.Carried || r.Place != finding.InDiff
	})
	if rest := p.diff(p.fresh, shown, 1, restBytes); needsRest && rest != "" {
		about += "# Other changed lines\n" + rest + "\n"
	}
	return withoutTags(about) + "# The candidates\n" + list.String(), asked
}

// candidate describes a finding in the file f, with the lines around the finding. It leaves out the lines that are in
// shown, and adds the others to shown.
func (p plan) candidate(r finding.Record, f *file, shown map[fileLine]bool) string {
	out := p.headline(r) + quoted(p.clean(r.Body), bodyBytes)
	if r.Carried {
		out += "It was raised on an earlier version of the change.\n"
	}
	out += "It quotes:\n" + quoted(p.clean(r.Quote), quoteBytes) + p.replies(r)
	// The code is left out if the finding is confirmed and its file has not changed, because any fix is then in
	// another file. It is also left out if the file is outside the change and exploring is off.
	if r.Confirmed && !p.isFresh[r.Path] || !p.Policy.Explore.Value && p.sent[f.Path] == nil {
		return out
	}
	side := change.Side(r.Place == finding.Deleted)
	near := f.Runs(func(l change.Line) (bool, int) {
		return l.Number(side) >= r.Line && l.Number(side) <= r.EndLine, candidateContext
	})
	for _, h := range near {
		h = text.Filter(h, func(l change.Line) bool { return !shown[fileLine{f.Path, l}] })
		if len(h) > 0 {
			out += "The code now:\n" + text.Clip(numbered(h), codeBytes) + "\n"
		}
		for _, l := range h {
			shown[fileLine{f.Path, l}] = true
		}
	}
	return out
}
