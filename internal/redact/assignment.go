package redact

import "strings"

const maxValue = 512

// The parts of the regexps below, each of which spans from a name to its value.
const (
	// nameEnd closes the name in "name", \"name\", ["name"] or **name**.
	nameEnd = `^(?:\\?["'\x60]|\*\*?)?[\])}]?`
	// declaredType is as in name: &str, name []byte, name[32] or name { get; set; }.
	declaredType = `(?:[?!]?: ?[\w&'.<>\[\]|?; ]+? |: ?(?:str|[sS]tring)|\[\w*\]| +(?:[Aa]s )?(?:[sS]tring|\[\]byte|(?i:n?varchar2?\(\w+\)|text))| \{ get;[\w; ]*\})?`
	// lineBreak may have a diff's sign after it.
	lineBreak = `[ \t]*(?:(?:[|>][-+]?|\\|\()?\r?\n[-+]?[ \t]*)?`
)

var (
	assigns = lazyRegexp(nameEnd + declaredType + `(?:\s*(:=|=>|\?\??=|\|\|=|[=!]==?|=)|[ \t]*(::?|<- ))(?:\*\*? | [&!]!?\w+ )?` + lineBreak)
	// defaults is as in getenv("NAME") ?? "value" or fetch("NAME") { "value" }.
	defaults = lazyRegexp(`^(?:["'][\])])?\s*(?:\?\?|\|\||\?:|\{)\s*|^["'][\])]\s*` + fallback + `\s*`)
	// mentions is as in prose, a table or a comparison.
	mentions = lazyRegexp(nameEnd + `(?: (?:is|was|eq|to)(?: set to| now)?:? | (?:for|of) [\w@. -]+?(?::| is) | *\| *|, *)`)
	// pairs is as in <add key="NAME" value="value">, a pod's environment or a Terraform variable.
	pairs = lazyRegexp(nameEnd + `(?i:(?:[\s,+\\"']+|:?\s*\{?(?:\s*(?:type|description|sensitive|noecho)\b[^\n>]*\s)*\s*)` +
		`(?:[\w:]*value|default|content)\\?["']?\s*[:=]\s*)`)
	// encloses is as in <NAME>value< or <key>NAME</key><string>value<.
	encloses = lazyRegexp(`^["']?(?: [\w:]+="[^"]*")*>(?:\s*<(?:value|string)>)?\s*(?:<!\[CDATA\[)?|^</(?:key|name|param-name)>\s*<(?:value|string|param-value)>`)
)

// An assignment is a name given a value, in any language or file format.
type assignment struct {
	name
	text     string
	operator string
	spaced   bool // there is a blank beside the operator
}

// named returns a reader of the literals that are given to names of one kind.
func named(kind nameKind) reader {
	return func(text string, keyword span) (span, bool) {
		n, ok := readName(text, keyword)
		if !ok || n.kind != kind {
			return span{}, false
		}
		a := assignment{name: n, text: text}
		if value, ok := a.value(); ok || kind == vagueName {
			return value, ok
		}
		return a.nearby()
	}
}

// value tries each way in which a name can be followed by its value.
func (a assignment) value() (span, bool) {
	left, rest := a.text[:a.start], ahead(a.text, a.end, maxValue)
	if strings.HasSuffix(left, "${") && strings.HasPrefix(rest, ":") { // ${NAME:-value}, ${NAME:value}
		start := skip(a.text, a.end+1, 1, isOneOf("-="))
		value, ok := until(a.text, start, "}")
		return value, ok && !isOneOf("?+")(a.text[start]) && a.accepts(value, weak)
	}
	if strings.HasPrefix(rest, "(") {
		return a.argument()
	}
	if gap := encloses().FindString(rest); gap != "" && !strings.HasSuffix(left, "</") {
		start := a.end + len(gap)
		end := start + len(strings.TrimSuffix(strings.TrimSpace(before(rest[len(gap):], "<")), "]]>"))
		closed := hasAnyPrefix(strings.TrimLeft(rest[end-a.end:], "]> \t\r\n"), "</")
		return span{start, end}, closed && a.accepts(span{start, end}, weak)
	}
	if gap := pairs().FindString(rest); gap != "" && (isPairsName(left) || strings.Contains(gap, "efault")) {
		a.operator, a.spaced = ":", true
		return a.valueAt(a.end+len(gap), weak)
	}
	if groups := assigns().FindStringSubmatch(rest); groups != nil {
		a.operator = strings.TrimSpace(groups[1] + groups[2])
		a.spaced = strings.ContainsAny(groups[0], " \t\n")
		return a.afterOperator(a.end + len(groups[0]))
	}
	if gap := defaults().FindString(rest); gap != "" {
		return a.quotedAt(a.end+len(gap), weak)
	}
	if gap := mentions().FindString(rest); gap != "" {
		return a.afterMention(gap)
	}
	return a.afterBlank()
}

// nearby finds a string that is plainly a secret shortly after the name, whatever
// the syntax between them: strcpy(password, "value").
func (a assignment) nearby() (span, bool) {
	line := before(ahead(a.text, a.end, maxName), "\n;")
	for i := 1; i < len(line); i++ {
		if !isQuote(line[i]) || isWord(line[i-1]) {
			continue
		}
		value, ok := readString(a.text, a.end+i)
		if ok && standsOut(value.in(a.text)) && a.accepts(value, a.needInProse()) {
			return value, true
		}
	}
	return span{}, false
}

