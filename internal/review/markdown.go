package review

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Markdown renders the report, in about limit bytes if that is not 0. A finding
// whose id is in commented has a comment of its own, and gets only a line here.
// The result mentions nobody and loads nothing, whatever the model wrote.
func (r *Report) Markdown(commented map[string]bool, limit int) string {
	var whole, brief []string
	for _, f := range r.Findings {
		if commented[f.ID] {
			brief = append(brief, f.listItem())
		} else {
			whole = append(whole, f.section())
		}
	}
	title := cmp.Or(r.reviewer, "Gemini") + " review"
	if len(r.Models) > 0 {
		title = "Review by " + strings.Join(r.Models, ", ")
	}
	const unfold = "\n</details>\n"
	fold := func(title string, n int) string {
		return fmt.Sprintf("\n<details><summary>%s (%d)</summary>\n", title, n)
	}

	p := page{limit: limit}
	p.add("", "", "## "+escapeLine(title)+"\n\n**"+escapeLine(r.verdict())+"**\n")
	if r.Summary != "" && r.Summary != r.verdict() {
		p.add("", "", "\n"+escapeMarkdown(clip(r.Summary, bodyBytes))+"\n")
	}
	p.add("", "", each(r.Notes, func(note string) string { return "\n> Note: " + escapeLine(note) + "\n" })...)
	p.add("\n### Commented in the diff\n\n", "", brief...)
	p.add("", "", whole...)
	for _, g := range r.setApart() {
		render := Finding.listItem
		if g.findings == &r.Unverified || g.findings == &r.Older {
			render = Finding.section
		}
		p.add(fold(g.heading, len(*g.findings))+"\n", unfold, each(*g.findings, render)...)
	}
	p.add(fold("Skipped files", len(r.Skipped))+"\n", unfold, each(r.Skipped, func(s change.Skip) string {
		return fmt.Sprintf("- %s: %s\n", span(text.Printable(s.Path)), s.Reason)
	})...)
	return p.String()
}

func (f Finding) listItem() string {
	return fmt.Sprintf("- %s%s **%s**: %s <sub>%s</sub>\n", span(f.where()), f.remark(), f.Severity, escapeLine(f.Title),
		escapeLine(strings.TrimSuffix(f.footer()+": "+f.Reason, ": ")))
}

// section is a finding that stands apart from its code.
func (f Finding) section() string {
	text := fmt.Sprintf("\n### %s: %s\n\n%s%s\n", f.Severity, escapeLine(f.Title), span(clip(f.where(), quoteBytes)), f.remark())
	if f.Quote != "" {
		text += "\n" + fenced("", clip(f.Quote, quoteBytes))
	}
	return text + f.explanation(false)
}

// Comment is the finding as a comment on its lines.
func (f Finding) Comment() string {
	return fmt.Sprintf("**%s**: %s\n", f.Severity, escapeLine(f.Title)) + f.explanation(f.Replaces)
}

func (f Finding) explanation(applicable bool) string {
	text, footer := "", "\n<sub>"+escapeLine(f.footer())+"</sub>\n"
	if f.Body != "" {
		text = "\n" + escapeMarkdown(clip(f.Body, bodyBytes)) + "\n"
	}
	if applicable && len(f.Suggestion) <= suggestionBytes {
		return text + "\n" + fenced("suggestion", f.Suggestion) + footer
	}
	if f.Suggestion != "" {
		text += "\nSuggestion:\n\n" + fenced("", clip(f.Suggestion, suggestionBytes))
	}
	return text + footer
}

// Outcome says in a line why a finding no longer counts. It is empty while the finding is open.
func (r Record) Outcome() string {
	label := map[Status]string{Fixed: "Fixed", Dismissed: "Dismissed", Refuted: "Withdrawn", Older: "Older than this change"}[r.Status]
	if label == "" {
		return ""
	}
	return strings.TrimSpace("**" + label + ".** " + escapeLine(r.Reason))
}
