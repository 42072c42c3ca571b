package consult

import (
	"encoding/json"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// closingFence matches a fence that starts or ends its line.
var closingFence = text.Regexp("(?m)^[ \t]*```+|```+[ \t\r]*$")

// SplitBlock takes the last fenced JSON object out of an answer. An answer
// that is nothing but an object counts too.
func SplitBlock(answer string) (prose string, block []byte, ok bool) {
	if whole := []byte(strings.TrimSpace(answer)); len(whole) > 0 && whole[0] == '{' && json.Valid(whole) {
		return "", whole, true
	}
	// A JSON string holds no line break, so a fence that ends its line is never inside one.
	fence, object, offset := -1, 0, 0
	for line := range strings.Lines(answer) {
		before, label, found := strings.Cut(strings.TrimSpace(line), "```")
		label = strings.ToLower(strings.Trim(label, "` "))
		opens := found && (label == "json" || label == "" && before == "")
		if opens && strings.HasPrefix(strings.TrimSpace(answer[offset+len(line):]), "{") {
			fence, object = offset+strings.Index(line, "```"), offset+len(line)
		}
		offset += len(line)
	}
	if fence < 0 {
		return answer, nil, false
	}
	body, rest := answer[object:], ""
	if end := closingFence().FindStringIndex(body); end != nil {
		body, rest = body[:end[0]], body[end[1]:]
	}
	// Models leave comments and trailing commas in.
	block, err := hujson.Minimize([]byte(body + "\n"))
	if err != nil {
		return answer, nil, false
	}
	prose = strings.TrimSpace(answer[:fence]) + "\n\n" + strings.TrimSpace(rest)
	return strings.TrimSpace(prose), block, true
}
