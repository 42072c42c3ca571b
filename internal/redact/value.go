package redact

import (
	"slices"
	"strings"
)

const (
	minPassword = 4
	minToken    = 16
)

// readPassword finds a literal that is assigned to a password.
func readPassword(text string, keyword span) (span, bool) {
	a, ok := readAssignment(text, keyword)
	if !ok {
		return span{}, false
	}
	setting := a.operator == ":" && isVariableName(a.name.in(text))
	if strings.EqualFold(keyword.in(text), "_pass") && !a.quoted && a.spaced && !setting {
		return span{}, false // next_pass = pass2
	}
	return a.literal(text)
}

// readNamedSecret finds what is assigned to a secret, a token or a key, where
// the generic rule would not. How weak a value counts depends on the name.
func readNamedSecret(text string, keyword span) (span, bool) {
	if next := ahead(text, keyword.end, 2); len(next) == 2 && isLower(next[1]) && strings.HasSuffix(text[:keyword.start], " ") && next[0] == ' ' {
		return span{}, false // a word of a sentence, which most hits are
	}
	a, ok := readAssignment(text, keyword)
	if !ok || a.value.end-a.value.start < minLiteral {
		return span{}, false
	}
	name, value := a.name.in(text), a.value.in(text)
	switch variable := isVariableName(name); {
	case variable && a.operator == "=" && !a.spaced: // a line of an environment
	case isVariableName(value) || strings.ContainsAny(value, " \t") || strings.Contains(value, "://"):
		return span{}, false
	case a.quoted && !hasDigit(value) && !consistsOf(value, isLower) && hasAnySuffix(letters(value), "key", "secret"):
		return span{}, false // SECRET_KEY = "aws_secret_access_key"
	case hasAnySuffix(letters(name), "secretkey", "secretkeybase", "jwtsecret", "clientsecret", "sessionsecret", "appsecret", "authsecret"):
		// A field's name or an identifier is as likely as a weak secret, except in a variable or a property.
		property := !a.spaced && a.operator == "=" && strings.Contains(name, ".")
		if !variable && !property && (!hasDigit(value) || !a.quoted && a.operator != ":") {
			return span{}, false
		}
	case !variable && text[keyword.end] != '\\', len(value) < minToken || !hasDigit(value) || wordy(value) || entropy(value) < 3.5:
		return span{}, false
	}
	where, ok := a.literal(text)
	return where, ok && where.end-where.start >= minLiteral
}

// letters returns s as it is in any convention of naming.
func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == '.' {
			return -1
		}
		return r
	}, strings.ToLower(s))
}

// literal returns the value, unless it is code or stands in for a secret.
func (a assignment) literal(text string) (span, bool) {
	value := a.value.in(text)
	if name := a.name.in(text); len(value) <= maxName && letters(value) == letters(name[strings.LastIndexByte(name, '.')+1:]) {
		return span{}, false // a constant that spells its own name
	}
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
	bare := strings.TrimRight(value, ",;:.)]}>")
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
	name := a.name.in(text)
	if a.operator != "=" && a.operator != ":" || isKeyword(value) ||
		hasAnyPrefix(value, "//", "!0,", "!1,") || hasAnyPrefix(value, "0x", "(", ":py:") && a.spaced {
		return true
	}
	operand := strings.TrimLeft(value, "&*!@:[]")
	path := operand[:skip(operand, 0, len(operand), func(c byte) bool { return isWord(c) || c == '.' })]
	rest := operand[len(path):]
	named := path != "" && !isDigit(path[0])
	shell := a.operator == "=" && !a.spaced && punctuation == ""
	switch {
	case named && hasAnyPrefix(rest, "(", "[", "<", "{", "::", "->", "?."):
		// A call, an index or a generic type.
		return !shell || !isVariableName(name) || strings.Contains(path, ".") || strings.HasSuffix(rest, "(")
	case shell && isVariableName(name):
		return false
	case named && strings.Contains(path, ".") && before(rest, ",;)") == "":
		return !hasDigit(path) || punctuation != "" || mentionsSecret(path)
	case !consistsOf(strings.TrimRight(operand, "?"), func(c byte) bool { return isLetter(c) || c == '_' }):
		// Digits and symbols mark a literal, except in newPassword2.
		return named && rest == "" && punctuation != "" && mentionsSecret(path)
	case shell:
		return mentionsSecret(value) && strings.Contains(value, "_")
	}
	// One word is a literal only where it is all of a setting's line.
	indent := text[skipBack(text, a.opening, maxName, func(c byte) bool { return c != '\n' }):a.opening]
	after := strings.TrimSpace(before(ahead(text, a.value.end, maxName), "\n#"))
	setting := consistsOf(value, isLower) && (a.operator == ":" || strings.Count(name, ".") > 1) // password: mypassword
	return punctuation != "" || operand != value || after != "" || mentionsSecret(value) && !setting ||
		margin(indent) != indent || a.operator == "=" && (strings.ContainsAny(indent, " \t") || strings.HasPrefix(name, "self."))
}

func mentionsSecret(s string) bool {
	s = strings.ToLower(s)
	return strings.Contains(s, "pass") || strings.Contains(s, "pw") || hasAnyPrefix(s, "secretstr", "secretbytes")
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
		"compat", "files", // passwd: in nsswitch.conf
	}, strings.ToLower(value))
}

// standsIn reports whether value refers to a secret or marks the place of one.
func standsIn(value string) bool {
	if strings.Trim(value, "*xX.•…:") == "" || hasAnySuffix(value, "_...", "-...", "-xxx", "_xxx") {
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
		return last == '%' || len(before(value, `\,;&:`)) <= len("%+v")
	case '<':
		return last == '>' || consistsOf(value[1:], isLetter)
	case '{', '[', '(':
		return isOneOf("}])")(last)
	default:
		return strings.HasPrefix(lower, "your") && wordy(value) ||
			slices.Contains([]string{"password", "passwd", "pass", "redacted", "placeholder"}, lower)
	}
}

// readRandomValue finds a random value after a name that has the keyword in it.
func readRandomValue(text string, keyword span) (span, bool) {
	at := skip(text, keyword.end, 20, isName)
	name := letters(text[skipBack(text, keyword.start, maxName, isName):at])
	operator := skip(text, at, 4, func(c byte) bool { return isBlank(c) || isQuote(c) })
	at = skip(text, operator, 4, isOneOf("=>:|?,"))
	if at == operator {
		return span{}, false
	}
	at = skip(text, at, 5, func(c byte) bool { return isSpace(c) || isQuote(c) || c == '=' })
	end := skip(text, at, maxValue, isToken)
	value := text[at:end]
	if end < len(text) && isOneOf("(,)[{")(text[end]) || containsAny(name, "public", "author", "keyid") {
		return span{}, false
	}
	return span{at, end}, len(value) >= 12 && hasDigit(value) && hasRandomPart(value) && entropy(value) > 3.5 && !wordy(value) && !isKeyName(value)
}

// isKeyName reports whether what a generic rule found is an identifier, such
// as testRSA2048PrivateKey or obj1Keys.length.
func isKeyName(s string) bool {
	numbers := strings.FieldsFunc(s, func(r rune) bool { return r < '0' || r > '9' })
	return len(s) <= 40 && len(numbers) <= 2 && strings.Contains(s, "Key") && isLetter(s[0]) && consistsOf(s, isName)
}
