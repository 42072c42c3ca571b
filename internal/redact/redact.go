// Package redact replaces secrets in text. Call [New] once, then
// [Redactor.Redact] on all text that leaves the process.
//
// It finds known kinds of secret, not all. betterleaks knows the providers'
// tokens. Our own rules find private keys, and secrets by their name or place.
package redact

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	literalRule = "known-secret"
	minLiteral  = 8

	// exactPasses is how often Redact replaces only the secrets. Later passes replace
	// their whole lines, which ends a chain in which each secret uncovers the next.
	exactPasses = 3
)

// Finding says where a secret was. It never holds the secret.
type Finding struct {
	Rule          string
	Line, EndLine int // 1-based, inclusive
	// Certain is true for a provider's token, a private key and a known literal.
	// It is false for a guess from a name or a context.
	Certain bool
}

// Redactor replaces secrets. It is safe for concurrent use.
type Redactor struct {
	more func() []string

	mu       sync.Mutex
	literals []string // only ever appended to
}

// New returns a Redactor that also replaces the given exact secrets, except
// those under 8 characters and those that are one ordinary word. The rules are loaded on first use.
func New(literals ...string) *Redactor {
	r := &Redactor{}
	r.add(literals)
	return r
}

// Following makes r call more before each text, and replace the exact secrets that it returns. This is for credentials
// that can change while a server runs. Earlier secrets are still replaced. Call Following before r is shared.
func (r *Redactor) Following(more func() []string) *Redactor {
	r.more = more
	return r
}

// add stores further exact secrets, and returns all that are stored.
func (r *Redactor) add(literals []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, literal := range literals {
		if literal = strings.TrimSpace(literal); len(literal) >= minLiteral && !isOrdinaryWord(literal) {
			r.literals = text.AppendNew(r.literals, literal)
		}
	}
	return r.literals
}

// isOrdinaryWord reports whether a credential is a word such as "placeholder". Local
// servers take any key, and replacing that word would damage every text that uses it.
func isOrdinaryWord(s string) bool {
	return consistsOf(s, isLetter) && changes(s) == 0 && pronounceable(s)
}

// Warm loads the rules for providers' tokens, so that the first text that needs
// them does not wait.
func (r *Redactor) Warm() { providerRules() }

// Redact returns input with each secret replaced by [REDACTED:rule-id], and
// where the secrets were, in line order. Every line keeps its number, text
// without a secret comes back unchanged, and clean text has no findings.
// Text with a secret may lose its terminal escapes.
func (r *Redactor) Redact(input string) (clean string, found []Finding) {
	clean, found, _ = r.RedactContext(context.Background(), input) // this context never ends, so there is no error
	return clean, found
}

// Clean is [Redactor.Redact] for a caller that needs only the text.
func (r *Redactor) Clean(input string) string {
	clean, _ := r.Redact(input)
	return clean
}

// RedactContext is [Redactor.Redact] for text that may be long, such as a file.
// Soon after ctx ends it returns ctx's error and no text.
func (r *Redactor) RedactContext(ctx context.Context, input string) (clean string, found []Finding, err error) {
	if r.more != nil {
		r.add(r.more())
	}
	// A replacement can uncover a secret that was glued to another.
	for pass := 1; ; pass++ {
		// Colour codes can split a secret, and a link's code can hold one.
		plain := text.StripEscapes(input)
		secrets := r.find(ctx, plain, maxEncodings)
		if len(secrets) > 0 {
			input = plain
		} else if len(plain) < len(input) {
			secrets = r.find(ctx, input, maxEncodings)
		}
		if err := context.Cause(ctx); err != nil {
			return "", nil, err
		}
		if len(secrets) == 0 {
			slices.SortStableFunc(found, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
			return input, found, nil
		}
		input, found = replace(input, merge(input, secrets, pass > exactPasses), found)
	}
}

// find returns the secrets in input, including those that are encoded up to layers times. They are
// unsorted and may overlap. The result is incomplete if ctx has ended.
func (r *Redactor) find(ctx context.Context, input string, layers int) []secret {
	secrets := slices.Concat(findTokens(ctx, input), findByRules(ctx, input),
		findBareKeys(input), findKubernetesSecrets(input))
	if layers > 0 {
		secrets = append(secrets, r.findEncoded(ctx, input, layers)...)
	}
	for _, literal := range r.add(nil) {
		rank := rankLiteral
		if strengthOf(literal) < random {
			rank = rankLikely // such as "not-needed" or "test1234", which may be no secret at all
		}
		for at := 0; ; at++ { // two occurrences may overlap
			i := strings.Index(input[at:], literal)
			if i < 0 {
				break
			}
			at += i
			secrets = append(secrets, secret{span{at, at + len(literal)}, literalRule, rank})
		}
	}
	return withoutPlaceholders(input, secrets)
}

// HasPlaceholder reports whether input holds a placeholder, as a quotation of
// redacted text would.
func HasPlaceholder(input string) bool {
	return strings.Contains(input, placeholderPrefix)
}
