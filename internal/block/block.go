// Package block reads the JSON object that ends a model's answer, as sloppily as
// models write it. It never completes one that was cut short.
package block

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxCandidates bounds the work on an answer that is full of JSON.
const maxCandidates = 50

var (
	objectStart = text.Regexp(`\{\s*(?://.*\s*)*"(\w+)"\s*:`)
	// A fence and a list's brackets may stand round the object, and a brace too many after it.
	opening = text.Regexp("(?i)(```+[ \t]*(json[c5]?)?)?\\s*\\[?\\s*$")
	closing = text.Regexp("^(?:[\\s}\\]]*(```+)|[\\s}\\]]*[}\\]]|)")
)

// Cut takes out of answer the object that has the most of keys, and the last of
// those that tie. It returns the rest of the answer and the object as valid JSON.
func Cut(answer string, keys ...string) (prose string, object []byte, ok bool) {
	var start, end, most int
	next := 0 // objects before it are inside one that has been read
	for _, at := range candidates(answer, keys) {
		if at < next {
			continue
		}
		found, length, ok := repair(answer[at:])
		if !ok {
			// An earlier example must not pass for a block that was cut.
			if slices.Contains(keys, firstKey(answer[at:])) && !strings.Contains(answer[at:], "\n```") {
				object, most = nil, 0
			}
			continue
		}
		next = at + length
		if held := count(found, keys); held > 0 && held >= most {
			start, end, most, object = at, next, held, found
		}
	}
	if object == nil {
		return answer, nil, false
	}
	return without(answer, start, end), object, true
}

// candidates lists where an object starts that has one of keys first, or that begins a line or follows a fence.
func candidates(answer string, keys []string) []int {
	var starts []int
	for _, match := range objectStart().FindAllStringSubmatchIndex(answer, -1) {
		before := strings.ToLower(answer[max(match[0]-8, 0):match[0]])
		standsAlone := before == "" || strings.HasSuffix(before, "\n") || strings.HasSuffix(strings.TrimSpace(before), "```json")
		if standsAlone || slices.Contains(keys, answer[match[2]:match[3]]) {
			starts = append(starts, match[0])
		}
	}
	return starts[max(len(starts)-maxCandidates, 0):]
}

func firstKey(object string) string { return objectStart().FindStringSubmatch(object)[1] }

func count(object []byte, keys []string) int {
	var members map[string]json.RawMessage
	_ = json.Unmarshal(object, &members) // repair made it
	held := 0
	for name := range members {
		if slices.Contains(keys, strings.ToLower(name)) {
			held++
		}
	}
	return held
}

// without returns the answer less an object and what wraps it.
func without(answer string, start, end int) string {
	before, after := answer[:start], answer[end:]
	tail := max(len(before)-200, 0)
	open, shut := opening().FindStringSubmatchIndex(before[tail:]), closing().FindStringSubmatchIndex(after)
	// A bare fence that nothing closes is the end of some code before the object.
	if labelled, closed := open[4] >= 0, shut[2] >= 0; open[2] < 0 || labelled || closed {
		before = before[:tail+open[0]]
	}
	return strings.TrimSpace(strings.TrimSpace(before) + "\n\n" + strings.TrimSpace(after[shut[1]:]))
}

// A Line is a line number as a model writes it: 42, "42" or "42-44". Anything
// else is 0, since the quote places a claim and the line only breaks ties.
type Line int32

// UnmarshalJSON implements json.Unmarshaler.
func (n *Line) UnmarshalJSON(data []byte) error {
	_, _ = fmt.Sscanf(strings.Trim(string(data), `"[L+-`), "%d", n)
	*n = max(*n, 0)
	return nil
}
