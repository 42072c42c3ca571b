package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Shares of a finding that are shown. Together they fit a GitHub comment even
// after escaping; JSON and SARIF are never shortened.
const (
	quoteBytes      = 1000
	bodyBytes       = 8000
	suggestionBytes = 6000
)

// Text renders the report for a terminal.
func (r *Report) Text(colour bool) string {
	const bold, faint, red, green, yellow, cyan = "1", "2", "1;31", "32", "1;33", "1;36"
	paint := func(code, out string) string {
		if !colour {
			return out
		}
		return "\x1b[" + code + "m" + out + "\x1b[0m"
	}
	whole := func(f finding.Finding) string {
		code := [...]string{red, red, yellow, cyan}[f.Severity.Order()]
		out := fmt.Sprintf("\n%s%s: %s: %s\n", paint(bold, f.Where()), f.Remark(), paint(code, string(f.Severity)), paint(bold, f.Title))
		if f.Quote != "" {
			out += text.Indent(paint(faint, "  | "), text.Clip(f.Quote, quoteBytes))
		}
		if f.Body != "" {
			out += text.Indent("  ", text.Clip(f.Body, bodyBytes))
		}
		if f.Suggestion != "" {
			out += "  Suggestion:\n" + text.Indent(paint(green, "  + "), text.Clip(f.Suggestion, suggestionBytes))
		}
		return out + "  " + paint(faint, footer(f)) + "\n"
	}
	brief := func(f finding.Finding) string {
		if f.Place == finding.Nowhere {
			return whole(f)
		}
		out := fmt.Sprintf("  %s: %s: %s\n", f.Where(), f.Severity, f.Title)
		if f.Reason != "" {
			out += "    " + paint(faint, f.Reason) + "\n"
		}
		return out
	}

	var p page
	p.add("", "", paint(bold, r.Verdict())+"\n")
	if r.Summary != "" && r.Summary != r.Verdict() {
		p.add("", "", "\n"+text.Clip(r.Summary, bodyBytes)+"\n")
	}
	p.add("\n", "", text.Each(r.Notes, func(note string) string { return paint(yellow, "note:") + " " + text.OneLine(text.Plain(note)) + "\n" })...)
	p.add("", "", text.Each(r.Findings, whole)...)
	for _, g := range r.setApart() {
		p.add("\n"+paint(bold, g.heading)+"\n", "", text.Each(*g.findings, brief)...)
	}
	p.add("\n"+paint(bold, "Skipped")+"\n", "", text.Each(r.Skipped, func(s change.Skip) string {
		return fmt.Sprintf("  %s: %s\n", text.Printable(s.Path), s.Reason)
	})...)
	return Inert(p.String())
}

// A page takes entries whole for as long as they fit, and counts the rest.
type page struct {
	text           strings.Builder
	limit, omitted int
}

// add writes the entries between an opening and a closing, or nothing if there are none.
func (p *page) add(opening, closing string, entries ...string) {
	opened := false
	for _, entry := range entries {
		if p.limit > 0 && p.text.Len()+len(opening)+len(entry)+len(closing) > p.limit {
			p.omitted++
			continue
		}
		p.text.WriteString(opening + entry)
		opening, opened = "", true
	}
	if opened {
		p.text.WriteString(closing)
	}
}

func (p *page) String() string {
	if p.omitted == 0 {
		return p.text.String()
	}
	return fmt.Sprintf("%s\nThere was no space for %d more of these entries. `gemini-consult review` prints them all.\n", &p.text, p.omitted)
}

// Message is the finding as plain text, for a place that shows its location itself.
func Message(f finding.Finding) string {
	out := cmp.Or(f.Body, f.Title)
	if f.Suggestion != "" {
		out += "\n\nSuggestion:\n" + f.Suggestion
	}
	return out
}
