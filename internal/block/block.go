// Package block reads the JSON object that ends a model's answer, as sloppily as
// models write it. It never completes one that was cut short.
package block

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxCandidates bounds the work on an answer that is full of JSON.
const maxCandidates = 50

var (
	objectStart = regexp.MustCompile(`\{\s*(?://.*\s*)*(["'“]?)(\w+)["'”]?\s*:`)
	// opening and closing match what may wrap the object: a fence, a list's brackets and a surplus closing brace.
	opening = regexp.MustCompile("(?i)([`~]{3,}[ \t]*(json[c5]?)?)?\\s*\\[?\\s*$")
	closing = regexp.MustCompile("^(?:[\\s}\\]]*([`~]{3,})|[\\s}\\]]*[}\\]]|)")
)

// An Object is a JSON object in an answer that has some of the wanted keys.
type Object struct {
	// JSON is the object as valid JSON. It is nil if the object is cut short or cannot be repaired.
	JSON []byte

	start, end int // offsets in the answer
	held       int // how many of the keys it has
}

// Cut finds the object in answer that has the most of the keys. If several tie, it takes the last. It returns the
// answer without the object, and the object as valid JSON. If no object has any of the keys, object is nil.
func Cut(answer string, keys ...string) (prose string, object []byte) {
	var best Object
	for _, found := range All(answer, keys...) {
		// If the real block is cut short or malformed, do not return an earlier example in its place.
		if found.JSON == nil || found.held >= best.held {
			best = found
		}
	}
	if best.JSON == nil {
		return answer, nil
	}
	return without(answer, best.start, best.end), best.JSON
}

// All returns, in order, the objects in answer that have any of the keys. An object that cannot be repaired is included
// if it starts with one of the keys.
func All(answer string, keys ...string) (objects []Object) {
	// A candidate before the offset next is nested in an object that was already read.
	next := 0
	for _, at := range candidates(answer, keys) {
		if at < next {
			continue
		}
		found, length := repair(answer[at:])
		next = at + length
		found, held := unwrap(found, keys)
		firstKey := objectStart.FindStringSubmatch(answer[at:])[2]
		if held > 0 || slices.Contains(keys, firstKey) {
			objects = append(objects, Object{JSON: found, start: at, end: next, held: held})
		}
	}
	return objects
}

// candidates returns the offsets of the objects that could be the block: those that start a line, follow a fence, or
// start with one of the keys.
func candidates(answer string, keys []string) []int {
	var starts []int
	for _, match := range objectStart.FindAllStringSubmatchIndex(answer, -1) {
		before := strings.ToLower(answer[max(match[0]-8, 0):match[0]])
		startsLine := before == "" || strings.HasSuffix(before, "\n")
		followsFence := strings.HasSuffix(strings.TrimSpace(before), "```json")
		mark, name := answer[match[2]:match[3]], answer[match[4]:match[5]]
		if startsLine || followsFence || mark == `"` && slices.Contains(keys, name) {
			starts = append(starts, match[0])
		}
	}
	return starts[max(len(starts)-maxCandidates, 0):]
}

// unwrap counts the keys that an object has. If the object merely wraps another, as {"result":{...}} does, the
// inner object is returned.
func unwrap(object []byte, keys []string) (inner []byte, held int) {
	var members map[string]json.RawMessage
	// A JSON value that is not an object leaves members empty.
	_ = json.Unmarshal(object, &members)
	for name, value := range members {
		if slices.Contains(keys, strings.ToLower(name)) {
			held++
		} else if len(members) == 1 {
			return unwrap(value, keys)
		}
	}
	return object, held
}

// without removes answer[start:end] and whatever wraps it.
func without(answer string, start, end int) string {
	before, after := answer[:start], answer[end:]
	tail := max(len(before)-200, 0)
	open, shut := opening.FindStringSubmatchIndex(before[tail:]), closing.FindStringSubmatchIndex(after)
	// Keep a fence that has no label and is not closed after the object, because it closes earlier code.
	if labelled, closed := open[4] >= 0, shut[2] >= 0; open[2] < 0 || labelled || closed {
		before = before[:tail+open[0]]
	}
	return strings.TrimSpace(strings.TrimSpace(before) + "\n\n" + strings.TrimSpace(after[shut[1]:]))
}

// A Line is a line number as a model writes it: 42, "42" or "42-44". Anything else is 0 and not an error, because code
// is found by its quote, and the line number only chooses between several matches.
type Line int32

// UnmarshalJSON implements json.Unmarshaler.
func (n *Line) UnmarshalJSON(data []byte) error {
	_, _ = fmt.Sscanf(strings.Trim(string(data), `"[L+-`), "%d", n)
	*n = max(*n, 0)
	return nil
}

// Texts is a list of strings as a model writes it. A single value is read as a list of one item. An item that is not a
// string is kept as its JSON text.
type Texts []string

// UnmarshalJSON implements json.Unmarshaler.
func (t *Texts) UnmarshalJSON(data []byte) error {
	var items []json.RawMessage
	if json.Unmarshal(data, &items) != nil {
		items = append(items, data)
	}
	for _, item := range items {
		var written string
		if json.Unmarshal(item, &written) != nil {
			written = string(item)
		}
		if written != "" {
			*t = append(*t, written)
		}
	}
	return nil
}
