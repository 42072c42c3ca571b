package window

import (
	"regexp"
	"regexp/syntax"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/source"
)

var placeholder = regexp.MustCompile(`\[REDACTED:[^\]]*\]`)

// A pattern searches redacted text without having to redact every file.
//
// A match must lie between placeholders, in text that the raw file also holds.
// So a raw file that loose rejects has no match once redacted, and skipping it
// changes no result: what a search returns depends on redacted text alone.
type pattern struct {
	exact *regexp.Regexp
	// loose is exact without ^, $ and \b, which can hold beside a placeholder but not beside the secret it replaced.
	loose *regexp.Regexp
}

func compilePattern(expr string) (*pattern, error) {
	p := &pattern{}
	tree, err := syntax.Parse(expr, syntax.Perl)
	if err == nil {
		dropAnchors(tree)
		p.loose, err = regexp.Compile(tree.String())
	}
	if err == nil {
		p.exact, err = regexp.Compile(expr)
	}
	if err != nil {
		return nil, source.Refuse(fault.InvalidArgument, "pattern", "is not valid RE2: "+err.Error(), "escape punctuation with a backslash")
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

// find returns where the first match in a line starts.
func (p *pattern) find(line string, redacted bool) (at int, ok bool) {
	var gaps [][]int
	if redacted {
		gaps = placeholder.FindAllStringIndex(line, -1)
	}
	for _, gap := range append(gaps, []int{len(line), len(line)}) {
		if part := line[at:gap[0]]; part != "" || line == "" {
			if match := p.exact.FindStringIndex(part); match != nil {
				return at + match[0], true
			}
		}
		at = gap[1]
	}
	return 0, false
}
