// Package finding defines a review's findings, and how their status changes from one review to the next.
//
// A review makes two calls to a model. The "first call" reports findings, and the "second call" gives a verdict on
// each. The "gate" is review's --fail-on option, which fails if an open finding is severe enough.
package finding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Finding is one problem. Quote is the text of the lines from Line to EndLine, unless the finding is unverified,
// outdated or in a skipped file.
type Finding struct {
	ID       string   `json:"id"` // the same from one review to the next
	Path     string   `json:"path"`
	Line     int      `json:"line"` // 0 for a file as a whole
	EndLine  int      `json:"end_line"`
	Place    Place    `json:"place"`
	Quote    string   `json:"quote"`
	Severity Severity `json:"severity"`
	// Rank orders the open findings by what the author most needs to hear, from 1. It is 0 for the others.
	Rank       int      `json:"rank,omitempty"`
	Title      string   `json:"title"`
	Body       string   `json:"body"`
	Suggestion string   `json:"suggestion"`
	Rule       string   `json:"rule"`
	Models     []string `json:"models,omitempty"` // the models that found it, if several reviewed
	Reason     string   `json:"reason,omitempty"` // why the finding is no longer open
	// Duplicates are the other places of the same problem, whose findings were merged into this one.
	Duplicates []Location `json:"duplicates,omitempty"`
	// Outdated is true when the quoted code has changed since the finding was made.
	Outdated bool `json:"outdated,omitempty"`

	// Replaces is true when Suggestion can replace the quoted lines without any editing.
	Replaces bool `json:"replaces,omitempty"`
	// Repeated is true when there is a suggestion, and the quoted code is in the file more than once.
	Repeated bool `json:"repeated,omitempty"`

	Identity string `json:"-"` // identifies the first quoted line in its file, without its number
	Formerly int    `json:"-"` // for deleted code, the line of the new file that it came after
}

// A Location is a line of a file.
type Location struct {
	Path string `json:"path"`
	Line int    `json:"line"`
}

// A Place says where a finding lies in relation to the diff.
type Place string

// The places of a finding.
const (
	InDiff    Place = "diff"       // added lines, or within three lines of a change
	Deleted   Place = "deleted"    // the line numbers are the old file's
	Outside   Place = "outside"    // elsewhere in the project
	WholeFile Place = "file"       // a credential file, with no line
	Nowhere   Place = "unverified" // the quote is not in the file
)

// The rules say who made a finding: a model, or our own search for secrets.
const (
	RuleModel      = "gemini"
	RuleSecret     = "secret"
	RuleCredential = "credential-file"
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

// Severities lists the severities, the worst first.
var Severities = []Severity{Critical, High, Medium, Low}

// Order is 0 for the worst severity.
func (s Severity) Order() int { return slices.Index(Severities, s) }

// WorseThan reports whether s is more severe than other.
func (s Severity) WorseThan(other Severity) bool { return s.Order() < other.Order() }

// ParseSeverity reads a severity's name.
func ParseSeverity(name string) (Severity, error) {
	s := Severity(strings.ToLower(name))
	if s.Order() < 0 {
		return "", fmt.Errorf("%q is not a severity: use critical, high, medium or low", name)
	}
	return s, nil
}

// Where returns a finding's location as path:line or path:first-last.
func (f Finding) Where() string {
	where := text.Printable(f.Path)
	if f.Line > 0 {
		where += fmt.Sprint(":", f.Line)
	}
	if f.EndLine > f.Line {
		where += fmt.Sprint("-", f.EndLine)
	}
	return where
}

// Remark returns what a reader must know about a finding's line numbers, to be shown after them. It may be empty.
func (f Finding) Remark() string {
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

// CurrentLines returns the finding's lines in the new file. Deleted code gets the line that it came after, and a
// finding about a whole file gets line 1.
func (f Finding) CurrentLines() (first, last int) {
	if f.Place == Deleted || f.Place == WholeFile {
		return max(f.Formerly, 1), max(f.Formerly, 1)
	}
	return f.Line, f.EndLine
}

// NewID returns an id that is derived from the values.
func NewID(values ...any) string { return text.Digest(values...)[:8] }
