package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult"
)

// A reply is the block that ends Gemini's answer.
type reply struct {
	Summary  string  `json:"summary"`
	Findings []claim `json:"findings"`
}

// A claim is a finding that has not been checked yet.
type claim struct {
	Path       string     `json:"path"`
	Line       lineNumber `json:"line"`
	Quote      string     `json:"quote"`
	Severity   string     `json:"severity"`
	Title      string     `json:"title"`
	Body       string     `json:"body"`
	Suggestion string     `json:"suggestion"`
}

// A lineNumber takes 42, "42" or "42-44", and is 0 for anything else: the quote
// places a finding, and the line only breaks ties.
type lineNumber int32

func (n *lineNumber) UnmarshalJSON(data []byte) error {
	_, _ = fmt.Sscanf(strings.Trim(string(data), `"[L+-`), "%d", n)
	*n = max(*n, 0)
	return nil
}

// readReply says what is wrong with an answer in words fit to send back.
func readReply(answer string) (reply, error) {
	_, block, ok := consult.SplitBlock(answer)
	if !ok {
		return reply{}, errors.New("it does not end in a complete and valid json block")
	}
	var r reply
	if err := json.Unmarshal(block, &r); err != nil {
		return reply{}, errors.New("its json block has the wrong shape")
	}
	if r.Findings == nil {
		return reply{}, errors.New(`its json block has no "findings" list`)
	}
	for _, c := range r.Findings {
		if strings.TrimSpace(c.Title+c.Body) == "" {
			return reply{}, errors.New("a finding has neither title nor body")
		}
	}
	return r, nil
}

// severity takes the words that models use in place of ours.
func (c claim) severity() Severity {
	switch strings.ToLower(strings.TrimSpace(c.Severity)) {
	case "critical", "blocker", "p0":
		return Critical
	case "high", "major", "error", "p1":
		return High
	case "low", "minor", "nit", "info", "p3":
		return Low
	}
	return Medium
}
