package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	unknown = "unknown"
	// endMark closes an answer that has no block. ACP does not say when an
	// answer was cut, so a missing ending is the only sign.
	endMark = "[END]"
)

// A Synthesis sets Gemini's answer against the caller's position.
type Synthesis struct {
	Agreement      string     `json:"agreement"`  // "agree", "partial", "disagree" or "unknown"
	Confidence     string     `json:"confidence"` // "high", "medium", "low" or "unknown"
	Agreed         []string   `json:"agreed"`
	Disputed       []string   `json:"disputed"`
	Alternatives   []string   `json:"alternatives"`
	Recommendation string     `json:"recommendation"`
	Evidence       []Evidence `json:"evidence"`
}

// Evidence is a line that Gemini cites. Verified is our finding, never its claim.
type Evidence struct {
	Path     string `json:"path"`
	Line     int    `json:"line"`
	Quote    string `json:"quote"`
	Verified bool   `json:"verified"`
}

// Map returns a copy in which change has been applied to all of Gemini's text.
func (s Synthesis) Map(change func(string) string) *Synthesis {
	s.Agreed, s.Disputed, s.Alternatives = mapped(s.Agreed, change), mapped(s.Disputed, change), mapped(s.Alternatives, change)
	s.Recommendation = change(s.Recommendation)
	s.Evidence = mapped(s.Evidence, func(e Evidence) Evidence {
		e.Path, e.Quote = change(e.Path), change(e.Quote)
		return e
	})
	return &s
}

// mapped never returns nil, so that JSON has a list.
func mapped[T any](list []T, change func(T) T) []T {
	changed := make([]T, len(list))
	for i, item := range list {
		changed[i] = change(item)
	}
	return changed
}

// parseSynthesis reports false for a block that is something else, such as an
// example. flaw names a part that had the wrong type, and is left out.
func parseSynthesis(block []byte) (s Synthesis, flaw string, ok bool) {
	err := json.Unmarshal(block, &s)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		flaw = wrongType.Field
	}
	oneOf := func(value string, allowed ...string) string {
		// "Partially agree" and "agrees" will do, but not the list of choices given back.
		for _, word := range allowed {
			if strings.HasPrefix(strings.ToLower(strings.TrimSpace(value)), word) && !strings.Contains(value, "|") {
				return word
			}
		}
		return unknown
	}
	ok = s.Agreement != "" || s.Confidence != "" && (s.Recommendation != "" || s.Evidence != nil)
	s.Agreement = oneOf(s.Agreement, "agree", "partial", "disagree")
	s.Confidence = oneOf(s.Confidence, "high", "medium", "low")
	return s, flaw, ok
}

func cutEndMark(text string) (string, bool) {
	text, found := strings.CutSuffix(strings.TrimSpace(text), endMark)
	return strings.TrimSpace(text), found
}

// conclude separates the response from the synthesis, and says what is missing.
func (c *consultation) conclude(ctx context.Context) (response string, synthesis *Synthesis, err error) {
	response, ended := cutEndMark(c.Text)
	if c.request.compares() {
		response, synthesis = c.synthesize(ctx, response)
	} else if !ended {
		c.note("The answer lacks the closing mark that Gemini was asked for, so it may be cut short.")
	}
	if c.first != "" {
		first, ended := cutEndMark(c.first)
		if !ended {
			c.note("The blind answer lacks the closing mark that Gemini was asked for, so it may be cut short.")
		}
		if response != "" {
			first += "\n\n## Compared with the position\n\n"
		}
		response = first + response
	}
	if len(c.asides) > 0 {
		asides, _ := text.Shorten(text.Plain(strings.Join(c.asides, " ")), 1000)
		c.note("Between tool calls Gemini also said: %s", asides)
	}
	if synthesis != nil {
		response = cmp.Or(response, strings.TrimSpace(synthesis.Recommendation))
	}
	if response == "" {
		return "", nil, &fault.Error{Kind: fault.EmptyResponse, Message: "Gemini's answer had no text", Hint: "ask again in other words or with another model"}
	}
	return response, synthesis, nil
}

func (c *consultation) synthesize(ctx context.Context, answer string) (string, *Synthesis) {
	prose, block, _ := SplitBlock(answer)
	parsed, flaw, ok := parseSynthesis(block)
	if !ok {
		c.note("The answer has no usable closing block, so it may be cut short, and agreement and confidence are unknown.")
		return answer, Synthesis{Agreement: unknown, Confidence: unknown}.Map(text.Plain)
	}
	if flaw != "" {
		c.note("Part of the closing block could not be read, starting with %q.", flaw)
	}
	s := parsed.Map(text.Plain)
	if c.request.Position == "" {
		s.Agreement = unknown
	} else if s.Agreement == unknown {
		c.note("Gemini did not say whether it agrees with the position.")
	}
	c.verify(ctx, s)
	return prose, s
}

// verify checks each quote against the file as Gemini saw it.
func (c *consultation) verify(ctx context.Context, s *Synthesis) {
	unverified := 0
	for i := range s.Evidence {
		e := &s.Evidence[i]
		e.Verified = false
		if c.visit != nil {
			if line, found := c.visit.Check(ctx, e.Path, e.Line, e.Quote); found {
				e.Line, e.Verified = line, true
			}
		}
		if !e.Verified {
			unverified++
		}
	}
	if unverified == 0 {
		return
	}
	consequence := ""
	if lower, ok := map[string]string{"high": "medium", "medium": "low"}[s.Confidence]; ok {
		s.Confidence, consequence = lower, ", so the confidence is lower than Gemini claimed"
	}
	c.note("%s could not be found in the files%s.", text.Plural(unverified, "cited quote"), consequence)
}
