package consult

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/internal/redact"
)

// Plain removes what a terminal would obey instead of showing.
func Plain(text string) string {
	return strings.Map(func(r rune) rune {
		overridesDirection := r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
		if unicode.IsControl(r) && r != '\n' && r != '\t' || overridesDirection {
			return -1
		}
		return r
	}, redact.StripEscapes(text))
}

// Shorten keeps limit characters from the two ends of text, and marks the gap.
func Shorten(text string, limit int) (short string, cut bool) {
	if len(text) <= limit {
		return text, false
	}
	length := utf8.RuneCountInString(text)
	if length <= limit {
		return text, false
	}
	head, tail := 0, len(text)
	for range limit - limit/2 {
		_, size := utf8.DecodeRuneInString(text[head:])
		head += size
	}
	for range limit / 2 {
		_, size := utf8.DecodeLastRuneInString(text[:tail])
		tail -= size
	}
	return fmt.Sprintf("%s\n[... %d characters left out ...]\n%s", text[:head], length-limit, text[tail:]), true
}

// closingFence matches a fence that starts or ends its line.
var closingFence = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("(?m)^[ \t]*```+|```+[ \t\r]*$") })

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

// Plural counts a noun whose plural ends in s.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
