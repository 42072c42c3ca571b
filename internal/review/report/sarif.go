package report

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf16"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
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
		Summary     sarifText `json:"shortDescription"`
		Description sarifText `json:"fullDescription"`
		Help        sarifText `json:"help"`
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
			Line string `json:"primaryLocationLineHash"` // the only one that code scanning uses
		} `json:"partialFingerprints"`
		Properties struct {
			Severity finding.Severity `json:"severity"`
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
		StartLine   int `json:"startLine"`
		StartColumn int `json:"startColumn"`
		EndLine     int `json:"endLine"`
		EndColumn   int `json:"endColumn"`
	}
)

// SARIF renders the report as SARIF 2.1.0. Unverified findings and skipped files
// are notifications, so that no code scanner counts them as alerts.
func (r *Report) SARIF() (string, error) {
	run := sarifRun{Results: []sarifResult{}}
	rule := func(id, summary, help string) sarifRule {
		return sarifRule{id, sarifText{summary}, sarifText{summary + "."}, sarifText{help}}
	}
	run.Tool.Driver = sarifDriver{"gemini-consult", []sarifRule{
		rule(finding.RuleModel, "A problem found by Gemini",
			"A model can be wrong. Check the finding against the code, then fix it or dismiss the alert."),
		rule(finding.RuleSecret, "A secret on an added line",
			"If it is real, revoke it and read the new one from the environment or a secret store."),
		rule(finding.RuleCredential, "A credential file in the change",
			"Remove the file from the repository, have git ignore it, and revoke what it held."),
	}}
	for i, fingerprint := range fingerprints(r.Findings) {
		run.Results = append(run.Results, sarif(r.Findings[i], fingerprint))
	}
	// Code scanning refuses an unsuccessful run. That is right only for a failure
	// with nothing to show, whose upload would close the open alerts.
	invocation := sarifInvocation{Successful: r.Error == nil || r.Reviewed > 0 || len(r.Findings) > 0}
	notes := append([]string{r.Verdict()}, r.Notes...)
	for _, f := range r.Unverified {
		notes = append(notes, "Unverified, at "+f.Where()+": "+plainMessage(f))
	}
	for _, s := range r.Skipped {
		notes = append(notes, "Skipped "+text.Printable(s.Path)+": "+s.Reason)
	}
	for _, note := range notes {
		invocation.Notifications = append(invocation.Notifications, sarifNotice{"note", sarifText{note}})
	}
	if r.Incomplete {
		invocation.Notifications[0].Level = "error"
	}
	run.Invocations = []sarifInvocation{invocation}
	return text.JSON(sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}})
}

func sarif(f finding.Finding, fingerprint string) sarifResult {
	result := sarifResult{RuleID: f.Rule, Locations: make([]sarifLocation, 1)}
	result.Level = [...]string{"error", "error", "warning", "note"}[f.Severity.Order()]
	result.Message.Text = plainMessage(f)
	result.Properties.Severity = f.Severity
	result.Fingerprints.Line = fingerprint
	at := &result.Locations[0].Physical
	// An unescaped colon would make the start of the path read as a scheme.
	at.Artifact.URI = strings.ReplaceAll((&url.URL{Path: f.Path}).EscapedPath(), ":", "%3A")
	at.Region.StartLine, at.Region.EndLine = f.CurrentLines()
	at.Region.StartColumn, at.Region.EndColumn = 1, 1
	if f.Place != finding.Deleted && f.Place != finding.WholeFile {
		lastLine := f.Quote[strings.LastIndexByte(f.Quote, '\n')+1:]
		at.Region.EndColumn += len(utf16.Encode([]rune(lastLine)))
	}
	return result
}

// plainMessage is the whole finding for a viewer that would render links in it.
func plainMessage(f finding.Finding) string {
	return breakMarkup(f.Title + f.Remark() + "\n\n" + Message(f))
}

// fingerprints identify findings wherever their lines move. No two are alike, since a viewer would show only one.
func fingerprints(findings []finding.Finding) []string {
	seen := map[string]int{}
	return text.Each(findings, func(f finding.Finding) string {
		hash := text.Digest(f.Rule, f.Path, f.Identity)
		seen[hash]++
		return fmt.Sprintf("%s:%d", hash, seen[hash])
	})
}
