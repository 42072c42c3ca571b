package report

import (
	"fmt"
	"net/url"
	"strings"
	"unicode/utf16"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// The part of SARIF 2.1.0 that we write. Where the format has a list and we always write one item, the field is an
// array of one.
type (
	sarifLog struct {
		Schema  string      `json:"$schema"`
		Version string      `json:"version"`
		Runs    [1]sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver struct {
				Name  string      `json:"name"`
				Rules []sarifRule `json:"rules"`
			} `json:"driver"`
		} `json:"tool"`
		Invocations [1]struct {
			Successful    bool          `json:"executionSuccessful"`
			Notifications []sarifNotice `json:"toolExecutionNotifications"`
		} `json:"invocations"`
		Results []sarifResult `json:"results"`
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
	sarifNotice struct {
		Level   string    `json:"level"`
		Message sarifText `json:"message"`
	}
	sarifResult struct {
		RuleID string `json:"ruleId"`
		sarifNotice
		Locations [1]struct {
			Physical sarifLocation `json:"physicalLocation"`
		} `json:"locations"`
		Fingerprints struct {
			Line string `json:"primaryLocationLineHash"` // the only one that code scanning uses
		} `json:"partialFingerprints"`
		Properties struct {
			Severity finding.Severity `json:"severity"`
		} `json:"properties"`
	}
	sarifLocation struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine   int `json:"startLine"`
			StartColumn int `json:"startColumn"`
			EndLine     int `json:"endLine"`
			EndColumn   int `json:"endColumn"`
		} `json:"region"`
	}
)

// SARIF renders the report as SARIF 2.1.0. Unverified findings and skipped files
// are notifications, so that no code scanner counts them as alerts.
func (r *Report) SARIF() (string, error) {
	var run sarifRun
	rule := func(id, summary, help string) sarifRule {
		return sarifRule{id, sarifText{summary}, sarifText{summary + "."}, sarifText{help}}
	}
	run.Tool.Driver.Name = "gemini-consult"
	run.Tool.Driver.Rules = []sarifRule{
		rule(finding.RuleModel, "A problem found by Gemini",
			"A model can be wrong. Check the finding against the code, then fix it or dismiss the alert."),
		rule(finding.RuleSecret, "A secret on an added line",
			"If it is real, revoke it and read the new one from the environment or a secret store."),
		rule(finding.RuleCredential, "A credential file in the change",
			"Remove the file from the repository, have git ignore it, and revoke what it held."),
	}
	for i, fingerprint := range fingerprints(r.Findings) {
		run.Results = append(run.Results, sarif(r.Findings[i], fingerprint))
	}
	// GitHub's code scanning refuses a run that is not successful. So a run is marked unsuccessful only if it failed
	// with nothing to show, because uploading that empty run would close the open alerts.
	invocation := &run.Invocations[0]
	invocation.Successful = r.Error == nil || r.Reviewed > 0 || len(r.Findings) > 0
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
	return text.JSON(sarifLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", [1]sarifRun{run}})
}

func sarif(f finding.Finding, fingerprint string) sarifResult {
	result := sarifResult{RuleID: f.Rule}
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

// plainMessage renders the whole finding as text. Its markup is broken up, because some viewers render links.
func plainMessage(f finding.Finding) string {
	return breakMarkup(f.Title + f.Remark() + "\n\n" + Message(f))
}

// fingerprints returns for each finding a string that stays the same when its lines move. A counter makes each string
// unique, because a viewer shows only one finding for each fingerprint.
func fingerprints(findings []finding.Finding) []string {
	seen := map[string]int{}
	return text.Each(findings, func(f finding.Finding) string {
		hash := text.Digest(f.Rule, f.Path, f.Identity)
		seen[hash]++
		return fmt.Sprintf("%s:%d", hash, seen[hash])
	})
}
