package review

import (
	"fmt"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Posted says whether a finding has a comment of its own on a pull request.
type Posted int

// What became of a finding.
const (
	NotPosted Posted = iota
	PostedNow
	PostedEarlier
)

// Markdown renders the report, in about limit bytes if that is not 0. Posted is
// nil, or runs parallel to the findings. The result mentions nobody and loads
// nothing, whatever the model wrote.
func (r *Report) Markdown(posted []Posted, limit int) string {
	var groups [PostedEarlier + 1][]Finding
	for i, f := range r.Findings {
		state := NotPosted
		if posted != nil {
			state = posted[i]
		}
		groups[state] = append(groups[state], f)
	}
	const unfold = "\n</details>\n"
	fold := func(title string, n int) string {
		return fmt.Sprintf("\n<details><summary>%s (%d)</summary>\n", title, n)
	}

	p := page{limit: limit}
	p.add("", "", "## Gemini review\n\n**"+defuseLine(r.verdict())+"**\n")
	if r.Summary != "" && r.Summary != r.verdict() {
		p.add("", "", "\n"+defuse(clip(r.Summary, bodyBytes))+"\n")
	}
	p.add("", "", each(r.Notes, func(note string) string { return "\n> Note: " + defuseLine(note) + "\n" })...)
	p.add("", "", each(groups[NotPosted], Finding.section)...)
	p.add("\n### Commented in the diff\n\n", "", each(slices.Concat(groups[PostedNow], groups[PostedEarlier]), func(f Finding) string {
		return fmt.Sprintf("- %s **%s**: %s\n", span(f.where()), f.Severity, defuseLine(f.Title))
	})...)
	// These lines get no second comment, but what is said of them now may be new.
	p.add(fold("On lines that had a comment already", len(groups[PostedEarlier])), unfold, each(groups[PostedEarlier], Finding.section)...)
	p.add(fold(unverifiedHeading, len(r.Unverified)), unfold, each(r.Unverified, Finding.section)...)
	p.add(fold("Skipped files", len(r.Skipped))+"\n", unfold, each(r.Skipped, func(s Skip) string {
		return fmt.Sprintf("- %s: %s\n", span(text.Printable(s.Path)), s.Reason)
	})...)
	return p.String()
}

// section is a finding that stands apart from its code.
func (f Finding) section() string {
	text := fmt.Sprintf("\n### %s: %s\n\n%s%s\n", f.Severity, defuseLine(f.Title), span(clip(f.where(), quoteBytes)), f.remark())
	if f.Quote != "" {
		text += "\n" + fenced("", clip(f.Quote, quoteBytes))
	}
	return text + f.explanation(false)
}

// Comment is the finding as a comment on its lines.
func (f Finding) Comment() string {
	return fmt.Sprintf("**%s**: %s\n", f.Severity, defuseLine(f.Title)) + f.explanation(f.Replaces)
}

func (f Finding) explanation(applicable bool) string {
	var text string
	if f.Body != "" {
		text = "\n" + defuse(clip(f.Body, bodyBytes)) + "\n"
	}
	if applicable && len(f.Suggestion) <= suggestionBytes {
		return text + "\n" + fenced("suggestion", f.Suggestion)
	}
	if f.Suggestion != "" {
		text += "\nSuggestion:\n\n" + fenced("", clip(f.Suggestion, suggestionBytes))
	}
	return text
}
