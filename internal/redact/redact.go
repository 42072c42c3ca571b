// Package redact replaces secrets in text. Call [New] once, then
// [Redactor.Redact] on all text that leaves the process.
//
// It finds known kinds of secret, not all. betterleaks knows the providers'
// tokens. Our own rules find private keys, and secrets by their name or place.
package redact

import (
	"cmp"
	"slices"
	"strings"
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
	// Certain is true of a provider's token, a private key and a known literal.
	// It is false of a guess from a name or a context.
	Certain bool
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

// Warm builds the detector of providers' tokens, so that the first text that
// needs it does not wait.
func (r *Redactor) Warm() { detector() }

// Redact returns text with each secret replaced by [REDACTED:rule-id], and
// where the secrets were, in line order. Every line keeps its number, text
// without a secret comes back unchanged, and clean text has no findings.
// Text with a secret may lose its terminal escapes.
func (r *Redactor) Redact(text string) (clean string, found []Finding) {
	// A replacement can uncover a secret that was glued to another.
	for pass := 1; ; pass++ {
		// Colour codes can split a secret, and a link's code can hold one.
		plain := StripEscapes(text)
		secrets := r.find(plain, maxEncodings)
		if len(secrets) > 0 {
			text = plain
		} else if len(plain) < len(text) {
			secrets = r.find(text, maxEncodings)
		}
		if len(secrets) == 0 {
			slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
			return text, found
		}
		text, found = replace(text, merge(text, secrets, pass > exactPasses), found)
	}
}

// find returns the secrets in text and under that many layers of encoding, in
// no order, overlaps included.
func (r *Redactor) find(text string, layers int) []secret {
	secrets := slices.Concat(findTokens(text), findByRules(text), findKeyMiddles(text))
	if layers > 0 {
		secrets = append(secrets, r.findEncoded(text, layers)...)
	}
	for _, literal := range r.literals {
		for at := range occurrences(text, literal) {
			secrets = append(secrets, secret{span{at, at + len(literal)}, literalRule, rankLiteral})
		}
	}
	return withoutPlaceholders(text, secrets)
}

// escapes matches a terminal's control sequences: CSI, and OSC within one line.
var escapes = lazyRegexp(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)`)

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
