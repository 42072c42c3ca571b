package redact

import (
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const maxValue = 512

// Each regexp below matches the text between a name and its value. These constants are their shared parts.
const (
	// nameEnd matches what closes the name in "name", \"name\", ["name"] or **name**.
	nameEnd = `^(?:\\?["'\x60]|\*\*?)?[\])}]?`
	// declaredType matches the type in name: &str, name []byte, name[32] or name { get; set; }.
	declaredType = `(?:[?!]?: ?[\w&'.<>\[\]|?; ]+? |: ?(?:str|[sS]tring)|\[\w*\]|` +
		` +(?:[Aa]s )?(?:[sS]tring|\[\]byte|(?i:n?varchar2?\(\w+\)|text))| \{ get;[\w; ]*\})?`
	// lineBreak matches blanks, and perhaps a line break with a diff's sign after it.
	lineBreak = `[ \t]*(?:(?:[|>][-+]?|\\|\()?\r?\n[-+]?[ \t]*)?`
)

var (
	assigns = regexp.MustCompile(nameEnd + declaredType +
		`(?:\s*(:=|=>|\?\??=|\|\|=|[=!]==?|=)|[ \t]*(::?|<- ))(?:\*\*? | [&!]!?\w+ )?` + lineBreak)
	// defaults matches the gap in getenv("NAME") ?? "value" or fetch("NAME") { "value" }.
	defaults = regexp.MustCompile(`^(?:\s*(?:\?\?|\|\||\?:|\{)|["'][\])]\s*(?:\{|` + fallback + `))\s*`)
	// mentions matches the gap in "NAME is value", | NAME | value | or ("NAME", "value").
	mentions = regexp.MustCompile(nameEnd +
		`(?: (?:is|was|eq|to)(?: set to| now)?:? | (?:for|of) [\w@. -]+?(?::| is) | *\| *|, *)`)
	// pairs matches the gap in <add key="NAME" value="value">, a pod's environment or a Terraform variable.
	pairs = regexp.MustCompile(nameEnd +
		`(?i:(?:[\s,+\\"']+|:?\s*\{?(?:\s*(?:type|description|sensitive|noecho)\b[^\n>]*\s)*\s*)` +
		`(?:[\w:]*value|default|content)\\?["']?\s*[:=]\s*)`)
	// encloses matches the gap in <NAME>value< or <key>NAME</key><string>value<.
	encloses = regexp.MustCompile(`^(?:["']?(?: [\w:]+="[^"]*")*>(?:\s*<(?:value|string)>)?\s*(?:<!\[CDATA\[)?|` +
		`</(?:key|name|param-name)>\s*<(?:value|string|param-value)>)`)
)

// An assignment is a name given a value, in any language or file format.
type assignment struct {
	name
	input    string
	operator string // empty if the name and the value are paired by labels
	spaced   bool   // there is a blank beside the operator
}

// named returns a reader that finds the literal assigned to a name of the given kind.
func named(kind nameKind) reader {
	return func(input string, keyword span) (span, bool) {
		n, ok := readName(input, keyword)
		if !ok || n.kind != kind {
			return span{}, false
		}
		a := assignment{name: n, input: input}
		value, ok := a.value()
		if !ok && kind != vagueName {
			value, ok = a.nearby()
		}
		if ok && value.end-value.start == maxValue {
			// Only the start of a long value was read, so take the rest of it too.
			value.end = skip(input, value.end, len(input), isUnquoted)
		}
		return value, ok
	}
}

// value tries each way in which a name can be followed by its value.
func (a assignment) value() (span, bool) {
	left, rest := a.input[:a.start], ahead(a.input, a.end, maxValue)
	if strings.HasSuffix(left, "${") && strings.HasPrefix(rest, ":") { // ${NAME:-value}, ${NAME:value}
		start := skip(a.input, a.end+1, 1, isOneOf("-="))
		value, ok := until(a.input, start, "}")
		return value, ok && !isOneOf("?+")(a.input[start]) && a.accepts(value, weak)
	}
	if strings.HasPrefix(rest, "(") {
		return a.argument()
	}
	if gap := encloses.FindString(rest); gap != "" {
		start := a.end + len(gap)
		end := start + len(strings.TrimSuffix(strings.TrimSpace(before(rest[len(gap):], "<")), "]]>"))
		closed := text.HasAnyPrefix(strings.TrimLeft(rest[end-a.end:], "]> \t\r\n"), "</")
		return span{start, end}, closed && a.accepts(span{start, end}, weak)
	}
	// A value with a label of its own belongs to the name if the name has a label too, as in key="NAME" value="x".
	// A default always belongs to the name.
	label := strings.ToLower(strings.TrimRight(lineBefore(a.input, a.start), ` :="'\`))
	if gap := pairs.FindString(rest); gap != "" &&
		(hasAnySuffix(label, "name", "key", "id") || strings.Contains(gap, "efault")) {
		a.spaced = true
		return a.valueAt(a.end+len(gap), weak)
	}
	if groups := assigns.FindStringSubmatch(rest); groups != nil {
		a.operator = strings.TrimSpace(groups[1] + groups[2])
		a.spaced = strings.ContainsAny(groups[0], " \t\n")
		return a.afterOperator(a.end + len(groups[0]))
	}
	if gap := defaults.FindString(rest); gap != "" {
		if value, ok := a.quotedAt(a.end+len(gap), weak); ok {
			return value, true
		}
	}
	if gap := mentions.FindString(rest); gap != "" {
		return a.afterMention(gap)
	}
	return a.afterBlank()
}

// nearby finds a string that is plainly a secret shortly after the name, whatever
// the syntax between them: strcpy(password, "value").
func (a assignment) nearby() (span, bool) {
	line := before(ahead(a.input, a.end, maxName), "\n;")
	for i := 1; i < len(line); i++ {
		if !isQuote(line[i]) {
			continue
		}
		value, ok := readString(a.input, a.end+i)
		if ok && standsOut(value.in(a.input)) && a.accepts(value, a.needInProse()) {
			return value, true
		}
	}
	return span{}, false
}

// afterOperator reads the value that starts at at, after a.operator.
func (a assignment) afterOperator(at int) (span, bool) {
	left := a.input[:a.start]
	isBranch := isQuote(a.input[a.end]) && !hasAnySuffix(left, `"`, "'", "`") ||
		hasAnySuffix(strings.TrimRight(left, `"'`), "? ", "?", "case ")
	// NAME==x and db.name==x are not comparisons. They assign a value that starts with =.
	isSetting := isVariableName(a.in(a.input)) || a.startsLine() && strings.Contains(a.in(a.input), ".")
	compares := strings.HasSuffix(a.operator, "==") && (a.spaced || !isSetting)
	switch {
	case a.operator == "::":
		return span{}, false
	// A comparison or a branch, as in a ? "your password" : "b", assigns nothing, so its value must stand out.
	case a.operator == ":" && isBranch, compares, a.operator == "!=":
		return a.quotedAt(at, mixed)
	case strings.Contains(a.input[a.end:at], "\n"):
		if value, ok := a.quotedAt(at, weak); ok || a.operator != ":" {
			return value, ok && !text.HasAnyPrefix(a.input[value.end+1:], ":", " =") // not the next setting's name
		}
		line := strings.TrimSpace(before(ahead(a.input, at, maxValue), "\n"))
		value := span{at, at + len(line)}
		// In YAML, the line after a key that stands alone is that key's value.
		need := mixed
		if a.startsLine() {
			need = weak
		}
		return value, !strings.ContainsAny(line, ":(.,; ") && a.accepts(value, need)
	}
	return a.valueAt(at, weak)
}

// afterMention reads define("NAME", "value"), "the password is value" and | NAME | value |.
func (a assignment) afterMention(gap string) (span, bool) {
	at := a.end + len(gap)
	if strings.Contains(gap, "|") && !strings.HasPrefix(lineBefore(a.input, a.start), "|") {
		return span{}, false
	}
	if !strings.Contains(gap, ",") {
		return a.wordAt(at, a.needInProse())
	}
	need := mixed
	if isVariableName(a.in(a.input)) && hasAnySuffix(strings.TrimRight(a.input[:a.start], `\"' `), "(") {
		need = weak
	}
	at += len(argumentName.FindString(ahead(a.input, at, maxName)))
	value, ok := a.quotedAt(at, need)
	inPair := gap[0] != ',' || strings.HasSuffix(a.input[:a.start], ":") // "name", or :name,
	literal := value.in(a.input)
	return value, ok && inPair && (!isIdentifier(literal) || need == weak && !isVariableName(literal))
}

// needInProse returns the strength that a value needs in prose. After a word that has other
// meanings, such as pass or token, the value must be random.
func (a assignment) needInProse() strength {
	if a.need > weak && consistsOf(a.in(a.input), isLetter) && !strings.HasSuffix(a.in(a.input), "pw") {
		return random
	}
	return mixed
}

// afterBlank reads PASSWORD 'value', --password value and ENV NAME value. Prose
// has that form too, so the value must be one word that stands out.
func (a assignment) afterBlank() (span, bool) {
	at := skip(a.input, a.end, maxName, isBlank)
	if at == a.end {
		return span{}, false
	}
	need := a.needInProse()
	if value, quoted := readString(a.input, at); quoted {
		// A plain word counts after an upper-case name, such as SQL's PASSWORD, or at the end of a statement.
		if a.input[value.end] != '`' &&
			(isVariableName(a.in(a.input)) || before(ahead(a.input, value.end+1, 1), ";\r\n") == "") {
			need = weak
		}
	} else if hasAnySuffix(a.input[:a.start], "ENV ", "ARG ") {
		need = weak
	} else if a.kind == vagueName && a.input[a.start] != '-' {
		return span{}, false
	}
	return a.wordAt(at, need)
}

// argument reads setPassword("value") and the like.
func (a assignment) argument() (span, bool) {
	name := a.in(a.input)
	method := strings.ToLower(strings.TrimLeft(name[strings.LastIndexByte(name, '.')+1:], "_-"))
	need := mixed
	if a.need > weak {
		need = random
	} else if text.HasAnyPrefix(method, "set", "with", "password") {
		need = weak
	}
	return a.quotedAt(skip(a.input, a.end+1, maxName, isSpace), need)
}

// accepts reports whether the literal at where is a secret. The literal must have the
// strength that the syntax needs, given as need, and the strength that the name needs.
func (a assignment) accepts(where span, need strength) bool {
	name, value := a.in(a.input), where.in(a.input)
	has := strengthOf(value)
	if !a.inEnvironment() || a.kind == vagueName {
		need = max(need, a.need)
	}
	switch {
	case has < need, a.kind != passwordName && len(value) < minLiteral:
		return false
	case a.kind == vagueName:
		return !isSample(value)
	case has > weak || !isUpper(value[0]) || hasDigit(value) || changes(value) > 0 || a.inEnvironment():
		return true
	}
	// What is left is capitalised words, which could be a label in a translation file.
	// A password's label starts or ends with a word for "password", so any other value is a secret.
	// Other secrets have too many labels to list, so they count only after a setting's name or after =.
	// After a name such as apiKey and a colon, a word with an accent is still taken for a label.
	if a.kind == passwordName {
		label := strings.ToLower(value)
		return !hasAnySuffix(label, wordsForPassword...) && !hasAnySuffix(before(label, " "), wordsForPassword...)
	}
	return a.owned && hasASCIIOnly(value) || isVariableName(name) || a.operator == "="
}

// inEnvironment reports whether the assignment is written NAME=value.
func (a assignment) inEnvironment() bool {
	return isVariableName(a.in(a.input)) && a.operator == "=" && !a.spaced
}

// startsLine reports whether only a margin, such as indentation or a diff's sign, precedes the name.
func (a assignment) startsLine() bool {
	indent := lineBefore(a.input, a.start)
	return margin(indent) == indent
}
