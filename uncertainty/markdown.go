package uncertainty

import (
	"bytes"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
)

// blank fills the bytes of a view that belong to another view, or to none.
const blank = 0

// A document holds two views of a reply, in lower case. Each is as long as the
// reply, so an offset in a view is also an offset in the reply. Quotations are in neither view,
// because a quoted doubt is not the writer's own.
type document struct {
	prose, code []byte
	proseBytes  int
}

// longestSpan bounds the search for the end of a quotation or of inline code.
const longestSpan = 300

// Only blocks are parsed. Goldmark's inline parsers take quadratic time or
// worse on unbalanced marks, and the only inline element needed is the code span.
var markdown = parser.NewParser(parser.WithBlockParsers(parser.DefaultBlockParsers()...))

func split(reply string) document {
	source := []byte(reply)
	limitNesting(source)
	doc := document{prose: make([]byte, len(source)), code: make([]byte, len(source))}
	_ = ast.Walk(markdown.Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		switch kind := node.Kind(); {
		case !entering || kind == ast.KindBlockquote:
		case node.Lines().Len() == 0: // a container, such as a list
			return ast.WalkContinue, nil
		case kind == ast.KindFencedCodeBlock || kind == ast.KindCodeBlock:
			copyBlock(doc.code, source, node.Lines())
		default:
			copyBlock(doc.prose, source, node.Lines())
		}
		return ast.WalkSkipChildren, nil
	})
	doc.moveCodeSpans()
	hideQuoted(doc.prose, `"`, `"`)
	hideQuoted(doc.prose, "“", "”")
	for i, c := range doc.prose {
		switch {
		case c == blank && source[i] == '\n':
			doc.prose[i] = '\n' // the end of a block ends a sentence
		case c == '*' || c == '\t' || c == '\r' || c == '\n':
			doc.prose[i] = ' '
		case c != blank:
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

// copyBlock copies a block's lines from source to view, in lower case. Only ASCII letters
// are changed, because lowering other letters can change the length of the text.
func copyBlock(view, source []byte, lines *text.Segments) {
	for i, end := lines.At(0).Start, lines.At(lines.Len()-1).Stop; i < end; i++ {
		c := source[i]
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		view[i] = c
	}
}

// moveCodeSpans moves what lies between equal runs of backticks from prose to code.
func (doc document) moveCodeSpans() {
	for at := 0; at < len(doc.prose); at++ {
		if doc.prose[at] != '`' {
			continue
		}
		after := bytes.TrimLeft(doc.prose[at:], "`")
		ticks := doc.prose[at : len(doc.prose)-len(after)]
		at += len(ticks)
		block, _, _ := bytes.Cut(after[:min(len(after), longestSpan)], []byte{blank})
		if n := bytes.Index(block, ticks); n >= 0 {
			copy(doc.code[at:], after[:n])
			clear(after[:n])
			at += n + len(ticks) - 1
		}
	}
}

// hideQuoted blanks short quotations, whose words are not the writer's own.
func hideQuoted(prose []byte, opening, closing string) {
	for {
		before, after, found := bytes.Cut(prose, []byte(opening))
		if !found {
			return
		}
		prose = after
		if len(before) > 0 && isWord(before[len(before)-1]) { // the mark means inches, or closes a long quotation
			continue
		}
		if n := bytes.Index(after[:min(len(after), longestSpan)], []byte(closing)); n >= 0 {
			clear(after[:n])
			prose = after[n+len(closing):]
		}
	}
}
