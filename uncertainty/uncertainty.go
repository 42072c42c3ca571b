// Package uncertainty finds signs that a second opinion is needed. Call New, then
// Detect on an assistant's reply, or IsComplaint on a person's prompt.
//
// A reply is read as Markdown and searched for cues of doubt, of an open
// decision and of a risky operation. One keyword is weak evidence, so each cue
// has a weight, and the sum must reach a threshold. The built-in cues are
// English.
//
// A prompt is scored by a small embedded model, which was fitted to English
// prompts and knows some fixed phrases of nine other languages.
//
// The package does no input or output.
package uncertainty

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/uncertainty/internal/complaint"
)

// Kind is a group of cues. Its value is the key that turns it on in the settings.
type Kind string

// The three kinds of cue.
const (
	Uncertainty       Kind = "uncertainty_patterns"
	ComplexDecision   Kind = "complex_decisions"
	CriticalOperation Kind = "critical_operations"
)

// Sensitivity says how much evidence a consultation needs.
type Sensitivity string

// The sensitivities, in order from the fewest consultations to the most. With Any, one match is enough.
const (
	Low    Sensitivity = "low"
	Normal Sensitivity = "normal"
	High   Sensitivity = "high"
	Any    Sensitivity = "any"
)

// Options adjusts a Detector. The zero value is the default: all kinds, Normal.
type Options struct {
	Sensitivity Sensitivity
	// Off lists the kinds to ignore.
	Off []Kind
	// Extra holds further regular expressions. Case is ignored, and a match
	// weighs enough to fire by itself at Normal.
	Extra map[Kind][]string
	// Exclude holds regular expressions for text in which no match counts.
	Exclude []string
	// Complaints holds further regular expressions for IsComplaint. Case is
	// ignored, and a prompt that matches one is a complaint.
	Complaints []string
}

// Match is one place where a cue was found.
type Match struct {
	Kind Kind   `json:"kind"`
	Cue  string `json:"cue"`
	Text string `json:"text"`
	// Line counts from 1. Start and End are byte offsets: Text is reply[Start:End].
	Line  int `json:"line"`
	Start int `json:"start"`
	End   int `json:"end"`
	// Weight is what this match adds to the score, after repeats are discounted.
	Weight float64 `json:"weight"`
}

// Result is the decision on one reply, and the evidence for it.
type Result struct {
	Consult   bool    `json:"consult"`
	Score     float64 `json:"score"`
	Threshold float64 `json:"threshold"`
	Matches   []Match `json:"matches"`
	// Discounts names the features of the reply that lowered the weights.
	Discounts []string `json:"discounts,omitempty"`
}

// Detector scores replies and prompts. It is safe for concurrent use.
type Detector struct {
	threshold  float64
	off        []Kind
	extra      []*cue
	exclude    []*regexp.Regexp
	complaints []*regexp.Regexp
}

// New returns a Detector, or an error that names the option at fault. It
// compiles only the caller's patterns; a built-in one is compiled when a reply
// first holds the word that it starts with.
func New(opts Options) (*Detector, error) {
	thresholds := map[Sensitivity]float64{Low: 1.4, Normal: 0.85, High: 0.5, Any: 0}
	threshold, ok := thresholds[cmp.Or(opts.Sensitivity, Normal)]
	if !ok {
		return nil, fmt.Errorf("sensitivity %q is not low, normal, high or any", opts.Sensitivity)
	}
	var failed error
	compile := func(option string, sources []string) (patterns []*regexp.Regexp) {
		for _, source := range sources {
			if pattern, err := regexp.Compile("(?i)" + source); err != nil {
				failed = fmt.Errorf("%s: %w", option, err)
			} else {
				patterns = append(patterns, pattern)
			}
		}
		return patterns
	}
	d := &Detector{
		threshold:  threshold,
		off:        slices.Clone(opts.Off),
		exclude:    compile("exclusion", opts.Exclude),
		complaints: compile("complaint pattern", opts.Complaints),
	}
	for _, kind := range []Kind{Uncertainty, ComplexDecision, CriticalOperation} {
		for _, pattern := range compile("extra pattern for "+string(kind), opts.Extra[kind]) {
			d.extra = append(d.extra, &cue{
				kind: kind, name: "your pattern", weight: 1, inCode: kind == CriticalOperation, userPattern: pattern,
			})
		}
	}
	if failed != nil {
		return nil, failed
	}
	return d, nil
}

