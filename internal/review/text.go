package review

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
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
	paint := func(code, text string) string {
		if !colour {
			return text
		}
		return "\x1b[" + code + "m" + text + "\x1b[0m"
	}
	finding := func(f Finding) string {
		code := [...]string{red, red, yellow, cyan}[f.Severity.rank()]
		text := fmt.Sprintf("\n%s%s: %s: %s\n", paint(bold, f.where()), f.remark(), paint(code, string(f.Severity)), paint(bold, f.Title))
		if f.Quote != "" {
			text += indent(paint(faint, "  | "), clip(f.Quote, quoteBytes))
		}
		if f.Body != "" {
			text += indent("  ", clip(f.Body, bodyBytes))
		}
		if f.Suggestion != "" {
			text += "  Suggestion:\n" + indent(paint(green, "  + "), clip(f.Suggestion, suggestionBytes))
		}
		return text + "  " + paint(faint, f.footer()) + "\n"
	}
	brief := func(f Finding) string {
		if f.Place == Nowhere {
			return finding(f)
		}
		text := fmt.Sprintf("  %s: %s: %s\n", f.where(), f.Severity, f.Title)
		if f.Reason != "" {
			text += "    " + paint(faint, f.Reason) + "\n"
		}
		return text
	}

	var p page
	p.add("", "", paint(bold, r.verdict())+"\n")
	if r.Summary != "" && r.Summary != r.verdict() {
		p.add("", "", "\n"+clip(r.Summary, bodyBytes)+"\n")
	}
	p.add("\n", "", each(r.Notes, func(note string) string { return paint(yellow, "note:") + " " + text.OneLine(text.Plain(note)) + "\n" })...)
	p.add("", "", each(r.Findings, finding)...)
	for _, g := range r.setApart() {
		p.add("\n"+paint(bold, g.heading)+"\n", "", each(*g.findings, brief)...)
	}
	p.add("\n"+paint(bold, "Skipped")+"\n", "", each(r.Skipped, func(s change.Skip) string {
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

func each[T, U any](items []T, render func(T) U) []U {
	entries := make([]U, len(items))
	for i, item := range items {
		entries[i] = render(item)
	}
	return entries
}

// Message is the finding as plain text, for a place that shows its location itself.
func (f Finding) Message() string {
	text := cmp.Or(f.Body, f.Title)
	if f.Suggestion != "" {
		text += "\n\nSuggestion:\n" + f.Suggestion
	}
	return text
}
