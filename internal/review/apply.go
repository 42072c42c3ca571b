package review

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Apply replaces a finding's quoted lines with its suggestion. It returns the edited file, and the edit as a diff.
// Every other byte stays as it was saved, and the new lines get the file's encoding and line ending.
// redacted must be the redaction that the review used.
func Apply(f finding.Record, saved []byte, redacted func(string) string) (edited []byte, diff string, err error) {
	content := string(text.ToUTF8(saved))
	switch {
	case redact.HasPlaceholder(f.Quote + f.Suggestion):
		return nil, "", errors.New("its lines hold a redacted secret, which the edit would overwrite")
	case !f.Replaces:
		return nil, "", errors.New("it has no suggestion that replaces exactly the quoted lines")
	case !utf8.ValidString(content) && utf8.RuneCountInString(f.Suggestion) < len(f.Suggestion):
		return nil, "", errors.New("the suggestion is not ASCII, and the file is not UTF-8")
	}
	lines := slices.Collect(strings.Lines(content))
	bare := text.Each(lines, func(line string) string { return strings.TrimRight(line, "\r\n") })
	quote, suggestion := strings.Split(f.Quote, "\n"), strings.Split(f.Suggestion, "\n")

	// The quote may have moved since the review. If it occurs once now and occurred once then, it is replaced wherever
	// it is. Otherwise it must still be on the finding's line. If it occurs several times now, the whole file must also
	// be unchanged, because an edit may have moved the wrong copy onto that line.
	start, places := f.Line-1, indexes(bare, quote)
	if len(places) == 1 && !f.Repeated {
		start = places[0]
	}
	if f.Outdated || !slices.Contains(places, start) {
		return nil, "", errors.New("the code has changed since the review")
	}
	if len(places) > 1 && f.Content != text.Digest(redacted(strings.Join(bare, "\n")+"\n")) {
		return nil, "", errors.New("the quoted lines occur more than once, and the file has changed since the review")
	}
	end := start + len(quote)
	// A suggestion that only adds lines contains its quote, so the quote is still there after the edit.
	covers := func(at int) bool { return at <= start && end <= at+len(suggestion) }
	if slices.ContainsFunc(indexes(bare, suggestion), covers) {
		return nil, "", errors.New("the file has the suggestion already")
	}

	ending := func(i int) string { return lines[i][len(bare[i]):] }
	// The last line of a file may have no ending.
	newline := cmp.Or(ending(start), ending(0), "\n")
	replaced := slices.Replace(lines, start, end, strings.Join(suggestion, newline)+ending(end-1))
	edited, err = text.EncodeLike(saved, strings.Join(replaced, ""))
	name := text.Printable(f.Path)
	diff = fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n@@ -%d,%d +%[2]d,%[4]d @@\n-%s\n+%s\n", name, start+1,
		len(quote), len(suggestion), strings.Join(quote, "\n-"), strings.Join(suggestion, "\n+"))
	return edited, diff, err
}

// indexes returns each index of lines at which part starts.
func indexes(lines, part []string) (found []int) {
	for i := range len(lines) - len(part) + 1 {
		if slices.Equal(lines[i:i+len(part)], part) {
			found = append(found, i)
		}
	}
	return found
}
