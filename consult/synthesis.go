package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/block"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const unknown = "unknown"

var synthesisKeys = []string{
	"agreement", "confidence", "agreed", "disputed", "alternatives", "recommendation", "evidence",
}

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

// Evidence is a line that the model cites. Verified is our finding, never its claim.
type Evidence struct {
	Path     string `json:"path"`
	Line     int    `json:"line"`
	Quote    string `json:"quote"`
	Verified bool   `json:"verified"`
}

// Map returns a copy in which change has been applied to all of the model's text.
func (s Synthesis) Map(change func(string) string) *Synthesis {
	s.Agreed, s.Disputed = mapped(s.Agreed, change), mapped(s.Disputed, change)
	s.Alternatives, s.Recommendation = mapped(s.Alternatives, change), change(s.Recommendation)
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

// synthesize takes the closing block out of an answer. Without one, the verdicts are unknown.
func (c *consultation) synthesize(ctx context.Context, answer string) (prose string, s *Synthesis, found bool) {
	prose, object, _ := block.Cut(answer, synthesisKeys...)
	parsed, flaw, ok := parseSynthesis(object)
	if !ok {
		return answer, Synthesis{Agreement: unknown, Confidence: unknown}.Map(text.Plain), false
	}
	if flaw != "" {
		c.note("Part of the closing block could not be read, starting with %q.", flaw)
	}
	s = parsed.Map(text.Plain)
	switch {
	case c.question.comparesAnswers:
		return prose, s, true // the evidence is the members'
	case c.request.Position == "":
		s.Agreement = unknown
	case s.Agreement == unknown:
		c.note("%s did not say whether it agrees with the position.", llm.Name(c.question.spec.Model))
	}
	c.verify(ctx, s)
	return prose, s, true
}

// withoutUnaskedBlock removes a closing block that the model wrote unasked. JSON
// that is the whole answer, is followed by text or has no verdict may be wanted, and stays.
func (c *consultation) withoutUnaskedBlock(answer string) string {
	prose, object, _ := block.Cut(answer, synthesisKeys...)
	s, _, ok := parseSynthesis(object)
	hasVerdict := s.Confidence != unknown && (s.Agreement != unknown || s.Recommendation != "")
	if !ok || !hasVerdict || prose == "" || !strings.HasPrefix(strings.TrimSpace(answer), prose) {
		return answer
	}
	c.note("The answer ended in a block of verdicts that was not asked for. It is left out.")
	return prose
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
	ok = written.Agreement != "" || written.Confidence != "" && (written.Recommendation != nil || written.Evidence != nil)
	s = Synthesis{
		Agreement: agreementOf(written.Agreement), Confidence: confidenceOf(written.Confidence),
		Agreed: written.Agreed, Disputed: written.Disputed, Alternatives: written.Alternatives,
		Recommendation: strings.Join(written.Recommendation, "\n"),
	}
	for _, e := range written.Evidence {
		// An entry with neither is the prompt's example, given back.
		if strings.TrimSpace(e.Path+e.Quote) != "" {
			path, line := window.SplitLine(cmp.Or(e.Path, e.File))
			s.Evidence = append(s.Evidence, Evidence{Path: path, Line: cmp.Or(int(e.Line), line), Quote: e.Quote})
		}
	}
	return s, flaw, ok
}

// A verdict is the words of a value that should have been one word.
type verdict []string

// verdictOf leaves out the reasons that may follow, as in "agree, because".
func verdictOf(value string) verdict {
	if end := strings.IndexAny(value, ",;:(."); end > 0 && !text.Mentions(value[end:], "but", "except", "however") {
		value = value[:end]
	}
	return strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return !unicode.IsLetter(r) })
}

func (v verdict) has(words ...string) bool {
	return slices.ContainsFunc(v, func(word string) bool { return slices.Contains(words, word) })
}

// only reports whether every word is one of words or merely stresses them.
func (v verdict) only(words ...string) bool {
	stress := []string{
		"i", "we", "very", "strongly", "strong", "fully", "full", "completely", "quite", "fairly", "confidence",
	}
	return v.has(words...) && !slices.ContainsFunc(v, func(word string) bool {
		return !slices.Contains(words, word) && !slices.Contains(stress, word)
	})
}

func agreementOf(value string) string {
	v := verdictOf(value)
	switch {
	case strings.Contains(value, "|"): // the list of choices, given back
	case v.only("agree", "agrees", "agreed", "agreement"):
		return "agree"
	case v.only("disagree", "disagrees", "disagreed", "disagreement"):
		return "disagree"
	case v.has("not", "no", "cannot"):
	case v.has("partial", "partially", "partly", "mixed"),
		v.has("agree", "agrees") && v.has("mostly", "largely", "but", "except", "part", "caveats", "reservations"):
		return "partial"
	}
	return unknown
}

func confidenceOf(value string) string {
	switch v := verdictOf(value); {
	case v.only("high"):
		return "high"
	case v.only("medium", "moderate"):
		return "medium"
	case v.only("low"):
		return "low"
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
			cited := window.Citation{Path: e.Path, Line: e.Line, Quote: e.Quote}
			e.Line, e.Verified = c.reader.Check(ctx, cited, c.question.spec.Tools != nil)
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
		s.Confidence, consequence = lower, ", so the confidence is lower than "+llm.Name(c.question.spec.Model)+" claimed"
	}
	c.note("%s could not be found in the files%s.", text.Plural(unverified, "cited quote"), consequence)
}
