package history

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const markdownTitle = "# Gemini consultations\n"

// Markdown renders the entry for people. The texts are block quotes, so that a
// heading or an open code fence in one cannot swallow what follows.
func (e Entry) Markdown() string {
	var b strings.Builder
	fact := func(label, content string) {
		if content != "" {
			fmt.Fprintf(&b, "- %s: %s\n", label, text.OneLine(content))
		}
	}
	lineEnds := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	section := func(title, content string) {
		if content = strings.TrimRight(lineEnds.Replace(content), "\n"); content != "" {
			fmt.Fprintf(&b, "\n### %s\n\n%s", title, text.Indent("> ", content))
		}
	}
	list := func(title string, items []string) {
		var content strings.Builder
		for _, item := range items {
			content.WriteString("- " + text.OneLine(item) + "\n")
		}
		section(title, content.String())
	}
	result := e.shownResult()

	fmt.Fprintf(&b, "## Consultation %s\n\n", text.OneLine(e.ID))
	fact("Time", e.Time.Format(time.RFC3339))
	if e.Kind == Named {
		fact("Thread", e.Name)
	}
	fact("Branch from", e.BranchFrom)
	fact("Mode", e.Mode)
	fact("Model", e.Model)
	fact("Files", strings.Join(e.Files, ", "))
	fact("Status", e.Status())
	fact("Error", result.Error.Message)
	fact("Agreement", result.Synthesis.Agreement)
	fact("Confidence", result.Synthesis.Confidence)
	for _, note := range result.Notes {
		fact("Note", note)
	}
	section("Question", e.Query)
	section("Context", e.Context)
	section("Position", e.Position)
	// A panel's own answer is the comparison of its opinions.
	for _, opinion := range result.Opinions {
		section("Answer of "+text.OneLine(opinion.Model), cmp.Or(opinion.Error.Message, opinion.Response))
	}
	section("Answer", e.Response)
	section("Recommendation", result.Synthesis.Recommendation)
	list("Agreed", result.Synthesis.Agreed)
	list("Disputed", result.Synthesis.Disputed)
	list("Alternatives", result.Synthesis.Alternatives)
	var evidence []string
	for _, cited := range result.Synthesis.Evidence {
		verdict := "not verified"
		if cited.Verified {
			verdict = "verified"
		}
		evidence = append(evidence, fmt.Sprintf("%s:%d (%s): %s", cited.Path, cited.Line, verdict, cited.Quote))
	}
	list("Evidence", evidence)
	list("Sources", text.Each(result.Sources, func(s llm.Source) string { return s.Title + ": " + s.URL }))
	return b.String()
}

// shownResult is the part of an entry's Result that people read.
type shownResult struct {
	Synthesis struct {
		Agreement, Confidence, Recommendation string
		Agreed, Disputed, Alternatives        []string
		Evidence                              []struct {
			Path, Quote string
			Line        int
			Verified    bool
		}
	}
	Opinions []struct {
		Model, Response string
		Error           fault.Error
	}
	Sources []llm.Source
	Error   fault.Error
	Notes   []string
}

func (e Entry) shownResult() (result shownResult) {
	// Result may have another shape, as it has for a review.
	_ = json.Unmarshal(e.Result, &result)
	return result
}

// Status returns "cancelled" or "failed" for an entry that has no complete answer, and otherwise "".
func (e Entry) Status() string {
	switch {
	case !e.Failed:
		return ""
	case e.shownResult().Error.Kind == fault.Cancelled:
		return "cancelled"
	}
	return "failed"
}
