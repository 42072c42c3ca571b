package window

import (
	"bytes"
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/source"
)

var placeholder = regexp.MustCompile(`\[REDACTED:[^\]]*\]`)

// A pattern searches redacted text without having to redact every file.
//
// A match must lie between placeholders, in text that the raw file also holds.
// So a raw file that mayMatch rejects has no match once redacted, and skipping it
// changes no result: what a search returns depends on redacted text alone.
type pattern struct {
	exact *regexp.Regexp
	// loose is exact without ^, $ and \b, which can hold beside a placeholder but not beside the secret it replaced.
	loose *regexp.Regexp
	tree  *syntax.Regexp // of loose
}

func compilePattern(expr string) (*pattern, error) {
	p := &pattern{}
	var err error
	if p.tree, err = syntax.Parse(expr, syntax.Perl); err == nil {
		dropAnchors(p.tree)
		p.loose, err = regexp.Compile(p.tree.String())
	}
	if err == nil {
		p.exact, err = regexp.Compile(expr)
	}
	if err != nil {
		const hint = "escape punctuation with a backslash"
		return nil, source.Refuse(fault.InvalidArgument, "pattern", "is not valid RE2: "+err.Error(), hint)
	}
	return p, nil
}

func dropAnchors(tree *syntax.Regexp) {
	switch tree.Op {
	case syntax.OpBeginLine, syntax.OpEndLine, syntax.OpBeginText, syntax.OpEndText,
		syntax.OpWordBoundary, syntax.OpNoWordBoundary:
		tree.Op = syntax.OpEmptyMatch
	default:
		for _, part := range tree.Sub {
			dropAnchors(part)
		}
	}
}

// mayMatch reports whether a raw file can have a match once it is redacted. Each of its two checks saves seconds in a
// large project.
func (p *pattern) mayMatch(data []byte) bool {
	// Redaction may remove terminal escapes, and so join text that the raw file has apart.
	if bytes.IndexByte(data, '\x1b') >= 0 || !utf8.Valid(data) {
		return true
	}
	return hasLiterals(p.tree, data, sync.OnceValue(func() []byte { return fold(data) })) && p.loose.Match(data)
}

// hasLiterals reports whether data has the plain text that every match of tree must hold. It rejects most files many
// times faster than a regular expression does.
func hasLiterals(tree *syntax.Regexp, data []byte, folded func() []byte) bool {
	has := func(part *syntax.Regexp) bool { return hasLiterals(part, data, folded) }
	switch tree.Op {
	case syntax.OpLiteral:
		if tree.Flags&syntax.FoldCase != 0 {
			return bytes.Contains(folded(), fold([]byte(string(tree.Rune))))
		}
		return bytes.Contains(data, []byte(string(tree.Rune)))
	case syntax.OpConcat, syntax.OpCapture, syntax.OpPlus:
		return !slices.ContainsFunc(tree.Sub, func(part *syntax.Regexp) bool { return !has(part) })
	case syntax.OpAlternate:
		return slices.ContainsFunc(tree.Sub, has)
	default:
		return true
	}
}

// fold makes all cases of a letter the same, even where one case has two forms.
func fold(data []byte) []byte { return bytes.ToLower(bytes.ToUpper(data)) }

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
