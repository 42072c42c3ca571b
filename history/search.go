package history

import (
	"context"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// Search returns the entries that hold every word of text, newest first. Case
// and accents do not count, and a word also matches the start of a longer one.
// Nothing in text is query syntax.
//
// Search reads the entries themselves. There is no index, which would be a
// second copy of their words to keep up to date and to erase.
func (s *Store) Search(ctx context.Context, f Filter, text string) ([]Entry, error) {
	words := strings.Fields(fold(text))
	if len(words) == 0 {
		return nil, fault.Invalid("give one or more words", "there is nothing to search for")
	}
	return s.list(ctx, f, func(e Entry) bool {
		texts := []string{e.Query, e.Context, e.Position, e.Response, e.shownResult().Synthesis.Recommendation}
		searched := fold(strings.Join(append(texts, e.Files...), "\n"))
		return !slices.ContainsFunc(words, func(word string) bool { return !hasWordStart(searched, word) })
	})
}

// fold returns text in lower case, without accents, and with spaces for control characters.
func fold(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case unicode.Is(unicode.Mn, r):
			return -1
		case unicode.IsControl(r):
			return ' '
		}
		return unicode.ToLower(r)
	}, norm.NFD.String(text))
}

// hasWordStart reports whether word is in text, other than in the middle of a
// longer word. Quotes and punctuation around word are ignored. Only letters that
// have a case, and digits, join into words, so Chinese or Thai matches anywhere.
func hasWordStart(text, word string) bool {
	if bare := strings.Trim(word, `"'.,;:?!()*`); bare != "" {
		word = bare
	}
	joins := func(r rune) bool { return unicode.IsLower(r) || unicode.IsDigit(r) }
	first, _ := utf8.DecodeRuneInString(word)
	for from := 0; ; from++ {
		i := strings.Index(text[from:], word)
		if i < 0 {
			return false
		}
		from += i
		if previous, _ := utf8.DecodeLastRuneInString(text[:from]); !joins(previous) || !joins(first) {
			return true
		}
	}
}
