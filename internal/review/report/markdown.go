package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Links returns the addresses of a finding's code and of its thread. Either may be empty.
type Links func(finding.Finding) (code, thread string)

// Markdown renders the report, in about limit bytes if that is not 0. The model's text is escaped, so it cannot mention
// a user or load an image.
//
// Without links it is plain Markdown, which a terminal can show too. With links it is a pull request's summary: a
// finding that has a thread gets only a line, and all but the top findings are folded away.
func (r *Report) Markdown(links Links, limit int) string {
	p := page{links: links, limit: limit}
	p.render(r)
	// If the page is too long, try again with fewer explanations, so that every finding is at least listed.
	if p.omitted > 0 {
		p = page{links: links, limit: limit, terse: true}
		p.render(r)
	}
	if p.omitted > 0 {
		fmt.Fprintf(&p, "\nThere was no space for %d more entries. `gemini-consult review` prints all.\n", p.omitted)
	}
	return p.String()
}

// A page collects entries up to a limit in bytes. An entry that does not fit is left out whole, and counted in omitted.
type page struct {
	strings.Builder
	links          Links
	limit, omitted int
	terse          bool // only the top findings are explained
}

func (p *page) render(r *Report) {
	title := cmp.Or(r.Reviewer, "Gemini") + " review"
	if len(r.Models) > 0 {
		title = "Review by " + strings.Join(r.Models, ", ")
	}
	p.add("## " + escapeLine(title) + "\n\n**" + escapeLine(r.Verdict()) + "**\n")
	if r.Summary != "" && r.Summary != r.Verdict() {
		p.add("\n" + escapeMarkdown(text.Clip(r.Summary, bodyBytes)) + "\n")
	}
	for _, note := range r.Notes {
		p.add("\n> Note: " + escapeLine(note) + "\n")
	}
	top, rest := r.Top(r.Findings)
	p.add("\n")
	p.add(p.entries(top, true)...)
	p.fold("Lower in rank", p.entries(rest, !p.terse))
	for _, g := range r.setApart() {
		explained := g.name == "unverified" || g.name == "older"
		p.fold(g.heading, p.entries(g.findings, explained && !p.terse))
	}
	var skipped []string
	for _, s := range r.Skipped {
		skipped = append(skipped, "- "+codeSpan(text.Printable(s.Path))+": "+escapeLine(s.Reason)+"\n")
	}
	p.fold("Skipped files", skipped)
}

func (p *page) add(entries ...string) {
	for _, entry := range entries {
		if p.limit > 0 && p.Len()+len(entry) > p.limit {
			p.omitted++
		} else {
			p.WriteString(entry)
		}
	}
}

// fold adds entries under a title. On a forge they stay hidden until the title is clicked.
func (p *page) fold(title string, entries []string) {
	if len(entries) == 0 {
		return
	}
	opening, closing := "\n## %s (%d)\n\n", ""
	if p.links != nil {
		opening, closing = "\n<details><summary>%s (%d)</summary>\n\n", "\n</details>\n"
	}
	fmt.Fprintf(p, opening, title, len(entries))
	p.add(entries...)
	p.WriteString(closing)
}

// entries renders each finding as a section, or as one line if explain is false or the finding's thread explains it.
// The lines come before the sections, so that a long section cannot push them off the page.
func (p *page) entries(findings []finding.Finding, explain bool) []string {
	var lines, sections []string
	for _, f := range findings {
		var code, thread string
		if p.links != nil {
			code, thread = p.links(f)
		}
		title := fmt.Sprintf("**%s**: %s", f.Severity, link(escapeLine(f.Title), thread))
		place := link(codeSpan(text.Clip(f.Where(), quoteBytes)), code) + f.Remark() + ", " + escapeLine(details(f))
		if thread != "" || !explain {
			lines = append(lines, strings.TrimSpace("- "+title+" at "+place+". "+escapeLine(f.Reason))+"\n")
			continue
		}
		section := fmt.Sprintf("\n#### %s: %s\n\n%s\n", f.Severity, escapeLine(f.Title), place)
		if f.Quote != "" {
			section += "\n" + fenced("", text.Clip(f.Quote, quoteBytes))
		}
		sections = append(sections, section+explanation(f, false))
	}
	return append(lines, sections...)
}

// link returns a link, or the bare label if there is no address. The label must already be escaped, and the address
// must not come from the model.
func link(label, address string) string {
	if address == "" {
		return label
	}
	return "[" + label + "](" + address + ")"
}

// Comment renders a finding as a comment on its lines. Set clickable if the forge can apply a suggestion.
func Comment(f finding.Finding, clickable bool) string {
	const hint = "To dismiss it, someone with write access replies `dismiss` or resolves this thread."
	return fmt.Sprintf("**%s**: %s\n%s\n<sub>%s. %s</sub>\n",
		f.Severity, escapeLine(f.Title), explanation(f, clickable), escapeLine(details(f)), hint)
}

// explanation renders a finding's body and its suggestion.
func explanation(f finding.Finding, clickable bool) (out string) {
	if f.Body != "" {
		out = "\n" + escapeMarkdown(text.Clip(f.Body, bodyBytes)) + "\n"
	}
	if clickable && f.Replaces && len(f.Suggestion) <= suggestionBytes {
		return out + "\n" + fenced("suggestion", f.Suggestion)
	}
	if f.Suggestion != "" {
		out += "\nSuggested fix:\n\n" + fenced("", text.Clip(f.Suggestion, suggestionBytes))
	}
	return out
}

// Outcome returns a line that says why a finding is no longer open, or "" if it is open.
func Outcome(r finding.Record) string {
	label := map[finding.Status]string{
		finding.Fixed: "Fixed", finding.Dismissed: "Dismissed", finding.Duplicate: "Merged into another finding",
		finding.Refuted: "Withdrawn", finding.Older: "Older than this change",
	}[r.Status]
	if label == "" {
		return ""
	}
	return strings.TrimSpace("**" + label + ".** " + escapeLine(r.Reason))
}

// Cost names the model, and the time, calls and tokens that the review took.
func (r *Report) Cost() string { return escapeLine(r.Usage.Cost(r.Model, r.Elapsed)) }
