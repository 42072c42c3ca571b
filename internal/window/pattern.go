package window

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/source"
)

var placeholder = regexp.MustCompile(`\[REDACTED:[^\]]*\]`)

// A pattern searches redacted text without having to redact every file.
//
// A match must lie between placeholders, in text that the raw file also holds. So a raw file that mayMatch rejects has
// no match once redacted, and skipping it changes no result. A file that mayMatch accepts is redacted and then searched
// with the exact expression. The result therefore never shows whether a secret matches.
type pattern struct {
	exact *regexp.Regexp
	// loose is exact without ^, $ and \b, which can hold beside a placeholder but not beside the secret that it
	// replaced. tree is the parsed form of loose.
	loose *regexp.Regexp
	tree  *syntax.Regexp
}

func compilePattern(expr string) (*pattern, error) {
	exact, err := regexp.Compile(expr)
	if err != nil {
		return nil, source.Invalid("pattern", "is not valid RE2: "+err.Error(), "escape punctuation with a backslash")
	}
	// regexp.Compile has already parsed expr in the same way.
	tree, _ := syntax.Parse(expr, syntax.Perl)
	removeAnchors(tree)
	loose, err := regexp.Compile(tree.String())
	return &pattern{exact, loose, tree}, err
}

func removeAnchors(tree *syntax.Regexp) {
	if syntax.OpBeginLine <= tree.Op && tree.Op <= syntax.OpNoWordBoundary {
		tree.Op = syntax.OpEmptyMatch
	}
	for _, part := range tree.Sub {
		removeAnchors(part)
	}
}

// mayMatch reports whether a raw file can have a match once it is redacted.
func (p *pattern) mayMatch(data []byte) bool {
	// Redaction may remove terminal escapes, and so join text that the raw file has apart.
	if bytes.IndexByte(data, '\x1b') >= 0 || !utf8.Valid(data) {
		return true
	}
	return hasLiterals(p.tree, fold(string(data))) && p.loose.Match(data)
}

// hasLiterals reports whether a folded text has the plain text that every match of tree must hold. It rejects most
// files many times faster than a regular expression does.
func hasLiterals(tree *syntax.Regexp, folded string) bool {
	switch tree.Op {
	case syntax.OpLiteral:
		return strings.Contains(folded, fold(string(tree.Rune)))
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return !hasLiterals(part, folded) })
	case syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return hasLiterals(part, folded) })
	}
	return true
}

// fold makes all cases of a letter the same, even where one case has two forms.
func fold(s string) string { return strings.ToLower(strings.ToUpper(s)) }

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
