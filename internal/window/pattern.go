package window

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

var placeholder = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[REDACTED:[^\]]*\]`) })

// A pattern searches redacted text without having to redact every file.
//
// A match must lie between placeholders, in text that the raw file also holds.
// So a raw file that fails mayMatch has no match once redacted, and skipping it
// changes no result: what a search returns depends on redacted text alone.
type pattern struct {
	exact *regexp.Regexp
	// loose is exact without ^, $ and \b, which can hold beside a placeholder
	// and not beside the secret that it replaced.
	loose *regexp.Regexp
	// Every match holds one of words, if there are any. Finding them is far
	// quicker than running a regular expression.
	words [][]byte
	fold  bool // words are in lower case, and stand for any case
}

func compilePattern(expr string) (*pattern, error) {
	tree, err := syntax.Parse(expr, syntax.Perl)
	p := &pattern{}
	if err == nil {
		p.exact, err = regexp.Compile(expr)
	}
	if err == nil {
		dropAssertions(tree)
		p.loose, err = regexp.Compile(tree.String())
	}
	if err != nil {
		return nil, &fault{kindInvalid, "pattern", "is not valid RE2: " + err.Error(), "escape punctuation with a backslash"}
	}
	words := requiredWords(tree)
	p.fold = slices.ContainsFunc(words, func(w word) bool { return w.fold })
	for _, w := range words {
		p.words = append(p.words, p.folded([]byte(w.text), new([]byte)))
	}
	return p, nil
}

// mayMatch reports whether a raw file is worth redacting. It may overwrite scratch.
func (p *pattern) mayMatch(text []byte, scratch *[]byte) bool {
	if len(p.words) == 0 {
		for line := range bytes.SplitSeq(text, []byte("\n")) {
			if p.loose.Match(line) {
				return true
			}
		}
		return false
	}
	haystack := p.folded(text, scratch)
	for _, word := range p.words {
		for from := 0; ; {
			i := bytes.Index(haystack[from:], word)
			if i < 0 {
				break
			}
			start := bytes.LastIndexByte(text[:from+i], '\n') + 1
			line, _, _ := bytes.Cut(text[start:], []byte("\n"))
			if p.loose.Match(line) {
				return true
			}
			from = max(start+len(line), from+i+1)
		}
	}
	return false
}

// find returns where the first match in a line starts.
func (p *pattern) find(line []byte, redacted bool, scratch *[]byte) (at int, ok bool) {
	var gaps [][]int
	if redacted {
		gaps = placeholder().FindAllIndex(line, -1)
	}
	for _, gap := range append(gaps, []int{len(line), len(line)}) {
		// Asking for a word here too keeps mayMatch exact, even where Unicode
		// folds a letter that folded leaves alone.
		if part := line[at:gap[0]]; (len(part) > 0 || len(line) == 0) && p.hasWord(part, scratch) {
			if match := p.exact.FindIndex(part); match != nil {
				return at + match[0], true
			}
		}
		at = gap[1]
	}
	return 0, false
}

func (p *pattern) hasWord(text []byte, scratch *[]byte) bool {
	text = p.folded(text, scratch)
	return len(p.words) == 0 || slices.ContainsFunc(p.words, func(word []byte) bool { return bytes.Contains(text, word) })
}

// folded lowers ASCII letters only, so that offsets stay as they are.
func (p *pattern) folded(text []byte, scratch *[]byte) []byte {
	if !p.fold {
		return text
	}
	lower := append((*scratch)[:0], text...)
	for i, c := range lower {
		if c-'A' < 26 {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	*scratch = lower
	return lower
}

func dropAssertions(re *syntax.Regexp) {
	switch re.Op {
	case syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText, syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		re.Op = syntax.OpEmptyMatch
	}
	for _, sub := range re.Sub {
		dropAssertions(sub)
	}
}

type word struct {
	text string
	fold bool
}

// requiredWords returns words of which every match holds one, or nil if it knows none.
func requiredWords(re *syntax.Regexp) []word {
	var words []word
	switch re.Op {
	case syntax.OpLiteral:
		w := word{string(re.Rune), re.Flags&syntax.FoldCase != 0}
		if w.fold {
			if i := strings.IndexFunc(w.text, func(r rune) bool { return r >= utf8.RuneSelf }); i >= 0 {
				w.text = w.text[:i]
			}
		}
		if w.text != "" {
			words = []word{w}
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpRepeat:
		if re.Op != syntax.OpRepeat || re.Min > 0 {
			words = requiredWords(re.Sub[0])
		}
	case syntax.OpConcat:
		for _, sub := range re.Sub {
			if other := requiredWords(sub); shortest(other) > shortest(words) {
				words = other
			}
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			other := requiredWords(sub)
			if other == nil {
				return nil
			}
			words = append(words, other...)
		}
	}
	return words
}

func shortest(words []word) int {
	if words == nil {
		return 0
	}
	return len(slices.MinFunc(words, func(a, b word) int { return len(a.text) - len(b.text) }).text)
}
