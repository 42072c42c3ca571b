package uncertainty

import (
	"bytes"
	"sync"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// elsewhere fills the bytes of a view that belong to another view, or to none.
const elsewhere = 0

// A document holds two views of a reply, in lower case. Each is as long as the
// reply, so an offset in one is an offset in all. Quotations are in neither:
// their doubts are someone else's.
type document struct {
	prose, code []byte
	proseBytes  int
}

// Links and emphasis are not parsed: they hide no words, and their parsers
// take quadratic time on unbalanced input.
var markdown = sync.OnceValue(func() parser.Parser {
	return parser.NewParser(
		parser.WithBlockParsers(parser.DefaultBlockParsers()...),
		parser.WithInlineParsers(util.Prioritized(parser.NewCodeSpanParser(), 100)),
	)
})

func split(reply string) document {
	source := []byte(reply)
	limitNesting(source)
	doc := document{prose: make([]byte, len(source)), code: make([]byte, len(source))}
	_ = ast.Walk(markdown().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Blockquote:
			return ast.WalkSkipChildren, nil
		case *ast.FencedCodeBlock, *ast.CodeBlock:
			copyLines(doc.code, source, node)
		case *ast.HTMLBlock: // in a reply, mostly <details> around prose
			copyLines(doc.prose, source, node)
		case *ast.Text:
			view := doc.prose
			if node.Parent().Kind() == ast.KindCodeSpan {
				view = doc.code
			}
			copyLower(view, source, node.Segment)
			if next := node.NextSibling(); node.SoftLineBreak() && next != nil && next.Kind() == ast.KindText {
				fill(view[node.Segment.Stop:next.(*ast.Text).Segment.Start], ' ')
			}
		}
		return ast.WalkContinue, nil
	})
	hideQuoted(doc.prose, `"`, `"`)
	hideQuoted(doc.prose, "“", "”")
	for i, c := range doc.prose {
		switch {
		case c == elsewhere && source[i] == '\n':
			doc.prose[i] = '\n' // the end of a block ends a sentence
		case c == '*' || c == '\t':
			doc.prose[i] = ' '
		case c != elsewhere:
			doc.proseBytes++
		}
	}
	return doc
}

// limitNesting ends each line's run of list and quotation marks at a depth
// that no reply needs, since goldmark's time is quadratic in the depth.
func limitNesting(source []byte) {
	const deepest = 40
	for line := range bytes.Lines(source) {
		if len(line) > deepest && len(bytes.TrimLeft(line[:deepest+1], " \t>-+*.)0123456789")) == 0 {
			line[deepest] = '~'
		}
	}
}

func copyLines(view, source []byte, block ast.Node) {
	for i := range block.Lines().Len() {
		copyLower(view, source, block.Lines().At(i))
	}
}

// copyLower folds ASCII only, because full case folding can change a text's length.
func copyLower(view, source []byte, segment text.Segment) {
	for i := segment.Start; i < segment.Stop; i++ {
		c := source[i]
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		view[i] = c
	}
}

// hideQuoted removes short runs between quotation marks: words mentioned, not meant.
func hideQuoted(prose []byte, opening, closing string) {
	const longest = 200
	for {
		before, after, found := bytes.Cut(prose, []byte(opening))
		if !found {
			return
		}
		prose = after
		if len(before) > 0 && isWord(before[len(before)-1]) { // inches, or the end of a long quotation
			continue
		}
		if n := bytes.Index(after[:min(len(after), longest)], []byte(closing)); n >= 0 {
			fill(after[:n], elsewhere)
			prose = after[n+len(closing):]
		}
	}
}

func fill(view []byte, c byte) {
	for i := range view {
		view[i] = c
	}
}
