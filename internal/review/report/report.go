// Package report holds the outcome of a review, and renders it as text, Markdown, JSON, SARIF and Code Quality.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Report is the outcome of a review. Its text is redacted, and holds no control characters. It may still hold any
// Markdown that the model wrote, which [Report.Markdown] escapes.
type Report struct {
	// ID names the review in the history, if it is there.
	ID       string            `json:"consultation_id,omitempty"`
	Summary  string            `json:"summary"`
	Findings []finding.Finding `json:"findings"`
	// Unverified findings quote code that is not in the file. They cannot fail a review, and nor can the
	// findings in the next four lists.
	Unverified []finding.Finding `json:"unverified"`
	Refuted    []finding.Finding `json:"refuted"`
	Older      []finding.Finding `json:"older"`
	Dismissed  []finding.Finding `json:"dismissed"`
	Fixed      []finding.Finding `json:"fixed"`
	Skipped    []change.Skip     `json:"skipped"`
	// Incomplete means that some source code was not reviewed. Skipped lists the files, unless no review took place.
	Incomplete bool         `json:"incomplete"`
	Reviewed   int          `json:"files_reviewed"`
	Unchanged  int          `json:"files_unchanged"` // how many of Reviewed were not sent again
	Root       string       `json:"root"`
	Model      string       `json:"model,omitempty"`
	Models     []string     `json:"models,omitempty"` // set only if several models reviewed
	Engine     string       `json:"engine,omitempty"`
	Finish     llm.Finish   `json:"finish,omitempty"` // Complete, unless some answer ended in another way
	FilesRead  []string     `json:"files_read"`
	Redactions int          `json:"redactions"`
	Notes      text.Notes   `json:"notes"`
	Usage      llm.Usage    `json:"usage"`
	Error      *fault.Error `json:"error,omitempty"`

	// State is what the next review starts from.
	State finding.State `json:"-"`

	// Diff is the start of the redacted change, which the history keeps for follow-up questions.
	Diff string `json:"-"`
	// Reviewer is the model's name in a heading, such as "Gemini".
	Reviewer string `json:"-"`
	// Elapsed is the time that the review took.
	Elapsed time.Duration `json:"-"`
	// Comments is the setting review_comments: see [Report.Top].
	Comments int `json:"-"`
	// Width is the number of columns to which Text wraps its lines. With 0 they are left whole.
	Width int `json:"-"`
}

// NotRun returns the report of a review that did not take place. The report is incomplete, so that no program mistakes
// it for a review without findings.
func NotRun(why string) *Report { return &Report{Summary: why, Incomplete: true} }

// A group is a list of findings under a heading.
type group struct {
	findings []finding.Finding
	name     string // the word for the group in [Report.Verdict]
	heading  string
}

// setApart returns the groups of findings that cannot fail a review.
func (r *Report) setApart() []group {
	return []group{
		{r.Unverified, "unverified", "Unverified: the quoted code is not in the file"},
		{r.Older, "older", "Older than this change"},
		{r.Refuted, "refuted", "Refuted by the second step"},
		{r.Dismissed, "dismissed", "Dismissed"},
		{r.Fixed, "fixed", "Fixed"},
	}
}

// Reaching counts the open findings whose severity is s or worse.
func (r *Report) Reaching(s finding.Severity) int {
	return len(text.Filter(r.Findings, func(f finding.Finding) bool { return !s.WorseThan(f.Severity) }))
}

// Verdict sums up the report in one sentence. It says "No findings" only if the review is complete.
func (r *Report) Verdict() string {
	var tally []string
	counted := 0
	for _, s := range finding.Severities {
		if n := r.Reaching(s) - counted; n > 0 {
			tally, counted = append(tally, fmt.Sprint(n, " ", s)), counted+n
		}
	}
	var clauses []string
	switch {
	case len(tally) > 0:
		clauses = append(clauses, text.Plural(counted, "finding")+" ("+strings.Join(tally, ", ")+")")
	case r.Reviewed == 0 && len(r.Skipped) == 0:
		// There was no review, and the summary says why.
		return r.Summary
	case r.Incomplete:
	case r.Reviewed == 0:
		clauses = append(clauses, "Nothing to review")
	case len(r.Unverified) > 0:
		clauses = append(clauses, "No verified findings")
	default:
		clauses = append(clauses, "No findings")
	}
	for _, g := range r.setApart() {
		if n := len(g.findings); n > 0 {
			clauses = append(clauses, fmt.Sprint(n, " ", g.name))
		}
	}
	files := text.Plural(r.Reviewed, "file") + " reviewed"
	if len(r.Skipped) > 0 {
		files += fmt.Sprintf(", %d skipped", len(r.Skipped))
	}
	sentence := strings.Join(append(clauses, files), "; ") + "."
	if r.Incomplete {
		return "The review is incomplete: " + sentence
	}
	return sentence
}

// Top orders findings by rank, and splits them into those that are shown in full and the rest. The first
// r.Comments of medium severity or worse are shown in full, and so is every critical finding.
func (r *Report) Top(findings []finding.Finding) (top, rest []finding.Finding) {
	byRank := func(a, b finding.Finding) int { return cmp.Compare(a.Rank, b.Rank) }
	for _, f := range slices.SortedStableFunc(slices.Values(findings), byRank) {
		if f.Severity == finding.Critical || f.Severity != finding.Low && len(top) < r.Comments {
			top = append(top, f)
		} else {
			rest = append(rest, f)
		}
	}
	return top, rest
}

// details gives a finding's id, the models that found it, and the other places that have the same problem.
func details(f finding.Finding) string {
	out := "id " + f.ID
	if len(f.Models) > 0 {
		out += ", found by " + strings.Join(f.Models, ", ")
	}
	for _, other := range f.Duplicates {
		out += ", also at " + finding.Finding{Path: other.Path, Line: other.Line}.Where()
	}
	return out
}
