package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Report is the outcome of a review. Its text holds no control characters and
// has been redacted, but its Markdown is the model's: see [Report.Markdown].
type Report struct {
	// ID names the review in the history, if it is there.
	ID       string    `json:"consultation_id,omitempty"`
	Summary  string    `json:"summary"`
	Findings []Finding `json:"findings"`
	// Unverified findings quote code that is not in the file. Like the four lists after them, they fail nothing.
	Unverified []Finding     `json:"unverified"`
	Refuted    []Finding     `json:"refuted"`
	Older      []Finding     `json:"older"`
	Dismissed  []Finding     `json:"dismissed"`
	Fixed      []Finding     `json:"fixed"`
	Skipped    []change.Skip `json:"skipped"`
	// Incomplete means that a request failed, whose files are among Skipped, or that none could be made.
	Incomplete bool         `json:"incomplete"`
	Reviewed   int          `json:"files_reviewed"`
	Unchanged  int          `json:"files_unchanged"` // those of Reviewed that an earlier review covers
	Root       string       `json:"root"`
	Model      string       `json:"model,omitempty"`
	Models     []string     `json:"models,omitempty"` // if there were several
	Engine     string       `json:"engine,omitempty"`
	Finish     llm.Finish   `json:"finish,omitempty"` // the worst of its parts
	FilesRead  []string     `json:"files_read"`
	Redactions int          `json:"redactions"`
	Notes      []string     `json:"notes"`
	Usage      llm.Usage    `json:"usage"`
	Error      *fault.Error `json:"error,omitempty"`

	// State is what the next review starts from.
	State State `json:"-"`

	reviewer string // what to call the model
}

func newReport() *Report {
	none := []Finding{}
	return &Report{
		Findings: none, Unverified: none, Refuted: none, Older: none, Dismissed: none, Fixed: none,
		Skipped: []change.Skip{}, FilesRead: []string{}, Notes: []string{},
	}
}

// NotRun returns the report of a review that did not take place. It is
// incomplete, so that no program takes it for a clean one.
func NotRun(why string) *Report {
	report := newReport()
	report.Summary, report.Incomplete = why, true
	return report
}

// A group is a list of findings that fail nothing.
type group struct {
	findings *[]Finding
	name     string
	heading  string
}

const unverifiedHeading = "Unverified: the quoted code is not in the file"

func (r *Report) setApart() []group {
	return []group{
		{&r.Unverified, "unverified", unverifiedHeading},
		{&r.Older, "older", "Older than this change"},
		{&r.Refuted, "refuted", "Refuted by a second check"},
		{&r.Dismissed, "dismissed", "Dismissed"},
		{&r.Fixed, "fixed", "Fixed"},
	}
}

// A Finding is one problem. Unless it is unverified, outdated or in a skipped
// file, Quote is the text of the lines from Line to EndLine.
type Finding struct {
	ID         string   `json:"id"` // the same from one review to the next
	Path       string   `json:"path"`
	Line       int      `json:"line"` // 0 for a file as a whole
	EndLine    int      `json:"end_line"`
	Place      Place    `json:"place"`
	Quote      string   `json:"quote"`
	Severity   Severity `json:"severity"`
	Title      string   `json:"title"`
	Body       string   `json:"body"`
	Suggestion string   `json:"suggestion"`
	Rule       string   `json:"rule"`
	Models     []string `json:"models,omitempty"` // those of several that found it
	Reason     string   `json:"reason,omitempty"` // why it does not count
	// Outdated is true when the quoted code has changed since the finding was made.
	Outdated bool `json:"outdated,omitempty"`

	// Replaces is true when Suggestion can stand for the quoted lines as it is.
	Replaces bool `json:"-"`

	identity string // of the first quoted line within its file
	formerly int    // for deleted code, the line that it came after
}

// A Place says where a finding lies in relation to the diff.
type Place string

// The places of a finding.
const (
	InDiff    Place = "diff"    // added lines, or the three around a change
	Deleted   Place = "deleted" // the line numbers are the old file's
	Outside   Place = "outside"
	WholeFile Place = "file"
	Nowhere   Place = "unverified"
)

// Who made a finding.
const (
	ruleModel      = "gemini"
	ruleSecret     = "secret"
	ruleCredential = "credential-file"
)

// A Severity says how much a finding matters.
type Severity string

// The severities.
const (
	Critical Severity = "critical"
	High     Severity = "high"
	Medium   Severity = "medium"
	Low      Severity = "low"
)

func severities() []Severity { return []Severity{Critical, High, Medium, Low} }

// rank is 0 for the worst severity.
func (s Severity) rank() int { return slices.Index(severities(), s) }

// ParseSeverity reads a severity's name.
func ParseSeverity(name string) (Severity, error) {
	s := Severity(strings.ToLower(name))
	if s.rank() < 0 {
		return "", fmt.Errorf("%q is not a severity: use critical, high, medium or low", name)
	}
	return s, nil
}

// Reaching counts the findings that are at least as bad as s.
func (r *Report) Reaching(s Severity) int {
	n := 0
	for _, f := range r.Findings {
		if f.Severity.rank() <= s.rank() {
			n++
		}
	}
	return n
}

// verdict is the report in one sentence. It says "No findings" only of files
// that were all answered for.
func (r *Report) verdict() string {
	var tally []string
	for _, s := range severities() {
		if n := len(slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != s })); n > 0 {
			tally = append(tally, fmt.Sprint(n, " ", s))
		}
	}
	var clauses []string
	switch {
	case len(tally) > 0:
		clauses = append(clauses, fmt.Sprintf("%s (%s)", text.Plural(len(r.Findings), "finding"), strings.Join(tally, ", ")))
	case r.Reviewed == 0 && len(r.Skipped) == 0: // there was no review, and the summary says why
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
		if n := len(*g.findings); n > 0 {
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

// where names a finding's place as path:line.
func (f Finding) where() string {
	where := text.Printable(f.Path)
	if f.Line > 0 {
		where += fmt.Sprint(":", f.Line)
	}
	if f.EndLine > f.Line {
		where += fmt.Sprint("-", f.EndLine)
	}
	return where
}

// remark qualifies a finding's line numbers, or is empty.
func (f Finding) remark() string {
	switch {
	case f.Outdated:
		return " (the code has changed since)"
	case f.Place == Deleted:
		return " (deleted code)"
	case f.Place == Outside:
		return " (outside the diff)"
	}
	return ""
}

// footer gives a finding's id, and the models that found it.
func (f Finding) footer() string {
	footer := "id " + f.ID
	if len(f.Models) > 0 {
		footer += ", found by " + strings.Join(f.Models, ", ")
	}
	return footer
}
