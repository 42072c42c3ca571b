package redact

import (
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// reach is how far a repetition without a bound is followed from a keyword.
// A token that goes on is still followed to its end.
const reach = 1024

// A shape is what a rule's regexp tells of where it can match.
type shape struct {
	length   int  // of the longest match
	lead     int  // the most bytes from a match's start to the end of its first keyword
	anywhere bool // a match need not hold a keyword: one elsewhere in the text will do
	run      run
	literals [][]string // every match holds one of each set, in some case
}

func (s *shape) literalsIn(region string) bool {
	region = fold(region)
	for _, set := range s.literals {
		if !slices.ContainsFunc(set, func(literal string) bool { return strings.Contains(region, literal) }) {
			return false
		}
	}
	return true
}

// A run is a number of consecutive bytes of a class, which every match holds.
type run struct {
	class  [256]bool
	length int
}

func shapeOf(regex string, keywords []string) *shape {
	tree, err := syntax.Parse(regex, syntax.Perl)
	if err != nil {
		panic(err)
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		panic(err)
	}
	walk := leadWalk{program: program, keywords: keywords, known: map[leadState]int{}}
	for _, c := range strings.Join(keywords, "") {
		if !slices.Contains(walk.alphabet, c) {
			walk.alphabet = append(walk.alphabet, c)
		}
	}
	s := &shape{length: longest(tree), run: requiredRun(tree), literals: requiredLiterals(tree)}
	s.lead = min(s.length, walk.from(leadState{pc: uint32(program.Start)}))
	s.anywhere = walk.matched
	return s
}

// longest returns the length in bytes of re's longest match.
func longest(re *syntax.Regexp) int {
	n := 0
	switch re.Op {
	case syntax.OpLiteral:
		return len(string(re.Rune))
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return utf8.UTFMax
	case syntax.OpCharClass:
		return width(re.Rune)
	case syntax.OpStar, syntax.OpPlus:
		return reach
	case syntax.OpRepeat:
		if re.Max < 0 {
			return reach
		}
		return re.Max * longest(re.Sub[0])
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			n = max(n, longest(sub))
		}
	default:
		for _, sub := range re.Sub {
			n += longest(sub)
		}
	}
	return min(n, 2*reach)
}

// width returns the most bytes that one character of a class takes. Secrets
// are ASCII, so only a negated class counts as wider.
func width(ranges []rune) int {
	if slices.Contains(ranges, unicode.MaxRune) {
		return utf8.UTFMax
	}
	return 1
}

// requiredLiterals returns sets of folded strings. re cannot match without
// one string of each.
func requiredLiterals(re *syntax.Regexp) (sets [][]string) {
	switch re.Op {
	case syntax.OpLiteral:
		return [][]string{{fold(string(re.Rune))}}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			sets = append(sets, requiredLiterals(sub)...)
		}
	case syntax.OpAlternate:
		byLength := func(a, b string) int { return len(a) - len(b) }
		var either []string
		for _, sub := range re.Sub {
			choices := requiredLiterals(sub)
			if len(choices) == 0 {
				return nil
			}
			either = append(either, slices.MaxFunc(choices, func(a, b []string) int {
				return byLength(slices.MinFunc(a, byLength), slices.MinFunc(b, byLength))
			})...)
		}
		return [][]string{either}
	}
	return sets
}

// requiredRun returns the longest run that re cannot match without.
func requiredRun(re *syntax.Regexp) run {
	var best run
	switch re.Op {
	case syntax.OpCharClass:
		best.length = 1
		for pair := range slices.Chunk(re.Rune, 2) {
			for c := pair[0]; c <= min(pair[1], 0xff); c++ {
				best.class[c] = true
			}
		}
	case syntax.OpRepeat:
		if re.Min > 0 {
			best = requiredRun(re.Sub[0])
		}
		if re.Sub[0].Op == syntax.OpCharClass {
			best.length = re.Min
		}
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		for _, sub := range re.Sub {
			if r := requiredRun(sub); r.length > best.length {
				best = r
			}
		}
	case syntax.OpAlternate:
		best.length = reach
		for _, sub := range re.Sub {
			r := requiredRun(sub)
			best.length = min(best.length, r.length)
			for c, in := range &r.class {
				best.class[c] = best.class[c] || in
			}
		}
	}
	return best
}

// index returns where the first such run in s starts, or -1. It tests each
// place from its end, so a byte outside the class skips the run's length.
func (r *run) index(s string) int {
	for start, good := 0, 0; start+r.length <= len(s); {
		end := start + r.length
		at := end
		for at > good && r.class[s[at-1]] {
			at--
		}
		if at == good {
			return start
		}
		start, good = at, end
	}
	return -1
}
