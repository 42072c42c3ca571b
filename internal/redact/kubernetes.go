package redact

import (
	"regexp"
	"strings"
	"sync"
)

// A yamlLine is a line that is neither blank, a comment nor a template's action.
// One with a negative indent ends a document.
type yamlLine struct {
	content span
	indent  int  // a list's dash and a diff's sign count as blanks
	item    bool // it starts an element of a list
	key     string
	value   span
}

func yamlLines(text string) []yamlLine {
	var lines []yamlLine
	at := 0
	for raw := range strings.Lines(text) {
		start := at
		at += len(raw)
		raw = strings.TrimRight(raw, " \t\r\n")
		// A manifest inside source code ends with its string.
		code := strings.TrimRight(raw, ",;)")
		unquoted := strings.TrimSuffix(strings.TrimSuffix(code, "`"), `"""`)
		if unquoted != code {
			raw = unquoted
		}
		content := strings.TrimLeft(raw, " \t+-")
		l := yamlLine{indent: len(raw) - len(content)}
		l.content = span{start + len(raw) - len(content), start + len(raw)}
		l.item = strings.HasSuffix(raw[:len(raw)-len(content)], "- ")
		if key, rest, ok := strings.Cut(content, ":"); ok && !strings.Contains(key, " ") {
			value, _, _ := strings.Cut(rest, " #")
			from := skip(text, l.content.end-len(rest), len(value), isOneOf(` "'`))
			l.key, l.value = key, span{from, from + len(strings.Trim(value, ` "'`))}
		}
		separator := strings.Contains(ahead(raw, 0, 4), "---")
		if !separator && content != "" && !hasAnyPrefix(content, "#", "{{") {
			lines = append(lines, l)
		}
		if separator || unquoted != code {
			lines = append(lines, yamlLine{indent: -1})
		}
	}
	return lines
}

// readSecretYAML finds the values under data and stringData in each Kubernetes
// Secret, and leaves their keys.
func readSecretYAML(text string) (found []span) {
	lines := yamlLines(text)
	for i, done := 0, 0; i < len(lines); i++ {
		kind := lines[i]
		if kind.key != "kind" || kind.value.in(text) != "Secret" {
			continue
		}
		inObject := func(l yamlLine) bool { return l.indent > kind.indent || l.indent == kind.indent && l.key != "" }
		opens := func(l yamlLine) bool { return l.item && l.indent == kind.indent }
		first := i
		for first > done && !opens(lines[first]) && inObject(lines[first-1]) {
			first--
		}
		for i+1 < len(lines) && inObject(lines[i+1]) && !opens(lines[i+1]) {
			i++
		}
		done = i + 1
		found = appendData(found, text, lines[first:done], kind.indent)
	}
	return found
}

func appendData(found []span, text string, object []yamlLine, indent int) []span {
	inData, entryIndent, inBlock := false, 0, false
	for _, l := range object {
		value, continues := l.content, inBlock
		inBlock = false
		switch {
		case l.indent == indent:
			inData, entryIndent = l.key == "data" || l.key == "stringData", 0
			continue
		case !inData:
			continue
		case entryIndent == 0 || l.indent <= entryIndent:
			entryIndent, value, continues = l.indent, l.value, false
			if strings.Trim(value.in(text), "|>+-") == "" || standsIn(value.in(text)) || strings.HasPrefix(value.in(text), "ENC[") {
				continue
			}
		default:
			inBlock = true
		}
		if continues {
			found[len(found)-1].end = value.end
		} else {
			found = append(found, value)
		}
	}
	return found
}

var (
	jsonSecret = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`"kind": ?"Secret"`) })
	jsonData   = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`"(?:data|stringData)": ?\{(?:\s*` + jsonPair + `,?)+`)
	})
	jsonValue = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(jsonPair) })
)

const jsonPair = `"[\w.-]+": ?"((?:[^"\\\n]|\\.)*)"`

// readSecretJSON is readSecretYAML for what kubectl prints as JSON, which it
// also copies into an annotation. Each object starts with its apiVersion.
func readSecretJSON(text string) (found []span) {
	at := 0
	for object := range strings.SplitAfterSeq(text, `"apiVersion"`) {
		if jsonSecret().MatchString(object) {
			for _, data := range jsonData().FindAllStringIndex(object, -1) {
				for _, pair := range jsonValue().FindAllStringSubmatchIndex(object[data[0]:data[1]], -1) {
					if value := (span{at + data[0] + pair[2], at + data[0] + pair[3]}); !standsIn(value.in(text)) {
						found = append(found, value)
					}
				}
			}
		}
		at += len(object)
	}
	return found
}
