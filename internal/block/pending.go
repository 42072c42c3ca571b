package block

import (
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	// looseStart matches the start of an object with its first key, or as much of that as has arrived.
	looseStart = regexp.MustCompile(`^\{\s*(?:(?://.*|/\*(?s:.*?)(?:\*/|$)|/$)\s*)*(["'“]?)([\w -]*)["'”]?\s*(:|$)`)
	// ownLine matches what stands before an object that is not part of a sentence.
	ownLine = regexp.MustCompile("(?i)(^|\n|```(json[c5]?)?)[ \t\\[]*$")
	// wrapperStart matches a fence or a bracket that an object may yet follow.
	wrapperStart = regexp.MustCompile("(?i)(?:(?:(?m:^)[ \t]*`+|```+)[ \t]*(?:j(?:s(?:o(?:n[c5]?)?)?)?)?\\s*\\[?|\\s\\[)\\s*$")
	objectEnd    = regexp.MustCompile("```|\\}.*\n[ \t]*\n")
)

// Before returns the part of an unfinished answer that is surely not its closing
// block. isBlock tells a whole object from an example. The first of keys is one
// that examples seldom have.
func Before(answer string, isBlock func(object []byte) bool, keys ...string) string {
	for at := 0; ; {
		next := strings.IndexByte(answer[at:], '{')
		if next < 0 {
			return trimWrapper(answer)
		}
		at += next
		skip := exampleLength(answer[max(at-40, 0):at], answer[at:], isBlock, keys)
		if skip == 0 {
			return trimWrapper(answer[:at])
		}
		at += skip
	}
}

// exampleLength returns how much of rest, which starts with a brace, is known not to be the block.
func exampleLength(before, rest string, isBlock func([]byte) bool, keys []string) int {
	start := looseStart.FindStringSubmatch(rest)
	if start == nil {
		return 1
	}
	quoted, name, unfinished := start[1] != "", strings.ToLower(strings.TrimSpace(start[2])), start[3] == ""
	named := slices.ContainsFunc(keys, func(key string) bool { return key == name || unfinished && strings.HasPrefix(key, name) })
	if !named && (!quoted || !ownLine.MatchString(before)) {
		return 1
	}
	if object, length, ok := repair(rest); ok {
		if isBlock(object) {
			return 0
		}
		return length
	}
	end := objectEnd.FindStringIndex(rest)
	if end == nil || text.Mentions(rest[:end[1]], keys[0]) {
		return 0
	}
	return end[1]
}

func trimWrapper(answer string) string {
	tail := max(len(answer)-200, 0)
	if start := wrapperStart.FindStringIndex(answer[tail:]); start != nil {
		return answer[:tail+start[0]]
	}
	return answer
}
