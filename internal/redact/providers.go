package redact

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	// A rule's regexp runs over all of a text that holds its keyword, so the
	// search is several times faster on small pieces.
	pieceSize = 1024
	// pieceLead is how much text before a token is searched for its provider's name.
	pieceLead = 160
	// maxToken is the longest run of characters that may be one token. A longer
	// one is data, such as an image.
	maxToken = 16 << 10
	// minEntropy is in bits per byte. A token with less is a repeated pattern.
	minEntropy = 2
)

// providerRules are betterleaks' descriptions of the providers' tokens. Only their
// keywords and regexps are used, because its detector links code for archives and forges.
var providerRules = sync.OnceValue(func() *ruleSet[config.Rule] {
	cfg, err := config.Default()
	if err != nil {
		panic(fmt.Errorf("embedded rules: %w", err))
	}
	var set ruleSet[config.Rule]
	for _, r := range cfg.GetOrderedRules() {
		if !unused(r) {
			set.add(r.RuleID, r, r.Keywords)
		}
	}
	return &set
})

// unused reports whether a rule of betterleaks is left out.
func unused(r config.Rule) bool {
	switch {
	case text.HasAnyPrefix(r.RuleID, "generic-", "curl-", "private-key", "aws-secret-access-key",
		"mongodb-connection-string", "gcp-service-account", "gcp-application-default"):
		// Our own rules find these in more forms, and tell code from a secret without a file name.
		return true
	case r.SkipReport: // a part of a credential, which may be a mere id or host name
		return !containsAny(r.RuleID, "secret", "passphrase", "security-token", "consumer-key")
	default:
		return r.Path != nil
	}
}

// findTokens returns the providers' tokens in input.
func findTokens(ctx context.Context, input string) (found []secret) {
	for _, piece := range pieces(input) {
		if ctx.Err() != nil {
			return nil
		}
		tried := map[*config.Rule]bool{}
		for r := range providerRules().in(piece.in(input)) {
			if tried[r] {
				continue
			}
			tried[r] = true
			for _, match := range r.Regex.FindAllStringIndex(piece.in(input), -1) {
				if token, ok := readToken(input, span{piece.start + match[0], piece.start + match[1]}, r); ok {
					found = append(found, token)
				}
			}
		}
	}
	return found
}

// readToken returns the token in a match of r, unless it is words or a repeated
// pattern. A token is certain only if it holds its provider's keyword itself, and
// is not a sample. A JWT names no provider, so it is never certain.
func readToken(input string, match span, r *config.Rule) (secret, bool) {
	token := match.in(input)
	if groups := r.Regex.FindStringSubmatch(token); len(groups) > 1 {
		// Some rules capture only a part of their token.
		if group := cmp.Or(groups[max(1, r.SecretGroup):]...); len(group) >= minLiteral {
			token = group
		}
	}
	token = strings.TrimSpace(token)
	start := match.start + strings.LastIndex(match.in(input), token)
	found := secret{span{start, start + len(token)}, r.RuleID, rankLikely}
	if containsAny(strings.ToLower(token), r.Keywords...) && !strings.HasPrefix(r.RuleID, "jwt") && !isSample(token) {
		found.rank = rankProvider
	}
	return found, entropy(token) > minEntropy && !wordy(token)
}

// pieces returns the parts of input that could hold a token. Most questions have
// none, and so never wait for the rules to load.
func pieces(input string) (found []span) {
	for word := range runs(input, minLiteral, isToken) {
		word.end = min(word.end, word.start+maxToken)
		if isChecksum(word.in(input)) || !hasRandomPart(word.in(input)) {
			continue
		}
		start, last := max(0, word.start-pieceLead), len(found)-1
		if last < 0 || start > found[last].end || word.end-found[last].start > pieceSize {
			// A piece must not start inside a word, because a rule's \b would match there.
			if start > 0 {
				start = skip(input, start, word.start-start, isToken)
			}
			found = append(found, span{start: start})
		}
		// Some tokens continue past a separator, and some rules match the character after the token, so include both.
		found[len(found)-1].end = min(len(input), skip(input, word.end, pieceLead, isUnquoted)+1)
	}
	return found
}

// isChecksum reports whether word is a digest in a lock file, which would
// otherwise be the slowest kind of text to search.
func isChecksum(word string) bool {
	return strings.HasPrefix(word, "sha512-") && len(word) == len("sha512-")+88
}
