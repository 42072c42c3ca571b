package review

import (
	"encoding/json"
	"fmt"
	"strings"
)

// Shortened returns a copy that makes about limit bytes of JSON. It keeps the
// worst findings, and a note says what is missing.
func (r *Report) Shortened(limit int) *Report {
	short := *r
	short.Summary = clip(r.Summary, limit/20)
	room := limit
	take(&room, []string{short.Summary})
	trim := func(f Finding) Finding {
		f.Quote, f.Body, f.Suggestion = clip(f.Quote, quoteBytes), clip(f.Body, limit/10), clip(f.Suggestion, limit/10)
		return f
	}
	short.Notes = take(&room, each(r.Notes[:min(len(r.Notes), 10)], func(note string) string { return clip(note, limit/100) }))
	short.Findings, short.Unverified = take(&room, each(r.Findings, trim)), take(&room, each(r.Unverified, trim))
	short.Skipped, short.FilesRead = take(&room, r.Skipped), take(&room, r.FilesRead)
	short.Notes = append(short.Notes, fmt.Sprintf(
		"Shortened to fit: this shows %d of %d findings, %d of %d unverified ones and %d of %d skipped files. Review fewer paths, or run `gemini-consult review`.",
		len(short.Findings), len(r.Findings), len(short.Unverified), len(r.Unverified), len(short.Skipped), len(r.Skipped)))
	return &short
}

// take returns the first items whose JSON fits in room, which it reduces.
func take[T any](room *int, items []T) []T {
	for i, item := range items {
		encoded, _ := json.Marshal(item) // strings and numbers
		if len(encoded) >= *room {
			return items[:i]
		}
		*room -= len(encoded) + 1
	}
	return items
}

// JSON renders the report for a program.
func (r *Report) JSON() (string, error) { return encode(r) }

func encode(v any) (string, error) {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(v)
	// The same string to a parser, and no command to GitHub Actions.
	return strings.ReplaceAll(b.String(), "##[", `#\u0023[`), err
}
