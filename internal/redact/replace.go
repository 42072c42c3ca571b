package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const placeholderPrefix = "[REDACTED:"

var placeholder = regexp.MustCompile(`\[REDACTED:([\w.-]+)]`)

// A rank orders the rules. When several rules find one secret, the lowest rank names it.
type rank int

const (
	rankLiteral rank = iota
	rankPrivateKey
	rankProvider
	rankLookalike // findings of this rank or a lower one are Certain
	rankLikely
	rankContext
	rankGeneric
)

// A span is the bytes text[start:end].
type span struct{ start, end int }

func (s span) in(input string) string { return input[s.start:s.end] }

type secret struct {
	span
	rule string
	rank rank
}

// withoutPlaceholders drops the secrets that overlap an earlier placeholder. A placeholder must hold
// a real rule id, so that a secret written as [REDACTED:secret] is still replaced.
func withoutPlaceholders(input string, secrets []secret) []secret {
	if len(secrets) == 0 {
		return nil
	}
	var placeholders []span
	for _, at := range placeholder.FindAllStringSubmatchIndex(input, -1) {
		if isRuleID(input[at[2]:at[3]]) {
			placeholders = append(placeholders, span{at[0], at[1]})
		}
	}
	return slices.DeleteFunc(secrets, func(s secret) bool {
		next, _ := slices.BinarySearchFunc(placeholders, s.start+1, func(p span, at int) int {
			return cmp.Compare(p.end, at)
		})
		return s.rank != rankPrivateKey && next < len(placeholders) && placeholders[next].start < s.end
	})
}

// merge orders secrets and joins those that overlap. Each grows to the end of
// its word, so that a token longer than its rule expects leaves no tail.
func merge(input string, secrets []secret, wholeLines bool) []secret {
	slices.SortStableFunc(secrets, func(a, b secret) int { return cmp.Compare(a.start, b.start) })
	var merged []secret
	done := 0
	for _, s := range secrets {
		if s.start >= done {
			if wholeLines {
				line := done + strings.LastIndexByte(input[done:s.start], '\n') + 1
				s.start = line + len(margin(input[line:s.start]))
			}
			merged = append(merged, s)
		}
		last := &merged[len(merged)-1]
		if s.rank < last.rank {
			last.rule, last.rank = s.rule, s.rank
		}
		if s.end <= done {
			continue
		}
		done = s.end
		switch {
		case wholeLines:
			done += len(before(input[done:], "\r\n"))
		case s.rank != rankLiteral && isAlnum(input[done-1]):
			done = skip(input, done, len(input), isAlnum)
		}
		last.end = done
	}
	return merged
}

// replace writes a placeholder on each line of each secret, so that any range
// of lines shows that something was removed from it.
func replace(input string, secrets []secret, found []Finding) (string, []Finding) {
	var out strings.Builder
	out.Grow(len(input))
	done, line := 0, 1
	for _, s := range secrets {
		out.WriteString(input[done:s.start])
		line += strings.Count(input[done:s.start], "\n")
		first := line
		for part := range strings.Lines(s.in(input)) {
			content, kept := strings.TrimRight(part, "\r\n"), ""
			if line > first {
				kept = margin(content)
			}
			out.WriteString(kept)
			if len(kept) < len(content) {
				out.WriteString(placeholderPrefix + s.rule + "]")
			}
			out.WriteString(part[len(content):])
			line += strings.Count(part[len(content):], "\n")
		}
		found = append(found, Finding{Rule: s.rule, Line: first, EndLine: line, Certain: s.rank <= rankLookalike})
		done = s.end
	}
	out.WriteString(input[done:])
	return out.String(), found
}

var marginPattern = regexp.MustCompile(`^(?:@@ [-+,\d ]+@@|[ \t]*\d{1,7}[-:|→\t ]\|?)?[ \t]*[-+]?[ \t]*`)

// margin returns what precedes a line's content: a hunk header or a line
// number, a diff's sign and indentation. It is kept, so a diff stays a diff.
func margin(line string) string {
	m := marginPattern.FindString(ahead(line, 0, 120))
	if rest := line[len(m):]; strings.HasPrefix(rest, "----") && !strings.HasPrefix(rest, "-----") {
		return strings.TrimSuffix(m, "-") // this dash is the first of a PEM marker's five, not a diff's sign
	}
	return m
}
