package window

import (
	"context"
	"html"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	// lineNumber matches how we, grep or a numbered diff would start a line.
	lineNumber = regexp.MustCompile(`(?m)^[ \t>+-]*\d+ ?[|:\t]`)
	diffMark   = regexp.MustCompile(`(?m)^[ \t]*\+`)
	codeMarks  = regexp.MustCompile("^\\s*(```\\w*\\n|`+)|`+\\s*$")
	// ellipsis may be in brackets or a comment.
	ellipsis  = regexp.MustCompile(`\[(?:\.\.\.|…)\]|/\*\.\.\.\*/|(?://|#)?(?:\.\.\.|…)`)
	citedLine = regexp.MustCompile(`^(.+?)(?::|#L)(\d{1,9})[-:,L\d]*$`)
)

// Distinctive reports whether a quote says enough to prove that the model saw
// the file. A brace or a keyword alone is in most files.
func Distinctive(quote string) bool {
	words := strings.FieldsFunc(lineNumber.ReplaceAllString(quote, ""),
		func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	common := strings.Fields("else end fi done return break continue pass try do then default finally")
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(common, word) })
	return len(words) > 1 || len(words) == 1 && len(text.WithoutSpace(quote)) >= 3
}

// SplitLine takes the line out of a path that a model wrote as a.go:11 or a.go#L11.
func SplitLine(cited string) (path string, line int) {
	match := citedLine.FindStringSubmatch(cited)
	if match == nil {
		return cited, 0
	}
	// The pattern admits only numbers that fit.
	line, _ = strconv.Atoi(match[2])
	return match[1], line
}

// FindQuote returns the 1-based lines of content that hold quote, choosing the
// place nearest to the line near. White space is ignored, and so are line numbers,
// plus signs, backticks and HTML escapes that came with the quote. A quote with "..."
// is placed at its longest piece, if content has all of its pieces.
func FindQuote(content, quote string, near int) (first, last int, ok bool) {
	var builder strings.Builder
	var ends []int
	for line := range strings.Lines(content) {
		builder.WriteString(text.WithoutSpace(line))
		ends = append(ends, builder.Len())
	}
	packed := builder.String()
	forms := []string{quote}
	for _, decoration := range []*regexp.Regexp{codeMarks, lineNumber, diffMark} {
		forms = text.AppendNew(forms, decoration.ReplaceAllString(forms[len(forms)-1], ""))
	}
	forms = text.AppendNew(forms, html.UnescapeString(forms[len(forms)-1]))
	for _, form := range forms {
		if first, last, ok = findPacked(packed, ends, text.WithoutSpace(form), near); ok {
			return first, last, true
		}
	}
	for _, form := range forms {
		pieces := ellipsis.Split(text.WithoutSpace(form), -1)
		longest := slices.MaxFunc(append(pieces, ""), func(a, b string) int { return len(a) - len(b) })
		missing := func(piece string) bool { return !strings.Contains(packed, piece) }
		if Distinctive(longest) && !slices.ContainsFunc(pieces, missing) {
			return findPacked(packed, ends, longest, near)
		}
	}
	return 0, 0, false
}

// findPacked finds quote in packed, neither of which has white space. ends holds the offset at which each line ends.
func findPacked(packed string, ends []int, quote string, near int) (first, last int, ok bool) {
	lineAt := func(offset int) int {
		i, _ := slices.BinarySearch(ends, offset+1)
		return i + 1
	}
	for from := 0; quote != "" && (!ok || first < near); {
		i := strings.Index(packed[from:], quote)
		if i < 0 {
			break
		}
		start, end := lineAt(from+i), lineAt(from+i+len(quote)-1)
		from = ends[start-1]
		// On a tie, a match that starts on the cited line beats one that only covers it.
		if !ok || start == near || distance(near, start, end) < distance(near, first, last) {
			first, last, ok = start, end, true
		}
	}
	return first, last, ok
}

// distance is how far line lies outside first..last.
func distance(line, first, last int) int { return max(first-line, line-last, 0) }

// Check returns the line where a quote is that the model cited at a path and a line. It looks in what the model was
// shown and, if the model had the tools, in the rest of a file that they could read.
func (r *Reader) Check(ctx context.Context, path string, line int, quote string, hadTools bool) (at int, found bool) {
	if !Distinctive(quote) {
		return line, false
	}
	r.mu.Lock()
	seen, ok := r.shown[path]
	if name, err := r.view.name(path); !ok && err == nil {
		seen = r.shown[name]
	}
	r.mu.Unlock()

	at, found = nearestIn(seen, quote, line)
	seenWhole := slices.ContainsFunc(seen, func(e excerpt) bool { return e.whole })
	if found || !hadTools || r.view.tooWide != nil || seenWhole {
		return at, found
	}
	doc, err := r.view.document(ctx, path)
	if err != nil {
		return line, false
	}
	return nearestIn([]excerpt{{first: 1, text: doc.text}}, quote, line)
}

func nearestIn(excerpts []excerpt, quote string, line int) (nearest int, found bool) {
	nearest = line
	for _, e := range excerpts {
		offset := e.first - 1
		first, last, ok := FindQuote(e.text, quote, line-offset)
		if !ok {
			continue
		}
		at := first + offset
		if at <= line && line <= last+offset {
			return line, true
		}
		if !found || distance(line, at, at) < distance(line, nearest, nearest) {
			nearest, found = at, true
		}
	}
	return nearest, found
}
