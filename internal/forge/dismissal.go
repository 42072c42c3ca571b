package forge

import (
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	// notOwnWords matches code blocks and quoted lines.
	notOwnWords = text.Regexp("(?sm)^\\s*```.*?(^\\s*```|\\z)|^[ \\t]*>[^\\n]*")
	sentence    = text.Regexp(`[^.!?\n]+[.!?]*`)
	clauseEnd   = text.Regexp(`[,;:]| - |—`)
	dismissal   = text.Regexp(`\b(dismiss(ed|ing)?|false[ -](positive|alarm)|won'?t[ -]?fix|will not fix|not going to fix|by design|on purpose|` +
		`intended|intentional|deliberate|(not|isn'?t) (a|an) (real )?(bug|issue|problem|concern|secret)|not applicable|` +
		`accept(ed|ing)? (the |this )?risk|(safe to|can|please) ignore|ignore (this|it))\b`)
	// doubt, before such words, turns them round or leaves them open.
	doubt = text.Regexp(`\b(not|no|never|nor|hardly|cannot|dont|if|unless|whether|maybe|perhaps|might|could|doubt|unsure|before|than|why|thought)\b|n't\b`)
	// agreement says that the finding is to be acted on, whatever else the reply says.
	agreement = text.Regexp(`\b(good catch|(please|will|must|should|i'll|we'll|needs? to|let's) (be )?fix(ed)?|needs (a fix|fixing))\b|` +
		`\bintended (to|for|behaviou?r (is|was))\b|\b(but|however)\b.*\bfix`)
)

// ownWords returns a comment without what it quotes.
func ownWords(comment string) string {
	return strings.TrimSpace(notOwnWords().ReplaceAllString(comment, ""))
}

func linesWith(content, word string) string {
	return strings.Join(slices.DeleteFunc(strings.Split(content, "\n"), func(line string) bool { return !strings.Contains(line, word) }), "\n")
}

// dismisses reports whether a reply says that a finding is not to count. In
// doubt it says no: the finding then stays, and its thread can be resolved.
func dismisses(reply string) bool {
	reply = strings.ReplaceAll(strings.ToLower(reply), "’", "'")
	if agreement().MatchString(reply) {
		return false
	}
	for _, s := range sentence().FindAllString(reply, -1) {
		if strings.HasSuffix(s, "?") {
			continue
		}
		for _, clause := range clauseEnd().Split(s, -1) {
			if at := dismissal().FindStringIndex(clause); at != nil && !doubt().MatchString(clause[:at[0]]) {
				return true
			}
		}
	}
	return false
}
