package redact

import (
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// fallback matches an operator or a call that supplies a default, such as ?? or .orElse(.
const fallback = `(?:\?\?|\|\||\?:|//|\bor\b|\) ?\{|\| ?default\(?|\.(?:unwrap_or|orElse|getOrElse)\w*\((?:\|_?\| ?)?)`

var (
	// opensString matches a string's prefix, as in b"" or @"", and its quote.
	opensString  = regexp.MustCompile(`^(?:(?:[bruBRULN@$]|u8|r#)?("""|'''|\\?["'\x60])|%?[qQ][({])`)
	plainWords   = regexp.MustCompile(`(?i)^[a-z]{3,}(?: [a-z\d]{3,}){2,9}$`)
	argumentName = regexp.MustCompile(`^(?:default|value)\w* ?[:=] ?`)
	// takesLiteral matches code that evaluates to the string after it, such as a fallback or String::from(.
	takesLiteral = regexp.MustCompile(`(?:` + fallback +
		`|(?i:default\w* ?[:=]|(?:\bstring|::from|::new|\bsome|byte|secret\w*|\.of)\())\s*$`)
)

// readString returns the content of the string literal that starts at at.
func readString(input string, at int) (span, bool) {
	groups := opensString.FindStringSubmatch(ahead(input, at, len(`u8"""`)))
	if groups == nil {
		return span{}, false
	}
	start := at + len(groups[0])
	if groups[1] == "" { // q{value} in Perl, %q(value) in Ruby
		return until(input, start, strings.NewReplacer("(", ")", "{", "}").Replace(input[start-1:start]))
	}
	if len(groups[1]) == len(`"""`) { // the content may be on a line of its own
		content, _, closed := strings.Cut(ahead(input, start, maxValue), groups[1])
		if line := strings.TrimSpace(content); closed && !strings.Contains(line, "\n") {
			start += strings.Index(content, line)
			return span{start, start + len(line)}, true
		}
	}
	// The quote may instead close a string that the name is in, as in "password: " + p. So text that starts with a
	// space, a comma, a plus or the like is a value only if it looks random. Text that also ends with a plus or a
	// comma, as +pw.Text+ does, is a value only if it could be base64, with a leading plus and a random part.
	word := before(ahead(input, start, maxName), `"' `)
	isPassword := isRandomPassword(word) || hasRandomPart(word)
	if hasAnySuffix(word, "+", ",") {
		isPassword = word[0] == '+' && hasRandomPart(word)
	}
	if start == len(input) || isOneOf(" ,);+")(input[start]) && !isPassword {
		return span{}, false
	}
	return until(input, start, groups[1])
}

// until reads a value that closing ends on the same line.
func until(input string, start int, closing string) (span, bool) {
	rest := ahead(input, start, maxValue)
	for i := 0; i < len(rest) && rest[i] != '\n'; i++ {
		if strings.HasPrefix(rest[i:], closing) {
			return span{start, start + i}, true
		}
		if rest[i] == '\\' {
			i++
		}
	}
	// No closing mark is in reach. That is accepted only for a token that is longer than maxValue.
	return span{start, start + len(rest)}, len(rest) == maxValue && consistsOf(rest, isToken)
}

// stringsFrom returns the string literals from at to the first of stops that is
// outside brackets, or to the bracket that closes around them.
func stringsFrom(input string, at int, stops string) (found []span) {
	depth := 0
	for end := min(len(input), at+maxValue); at < end && depth >= 0; at++ {
		switch c := input[at]; {
		case depth == 0 && isOneOf(stops)(c):
			return found
		case isOneOf("([{")(c):
			depth++
		case isOneOf(")]}")(c):
			depth--
		case isQuote(c):
			value, ok := until(input, at+1, input[at:at+1])
			if !ok {
				return found
			}
			found, at = append(found, value), value.end
		}
	}
	return found
}

// bareWord returns the text from at to the next space. A random password on a line with no earlier quote is
// returned whole. Any other word ends at a quote that closes a string, follows a comma, or has no letter or digit
// after it.
func bareWord(input string, at int) string {
	word, line := input[at:skip(input, at, maxValue, func(c byte) bool { return !isSpace(c) })], lineBefore(input, at)
	if isRandomPassword(word) && !strings.ContainsAny(line, quotes) {
		return word
	}
	for _, quote := range strings.Split(quotes, "") {
		left, right, _ := strings.Cut(word, quote)
		if strings.Count(line, quote)%2 == 1 || strings.HasSuffix(left, ",") || right == "" || !isAlnum(right[0]) {
			word = left
		}
	}
	return word
}

func (a assignment) quotedAt(at int, need strength) (span, bool) {
	value, ok := readString(a.input, at)
	return value, ok && a.accepts(value, need)
}

// wordAt reads one word of prose or of a command.
func (a assignment) wordAt(at int, need strength) (span, bool) {
	if value, ok := readString(a.input, at); ok {
		return value, a.accepts(value, need)
	}
	word := strings.TrimRight(bareWord(a.input, at), ".,;:)")
	value := span{at, at + len(word)}
	isProse := word == "" || !isAlnum(word[0]) || strings.ContainsAny(word, "([{<") ||
		!hasDigit(word) && need > weak && !hasRandomPart(word)
	isCode := strings.Contains(word, ".") && !hasRandomPart(word)
	// "}}" closes a template, as in ${{ secrets.TOKEN }}@host.
	return value, !strings.HasPrefix(word, "}}") && (isRandomPassword(word) || !isProse && !isCode) &&
		a.accepts(value, need)
}

// valueAt reads what follows an operator: a string, a bare value, or code that has a string in it.
func (a assignment) valueAt(at int, need strength) (span, bool) {
	if value, ok := readString(a.input, at); ok {
		return value, a.accepts(value, need)
	}
	if value, ok := a.passphraseAt(at); ok && a.accepts(value, need) {
		return value, true
	}
	if value, ok := a.bareAt(at); ok {
		return value, a.accepts(value, need)
	}
	for _, value := range stringsFrom(a.input, at, ",;\n") {
		code, literal := a.input[at:value.start-1], value.in(a.input)
		if takesLiteral.MatchString(code[max(0, len(code)-maxName/2):]) {
			if a.accepts(value, weak) {
				return value, true
			}
			continue
		}
		// Any other string in code is more likely the name of where the secret is kept.
		isArgument := hasAnySuffix(strings.TrimRight(code, " "), "(", ",")
		if isArgument && a.kind != vagueName && !isIdentifier(literal) && a.accepts(value, mixed) {
			return value, true
		}
	}
	return span{}, false
}

// passphraseAt reads three or more plain words, without quotes, that are the rest of a setting's line. A shell command
// of that form, such as PGPASSWORD=swordfish psql shop, cannot be told from a passphrase and is redacted too.
func (a assignment) passphraseAt(at int) (span, bool) {
	if a.kind != passwordName || !a.startsLine() {
		return span{}, false
	}
	phrase := strings.TrimRight(before(ahead(a.input, at, maxValue), "\n"), " \r")
	return span{at, at + len(phrase)}, plainWords.MatchString(phrase)
}

// bareAt reads a value without quotes, unless it is code or prose.
func (a assignment) bareAt(at int) (span, bool) {
	value, _, _ := strings.Cut(bareWord(a.input, at), `\n`)
	switch left := a.input[:a.start]; {
	case hasAnySuffix(left, "?", "&", ";", "; ") && !a.spaced: // a query or a connection string
		value = before(value, "&;")
		if braced := strings.Trim(value, "{}"); len(braced) == len(value)-2 && standsOut(braced) {
			return span{at + 1, at + 1 + len(braced)}, true
		}
	case hasAnySuffix(left, "/", ":") && a.operator == ":" && !a.spaced: // /etc/passwd:ro
		return span{}, false
	}
	bare := strings.TrimRight(value, ",;:.)]}>")
	isLiteral := isRandomPassword(value) || len(bare) >= minPassword && !standsIn(value) && !standsIn(bare) &&
		!a.isCode(span{at, at + len(bare)}, value[len(bare):])
	return span{at, at + len(strings.TrimRight(value, ",;"))}, isLiteral
}

// isCode reports whether an unquoted value is an expression, a type or prose.
// punctuation holds the commas, closing brackets and the like that follow the value.
func (a assignment) isCode(where span, punctuation string) bool {
	name, value := a.in(a.input), where.in(a.input)
	startsCode := a.spaced && text.HasAnyPrefix(value, "0x", "(", "[", "{", ":", "/", "$", "-")
	// Only code has these operators. A Makefile also has :=, but its names are in upper case.
	assignsCode := isAmong(a.operator, ":= =>") && !isVariableName(name)
	isRandom := strengthOf(value) == random
	if text.HasAnyPrefix(value, "!0,", "!1,") || (startsCode || assignsCode || value[:2] == "//") && !isRandom {
		return true
	}
	operand := strings.TrimLeft(value, "&*!@:[]")
	path := operand[:skip(operand, 0, len(operand), func(c byte) bool { return isWord(c) || c == '.' || c == '$' })]
	rest := operand[len(path):]
	identifier := path != "" && !isDigit(path[0])
	shell := a.operator == "=" && !a.spaced && punctuation == ""
	switch {
	case text.HasAnyPrefix(value, "this.", "this$", "self."):
		return true
	case identifier && text.HasAnyPrefix(rest, "(", "[", "<", "{", "::", "->", "?.", "!(", "?("):
		// A call, an index or a generic type. But a random value is a password if its bracket is never closed, and
		// nothing else on its line looks like code.
		line := before(ahead(a.input, where.start, maxValue), "\n")
		isUnclosed := !text.HasAnyPrefix(rest, "::", "?.") && !strings.ContainsAny(line, ")]>{, ")
		isPassword := shell && isVariableName(name) || isRandom && isUnclosed
		return !isPassword || hasAnySuffix(before(rest, quotes), "(", "[")
	case shell && isVariableName(name):
		return false
	case identifier && strings.Contains(path, ".") && before(rest, ",;)|&") == "":
		return punctuation != "" && !isRandom || mentionsSecret(path) ||
			changes(path) < 4 && !isDigit(path[len(path)-1])
	case strengthOf(operand) >= mixed || strings.Contains(operand, "-"):
		// Digits and symbols mark a literal, except in newPassword2.
		inCode := identifier && rest == "" && (punctuation != "" || a.operator == "=" && a.spaced)
		return inCode && isIdentifier(path) || a.kind == vagueName && !consistsOf(value, isToken)
	case shell:
		return a.kind != passwordName && !strings.Contains(name, ".")
	}
	// One word is a literal only where it is all of a setting's line.
	after := strings.TrimSpace(before(ahead(a.input, where.end, maxName), "\n#"))
	isVariable := operand != value || len(splitWords(value)) > 1 && hasASCIIOnly(value) && !isScrambled(value)
	inStatement := a.operator != "" && !a.startsLine() ||
		a.operator == "=" && strings.ContainsAny(lineBefore(a.input, a.start), " \t")
	return punctuation != "" || after != "" || isVariable || inStatement || strings.HasPrefix(name, "self.")
}

// isIdentifier reports whether s is a name in code, such as newPassword2 or DEFAULT_KEY_2, unlike hunter2.
func isIdentifier(s string) bool {
	return isVariableName(s) || isKeyName(s) ||
		mentionsSecret(s) && consistsOf(strings.ReplaceAll(s, "$", ""), isName) &&
			changes(s) <= 3 && !consistsOf(s[len(s)-2:], isDigit)
}
