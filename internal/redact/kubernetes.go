package redact

import (
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	kubernetesRule = "kubernetes-secret"

	// flowPair matches a key and its value in braces, with or without quotes.
	flowPair = `["']?[\w.-]+["']?: *(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s,{}"']+))`
)

var (
	secretKind = regexp.MustCompile(`kind["']?: ?["']?Secret\b`)
	// documentEnd matches YAML's separator, which may be in a diff, a Markdown fence or the end of the text.
	documentEnd = regexp.MustCompile("(?m)^(?:[-+ ]?---|```)|\\z")
	flowData    = regexp.MustCompile(`\b(?:data|stringData)["']?: ?\{(?:\s*` + flowPair + `,?)+`)
	flowValue   = regexp.MustCompile(flowPair)
)

// findKubernetesSecrets applies one rule: in a document that has kind: Secret, every
// value under data or stringData is a secret. The keys are kept. A List is one
// document, so a ConfigMap that shares it with a Secret loses its values too.
func findKubernetesSecrets(input string) (found []secret) {
	if !secretKind.MatchString(input) {
		return nil
	}
	start := 0
	for _, end := range documentEnd.FindAllStringIndex(input, -1) {
		if document := input[start:end[0]]; secretKind.MatchString(document) {
			for _, value := range append(indentedValues(document), flowValues(document)...) {
				found = append(found, secret{span{start + value.start, start + value.end}, kubernetesRule, rankGeneric})
			}
		}
		start = end[1]
	}
	return found
}

// indentedValues returns the value of each entry that is indented under data, and each further line of a value.
func indentedValues(document string) (values []span) {
	inData, dataIndent, entryIndent := false, 0, 0
	for where := range runs(document, 1, func(c byte) bool { return c != '\n' }) {
		line := strings.TrimRight(where.in(document), " \t\r")
		// A manifest inside source code ends with its string. A pair of backticks only quotes a command.
		code := strings.TrimRight(line, ",;)")
		endsString := strings.HasSuffix(code, `"""`) || strings.HasSuffix(code, "`") && strings.Count(code, "`")%2 == 1
		if endsString {
			line = strings.TrimRight(code, "`\"")
		}
		content := strings.TrimLeft(line, " \t+-") // a list's dash and a diff's sign count as indentation
		indent, end := len(line)-len(content), where.start+len(line)
		key, rest, _ := strings.Cut(content, ":")
		switch {
		case content == "" || text.HasAnyPrefix(content, "#", "{{"):
		case !inData || indent <= dataIndent:
			inData, dataIndent, entryIndent = key == "data" || key == "stringData", indent, 0
		case entryIndent > 0 && indent > entryIndent:
			values = append(values, span{where.start + indent, end})
		default:
			entryIndent = indent
			rest = strings.TrimLeft(rest, ` "'`)
			value, _, _ := strings.Cut(rest, " #")
			value = strings.TrimRight(value, ` "'`)
			if strings.Trim(value, "|>+-") != "" && !standsIn(value) && !strings.HasPrefix(value, "ENC[") {
				values = append(values, span{end - len(rest), end - len(rest) + len(value)})
			}
		}
		inData = inData && !endsString
	}
	return values
}

// flowValues returns the values of data in braces, as in JSON or YAML's flow style.
func flowValues(document string) (values []span) {
	for _, data := range flowData.FindAllStringIndex(document, -1) {
		for _, pair := range flowValue.FindAllStringSubmatchIndex(document[data[0]:data[1]], -1) {
			if value := lastGroup(pair, data[0]); !standsIn(value.in(document)) {
				values = append(values, value)
			}
		}
	}
	return values
}