// Detect scores one reply, in time linear in its length.
func (d *Detector) Detect(reply string) Result {
	doc := split(reply)
	hits := slices.Concat(d.scan(doc.prose, false), d.scan(doc.code, true), d.userHits(reply, doc))
	hits = d.withoutExcluded(reply, hits)
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.start, b.start) })

	scale, names := discounts(hits, doc.proseBytes)
	result := Result{Threshold: d.threshold, Discounts: names}
	repeats := map[*cue]int{}
	line, counted := 1, 0
	for _, h := range hits {
		if h.cue.weight == 0 {
			continue
		}
		weight := math.Ldexp(h.cue.weight, -repeats[h.cue]) // each repeat is worth half the last
		repeats[h.cue]++
		if h.cue.userPattern == nil {
			weight *= scale[everyKind] * scale[h.cue.kind]
		}
		line += strings.Count(reply[counted:h.start], "\n")
		counted = h.start
		result.Matches = append(result.Matches, Match{
			Kind: h.cue.kind, Cue: h.cue.name, Text: reply[h.start:h.end],
			Line: line, Start: h.start, End: h.end, Weight: round(weight),
		})
		result.Score = round(result.Score + round(weight))
	}
	result.Consult = len(result.Matches) > 0 && result.Score >= d.threshold
	return result
}

// discounts returns the factor for each kind's weights, and the names of what lowered them.
func discounts(hits []hit, proseBytes int) (scale map[Kind]float64, names []string) {
	scale = map[Kind]float64{everyKind: 1, Uncertainty: 1, ComplexDecision: 1, CriticalOperation: 1}
	if proseBytes > longReply { // cues turn up by chance in a long reply
		scale[everyKind] = max(0.4, math.Sqrt(longReply/float64(proseBytes)))
		names = append(names, "long reply")
	}
	for _, h := range hits {
		if h.cue.factor != 0 && !slices.Contains(names, h.cue.name) {
			scale[h.cue.kind] *= h.cue.factor
			names = append(names, h.cue.name)
		}
	}
	return scale, names
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

// userHits finds the user's patterns. It searches the reply as written, because a
// pattern may name a path or an identifier. A match counts if it starts in prose,
// or if it starts in code and the cue applies to code.
func (d *Detector) userHits(reply string, doc document) []hit {
	var hits []hit
	for _, extra := range d.extra {
		if slices.Contains(d.off, extra.kind) {
			continue
		}
		for _, at := range extra.userPattern.FindAllStringIndex(reply, -1) {
			if at[0] < at[1] && (doc.prose[at[0]] != blank || extra.inCode && doc.code[at[0]] != blank) {
				hits = append(hits, hit{extra, at[0], at[1]})
			}
		}
	}
	return hits
}

func (d *Detector) withoutExcluded(reply string, hits []hit) []hit {
	excluded := make([]bool, len(reply))
	for _, pattern := range d.exclude {
		for _, at := range pattern.FindAllStringIndex(reply, -1) {
			for i := at[0]; i < at[1]; i++ {
				excluded[i] = true
			}
		}
	}
	return slices.DeleteFunc(hits, func(h hit) bool {
		return h.cue.weight != 0 && slices.Contains(excluded[h.start:h.end], true)
	})
}

// userPatternBytes is how much of each end of a long prompt the user's patterns search.
const userPatternBytes = 4096

// IsComplaint reports whether a person's prompt says that the work before it
// did not work, or was wrong. The caller leaves out a conversation's first
// prompt, which has no work before it.
//
// Only the two ends of a long prompt are read, so the time is bounded. Of the
// options, only Complaints applies.
func (d *Detector) IsComplaint(prompt string) bool {
	ends := prompt
	if len(prompt) > 2*userPatternBytes {
		ends = prompt[:userPatternBytes] + "\n" + prompt[len(prompt)-userPatternBytes:]
	}
	matches := func(pattern *regexp.Regexp) bool { return pattern.FindString(ends) != "" }
	return slices.ContainsFunc(d.complaints, matches) || complaint.Embedded().IsComplaint(prompt)
}
