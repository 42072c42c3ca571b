package report

import "github.com/geminiconsult/gemini-consult/internal/text"

// A codeQualityIssue is one entry of GitLab's Code Quality report.
type codeQualityIssue struct {
	Description string `json:"description"`
	CheckName   string `json:"check_name"`
	Fingerprint string `json:"fingerprint"`
	Severity    string `json:"severity"`
	Location    struct {
		Path  string `json:"path"`
		Lines struct {
			Begin int `json:"begin"`
			End   int `json:"end"`
		} `json:"lines"`
	} `json:"location"`
}

// CodeQuality renders the report for GitLab's merge-request widget. The format is only a list of issues, so an
// incomplete review is reported as an issue. Otherwise an empty list would look like a clean review.
func (r *Report) CodeQuality() (string, error) {
	issues := []codeQualityIssue{}
	for i, fingerprint := range fingerprints(r.Findings) {
		f := r.Findings[i]
		issue := codeQualityIssue{Description: plainMessage(f), CheckName: f.Rule, Fingerprint: fingerprint}
		issue.Severity = [...]string{"critical", "major", "minor", "info"}[f.Severity.Order()]
		issue.Location.Path = f.Path
		issue.Location.Lines.Begin, issue.Location.Lines.End = f.CurrentLines()
		issues = append(issues, issue)
	}
	if r.Incomplete {
		issue := codeQualityIssue{Description: r.Verdict(), CheckName: "incomplete", Severity: "major"}
		issue.Fingerprint = "gemini-consult-incomplete"
		issue.Location.Path, issue.Location.Lines.Begin, issue.Location.Lines.End = ".", 1, 1
		issues = append(issues, issue)
	}
	return text.JSON(issues)
}
