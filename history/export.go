package history

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// Format is a form of export.
type Format string

// The forms of export.
const (
	JSON     Format = "json"     // complete; what Decode reads
	Markdown Format = "markdown" // for people
)

const (
	exportName    = "gemini-consult-history"
	exportVersion = 1
)

// export is the JSON file. Reading takes the entries raw, to name a faulty one.
type export[E Entry | json.RawMessage] struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Entries []E    `json:"entries"`
}

// Export writes entries to w, oldest first, and returns their number.
func (s *Store) Export(ctx context.Context, w io.Writer, f Filter, format Format) (int, error) {
	entries, err := s.List(ctx, f)
	if err != nil {
		return 0, err
	}
	slices.Reverse(entries)
	if format == Markdown {
		return len(entries), writeMarkdown(w, entries)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return len(entries), encoder.Encode(export[Entry]{exportName, exportVersion, append([]Entry{}, entries...)})
}

const markdownTitle = "# Gemini consultations\n"

func writeMarkdown(w io.Writer, entries []Entry) error {
	_, err := io.WriteString(w, markdownTitle)
	for _, e := range entries {
		if err == nil {
			_, err = io.WriteString(w, "\n"+e.Markdown())
		}
	}
	return err
}

// Markdown renders the entry for people. The texts are block quotes, so that a
// heading or an open code fence in one cannot swallow what follows.
func (e Entry) Markdown() string {
	var b strings.Builder
	fact := func(label, text string) {
		if text != "" {
			fmt.Fprintf(&b, "- %s: %s\n", label, oneLine(text))
		}
	}
	lineEnds := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	section := func(title, text string) {
		if text = strings.TrimRight(lineEnds.Replace(text), "\n"); text == "" {
			return
		}
		fmt.Fprintf(&b, "\n### %s\n\n", title)
		for line := range strings.SplitSeq(text, "\n") {
			b.WriteString(strings.TrimSuffix("> "+line, " ") + "\n")
		}
	}
	// Result is the caller's JSON: what does not fit this shape is left out.
	var result struct {
		Synthesis struct{ Agreement, Confidence, Recommendation string }
		Error     struct{ Message string }
		Notes     []string
	}
	_ = json.Unmarshal(e.Result, &result)

	fmt.Fprintf(&b, "## Consultation %s\n\n", oneLine(e.ID))
	fact("Time", e.Time.Format(time.RFC3339))
	if e.Kind == Named {
		fact("Thread", e.Name)
	}
	fact("Branch from", e.BranchFrom)
	fact("Mode", e.Mode)
	fact("Model", e.Model)
	fact("Files", strings.Join(e.Files, ", "))
	if e.Failed {
		fact("Status", "failed")
	}
	fact("Error", result.Error.Message)
	fact("Agreement", result.Synthesis.Agreement)
	fact("Confidence", result.Synthesis.Confidence)
	for _, note := range result.Notes {
		fact("Note", note)
	}
	section("Question", e.Query)
	section("Context", e.Context)
	section("Position", e.Position)
	section("Answer", e.Response)
	section("Recommendation", result.Synthesis.Recommendation)
	return b.String()
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
