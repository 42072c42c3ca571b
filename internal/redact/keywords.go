package redact

import (
	"iter"
	"strings"
)

// A ruleSet finds the keywords of many rules in one pass over a text. It files
// each keyword under its first two characters.
type ruleSet[R any] struct {
	ids   []string
	slots [1 << 10][]trigger[R]
}

// A trigger is one keyword of one rule.
type trigger[R any] struct {
	keyword string
	rule    *R
}

// slot returns the index for the first two characters of s, ignoring case.
func slot(s string) int { return int(s[0]&31)<<5 | int(s[1]&31) }

func (set *ruleSet[R]) add(id string, rule R, keywords []string) {
	set.ids = append(set.ids, id)
	for _, keyword := range keywords {
		set.slots[slot(keyword)] = append(set.slots[slot(keyword)], trigger[R]{keyword, &rule})
	}
}

// in yields the rule and the place of each keyword in input, in any case.
func (set *ruleSet[R]) in(input string) iter.Seq2[*R, span] {
	return func(yield func(*R, span) bool) {
		for at := range len(input) - 1 {
			for _, t := range set.slots[slot(input[at:])] {
				// The last character rules out most words, and is quicker to compare.
				end := at + len(t.keyword)
				if end > len(input) || input[end-1]&31 != t.keyword[len(t.keyword)-1]&31 {
					continue
				}
				if strings.EqualFold(input[at:end], t.keyword) && !yield(t.rule, span{at, end}) {
					return
				}
			}
		}
	}
}
