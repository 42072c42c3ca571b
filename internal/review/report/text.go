package report

import (
	"cmp"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/screen"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// These limit how much of a finding is shown as text or Markdown. Together they fit in a GitHub comment, even after
// escaping. JSON and SARIF are never shortened.
const (
	quoteBytes      = 1000
	bodyBytes       = 8000
	suggestionBytes = 6000
)

// The parameters of the escape sequences that style text on a terminal.
const plain, bold, faint, red, green, yellow, cyan = "", "1", "2", "1;31", "32", "1;33", "1;36"

// A terminal builds the output of [Report.Text].
type terminal struct {
	strings.Builder
	colour bool
	width  int
}

func (t *terminal) paint(style, content string) string {
	if !t.colour || style == plain {
		return content
	}
	return "\x1b[" + style + "m" + content + "\x1b[0m"
}

func wrap(content string, width int) []string {
	return screen.Wrap(strings.ReplaceAll(content, "\t", "    "), max(width, 1))
}

// print wraps content, and starts each of its lines with a margin in the given style. The
// continuation of a line gets a blank margin, so that it is not taken for a new line of code.
func (t *terminal) print(style, margin, content string) {
	for line := range strings.Lines(content) {
		if line = strings.TrimSuffix(line, "\n"); t.width > 0 {
			line = strings.Join(wrap(line, t.width-len(margin)), "\n"+strings.Repeat(" ", len(margin)))
		}
		t.WriteString(strings.TrimRight(t.paint(style, margin)+line, " ") + "\n")
	}
}

func (t *terminal) heading(title string) { t.print(plain, "", "\n"+t.paint(bold, title)) }

func (t *terminal) headline(f finding.Finding, style string) string {
	severity := t.paint([...]string{red, red, yellow, cyan}[f.Severity.Order()], string(f.Severity))
	return t.paint(style, f.Where()) + f.Remark() + ": " + severity + ": " + t.paint(style, f.Title)
}

// full prints a finding with its quote, its body and its suggestion.
func (t *terminal) full(f finding.Finding) {
	t.print(plain, "", "\n"+t.headline(f, bold))
	t.print(faint, "  | ", text.Clip(f.Quote, quoteBytes))
	t.print(plain, "  ", text.Clip(f.Body, bodyBytes))
	if f.Suggestion != "" {
		t.print(plain, "  ", "Suggestion:")
		t.print(green, "  + ", text.Clip(f.Suggestion, suggestionBytes))
	}
	t.print(plain, "  ", t.paint(faint, details(f)))
}

// brief gives a finding one line, which is cut short if the terminal is too narrow for it.
func (t *terminal) brief(f finding.Finding) {
	line := "  " + t.paint(faint, f.ID) + " " + t.headline(f, plain)
	if t.width > 0 && ansi.StringWidth(line) > t.width {
		line = wrap(line, t.width-len(" ..."))[0] + " ..."
	}
	t.print(plain, "", line)
	if f.Reason != "" {
		t.print(plain, "    ", t.paint(faint, f.Reason))
	}
}

// Text renders the report for a terminal: the top findings in full, and the others as one line each.
func (r *Report) Text(colour bool) string {
	t := terminal{colour: colour, width: r.Width}
	t.print(plain, "", t.paint(bold, r.Verdict()))
	if r.Summary != "" && r.Summary != r.Verdict() {
		t.print(plain, "", "\n"+text.Clip(r.Summary, bodyBytes))
	}
	for _, note := range r.Notes {
		t.print(plain, "", "\n"+t.paint(yellow, "note:")+" "+text.OneLine(text.Plain(note)))
	}
	top, rest := r.Top(r.Findings)
	for _, f := range top {
		t.full(f)
	}
	more := group{findings: rest, heading: "Lower in rank (--format markdown shows them in full)"}
	for _, g := range append([]group{more}, r.setApart()...) {
		if len(g.findings) > 0 {
			t.heading(g.heading)
		}
		for _, f := range g.findings {
			t.brief(f)
		}
	}
	if len(r.Skipped) > 0 {
		t.heading("Skipped")
	}
	for _, s := range r.Skipped {
		t.print(plain, "  ", text.Printable(s.Path)+": "+text.OneLine(text.Plain(s.Reason)))
	}
	return Inert(t.String())
}

// Message returns a finding's body and suggestion as plain text, for formats that have their own field for a location.
func Message(f finding.Finding) string {
	out := cmp.Or(f.Body, f.Title)
	if f.Suggestion != "" {
		out += "\n\nSuggestion:\n" + f.Suggestion
	}
	return out
}
