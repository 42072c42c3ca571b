package redact

import "strings"

const (
	maxValue = 512
	maxName  = 64
)

// An assignment is a name given a value, in any language or file format.
type assignment struct {
	name     span
	opening  int // where the name starts, or the "value" field that stands for it
	operator string
	spaced   bool // there is a blank beside the operator
	quoted   bool // the value has delimiters, so it is not code
	value    span
}

// readAssignment reads what is assigned to the name that keyword ends.
func readAssignment(text string, keyword span) (a assignment, ok bool) {
	if keyword.end == len(text) || isName(text[keyword.end]) {
		return a, false
	}
	a.name = span{skipBack(text, keyword.end, maxName, isName), keyword.end}
	a.opening = a.name.start
	name, left := a.name.in(text), text[:a.name.start]
	at := pastQuote(text, keyword.end)
	switch next := text[keyword.end]; {
	case next == ':' && strings.HasSuffix(left, "${"): // ${NAME:-value}, ${NAME:value}
		at = skip(text, at+1, 1, isOneOf("-="))
		a, ok = a.until(text, at, "}")
		return a, ok && !isOneOf("?+")(text[at])
	case next == '>' && strings.HasSuffix(left, "<"):
		return a.until(text, at+1, "</"+name)
	case next == '(': // setName("value")
		method := name[strings.LastIndexByte(name, '.')+1:]
		a, ok = a.argument(text, at+1)
		return a, ok && hasAnyPrefix(strings.ToLower(method), "set", "with")
	}
	if end, ok := valueField(text, a.name.start, at); ok {
		a.opening = end - len("value")
		return a.afterOperator(text, pastQuote(text, end))
	}
	if at > keyword.end && strings.HasPrefix(text[at:], ",") { // getenv("NAME", "value")
		a, ok = a.argument(text, skip(text, at+1, 1, isBlank))
		return a, ok && isVariableName(name) && !isVariableName(a.value.in(text)) && strings.HasSuffix(strings.TrimRight(left, `\"'`), "(")
	}
	if at > keyword.end && strings.HasSuffix(strings.TrimRight(left, `"'`), "? ") { // hide ? "password" : "text"
		return a, false
	}
	if b, ok := a.afterOperator(text, at); ok || text[keyword.end] != ' ' {
		return b, ok
	}
	return a.afterBlank(text)
}

// pastQuote skips what closes a name in "name", \"name\" or ["name"].
func pastQuote(text string, at int) int {
	if end := skip(text, at, 2, isOneOf("\"'`\\")); end > at {
		return skip(text, end, 1, isOneOf("]"))
	}
	return at
}

// valueField returns where "value" ends if the name is half of a pair, as in a
// pod's environment or in <add key="name" value="...">.
func valueField(text string, nameStart, at int) (end int, ok bool) {
	start := skip(text, at, maxName, isOneOf(" \t\r\n,+\"'\\"))
	if end = start + len("value"); start == at || !strings.EqualFold(ahead(text, start, len("value")), "value") {
		return 0, false
	}
	label := skipBack(text, nameStart, 8, isOneOf(" :=\"'\\"))
	return end, hasAnySuffix(strings.ToLower(text[max(0, label-len("name")):label]), "name", "key")
}

func (a assignment) afterOperator(text string, at int) (assignment, bool) {
	operator := skip(text, at, maxName, isBlank)
	for _, candidate := range []string{": str =", ": string =", "string =", ":=", "=>", "==", "::", "=", ":"} {
		if strings.HasPrefix(text[operator:], candidate) {
			a.operator = candidate
			break
		}
	}
	if a.operator == "" || a.operator == "==" || a.operator == "::" {
		return a, false
	}
	start := skip(text, operator+len(a.operator), maxName, isBlank)
	a.spaced = start-at > len(a.operator)
	return a.valueAt(text, start)
}

// afterBlank reads PASSWORD 'value', --password value and ENV NAME value. Prose
// has that form too, so the value must be one word that stands out.
func (a assignment) afterBlank(text string) (assignment, bool) {
	a.operator = "="
	a, ok := a.valueAt(text, a.name.end+1)
	value := a.value.in(text)
	if !ok || value == "" || !isAlnum(value[0]) || strings.ContainsAny(value, " \t") {
		return a, false
	}
	name := a.name.in(text)
	if a.quoted {
		// Either a statement ends here, or it is SQL's keyword.
		return a, text[a.value.end] != '`' && (name == "PASSWORD" || before(ahead(text, a.value.end+1, 1), ";\r\n") == "")
	}
	return a, strings.HasSuffix(text[:a.name.start], "ENV ") || hasDigit(value) && hasAnyPrefix(name, "--", "requirepass")
}

// argument reads a string that ends a call.
func (a assignment) argument(text string, at int) (assignment, bool) {
	a, ok := a.valueAt(text, at)
	return a, ok && a.quoted && strings.HasPrefix(text[pastQuote(text, a.value.end):], ")")
}

func (a assignment) valueAt(text string, start int) (assignment, bool) {
	if opening := strings.TrimPrefix(ahead(text, start, 2), `\`); opening == "" || !isQuote(opening[0]) {
		a.value = span{start, skip(text, start, maxValue, isUnquoted)}
		return a, true
	}
	quote := text[start : skip(text, start, 1, isOneOf(`\`))+1]
	start += len(quote)
	// The quote may rather close a string that the name is in: "password: " + p.
	if start == len(text) || isOneOf(" ,)+;")(text[start]) {
		return a, false
	}
	return a.until(text, start, quote)
}

// until reads a value that closing ends on the same line.
func (a assignment) until(text string, start int, closing string) (assignment, bool) {
	rest := ahead(text, start, maxValue)
	for i := 0; i < len(rest) && rest[i] != '\n'; i++ {
		if rest[i] == closing[0] && strings.HasPrefix(rest[i:], closing) {
			a.quoted, a.value = true, span{start, start + i}
			return a, true
		}
		if rest[i] == '\\' {
			i++
		}
	}
	return a, false
}
