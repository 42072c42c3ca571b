package window

import (
	"bytes"
	"math/bits"
	"regexp"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

var placeholder = regexp.MustCompile(`\[REDACTED:[^\]]*\]`)

// A pattern searches redacted text without having to redact every file.
//
// A match must lie between placeholders, in text that the raw file also holds. So a raw file that mayMatch rejects has
// no match once redacted, and skipping it changes no result. A file that mayMatch accepts is redacted and then searched
// with the exact expression. The result therefore never shows whether a secret matches.
type pattern struct {
	exact *regexp.Regexp
	sieve *sieve
}

func compilePattern(expr string) (*pattern, error) {
	exact, err := regexp.Compile(expr)
	if err != nil {
		return nil, source.Invalid("pattern", "is not valid RE2: "+err.Error(), "escape punctuation with a backslash")
	}
	// regexp.Compile has already parsed expr in the same way.
	tree, _ := syntax.Parse(expr, syntax.Perl)
	return &pattern{exact, newSieve(tree.Simplify())}, nil
}

// mayMatch reports whether a raw file can have a match once it is redacted.
func (p *pattern) mayMatch(data []byte) bool {
	// Redaction may remove terminal escapes, and so join text that the raw file has apart.
	if bytes.IndexByte(data, '\x1b') >= 0 || !utf8.Valid(data) {
		return true
	}
	// Testing the whole file is quicker, but a match must lie within one line.
	return p.sieve.passes(data) && slices.ContainsFunc(bytes.Split(data, []byte("\n")), p.sieve.passes)
}

// A sieve rejects text that cannot match a regular expression, many times faster than the expression does. It knows
// only the runs of characters that every match holds: for `func \w+\d{3}\(`, "func " and three digits before "(".
// It ignores ^, $ and \b, which can hold beside a placeholder but not beside the secret that it replaced.
type sieve struct {
	runs    []*run     // each must occur
	choices [][]*sieve // one sieve of each must pass
}

// maxRuns limits the size of a sieve. The rest of the expression is ignored, so the sieve only passes more.
const maxRuns = 20

func newSieve(tree *syntax.Regexp) *sieve {
	s := &sieve{runs: []*run{{}}}
	s.add(tree)
	return s
}

// add extends the last run with the characters of tree. Anything optional or of varying length ends the run.
func (s *sieve) add(tree *syntax.Regexp) {
	if len(s.runs) > maxRuns {
		return
	}
	last := s.runs[len(s.runs)-1]
	switch tree.Op {
	case syntax.OpLiteral:
		for _, r := range tree.Rune {
			class := []rune{r, r}
			for c := unicode.SimpleFold(r); tree.Flags&syntax.FoldCase != 0 && c != r; c = unicode.SimpleFold(c) {
				class = append(class, c, c)
			}
			last.add(class)
		}
	case syntax.OpCharClass:
		last.add(tree.Rune)
	case syntax.OpConcat, syntax.OpCapture:
		for _, part := range tree.Sub {
			s.add(part)
		}
	case syntax.OpAlternate, syntax.OpPlus:
		s.choices = append(s.choices, text.Each(tree.Sub, newSieve))
		fallthrough
	default:
		s.runs = append(s.runs, &run{})
	}
}

func (s *sieve) passes(data []byte) bool {
	for _, r := range s.runs {
		if r.end != 0 && !r.occursIn(data) {
			return false
		}
	}
	for _, choice := range s.choices {
		if !slices.ContainsFunc(choice, func(option *sieve) bool { return option.passes(data) }) {
			return false
		}
	}
	return true
}

// A run is a sequence of classes of characters, which is found by the shift-and algorithm. Each place in the run is
// one bit. Characters are told apart only by their lowest byte, so a run may be found where it is not.
type run struct {
	places [256]uint32 // for each character, the places that accept it
	end    uint32      // the last place, or 0 if the run is empty
}

// add appends a class, given as the first and last character of each of its ranges. Classes past the 32nd are ignored.
func (r *run) add(class []rune) {
	if r.end == 1<<31 {
		return
	}
	r.end = max(r.end<<1, 1)
	for bounds := range slices.Chunk(class, 2) {
		for c := bounds[0]; c <= min(bounds[1], bounds[0]+255); c++ {
			r.places[byte(c)] |= r.end
		}
	}
}

func (r *run) occursIn(data []byte) bool {
	// A bit of reached is set if the text so far ends with the run up to that place.
	var reached uint32
	for i, length := 0, bits.Len32(r.end); i < len(data); {
		// Any occurrence that starts in the next length bytes includes the last of them. So if that byte is an ASCII
		// character that no place accepts, all of them can be skipped.
		last := data[min(i+length, len(data))-1]
		if reached == 0 && last < utf8.RuneSelf && r.places[last] == 0 {
			i += length
			continue
		}
		c, size := utf8.DecodeRune(data[i:])
		i += size
		if reached = (reached<<1 + 1) & r.places[byte(c)]; reached&r.end != 0 {
			return true
		}
	}
	return false
}

// index returns where the first match in a line of doc starts, or -1. No match touches a placeholder.
func (p *pattern) index(doc *document, line string) int {
	var gaps [][]int
	if len(doc.found) > 0 {
		gaps = placeholder.FindAllStringIndex(line, -1)
	}
	at := 0
	for _, gap := range append(gaps, []int{len(line), len(line)}) {
		if part := line[at:gap[0]]; part != "" || line == "" {
			if match := p.exact.FindStringIndex(part); match != nil {
				return at + match[0]
			}
		}
		at = gap[1]
	}
	return -1
}