// isPairsName reports whether left ends as the first half of a name and value does.
func isPairsName(left string) bool {
	label := skipBack(left, len(left), 8, isOneOf(" :=\"'\\"))
	return hasAnySuffix(strings.ToLower(left[max(0, label-len("name")):label]), "name", "key", "id")
}

func (a assignment) afterOperator(at int) (span, bool) {
	left := a.text[:a.start]
	switch {
	case a.operator == "::":
		return span{}, false
	case a.operator == ":" && isQuote(a.text[a.end]) && !hasAnySuffix(left, `"`, "'", "`"), // the end of a sentence: a ? "your password" : "b"
		a.operator == ":" && hasAnySuffix(left, `? "`, "? '", "? ", `?"`, "?'", "case ", `case "`, "case '"),
		strings.HasSuffix(a.operator, "=="), a.operator == "!=":
		return a.quotedAt(at, mixed)
	case strings.Contains(a.text[a.end:at], "\n"):
		if value, ok := a.quotedAt(at, weak); ok || a.operator != ":" {
			return value, ok && !hasAnyPrefix(a.text[value.end+1:], ":", " =") // which would be the next setting
		}
		line := strings.TrimSpace(before(ahead(a.text, at, maxValue), "\n"))
		value := span{at, at + len(line)}
		return value, !strings.ContainsAny(line, ":(.,; ") && a.accepts(value, mixed)
	}
	return a.valueAt(at, weak)
}

// afterMention reads define("NAME", "value"), "the password is value" and | NAME | value |.
func (a assignment) afterMention(gap string) (span, bool) {
	at := a.end + len(gap)
	if strings.Contains(gap, "|") && !strings.HasPrefix(lineBefore(a.text, a.start), "|") {
		return span{}, false
	}
	if !strings.Contains(gap, ",") {
		return a.wordAt(at, a.needInProse())
	}
	need := mixed
	if isVariableName(a.in(a.text)) && hasAnySuffix(strings.TrimRight(a.text[:a.start], `\"' `), "(") {
		need = weak
	}
	at += len(argumentName().FindString(ahead(a.text, at, maxName)))
	value, ok := a.quotedAt(at, need)
	inPair := gap[0] != ',' || strings.HasSuffix(a.text[:a.start], ":") // "name", or :name,
	return value, ok && inPair && (need == weak && endsCall(a.text, value) && !isVariableName(value.in(a.text)) ||
		a.kind != vagueName && !isIdentifier(value.in(a.text)) && a.accepts(value, mixed))
}

// needInProse is higher for a word with other meanings, such as pass or token.
func (a assignment) needInProse() strength {
	if a.need > weak && consistsOf(a.in(a.text), isLetter) && !strings.HasSuffix(a.in(a.text), "pw") {
		return random
	}
	return mixed
}

// afterBlank reads PASSWORD 'value', --password value and ENV NAME value. Prose
// has that form too, so the value must be one word that stands out.
func (a assignment) afterBlank() (span, bool) {
	at := skip(a.text, a.end, maxName, isBlank)
	if at == a.end {
		return span{}, false
	}
	need := a.needInProse()
	if value, quoted := readString(a.text, at); quoted {
		// Either a statement ends here, or it is SQL's keyword.
		if a.text[value.end] != '`' && (isVariableName(a.in(a.text)) || before(ahead(a.text, value.end+1, 1), ";\r\n") == "") {
			need = weak
		}
	} else if hasAnySuffix(a.text[:a.start], "ENV ", "ARG ") {
		need = weak
	} else if a.kind == vagueName && a.text[a.start] != '-' {
		return span{}, false
	}
	return a.wordAt(at, need)
}

// argument reads setPassword("value") and the like.
func (a assignment) argument() (span, bool) {
	method := a.in(a.text)
	need := mixed
	if words := splitWords(method[strings.LastIndexByte(method, '.')+1:]); len(words) > 0 && isAmong(words[0], "set with password") {
		need = weak
	}
	if a.need > weak {
		need = random
	}
	value, ok := a.quotedAt(skip(a.text, a.end+1, maxName, isSpace), need)
	return value, ok && a.kind != vagueName
}

// accepts reports whether a literal is a secret, given that its place needs so much.
func (a assignment) accepts(where span, need strength) bool {
	name, value := a.in(a.text), where.in(a.text)
	has := strengthOf(value)
	switch {
	case has < max(need, a.need) && !(has == weak && need == weak && a.inEnvironment() && a.kind != vagueName),
		a.kind != passwordName && len(value) < minLiteral:
		return false
	case a.kind == vagueName:
		return !isSample(value)
	case has > weak:
		return true
	case len(value) <= maxName && strings.HasSuffix(strings.Join(splitWords(name), ""), strings.Join(splitWords(value), "")) && !hasDigit(value) && len(value) > len("secret"):
		return false // a constant that spells its own name
	default:
		// A capital starts a label or a translation, except in the environment.
		return !isUpper(value[0]) || hasDigit(value) || a.inEnvironment()
	}
}

// inEnvironment reports whether the assignment is written NAME=value.
func (a assignment) inEnvironment() bool {
	return isVariableName(a.in(a.text)) && a.operator == "=" && !a.spaced
}
