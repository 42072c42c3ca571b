package syntax

import (
	"cmp"
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	// As in "pub fn name", "def self.name" and "func (r *T) name".
	byKeyword = regexp.MustCompile(`^(?:[\w()"]+ )*?(?:defp?|fn|func|fun|function|sub)\b[ *&]+(?:\([^)]*\) |<[^>]*> )?(?:[\w$]+[.:])*([\w$]+)`)
	// As in "const name = async (x) =>" and "name: function".
	byAssignment = regexp.MustCompile(`^(?:[\w.$#]+[ .])*?([\w$]+)(?:: [^=]+ =| ?[=:]) ?(?:async )?(?:function\b|(?:<.*>)?\(.*\)(?::.*)? =>|[\w$]+ =>|(?:<.*>)?\(\{?$)`)
	// As in "static int *name(" and "async name<T>(".
	bySignature = regexp.MustCompile(`^((?:[\w\s*&<>\[\],.:?@]*[\s*&:])?)[~#]?([\w$]+)\s*(?:<[^(]*>)?\s*\(`)
	called      = regexp.MustCompile(`([A-Za-z_$][\w$]*)\(`)
	notCode     = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|(//|/\*|(^|\s)(#|--) ).*`) // strings and comments
	_           = regexp.MustCompile(`(^|[/_.-])(tests?|specs?)[/_.]|[a-z]Tests?\.`)
)

// Defines returns the name of the function that a line surely starts, or "".
func Defines(line string) string {
	line = strings.TrimSpace(line[:min(len(line), maxLineBytes)])
	if m := byKeyword.FindStringSubmatch(line); m != nil {
		return m[1]
	}
	if m := byAssignment.FindStringSubmatch(line); m != nil && strings.ContainsAny(line, "(>") {
		return m[1]
	}
	if name, typed := signature(line); name != "" && (typed && !strings.HasSuffix(line, ";") || strings.HasSuffix(line, ") {") && strings.Count(line, "(") == strings.Count(line, ")")) {
		return name
	}
	return ""
}

// signature returns the name in a line that may start a function in the manner
// of C, and whether a type comes before it.
func signature(line string) (name string, typed bool) {
	m := bySignature.FindStringSubmatch(line)
	if m == nil {
		return "", false
	}
	before := strings.Fields(m[1])
	startsStatement := func(word string) bool { return strings.Contains(statementWords, " "+word+" ") }
	if startsStatement(m[2]) || slices.ContainsFunc(before, startsStatement) {
		return "", false
	}
	typed = len(before) > 0 && !strings.ContainsAny(m[1], ":,?.") && strings.Trim(cmp.Or(before...), "*&<>") != ""
	return m[2], typed
}

const statementWords = " if elif elsif elseif else for foreach while until unless switch match when case catch except try do with using lock synchronized" +
	" return yield await throw raise assert new delete go defer not and or in is print echo class record function func "

// Calls returns the names that a line calls.
func Calls(line string) []string {
	var names []string
	for _, m := range called.FindAllStringSubmatch(line[:min(len(line), maxLineBytes)], -1) {
		names = append(names, m[1])
	}
	return names
}

// Uses reports whether a line of code calls or defines a function of that name. A
// name of several words also counts when it is only passed along.
func Uses(line, name string) bool {
	code := strings.TrimSpace(notCode.ReplaceAllString(line[:min(len(line), maxLineBytes)], " "))
	if text.HasAnyPrefix(code, "* ", "import ", "from ", "use ") {
		return false
	}
	if slices.Contains(Calls(code), name) || Defines(code) == name {
		return true
	}
	severalWords := strings.ContainsAny(name[1:], "_ABCDEFGHIJKLMNOPQRSTUVWXYZ")
	return severalWords && slices.Contains(slices.Collect(Words(code)), name)
}

// Words yields the identifiers in a line.
func Words(line string) iter.Seq[string] {
	return strings.FieldsFuncSeq(line, func(r rune) bool {
		return r != '_' && r != '$' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	})
}
