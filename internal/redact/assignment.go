package redact

import (
	"slices"
	"strings"
)

const (
	minPassword = 4
	maxValue    = 512
	maxName     = 64
)

// An assignment is a name given a value, in any language or file format.
type assignment struct {
	name     span
	operator string
	spaced   bool // there is a blank beside the operator
	quoted   bool
	value    span
}

// readAssignment reads what is assigned to the name that keyword ends.
func readAssignment(text string, keyword span) (a assignment, ok bool) {
	at := skip(text, keyword.end, 2, func(c byte) bool { return isQuote(c) || c == '\\' })
	if at > keyword.end {
		at = skip(text, at, 1, func(c byte) bool { return c == ']' })
	}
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
	a.name = span{skipBack(text, keyword.end, maxName, isName), keyword.end}
	a.spaced = start-at > len(a.operator)

	if opening := strings.TrimPrefix(ahead(text, start, 2), `\`); opening != "" && isQuote(opening[0]) {
		quote := text[start : start+strings.IndexByte(text[start:], opening[0])+1]
		a.quoted = true
		a.value, ok = quotedValue(text, start+len(quote), quote)
		return a, ok
	}
	a.value = span{start, skip(text, start, maxValue, isUnquoted)}
	return a, true
}

func isUnquoted(c byte) bool { return !isSpace(c) && !isQuote(c) }

func quotedValue(text string, start int, quote string) (span, bool) {
	// The quote may rather close a string that the name is in: "password: " + p.
	if start == len(text) || strings.IndexByte(" ,)+;", text[start]) >= 0 {
		return span{}, false
	}
	rest := ahead(text, start, maxValue)
	for i := 0; i < len(rest) && rest[i] != '\n'; i++ {
		if strings.HasPrefix(rest[i:], quote) {
			return span{start, start + i}, true
		}
		if rest[i] == '\\' {
			i++
		}
	}
	return span{}, false
}

// readPassword finds a literal that is assigned to a password.
func readPassword(text string, keyword span) (span, bool) {
	a, ok := readAssignment(text, keyword)
	if !ok {
		return span{}, false
	}
	name := text[a.name.start:a.name.end]
	if strings.EqualFold(text[keyword.start:keyword.end], "_pass") && !a.quoted && a.spaced {
		return span{}, false // next_pass = pass2
	}
	if strings.EqualFold(name, text[a.value.start:a.value.end]) {
		return span{}, false // a constant that spells its own name
	}
	return a.literal(text)
}

// readEnvSecret finds the value in a line such as JWT_SECRET=value, however
// weak it is.
func readEnvSecret(text string, keyword span) (span, bool) {
	a, ok := readAssignment(text, span{keyword.start, keyword.end - len("=")})
	if !ok || a.spaced || !isVariableName(text[a.name.start:a.name.end]) {
		return span{}, false
	}
	where, ok := a.literal(text)
	return where, ok && where.end-where.start >= minLiteral
}

// literal returns the value, unless it is code or stands in for a secret.
func (a assignment) literal(text string) (span, bool) {
	value := text[a.value.start:a.value.end]
	if a.quoted {
		// A message or a label: "password": "Enter your password".
		sentence := strings.Contains(value, " ") && strings.Contains(strings.ToLower(value), "password")
		return a.value, len(value) >= minPassword && !standsIn(value) && !sentence
	}
	value, _, _ = strings.Cut(value, `\n`)
	switch text[max(0, a.name.start-1):a.name.start] {
	case "?", "&", ";": // a query or a connection string
		value = before(value, "&;")
	case "/", ":": // /etc/passwd:ro
		if a.operator == ":" && !a.spaced {
			return span{}, false
		}
	}
	bare := strings.TrimRight(value, ",;:.)]}")
	if len(bare) < minPassword || standsIn(value) || standsIn(bare) || a.isCode(text, bare, value[len(bare):]) {
		return span{}, false
	}
	if a.value.end = a.value.start + len(strings.TrimRight(value, ",;")); len(value) == maxValue {
		a.value.end = skip(text, a.value.end, len(text), isUnquoted)
	}
	return a.value, true
}

// isCode reports whether an unquoted value is an expression, a type or prose.
// punctuation is what ends it.
func (a assignment) isCode(text, value, punctuation string) bool {
	name := text[a.name.start:a.name.end]
	if a.operator != "=" && a.operator != ":" || isKeyword(value) ||
		strings.HasPrefix(value, "//") || strings.HasPrefix(value, "0x") && a.spaced {
		return true
	}
	operand := strings.TrimLeft(value, "&*!@:[]")
	path := operand[:skip(operand, 0, len(operand), func(c byte) bool { return isWord(c) || c == '.' })]
	rest := operand[len(path):]
	named := path != "" && !isDigit(path[0])
	shell := a.operator == "=" && !a.spaced && punctuation == ""
	switch {
	case named && rest != "" && (strings.IndexByte("([<{", rest[0]) >= 0 || strings.HasPrefix(rest, "::") ||
		strings.HasPrefix(rest, "->") || strings.HasPrefix(rest, "?.")):
		// A call, an index or a generic type.
		return !shell || !isVariableName(name) || strings.Contains(path, ".") || strings.HasSuffix(rest, "(")
	case shell && isVariableName(name):
		return false
	case named && strings.Contains(path, ".") && before(rest, ",;)") == "":
		return !strings.ContainsAny(path, "0123456789") || punctuation != "" || mentionsSecret(path)
	case !consistsOf(strings.TrimRight(operand, "?"), func(c byte) bool { return isLetter(c) || c == '_' }):
		// Digits and symbols mark a literal, except in newPassword2.
		return named && rest == "" && punctuation != "" && mentionsSecret(path)
	case shell:
		return mentionsSecret(value) && strings.Contains(value, "_")
	}
	// One word is a literal only where it is all of a setting's line.
	indent := text[skipBack(text, a.name.start, maxName, func(c byte) bool { return c != '\n' }):a.name.start]
	after := strings.TrimSpace(before(ahead(text, a.value.end, maxName), "\n#"))
	return punctuation != "" || operand != value || after != "" || mentionsSecret(value) ||
		margin(indent) != indent || a.operator == "=" && (strings.ContainsAny(indent, " \t") || strings.HasPrefix(name, "self."))
}

func mentionsSecret(s string) bool {
	s = strings.ToLower(s)
	return strings.Contains(s, "pass") || strings.Contains(s, "pw") || strings.HasPrefix(s, "secretstr")
}

// isVariableName reports whether s is written like AN_ENVIRONMENT_VARIABLE.
func isVariableName(s string) bool {
	return s != "" && isUpper(s[0]) && consistsOf(s, func(c byte) bool { return isUpper(c) || isDigit(c) || c == '_' }) &&
		(strings.Contains(s, "_") || consistsOf(s, isUpper))
}

func isKeyword(value string) bool {
	return slices.Contains([]string{
		"null", "none", "true", "false", "undefined", "await", "string", "string?", "text", "bytes", "bool",
		"boolean", "number", "object", "unknown", "required", "optional", "uint16", "uint32", "uint64", "int32", "int64",
	}, strings.ToLower(value))
}

// standsIn reports whether value refers to a secret or marks the place of one.
func standsIn(value string) bool {
	if strings.Trim(value, "*xX.•…") == "" {
		return true
	}
	for _, template := range []string{"${", "$(", "{{", "#{", "%(", "%{", "<%"} {
		if strings.Contains(value, template) {
			return true
		}
	}
	first, last := value[0], value[len(value)-1]
	switch lower := strings.ToLower(value); first {
	case '$': // $NAME, $env:NAME, $this->name, but not $ecr3t!
		name := strings.TrimPrefix(lower[1:], "env:")
		return consistsOf(name, func(c byte) bool { return isName(c) || c == '>' || c == '[' || c == '/' })
	case '%': // %s, %NAME%
		return last == '%' || len(before(value, `\,;&`)) <= len("%+v")
	case '<':
		return last == '>' || consistsOf(value[1:], isLetter)
	case '{', '[':
		return last == '}' || last == ']'
	default:
		return strings.HasPrefix(lower, "your") && wordy(value) ||
			slices.Contains([]string{"password", "passwd", "pass", "redacted", "placeholder"}, lower)
	}
}

// assignsToken gates the generic rules, whose keywords are all over ordinary
// code. It asks for what their regexps and filters need: an operator,
// then a varied value that is more than a name.
func assignsToken(text string, keyword span) bool {
	at := skip(text, keyword.end, 20, func(c byte) bool { return isName(c) || isBlank(c) })
	operator := skip(text, at, 3, func(c byte) bool { return isSpace(c) || isQuote(c) })
	at = skip(text, operator, 4, func(c byte) bool { return strings.IndexByte("=>:|?,", c) >= 0 })
	if at == operator {
		return false
	}
	at = skip(text, at, 5, func(c byte) bool { return isSpace(c) || isQuote(c) || c == '=' })
	end := skip(text, at, 150, isToken)
	value := text[at:end]
	if len(value) < 10 || len(value) < 150 && end < len(text) && strings.IndexByte("(,)[{", text[end]) >= 0 {
		return false
	}
	return strings.ContainsAny(value, "0123456789+/=") && entropy(value) > 3.4
}
