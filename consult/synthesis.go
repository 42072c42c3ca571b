package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/block"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const unknown = "unknown"

// A Synthesis sets the model's answer against the caller's position.
type Synthesis struct {
	Agreement      string     `json:"agreement"`  // "agree", "partial", "disagree" or "unknown"
	Confidence     string     `json:"confidence"` // "high", "medium", "low" or "unknown"
	Agreed         []string   `json:"agreed"`
	Disputed       []string   `json:"disputed"`
	Alternatives   []string   `json:"alternatives"`
	Recommendation string     `json:"recommendation"`
	Evidence       []Evidence `json:"evidence"`

	// ClaimedConfidence is Confidence before quotes that were not found lowered it.
	ClaimedConfidence string `json:"-"`
}

// Evidence is a line that the model cites. Verified is set by our own check, never by the model.
type Evidence struct {
	Path     string `json:"path"`
	Line     int    `json:"line"`
	Quote    string `json:"quote"`
	Verified bool   `json:"verified"`
}

// Map returns a copy in which change has been applied to all of the model's text.
// The copy of nil is nil.
func (s *Synthesis) Map(change func(string) string) *Synthesis {
	if s == nil {
		return nil
	}
	s = new(*s)
	s.Agreed, s.Disputed = text.Each(s.Agreed, change), text.Each(s.Disputed, change)
	s.Alternatives, s.Recommendation = text.Each(s.Alternatives, change), change(s.Recommendation)
	s.Evidence = text.Each(s.Evidence, func(e Evidence) Evidence {
		e.Path, e.Quote = change(e.Path), change(e.Quote)
		return e
	})
	return s
}

// unknownSynthesis is the synthesis of an answer that gave no verdict.
func unknownSynthesis() *Synthesis {
	return &Synthesis{Agreement: unknown, Confidence: unknown}
}

// synthesize takes the closing block out of an answer. Without one, the verdicts are unknown.
func (c *consultation) synthesize(ctx context.Context, answer string) (prose string, s *Synthesis, found bool) {
	prose, object := block.Cut(answer,
		"agreement", "confidence", "agreed", "disputed", "alternatives", "recommendation", "evidence")
	parsed, flaw, ok := parseSynthesis(object)
	if !ok {
		return answer, unknownSynthesis(), false
	}
	if flaw != "" {
		c.notes.Add("Part of the closing block could not be read, starting with %q.", flaw)
	}
	s = parsed.Map(text.Plain)
	switch {
	case c.comparesAnswers:
		// compare fills in the members' evidence, which is verified already.
		return prose, s, true
	case c.request.Position == "":
		s.Agreement = unknown
	case s.Agreement == unknown:
		c.notes.Add("%s did not say whether it agrees with the position.", c.modelName())
	}
	c.verify(ctx, s)
	return prose, s, true
}

// parseSynthesis reports false for an object that is something else, such as an
// example. flaw names a part that had the wrong type, and is left out.
func parseSynthesis(object []byte) (s Synthesis, flaw string, ok bool) {
	var written struct {
		Agreement, Confidence                          string
		Agreed, Disputed, Alternatives, Recommendation block.Texts

		Evidence []struct {
			Path, File, Quote string
			Line              block.Line
		}
	}
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](json.Unmarshal(object, &written)); ok {
		flaw = strings.ToLower(wrongType.Field)
	}
	ok = written.Agreement != "" ||
		written.Confidence != "" && (written.Recommendation != nil || written.Evidence != nil)
	s = Synthesis{
		Agreement: verdictOf(written.Agreement, agreements), Confidence: verdictOf(written.Confidence, confidences),
		Agreed: written.Agreed, Disputed: written.Disputed, Alternatives: written.Alternatives,
		Recommendation: strings.Join(written.Recommendation, "\n"),
	}
	for _, e := range written.Evidence {
		// An entry with no path and no quote is the prompt's example, repeated by the model.
		if strings.TrimSpace(e.Path+e.Quote) != "" {
			path, line := window.SplitLine(cmp.Or(e.Path, e.File))
			s.Evidence = append(s.Evidence, Evidence{Path: path, Line: cmp.Or(int(e.Line), line), Quote: e.Quote})
		}
	}
	return s, flaw, ok
}

// These patterns read a verdict. The value must be one of the words that the prompt asks for, or a close form of one.
// Anything else, such as "agree, but" or the prompt's own list of choices, is unknown: sentences are not interpreted.
// The name of the group that matches is the verdict.
var (
	agreements = regexp.MustCompile(`(?i)^\W*(?:strongly |fully )?(?:(?P<agree>agree[sd]?)|` +
		`(?P<disagree>disagree[sd]?)|(?P<partial>partial|(?:partial|partially|partly|mostly).agree\w*))\W*$`)
	confidences = regexp.MustCompile(
		`(?i)^\W*(?:very )?(?:(?P<high>high)|(?P<medium>medium|moderate)|(?P<low>low))\W*$`)
)

func verdictOf(value string, verdicts *regexp.Regexp) string {
	for i, matched := range verdicts.FindStringSubmatch(value) {
		if i > 0 && matched != "" {
			return verdicts.SubexpNames()[i]
		}
	}
	return unknown
}

// verify checks each quote against what the model could see.
func (c *consultation) verify(ctx context.Context, s *Synthesis) {
	unverified := 0
	s.ClaimedConfidence = s.Confidence
	for i := range s.Evidence {
		e := &s.Evidence[i]
		if c.reader != nil {
			e.Line, e.Verified = c.reader.Check(ctx, e.Path, e.Line, e.Quote, c.spec.Tools != nil)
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
		s.Confidence = lower
		consequence = ", so the confidence is lower than " + c.modelName() + " claimed"
	}
	c.notes.Add("%s could not be found in the files%s.", text.Plural(unverified, "cited quote"), consequence)
}

// withConclusion adds to a response the points that only its closing block made. s may be nil.
func withConclusion(response string, s *Synthesis) string {
	if s == nil {
		return response
	}
	add := func(label string, points ...string) {
		for _, point := range points {
			if !strings.Contains(response, point) {
				response += "\n" + label + ": " + point
			}
		}
	}
	add("Disputed", s.Disputed...)
	add("Alternative", s.Alternatives...)
	add("Recommendation", s.Recommendation)
	return response
}
