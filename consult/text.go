package consult

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// escapes matches a terminal's control sequences: CSI, and OSC within one line.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)`)
})

// Plain removes what a terminal would obey instead of showing.
func Plain(text string) string {
	if strings.Contains(text, "\x1b") {
		text = escapes().ReplaceAllString(text, "")
	}
	return strings.Map(func(r rune) rune {
		overridesDirection := r >= '\u202a' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
		if unicode.IsControl(r) && r != '\n' && r != '\t' || overridesDirection {
			return -1
		}
		return r
	}, text)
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
	var value json.RawMessage
	decoder := json.NewDecoder(strings.NewReader(answer[object:]))
	if decoder.Decode(&value) != nil {
		return answer, nil, false
	}
	rest := strings.TrimSpace(answer[object+int(decoder.InputOffset()):])
	if rest != "" && !strings.HasPrefix(rest, "```") {
		return answer, nil, false
	}
	prose = strings.TrimSpace(answer[:fence]) + "\n\n" + strings.TrimSpace(strings.TrimLeft(rest, "`"))
	return strings.TrimSpace(prose), value, true
}

// Plural counts a noun whose plural ends in s.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
