package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Markdown renders the report, in about limit bytes if that is not 0. A finding
// whose id is in commented has a comment of its own, and gets only a line here.
// The result mentions nobody and loads nothing, whatever the model wrote.
func (r *Report) Markdown(commented map[string]bool, limit int) string {
	var whole, brief []string
	for _, f := range r.Findings {
		if commented[f.ID] {
			brief = append(brief, listItem(f))
		} else {
			whole = append(whole, section(f))
		}
	}
	title := cmp.Or(r.Reviewer, "Gemini") + " review"
	if len(r.Models) > 0 {
		title = "Review by " + strings.Join(r.Models, ", ")
	}
	const unfold = "\n</details>\n"
	fold := func(title string, n int) string {
		return fmt.Sprintf("\n<details><summary>%s (%d)</summary>\n", title, n)
	}

	p := page{limit: limit}
	p.add("", "", "## "+escapeLine(title)+"\n\n**"+escapeLine(r.Verdict())+"**\n")
	if r.Summary != "" && r.Summary != r.Verdict() {
		p.add("", "", "\n"+escapeMarkdown(text.Clip(r.Summary, bodyBytes))+"\n")
	}
	p.add("", "", text.Each(r.Notes, func(note string) string { return "\n> Note: " + escapeLine(note) + "\n" })...)
	p.add("\n### Commented in the diff\n\n", "", brief...)
	p.add("", "", whole...)
	for _, g := range r.setApart() {
		render := listItem
		if g.findings == &r.Unverified || g.findings == &r.Older {
			render = section
		}
		p.add(fold(g.heading, len(*g.findings))+"\n", unfold, text.Each(*g.findings, render)...)
	}
	p.add(fold("Skipped files", len(r.Skipped))+"\n", unfold, text.Each(r.Skipped, func(s change.Skip) string {
		return fmt.Sprintf("- %s: %s\n", span(text.Printable(s.Path)), s.Reason)
	})...)
	return p.String()
}

func listItem(f finding.Finding) string {
	return fmt.Sprintf("- %s%s **%s**: %s <sub>%s</sub>\n", span(f.Where()), f.Remark(), f.Severity, escapeLine(f.Title),
		escapeLine(strings.TrimSuffix(footer(f)+": "+f.Reason, ": ")))
}

// section is a finding that stands apart from its code.
func section(f finding.Finding) string {
	out := fmt.Sprintf("\n### %s: %s\n\n%s%s\n", f.Severity, escapeLine(f.Title), span(text.Clip(f.Where(), quoteBytes)), f.Remark())
	if f.Quote != "" {
		out += "\n" + fenced("", text.Clip(f.Quote, quoteBytes))
	}
	return out + explanation(f, false)
}

// Comment is the finding as a comment on its lines.
func Comment(f finding.Finding) string {
	return fmt.Sprintf("**%s**: %s\n", f.Severity, escapeLine(f.Title)) + explanation(f, f.Replaces)
}

func explanation(f finding.Finding, applicable bool) string {
	out, ending := "", "\n<sub>"+escapeLine(footer(f))+"</sub>\n"
	if f.Body != "" {
		out = "\n" + escapeMarkdown(text.Clip(f.Body, bodyBytes)) + "\n"
	}
	if applicable && len(f.Suggestion) <= suggestionBytes {
		return out + "\n" + fenced("suggestion", f.Suggestion) + ending
	}
	if f.Suggestion != "" {
		out += "\nSuggestion:\n\n" + fenced("", text.Clip(f.Suggestion, suggestionBytes))
	}
	return out + ending
}

// Outcome says in a line why a finding no longer counts. It is empty while the finding is open.
func Outcome(r finding.Record) string {
	label := map[finding.Status]string{finding.Fixed: "Fixed", finding.Dismissed: "Dismissed", finding.Refuted: "Withdrawn", finding.Older: "Older than this change"}[r.Status]
	if label == "" {
		return ""
	}
	return strings.TrimSpace("**" + label + ".** " + escapeLine(r.Reason))
}
