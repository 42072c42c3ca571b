package window

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	// lineNumber matches how we, grep or a numbered diff would start a line.
	lineNumber = text.Regexp(`(?m)^[ \t+-]*\d+ ?[|:\t]`)
	diffMark   = text.Regexp(`(?m)^[ \t]*\+`)
	codeMarks  = text.Regexp("^\\s*(```\\w*\\n|`+)|`+\\s*$")
)

// FindQuote returns the 1-based lines of text that hold quote, choosing the
// place nearest to the line near. White space is ignored, and so are line
// numbers, plus signs and backticks that were copied along with the quote.
func FindQuote(text, quote string, near int) (first, last int, ok bool) {
	var packed strings.Builder
	var ends []int // where each line ends in packed
	for line := range strings.Lines(text) {
		packed.WriteString(withoutSpace(line))
		ends = append(ends, packed.Len())
	}
	first, last, ok = findPacked(packed.String(), ends, withoutSpace(quote), near)
	for _, decoration := range []func() *regexp.Regexp{codeMarks, lineNumber, diffMark} {
		if ok {
			break
		}
		quote = decoration().ReplaceAllString(quote, "")
		first, last, ok = findPacked(packed.String(), ends, withoutSpace(quote), near)
	}
	return first, last, ok
}

func findPacked(text string, ends []int, quote string, near int) (first, last int, ok bool) {
	lineAt := func(offset int) int {
		i, _ := slices.BinarySearch(ends, offset+1)
		return i + 1
	}
	for from := 0; quote != "" && (!ok || first < near); {
		i := strings.Index(text[from:], quote)
		if i < 0 {
			break
		}
		start, end := lineAt(from+i), lineAt(from+i+len(quote)-1)
		// On a tie, a match that starts on the cited line beats one that only covers it.
		if !ok || start == near || distance(near, start, end) < distance(near, first, last) {
			first, last, ok = start, end, true
		}
		if start > near {
			break
		}
		from = ends[start-1]
	}
	return first, last, ok
}

// distance is how far line lies outside first..last.
func distance(line, first, last int) int { return max(first-line, line-last, 0) }

func withoutSpace(s string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}, s)
}
