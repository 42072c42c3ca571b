package redact

import (
	"context"
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const kubernetesRule = "kubernetes-secret"

var secretKind = regexp.MustCompile(`kind["']?: ?["']?Secret\b`)

// findKubernetesSecrets returns the values of each Kubernetes Secret in input.
func findKubernetesSecrets(ctx context.Context, input string) (found []secret) {
	if ctx.Err() != nil || !secretKind.MatchString(input) {
		return nil
	}
	for _, value := range append(readSecretYAML(input), readSecretFlow(input)...) {
		found = append(found, secret{value, kubernetesRule, rankGeneric})
	}
	return found
}

// A yamlLine is a line that is neither blank, a comment nor a template's action.
// One with a negative indent ends a document.
type yamlLine struct {
	content span
	indent  int  // a list's dash and a diff's sign count as blanks
	item    bool // it starts an element of a list
	key     string
	value   span
}

func yamlLines(input string) []yamlLine {
	var lines []yamlLine
	at := 0
	for raw := range strings.Lines(input) {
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
			from := skip(input, l.content.end-len(rest), len(value), isOneOf(` "'`))
			l.key, l.value = key, span{from, from + len(strings.Trim(value, ` "'`))}
		}
		separator := strings.Contains(ahead(raw, 0, 4), "---")
		if !separator && content != "" && !text.HasAnyPrefix(content, "#", "{{") {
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
func readSecretYAML(input string) (found []span) {
	lines := yamlLines(input)
	for i, done := 0, 0; i < len(lines); i++ {
		kind := lines[i]
		if kind.key != "kind" || kind.value.in(input) != "Secret" {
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
		found = appendData(found, input, lines[first:done], kind.indent)
	}
	return found
}

// appendData appends the value of each entry under an object's data, and each further line of a value.
func appendData(found []span, input string, object []yamlLine, indent int) []span {
	inData, entryIndent := false, 0
	for _, l := range object {
		switch {
		case l.indent == indent:
			inData, entryIndent = l.key == "data" || l.key == "stringData", 0
		case !inData:
		case entryIndent > 0 && l.indent > entryIndent:
			found = append(found, l.content)
		default:
			entryIndent = l.indent
			value := l.value.in(input)
			if strings.Trim(value, "|>+-") != "" && !standsIn(value) && !strings.HasPrefix(value, "ENC[") {
				found = append(found, l.value)
			}
		}
	}
	return found
}

// flowPair matches a key and its value, with or without quotes.
const flowPair = `["']?[\w.-]+["']?: *(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s,{}"']+))`

var (
	flowData  = regexp.MustCompile(`\b(?:data|stringData)["']?: ?\{(?:\s*` + flowPair + `,?)+`)
	flowValue = regexp.MustCompile(flowPair)
)

// readSecretFlow is readSecretYAML for data in braces, as in JSON or YAML's flow
// style. Each object starts with its apiVersion or a document's marker.
func readSecretFlow(input string) (found []span) {
	at := 0
	for document := range strings.SplitAfterSeq(input, "\n---") {
		for object := range strings.SplitAfterSeq(document, "apiVersion") {
			if strings.Contains(object, "{") && secretKind.MatchString(object) {
				found = appendFlowData(found, input, span{at, at + len(object)})
			}
			at += len(object)
		}
	}
	return found
}

func appendFlowData(found []span, input string, object span) []span {
	for _, data := range flowData.FindAllStringIndex(object.in(input), -1) {
		start := object.start + data[0]
		for _, pair := range flowValue.FindAllStringSubmatchIndex(input[start:object.start+data[1]], -1) {
			if value := lastGroup(pair, start); !standsIn(value.in(input)) {
				found = append(found, value)
			}
		}
	}
	return found
}
