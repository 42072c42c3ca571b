package report

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Shortened returns a copy that makes about limit bytes of JSON. It keeps the
// worst findings, and a note says what is missing.
func (r *Report) Shortened(limit int) *Report {
	short := *r
	short.Summary = text.Clip(r.Summary, limit/20)
	space := limit - text.JSONSize(short.Summary)
	trim := func(f finding.Finding) finding.Finding {
		f.Quote = text.Clip(f.Quote, quoteBytes)
		f.Body, f.Suggestion = text.Clip(f.Body, limit/10), text.Clip(f.Suggestion, limit/10)
		return f
	}
	noteSpace := limit / 10
	space -= noteSpace
	short.Notes = slices.Clone(take(&noteSpace, r.Notes))
	short.Findings = take(&space, text.Each(r.Findings, trim))
	shown, all := 0, 0
	for _, g := range short.setApart() {
		all += len(*g.findings)
		*g.findings = take(&space, text.Each(*g.findings, trim))
		shown += len(*g.findings)
	}
	short.Skipped, short.FilesRead = take(&space, r.Skipped), take(&space, r.FilesRead)
	short.Notes = append(short.Notes, fmt.Sprintf(
		"Shortened to fit: this shows %d of %d findings, %d of %d that do not count and %d of %d skipped files. "+
			"Review fewer paths, or run `gemini-consult review`.",
		len(short.Findings), len(r.Findings), shown, all, len(short.Skipped), len(r.Skipped)))
	return &short
}

// take returns the first items whose JSON fits in space, which it reduces.
func take[T any](space *int, items []T) []T {
	for i, item := range items {
		encoded, _ := json.Marshal(item) // Strings and numbers always encode.
		if len(encoded) >= *space {
			return items[:i]
		}
		*space -= len(encoded) + 1
	}
	return items
}

// JSON renders the report for a program.
func (r *Report) JSON() (string, error) { return text.JSON(r) }
