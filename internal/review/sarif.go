package review

import (
	"net/url"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// The part of SARIF 2.1.0 that we write.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		Invocations []sarifInvocation `json:"invocations"`
		Results     []sarifResult     `json:"results"`
	}
	sarifDriver struct {
		Name  string      `json:"name"`
		Rules []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID          string    `json:"id"`
		Description sarifText `json:"shortDescription"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifInvocation struct {
		Successful    bool          `json:"executionSuccessful"`
		Notifications []sarifNotice `json:"toolExecutionNotifications,omitempty"`
	}
	sarifNotice struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifResult struct {
		RuleID string `json:"ruleId"`
		sarifNotice
		Locations    []sarifLocation `json:"locations"`
		Fingerprints struct {
			Line string `json:"quotedLine/v1,omitempty"`
		} `json:"partialFingerprints,omitzero"`
		Properties struct {
			Severity Severity `json:"severity"`
		} `json:"properties"`
	}
	sarifLocation struct {
		Physical struct {
			Artifact struct {
				URI string `json:"uri"`
			} `json:"artifactLocation"`
			Region sarifRegion `json:"region"`
		} `json:"physicalLocation"`
	}
	sarifRegion struct {
		StartLine int `json:"startLine"`
		EndLine   int `json:"endLine"`
	}
)

// SARIF renders the report as SARIF 2.1.0. Unverified findings and skipped files
// are notifications, so that no code scanner counts them as alerts.
func (r *Report) SARIF() (string, error) {
	run := sarifRun{Results: []sarifResult{}}
	run.Tool.Driver = sarifDriver{"gemini-consult", []sarifRule{
		{ruleModel, sarifText{"A problem found by Gemini"}},
		{ruleSecret, sarifText{"A secret on an added line"}},
		{ruleCredential, sarifText{"A credential file in the change"}},
	}}
	for _, f := range r.Findings {
		run.Results = append(run.Results, f.sarif())
	}
	invocation := sarifInvocation{Successful: !r.Incomplete}
	for _, text := range slices.Concat(
		[]string{r.verdict()}, r.Notes,
		each(r.Unverified, func(f Finding) string { return "Unverified, at " + f.where() + ": " + f.Title + "\n\n" + f.Message() }),
		each(r.Skipped, func(s Skip) string { return "Skipped " + text.Printable(s.Path) + ": " + s.Reason }),
	) {
		invocation.Notifications = append(invocation.Notifications, sarifNotice{"note", sarifText{text}})
	}
	run.Invocations = []sarifInvocation{invocation}
	return encode(sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func (f Finding) sarif() sarifResult {
	result := sarifResult{RuleID: f.Rule, Locations: make([]sarifLocation, 1)}
	result.Level = [...]string{"error", "error", "warning", "note"}[f.Severity.rank()]
	result.Message.Text = breakMarkup().Replace(f.Title + f.remark() + "\n\n" + f.Message()) // viewers render links in it
	result.Properties.Severity = f.Severity
	if marks := f.Marks(); len(marks) > 0 {
		result.Fingerprints.Line = marks[0]
	}
	at := &result.Locations[0].Physical
	at.Artifact.URI = strings.ReplaceAll((&url.URL{Path: f.Path}).EscapedPath(), ":", "%3A") // or it reads as a scheme
	at.Region.StartLine, at.Region.EndLine = f.CurrentLines()
	return result
}

// CurrentLines returns where to point in the file as it is now: for deleted code,
// the place where it was.
func (f Finding) CurrentLines() (first, last int) {
	if f.Place == Deleted || f.Place == WholeFile {
		return max(f.formerly, 1), max(f.formerly, 1)
	}
	return f.Line, f.EndLine
}
