package redact

import (
	"iter"
	"slices"
	"strings"
)

const quotes = "\"'`"

// tokenBytes is a table because every text is scanned for tokens, and comparisons are several times slower.
var tokenBytes = func() (table [256]bool) {
	for c := range table {
		table[c] = isBase64(byte(c)) || isName(byte(c))
	}
	return table
}()

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLetter(c byte) bool { return isLower(c | ' ') }
func isAlnum(c byte) bool  { return isLetter(c) || isDigit(c) }
func isWord(c byte) bool   { return isAlnum(c) || c == '_' }
func isName(c byte) bool   { return isWord(c) || c == '.' || c == '-' }
func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '=' }
func isToken(c byte) bool  { return tokenBytes[c] }
func isBlank(c byte) bool  { return c == ' ' || c == '\t' }
func isSpace(c byte) bool  { return c <= ' ' }
func isQuote(c byte) bool  { return c == '"' || c == '\'' || c == '`' }

func isUnquoted(c byte) bool { return !isSpace(c) && !isQuote(c) }

func isOneOf(chars string) func(byte) bool {
	return func(c byte) bool { return strings.IndexByte(chars, c) >= 0 }
}

func hasDigit(s string) bool { return strings.ContainsAny(s, "0123456789") }

func containsAny(s string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
}

func hasAnySuffix(s string, suffixes ...string) bool {
	return slices.ContainsFunc(suffixes, func(suffix string) bool { return strings.HasSuffix(s, suffix) })
}

// skip returns the position after at most limit bytes of a class.
func skip(input string, at, limit int, in func(byte) bool) int {
	for end := min(len(input), at+limit); at < end && in(input[at]); {
		at++
	}
	return at
}

// skipBack is skip toward the start of input.
func skipBack(input string, at, limit int, in func(byte) bool) int {
	for start := max(0, at-limit); at > start && in(input[at-1]); {
		at--
	}
	return at
}

func consistsOf(s string, in func(byte) bool) bool { return skip(s, 0, len(s), in) == len(s) }

// ahead returns at most n bytes from at. Work done for each keyword looks only
// this far, which keeps it linear on one huge line.
func ahead(input string, at, n int) string { return input[at:min(len(input), at+n)] }

// lineBefore returns the part of the line before at, or its last maxValue bytes.
func lineBefore(input string, at int) string {
	near := input[max(0, at-maxValue):at]
	return near[strings.LastIndexByte(near, '\n')+1:]
}

// before returns s up to the first of chars.
func before(s, chars string) string {
	if i := strings.IndexAny(s, chars); i >= 0 {
		return s[:i]
	}
	return s
}

// runs yields each run of at least minLength bytes of a class. It tests the last
// byte of a possible run first, so it passes over most bytes of ordinary text.
func runs(input string, minLength int, in func(byte) bool) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := 0; at+minLength <= len(input); {
			if start := skipBack(input, at+minLength, minLength, in); start > at {
				at = start
				continue
			}
			end := skip(input, at+minLength, len(input), in)
			if !yield(span{at, end}) {
				return
			}
			at = end + 1
		}
	}
}

func hasASCIIOnly(s string) bool {
	return consistsOf(s, func(c byte) bool { return c <= 0x7f })
}

// isAmong reports whether word is in a space-separated list.
func isAmong(word, list string) bool {
	return slices.Contains(strings.Fields(list), word)
}

// anyAmong reports whether any of words is in a space-separated list.
func anyAmong(words []string, list string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return isAmong(word, list) })
}

// lastGroup returns the last group that took part in a match found from offset on.
func lastGroup(groups []int, offset int) span {
	for groups[len(groups)-1] < 0 {
		groups = groups[:len(groups)-2]
	}
	return span{offset + groups[len(groups)-2], offset + groups[len(groups)-1]}
}
