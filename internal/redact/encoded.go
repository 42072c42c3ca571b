package redact

import (
	"context"

	"github.com/betterleaks/betterleaks/detect/codec"
)

// maxEncodings is how many layers of encoding are undone.
const maxEncodings = 2

// findEncoded returns the words that hold a secret in base64, hexadecimal,
// percent-encoding or Unicode escapes.
func (r *Redactor) findEncoded(ctx context.Context, input string, layers int) (found []secret) {
	inWord := func(c byte) bool { return c != '=' && isToken(c) || c == '%' || c == '\\' }
	for word := range runs(input, minToken, inWord) {
		if ctx.Err() != nil {
			return nil
		}
		word.end = skip(input, word.end, len("=="), isOneOf("="))
		if isChecksum(word.in(input)) || !hasDigit(word.in(input)) {
			continue
		}
		decoded, segments := codec.NewDecoder().Decode(word.in(input), nil)
		if len(segments) == 0 {
			continue
		}
		for _, inner := range r.find(ctx, decoded, layers-1) {
			found = append(found, secret{word, inner.rule, inner.rank})
		}
	}
	return found
}
