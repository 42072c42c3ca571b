package block

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// The libraries that repair JSON fail on, or silently shorten, a string that
// quotes code such as f("a", "b"), and such strings are most of what we read.

var (
	filler  = regexp.MustCompile(`^(?:\s+|//.*|/\*(?s:.*?)\*/)*`)
	key     = regexp.MustCompile(`^(?:"([^"\\\n]*)"|['“]?(\w+)['”]?)\s*:`)
	literal = regexp.MustCompile(`^(?:true|True|false|False|null|None|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)`)
	escape  = regexp.MustCompile(`^\\(?:["\\/bfnrt]|u[0-9a-fA-F]{4})`)
	// falseEscape is an escape that JSON allows, but that a model means as a regular expression or LaTeX.
	falseEscape = regexp.MustCompile(`(\\\\)|(\\)([bf]|times\b|text\{|theta\b|rightarrow)`)
	// nextMember matches the start of another member. A quotation mark before it must end a string.
	nextMember = regexp.MustCompile(`^[\s\]}]*(?:,\s*\{?|\}\s*\{)\s*"\w+"\s*:`)
	// afterObject is what may stand on the line where the object ends.
	afterObject = regexp.MustCompile("^[ \t\r}\\]]*(?:$|\n|`|~|//|[ .]+\\pL)")
)

// repair reads the object at the start of input, and returns it as valid JSON with its length in input. The
// object is nil if it cannot be repaired.
func repair(input string) (object []byte, length int) {
	var valid json.RawMessage
	if json.NewDecoder(strings.NewReader(input)).Decode(&valid) == nil {
		return keepBackslashes(valid), len(valid)
	}
	// Quotation marks inside a string mostly come in pairs, so that reading is tried first.
	for _, paired := range []bool{true, false} {
		r := repairer{input: input, paired: paired, budget: 20*len(input) + 10_000}
		if r.value(0, "") {
			return keepBackslashes(r.out), r.end
		}
	}
	return nil, 0
}

// keepBackslashes doubles the backslash of each falseEscape, so that the backslash survives decoding.
func keepBackslashes(object []byte) []byte {
	return falseEscape.ReplaceAll(object, []byte("$1$2$2$3"))
}

// A repairer parses by backtracking: a quotation mark ends a string only if the rest of the object can then be parsed.
//
// So each of its methods parses one piece and then all that follows, and reports whether it reached the object's end.
// The parameter at is an offset in input, and closers holds the closing brackets that are still expected.
type repairer struct {
	input  string
	paired bool // assume that the quotation marks inside a string come in pairs
	budget int  // bytes that may still be looked at

	out []byte
	end int
}

func (r *repairer) skip(at int) int { return at + len(filler.FindString(r.input[at:])) }

func (r *repairer) value(at int, closers string) bool {
	at = r.skip(at)
	rest := r.input[at:]
	switch {
	case rest == "" || len(closers) > 32:
		return false
	case rest[0] == '{':
		r.out = append(r.out, '{')
		return r.member(at+1, closers+"}", true)
	case rest[0] == '[':
		r.out = append(r.out, '[')
		return r.member(at+1, closers+"]", true)
	case rest[0] == '"', rest[0] == '\'':
		return r.quoted(at+1, rest[0], closers)
	}
	word := literal.FindString(rest)
	r.out = append(r.out, strings.Replace(strings.ToLower(word), "none", "null", 1)...)
	return word != "" && r.member(at+len(word), closers, false)
}

// member reads the next member of the innermost object or list, or its end.
func (r *repairer) member(from int, closers string, first bool) bool {
	at, bracket := r.skip(from), closers[len(closers)-1:]
	// In an object, a line break may replace a comma.
	separated := first || bracket == "}" && strings.Contains(r.input[from:at], "\n")
	if !first && strings.HasPrefix(r.input[at:], ",") {
		at, separated = r.skip(at+1), true
	}
	// An answer that closes its fence was not cut, and merely lacks the last brace.
	if closers == "}" && strings.TrimSpace(r.input[at:]) == "```" {
		r.out, r.end = append(r.out, '}'), at
		return true
	}
	if strings.HasPrefix(r.input[at:], bracket) {
		r.out, r.end = append(r.out, bracket...), at+1
		if len(closers) == 1 {
			return afterObject.MatchString(r.input[r.end:])
		}
		return r.member(at+1, closers[:len(closers)-1], false)
	}
	if !separated {
		return false
	}
	if !first {
		r.out = append(r.out, ',')
	}
	if bracket == "]" {
		return r.value(at, closers)
	}
	name := key.FindStringSubmatch(r.input[at:])
	if name == nil {
		return false
	}
	// Encoding a string cannot fail.
	encoded, _ := json.Marshal(name[1] + name[2])
	r.out = append(append(r.out, encoded...), ':')
	return r.value(at+len(name[0]), closers)
}

// quoted reads a string from just after its opening mark, and then all that follows it.
func (r *repairer) quoted(at int, mark byte, closers string) bool {
	r.out = append(r.out, '"')
	for marks := 0; at < len(r.input) && r.budget > 0; at++ {
		r.budget--
		switch c := r.input[at]; {
		case c == mark:
			if !r.paired || marks%2 == 0 {
				written := len(r.out)
				r.out = append(r.out, '"')
				if r.member(at+1, closers, false) {
					return true
				}
				if nextMember.MatchString(r.input[at+1:]) {
					return false
				}
				r.out = r.out[:written]
			}
			marks++
			r.out = fmt.Appendf(r.out, `\u%04x`, c)
		case c == '\\':
			at += r.backslash(r.input[at:])
		case c < ' ', c == '"':
			r.out = fmt.Appendf(r.out, `\u%04x`, c)
		default:
			r.out = append(r.out, c)
		}
	}
	return false
}

// backslash writes what the backslash at the start of rest means, and returns how many more bytes it took.
func (r *repairer) backslash(rest string) int {
	if known := escape.FindString(rest); known != "" {
		r.out = append(r.out, known...)
		return len(known) - 1
	}
	// In \' and \` the backslash is a needless escape, and is dropped. Elsewhere, as in \d or \log, it is text.
	if !text.HasAnyPrefix(rest, `\'`, "\\`") {
		r.out = append(r.out, `\\`...)
	}
	return 0
}
