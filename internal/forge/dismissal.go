package forge

import (
	"regexp"
	"slices"
	"strings"
)

const (
	idPattern = `\b[0-9a-f]{8}\b`
	// phraseEnd follows a word that is said of the finding, and not of something in the code.
	phraseEnd = `\W*($|` + idPattern + `|\b(here|because|since|as|and|so|in|for now|please)\b)`
)

var (
	// notOwnWords matches code blocks and quoted lines.
	notOwnWords = regexp.MustCompile("(?sm)^\\s*```.*?(^\\s*```|\\z)|^[ \\t]*>[^\\n]*")
	idList      = regexp.MustCompile(idPattern + "((and|[`, ])+" + idPattern + ")*")
	sentence    = regexp.MustCompile(`[^.!?\n]+[.!?]*`)
	clauseEnd   = regexp.MustCompile(`[,;:]| - |—`)
	subjectEnd  = regexp.MustCompile(`[,;.!]| but `)

	// command dismisses whatever follows it, such as a promise to fix the problem later.
	command   = regexp.MustCompile(`(?m)^\W*dismiss(\W+` + idPattern + `)*[^\w?]*([,;:.!]|$)`)
	dismissal = regexp.MustCompile(strings.Join([]string{
		`\b(false[ -](positive|alarm)s?|won'?t[ -]?fix|will not fix|not going to fix|by design|as designed|on purpose|not applicable)\b`,
		`\b(not|isn'?t) (a|an) (real )?(bug|issue|problem|concern|secret)\b`,
		`\baccept(ed|ing|able)? (the |this )?risk\b`,
		`\b(intended|intentional|deliberate)( behaviou?r| choice| change)?` + phraseEnd,
		`^\W*((` + idPattern + `|i|i'm|we|you|it|it's|this|is|can|be|safe|to|please|so|just|ok)\W+)*` +
			`(dismiss(ed|ing)?|ignor(e|ed|ing))( this| it| that)?( one| finding)?` + phraseEnd,
	}, "|"))
	// doubt, before such words, turns them round or leaves them open.
	doubt = regexp.MustCompile(`\b(not|no|never|nor|hardly|cannot|dont|if|unless|whether|maybe|perhaps|might|could|doubt|unsure|before|than|why|thought)\b|` +
		`n't\b|^\W*(is|was|are) (this|that|it|these)\b`)
	// agreement says that the finding is to be acted on, whatever else the reply says.
	agreement = regexp.MustCompile(`\b(good catch|you('re| are) right|is (a )?real|needs (a fix|fixing))\b|` +
		`\b(please|will|must|should|i'll|we'll|needs? to|let's) (be )?fix(ed)?\b|\b(but|however)\b.*\bfix`)
)

// ownWords returns a comment in lower case, without what it quotes.
func ownWords(comment string) string {
	comment = strings.ReplaceAll(strings.ToLower(comment), "’", "'")
	return strings.TrimSpace(notOwnWords.ReplaceAllString(comment, ""))
}

// wordsAbout returns the lines that name a finding. Of a line that says something
// else of other findings, it returns only this one's share.
func wordsAbout(id, words string) string {
	var about []string
	for _, line := range strings.Split(words, "\n") {
		line = idList.ReplaceAllStringFunc(line, func(list string) string {
			if strings.Contains(list, id) {
				return id
			}
			return list
		})
		if len(idList.FindAllString(line, 2)) > 1 {
			about = append(about, subjectEnd.Split(line, -1)...)
		} else {
			about = append(about, line)
		}
	}
	return strings.Join(slices.DeleteFunc(about, func(s string) bool { return !strings.Contains(s, id) }), "\n")
}

// dismisses reports whether someone's own words say that a finding is not to count.
// In doubt it says no: the finding then stays, and its thread can be resolved.
func dismisses(words string) bool {
	if command.MatchString(words) {
		return true
	}
	if agreement.MatchString(words) {
		return false
	}
	for _, s := range sentence.FindAllString(words, -1) {
		if strings.HasSuffix(s, "?") {
			continue
		}
		for _, clause := range clauseEnd.Split(s, -1) {
			if at := dismissal.FindStringIndex(clause); at != nil && !doubt.MatchString(clause[:at[0]]) {
				return true
			}
		}
	}
	return false
}
