package redact

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/betterleaks/betterleaks/config"
	"github.com/betterleaks/betterleaks/detect"
	"github.com/betterleaks/betterleaks/logging"
	"github.com/betterleaks/betterleaks/report"
	"github.com/rs/zerolog"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	// betterleaks runs a rule over all of a text that holds its keyword, so it
	// is several times faster on small pieces.
	pieceSize = 1024
	// pieceLead is how much text before a token is searched for its provider's name.
	pieceLead = 160
	// maxToken is the longest run of characters that may be one token. A longer
	// one is data, such as an image.
	maxToken = 16 << 10

	// tokenizerTest is how betterleaks' filters ask whether a value is words. It
	// loads a tokenizer, at 90 ms and 12 MB, so we ask wordy instead.
	tokenizerTest = `filter.tokenRatio(finding["secret"]) >= 2.5`
)

// detector knows the providers' tokens. It takes about 20 ms to build, and
// never validates a token, which would send it to its provider.
var detector = sync.OnceValue(func() *detect.Detector {
	logging.Logger = zerolog.Nop()
	cfg, err := config.Default()
	if err != nil {
		panic(fmt.Errorf("embedded rules: %w", err))
	}
	cfg.Prefilter = "" // it tests file names, and text comes without one
	for id, r := range cfg.Rules {
		if unused(r) {
			delete(cfg.Rules, id)
			continue
		}
		// Each secret part of a credential is replaced even when it is alone.
		r.SkipReport, r.Components = false, nil
		r.Filter = strings.ReplaceAll(r.Filter, tokenizerTest, "false")
		r.ValidateExpr = ""
		cfg.Rules[id] = r
	}
	d := detect.NewDetectorContext(context.Background(), cfg, detect.ValidationOptions{})
	d.IgnoreGitleaksAllow = true
	return d
})

// unused reports whether a rule of betterleaks is left out.
func unused(r config.Rule) bool {
	switch {
	case text.HasAnyPrefix(r.RuleID, "generic-", "curl-", "private-key", "aws-secret-access-key", "mongodb-connection-string",
		"gcp-service-account", "gcp-application-default"):
		// Our own rules find these in more forms, and tell code from a secret without a file name.
		return true
	case r.SkipReport: // a part of a credential, which may be a mere id or host name
		return !containsAny(r.RuleID, "secret", "passphrase", "security-token", "consumer-key")
	default:
		return r.Path != nil
	}
}

// findTokens returns the providers' tokens in text.
func findTokens(ctx context.Context, input string) (found []secret) {
	for piece := range pieces(input) {
		if ctx.Err() != nil {
			return nil
		}
		for _, f := range detector().DetectString(piece.in(input)) {
			token := strings.TrimSpace(f.Secret)
			if len(token) < minLiteral { // some rules capture a mere part of their token
				token = strings.TrimSpace(f.Match)
			}
			rank := tokenRank(f)
			if token == "" || rank != rankProvider && wordy(token) {
				continue
			}
			for at := range occurrences(piece.in(input), token) {
				found = append(found, secret{span{piece.start + at, piece.start + at + len(token)}, f.RuleID, rank})
			}
		}
	}
	return found
}

// tokenRank tells a token that bears its provider's mark from one that is known
// only by a name beside it. A JWT is anybody's, and often a sample.
func tokenRank(f report.Finding) rank {
	marked := containsAny(strings.ToLower(f.Secret), detector().Config.Rules[f.RuleID].Keywords...)
	if marked && !strings.HasPrefix(f.RuleID, "jwt") {
		return rankProvider
	}
	return rankLikely
}

// pieces yields the parts of text that could hold a token. Most questions have
// none, and so never wait for the detector.
func pieces(input string) iter.Seq[span] {
	return func(yield func(span) bool) {
		var piece span
		for word := range runs(input, minLiteral, isToken) {
			word.end = min(word.end, word.start+maxToken)
			if isChecksum(word.in(input)) || !hasRandomPart(word.in(input)) {
				continue
			}
			start := max(0, word.start-pieceLead)
			if piece.end > 0 && (start > piece.end || word.end-piece.start > pieceSize) {
				if !yield(piece) {
					return
				}
				piece = span{}
			}
			if piece.end == 0 {
				// A piece that began inside a word would make a boundary there.
				piece.start = skip(input, start, word.start-start, func(c byte) bool { return start > 0 && isToken(c) })
			}
			// Some tokens go on past a separator, and rules look at what ends one.
			piece.end = min(len(input), skip(input, word.end, pieceLead, isUnquoted)+1)
		}
		if piece.end > 0 {
			yield(piece)
		}
	}
}

// isChecksum reports whether word is a digest in a lock file, which would
// otherwise be the slowest kind of text to search.
func isChecksum(word string) bool {
	return strings.HasPrefix(word, "sha512-") && len(word) == len("sha512-")+88
}
