package report

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
)

// twoOnOneLine is a report whose first findings quote the same line, moved down by shift.
func twoOnOneLine(shift int) *Report {
	first := finding.Finding{Path: "a b.go", Line: 3 + shift, EndLine: 4 + shift, Quote: "x(\n😀)",
		Place: finding.InDiff, Severity: finding.High, Title: "One", Rule: finding.RuleModel, Identity: "x("}
	second := first
	second.Title, second.Severity = "Two", finding.Low
	return &Report{Reviewed: 1, Findings: []finding.Finding{first, second,
		{Path: ".env", Place: finding.WholeFile, Severity: finding.Critical, Rule: finding.RuleCredential}}}
}

func TestCodeQuality(t *testing.T) {
	read := func(r *Report) (issues []codeQualityIssue) {
		out, _ := r.CodeQuality()
		if err := json.Unmarshal([]byte(out), &issues); err != nil || issues == nil {
			t.Fatalf("%v in %s", err, out)
		}
		return issues
	}
	issues, moved := read(twoOnOneLine(0)), read(twoOnOneLine(10))
	if issues[0].Fingerprint == issues[1].Fingerprint || issues[0].Fingerprint != moved[0].Fingerprint ||
		issues[0].Severity != "major" || issues[0].Location.Path != "a b.go" || issues[2].Location.Lines.Begin != 1 {
		t.Errorf("got %+v, and after a move %+v", issues, moved)
	}
	if len(read(&Report{Reviewed: 1})) != 0 || len(read(NotRun("No key."))) != 1 {
		t.Error("only a clean review is an empty list")
	}
}

func TestSARIFSuitsCodeScanning(t *testing.T) {
	partial, failed := twoOnOneLine(0), NotRun("Failed.")
	partial.Incomplete, partial.Error, failed.Error = true, &fault.Error{}, &fault.Error{}
	const accepted = `"executionSuccessful": true`
	for report, wanted := range map[*Report][]string{
		partial: {accepted, "incomplete", `"fullDescription"`, `"help"`, `"primaryLocationLineHash"`,
			`"startColumn": 1`, `"endColumn": 4`},
		NotRun("No key."): {accepted, `"level": "error"`},
		failed:            {`"executionSuccessful": false`},
	} {
		out, _ := report.SARIF()
		for _, want := range wanted {
			if !strings.Contains(out, want) {
				t.Errorf("no %s in %s", want, out)
			}
		}
	}
}
