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

// The sensitivities, from the one that fires least. Any fires on every single match.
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
	extra      []userCue
	exclude    []*regexp.Regexp
	complaints []*regexp.Regexp
}

type userCue struct {
	cue     *cue
	pattern *regexp.Regexp
}

// New returns a Detector, or an error that names the option at fault. It
// compiles only the caller's patterns; a built-in one is compiled when a reply
// first holds the word that it starts with.
func New(opts Options) (*Detector, error) {
	threshold, ok := map[Sensitivity]float64{Low: 1.4, Normal: 0.85, High: 0.5, Any: 0}[cmp.Or(opts.Sensitivity, Normal)]
	if !ok {
		return nil, fmt.Errorf("sensitivity %q is not low, normal, high or any", opts.Sensitivity)
	}
	d := &Detector{threshold: threshold, off: slices.Clone(opts.Off)}
	for _, kind := range []Kind{Uncertainty, ComplexDecision, CriticalOperation} {
		for _, source := range opts.Extra[kind] {
			pattern, err := compileUser(source)
			if err != nil {
				return nil, fmt.Errorf("extra pattern for %s: %w", kind, err)
			}
			d.extra = append(d.extra, userCue{&cue{kind: kind, name: "your pattern", weight: 1, inCode: kind == CriticalOperation, user: true}, pattern})
		}
	}
	for _, source := range opts.Exclude {
		pattern, err := compileUser(source)
		if err != nil {
			return nil, fmt.Errorf("exclusion: %w", err)
		}
		d.exclude = append(d.exclude, pattern)
	}
	for _, source := range opts.Complaints {
		pattern, err := compileUser(source)
		if err != nil {
			return nil, fmt.Errorf("complaint pattern: %w", err)
		}
		d.complaints = append(d.complaints, pattern)
	}
	return d, nil
}

func compileUser(source string) (*regexp.Regexp, error) {
	return regexp.Compile("(?i)" + source)
}

// Detect scores one reply, in time linear in its length.
func (d *Detector) Detect(reply string) Result {
	doc := split(reply)
	hits := slices.Concat(d.scan(doc.prose, false), d.scan(doc.code, true), d.userHits(reply, doc))
	hits = d.withoutExcluded(reply, hits)
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(a.start, b.start) })

	result := Result{Threshold: d.threshold, Matches: []Match{}}
	scale := map[Kind]float64{Uncertainty: 1, ComplexDecision: 1, CriticalOperation: 1}
	discount := func(name string, factor float64, kind Kind) {
		result.Discounts = append(result.Discounts, name)
		for k := range scale {
			if kind == everyKind || kind == k {
				scale[k] *= factor
			}
		}
	}
	// Cues turn up by chance in a long reply.
	if doc.proseBytes > longReply {
		discount("long reply", max(0.4, math.Sqrt(longReply/float64(doc.proseBytes))), everyKind)
	}
	for _, h := range hits {
		if h.cue.factor != 0 && !slices.Contains(result.Discounts, h.cue.name) {
			discount(h.cue.name, h.cue.factor, h.cue.kind)
		}
	}

	repeats := map[*cue]int{}
	line, counted := 1, 0
	for _, h := range hits {
		if h.cue.weight == 0 {
			continue
		}
		weight := math.Ldexp(h.cue.weight, -repeats[h.cue]) // each repeat is worth half the last
		repeats[h.cue]++
		if !h.cue.user {
			weight *= scale[h.cue.kind]
		}
		line += strings.Count(reply[counted:h.start], "\n")
		counted = h.start
		result.Matches = append(result.Matches, Match{h.cue.kind, h.cue.name, reply[h.start:h.end], line, h.start, h.end, round(weight)})
		result.Score = round(result.Score + round(weight))
	}
	result.Consult = len(result.Matches) > 0 && result.Score >= d.threshold
	return result
}

func round(x float64) float64 { return math.Round(x*100) / 100 }

// userHits searches the reply as written, since a user's pattern may name a
// path or an identifier, and keeps the matches that start in prose, or in code
// if the cue applies there.
func (d *Detector) userHits(reply string, doc document) []hit {
	var hits []hit
	for _, extra := range d.extra {
		if slices.Contains(d.off, extra.cue.kind) {
			continue
		}
		for _, at := range extra.pattern.FindAllStringIndex(reply, -1) {
			if at[0] < at[1] && (doc.prose[at[0]] != blank || extra.cue.inCode && doc.code[at[0]] != blank) {
				hits = append(hits, hit{extra.cue, at[0], at[1]})
			}
		}
	}
	return hits
}

func (d *Detector) withoutExcluded(reply string, hits []hit) []hit {
	if len(d.exclude) == 0 || len(hits) == 0 {
		return hits
	}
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
