package redact

import (
	"iter"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isLower(c) || isUpper(c) }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' }
func isName(c byte) bool   { return isWord(c) || c == '.' || c == '-' }
func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isToken(c byte) bool  { return isName(c) || isBase64(c) }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isSpace(c byte) bool  { return c <= ' ' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }

func isUnquoted(c byte) bool { return !isSpace(c) && !isQuote(c) }

func isOneOf(chars string) func(byte) bool {
	return func(c byte) bool { return strings.IndexByte(chars, c) >= 0 }
}

func isHex(s string) bool { return consistsOf(s, isOneOf("0123456789abcdefABCDEF")) }

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func hasAnySuffix(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

// skip returns the position after at most limit bytes of a class.
func skip(text string, at, limit int, in func(byte) bool) int {
	for end := min(len(text), at+limit); at < end && in(text[at]); {
		at++
	}
	return at
}

// skipBack is skip toward the start of text.
func skipBack(text string, at, limit int, in func(byte) bool) int {
	for start := max(0, at-limit); at > start && in(text[at-1]); {
		at--
	}
	return at
}

func consistsOf(s string, in func(byte) bool) bool { return skip(s, 0, len(s), in) == len(s) }

// ahead returns at most n bytes from at. Work done for each keyword looks only
// this far, which keeps it linear on one huge line.
func ahead(text string, at, n int) string { return text[at:min(len(text), at+n)] }

// lineBefore returns the nearer part of the line that leads up to at.
func lineBefore(text string, at int) string {
	near := text[max(0, at-maxValue):at]
	return near[strings.LastIndexByte(near, '\n')+1:]
}

// before returns s up to the first of chars.
func before(s, chars string) string {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return s[:i]
	}
	return s
}

// occurrences yields where sub starts in text, overlaps included.
func occurrences(text, sub string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for at := 0; at < len(text); at++ {
			i := strings.Index(text[at:], sub)
			if at += i; i < 0 || !yield(at) {
				return
			}
		}
	}
}

// runs yields each run of at least minLength bytes of a class.
func runs(text string, minLength int, in func(byte) bool) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := 0; at < len(text); at++ {
			start := at
			at = skip(text, at, len(text), in)
			if at-start >= minLength && !yield(span{start, at}) {
				return
			}
		}
	}
}

func hasASCIIOnly(s string) bool {
	return consistsOf(s, func(c byte) bool { return c <= unicode.MaxASCII })
}

// isAmong reports whether word is one of a list that blanks separate.
func isAmong(word, list string) bool {
	for at := range occurrences(list, word) {
		if (at == 0 || list[at-1] == ' ') && before(list[at:], " ") == word {
			return true
		}
	}
	return false
}

// lazyRegexp compiles at first use, which keeps start-up cheap.
func lazyRegexp(regex string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(regex) })
}

// lastGroup returns the last group that took part in a match found from offset on.
func lastGroup(groups []int, offset int) span {
	for groups[len(groups)-1] < 0 {
		groups = groups[:len(groups)-2]
	}
	return span{offset + groups[len(groups)-2], offset + groups[len(groups)-1]}
}
