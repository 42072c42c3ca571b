package syntax

import (
	"regexp"
	"strings"
)

// stringEnd stands for a multi-line string, and is written on the string's last line.
// It tells rowsOf to ignore that line's indentation, which belongs to the string.
const stringEnd = "\x00"

var (
	hereDocument = regexp.MustCompile(`^<<[-~<]?['"]?([A-Z_]{2,})['"]?[^\w\n]*\n`)
	regexLiteral = regexp.MustCompile(`^/(\\.|[^/\\\n])+/`)
)

// Code returns source without its comments, and with each string reduced to `""`. Every line keeps its number. In
// an unknown language, # starts a comment, as it does in most files of settings.
func Code(name, source string) string {
	l, _ := languageOf(name, source)
	return l.blank(source)
}

func (l language) blank(source string) string {
	var code strings.Builder
	for {
		i := strings.IndexAny(source, "/#-\"'`<")
		if i < 0 {
			return code.String() + source
		}
		code.WriteString(source[:i])
		source = source[i:]
		size, isString := l.nonCode(code.String(), source)
		if size == 0 {
			code.WriteByte(source[0])
			source = source[1:]
			continue
		}
		breaks := strings.Repeat("\n", strings.Count(source[:size], "\n"))
		code.WriteString(breaks)
		if isString && breaks != "" {
			code.WriteString(stringEnd)
		} else if isString {
			code.WriteString(`""`)
		}
		source = source[size:]
	}
}

// nonCode returns the size of the comment or string that s starts with, or 0. before is the code that precedes s.
func (l language) nonCode(before, s string) (size int, isString bool) {
	switch {
	case endsIn(before, `\`):
	case s[0] == '#' && endsIn(before, "${"):
		// In a shell, $# and ${#x} are counts.
	case strings.HasPrefix(s, l.comment), strings.HasPrefix(s, "# ") && !l.signatures:
		// In PHP and MySQL, # starts a comment too. In C, it starts a directive, so C-like languages are left out.
		comment, _, _ := strings.Cut(s, "\n")
		return len(comment), false
	case strings.HasPrefix(s, "/*") && (l.comment == "//" || l.extensions == ".sql"):
		return sizeThrough(s, 0, "*/"), false
	case strings.HasPrefix(s, "<!--"):
		return sizeThrough(s, 0, "-->"), false
	case strings.HasPrefix(s, `"""`), strings.HasPrefix(s, "'''"):
		return stringSize(s, s[:3], true), true
	case s[0] == '`' && l.extensions == ".go": // a raw string has no escapes
		return sizeThrough(s, 1, "`"), true
	case s[0] == '"', s[0] == '\'', s[0] == '`' && l.backticks:
		return stringSize(s, s[:1], s[0] == '`'), true
	case s[0] == '/' && l.backticks && endsIn(strings.TrimSuffix(before, " "), "(,=:!&|?"):
		return len(regexLiteral.FindString(s)), true
	case s[0] == '<' && endsIn(before, " (="):
		if m := hereDocument.FindStringSubmatch(s); m != nil && !l.backticks {
			return sizeThrough(s, len(m[0]), m[1]), true
		}
	}
	return 0, false
}

// sizeThrough returns the size of s through the first closing mark at or after start, or len(s) if there is none.
func sizeThrough(s string, start int, closing string) int {
	_, after, _ := strings.Cut(s[start:], closing)
	return len(s) - len(after)
}

func endsIn(s, characters string) bool { return s != "" && strings.Contains(characters, s[len(s)-1:]) }

// stringSize returns the size of the string that s starts with. It returns 0 for a quote that is never closed, such
// as an apostrophe or a Rust lifetime.
func stringSize(s, quote string, manyLines bool) int {
	for i := len(quote); i < len(s) && (manyLines || s[i] != '\n'); i++ {
		if s[i] == '\\' {
			i++
		} else if strings.HasPrefix(s[i:], quote) {
			return i + len(quote)
		}
	}
	return 0
}
