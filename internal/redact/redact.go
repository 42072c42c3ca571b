// Package redact replaces secrets in text. Call [New] once, then
// [Redactor.Redact] on all text that leaves the process.
//
// It finds known kinds of secret, not all. The rules are those of betterleaks
// and a few of our own. One pass of an automaton finds every rule's keywords,
// and a rule is compiled and run only round the hits that could be a secret.
package redact

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	literalRule = "known-secret"
	minLiteral  = 8

	// exactPasses is how often Redact replaces secrets alone before it takes
	// their whole lines, which ends a chain where each uncovers the next.
	exactPasses = 3
)

// Finding says where a secret was. It never holds the secret.
type Finding struct {
	Rule          string
	Line, EndLine int // 1-based, inclusive
}

// Redactor replaces secrets. It is safe for concurrent use.
type Redactor struct {
	literals []string
}

// New returns a Redactor that also replaces the given exact secrets, except
// those under 8 characters. It does no set-up.
func New(literals ...string) *Redactor {
	r := &Redactor{}
	for _, literal := range literals {
		if literal = strings.TrimSpace(literal); len(literal) >= minLiteral {
			r.literals = append(r.literals, literal)
		}
	}
	return r
}

// Warm loads the rules and prepares those that ordinary code triggers, so that
// the first call of Redact does not have to.
func (r *Redactor) Warm() {
	r.Redact("authorization: bearer token, storage vault, secret key = " + "x7Kq9Zp2" + "Lm4Vb8Rt")
}

// Redact returns text with each secret replaced by [REDACTED:rule-id], and
// where the secrets were, in line order. Every line keeps its number, text
// without a secret comes back unchanged, and clean text has no findings.
// Text with a secret may lose its terminal escapes.
func (r *Redactor) Redact(text string) (clean string, found []Finding) {
	// A replacement can uncover a secret that was glued to another.
	for pass := 1; ; pass++ {
		// Colour codes can split a secret, and a link's code can hold one.
		plain := StripEscapes(text)
		secrets := r.find(plain)
		if len(secrets) > 0 {
			text = plain
		} else if len(plain) < len(text) {
			secrets = r.find(text)
		}
		if len(secrets) == 0 {
			slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
			return text, found
		}
		text, found = replace(text, merge(text, secrets, pass > exactPasses), found)
	}
}

func (r *Redactor) find(text string) []secret {
	rules := loadRules()
	secrets := rules.scan(text)
	for _, literal := range r.literals {
		for at := range occurrences(text, literal) {
			secrets = append(secrets, secret{span{at, at + len(literal)}, literalRule, rankLiteral})
		}
	}
	return withoutPlaceholders(text, secrets, rules.ids)
}

// escapes matches a terminal's control sequences: CSI, and OSC within one line.
var escapes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)`)
})

// StripEscapes removes a terminal's control sequences, such as colour codes.
func StripEscapes(text string) string {
	if !strings.Contains(text, "\x1b") {
		return text
	}
	return escapes().ReplaceAllString(text, "")
}

// HasPlaceholder reports whether text holds a placeholder, as a quotation of
// redacted text would.
func HasPlaceholder(text string) bool {
	return strings.Contains(text, placeholderPrefix)
}
