// Package phrase indexes regular expressions by the word that they start with.
//
// Running hundreds of patterns over a whole text would take Go's regexp package
// tens of milliseconds. This way a pattern runs only where it can match, and
// most are never compiled.
package phrase

import (
	"regexp"
	"strings"
	"sync"
)

// maxLength is the most bytes that a phrase can span after its first word.
const maxLength = 70

// An Index holds the phrases that start with each word, in the order added.
type Index[T any] map[string][]Phrase[T]

// A Phrase is what must follow a first word, and the Value that it stands for.
type Phrase[T any] struct {
	Value T
	rest  func() *regexp.Regexp
}

// Add indexes the phrases that stand for a value. Each source is a first word, or several joined by "|", and then a
// regular expression in lower case. " ~ " stands for any words of the same sentence.
func (index Index[T]) Add(value T, sources []string) {
	for _, source := range sources {
		rest := strings.TrimLeft(source, "abcdefghijklmnopqrstuvwxyz|")
		compile := sync.OnceValue(func() *regexp.Regexp {
			shorthand := strings.NewReplacer(" ~ ", `[ ,](?:[^.!?;—\n]|\.\w)*?\b`, " ", " +", "'", "['’]")
			return regexp.MustCompile(`^(` + shorthand.Replace(rest) + `)(?:[^a-z0-9]|$)`)
		})
		for word := range strings.SplitSeq(strings.TrimSuffix(source, rest), "|") {
			index[word] = append(index[word], Phrase[T]{value, compile})
		}
	}
}

// Match reports whether the text after a first word completes the phrase, and
// with how many bytes.
func (p Phrase[T]) Match(after []byte) (length int, ok bool) {
	at := p.rest().FindSubmatchIndex(after[:min(len(after), maxLength)])
	if at == nil {
		return 0, false
	}
	return at[3], true
}
