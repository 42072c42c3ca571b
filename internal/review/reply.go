package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/block"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// A reply is the JSON object that ends the answer to a first call.
type reply struct {
	Summary  string
	Findings []claim
}

// A claim is a finding that has not been checked yet.
type claim struct {
	Path       string
	Line       block.Line
	Quote      string
	Severity   string
	Title      string
	Body       string
	Suggestion string
	// Repeats is the id of an earlier finding, "new", or empty if the model did not say.
	Repeats looseString
	Older   looseString
}

// A looseString is a string that a model may write as a number, a boolean or null.
type looseString string

// UnmarshalJSON implements json.Unmarshaler.
func (s *looseString) UnmarshalJSON(data []byte) error {
	if string(data) != "null" {
		*s = looseString(strings.Trim(string(data), `"`))
	}
	return nil
}

// readReply parses the answer to a first call. The error is worded for the model, which is asked once more.
func readReply(answer string) (reply, error) {
	var r reply
	// given tells "findings": null, which means no findings, from an object without that key.
	var given struct{ Findings json.RawMessage }
	_, object := block.Cut(answer, "summary", "findings")
	if json.Unmarshal(object, &r) != nil || json.Unmarshal(object, &given) != nil || given.Findings == nil {
		return reply{}, errors.New(`it does not end in a valid json block with a list of "findings"`)
	}
	for i, c := range r.Findings {
		path, line := window.SplitLine(c.Path)
		r.Findings[i].Path, r.Findings[i].Line = path, cmp.Or(c.Line, block.Line(line))
		if strings.TrimSpace(c.Title+c.Body) == "" || severity(c.Severity) == "" {
			return reply{}, errors.New("each finding needs a title, and a severity of critical, high, medium or low")
		}
	}
	return r, nil
}

// severity parses a severity's name, in any case and with any emphasis. It returns "" for anything else.
func severity(word string) finding.Severity {
	s, _ := finding.ParseSeverity(strings.Trim(word, " *_`."))
	return s
}
