package screen

import (
	"bytes"
	"regexp"
	"slices"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	goldtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxDepth is how deeply blocks may nest. A quote counts once, and a list and its item count twice.
const maxDepth = 20

// newParser knows neither HTML nor link definitions, so that they are shown as written.
// Otherwise List<String> would lose its type.
func newParser() parser.Parser {
	blocks := slices.DeleteFunc(parser.DefaultBlockParsers(), func(p util.PrioritizedValue) bool {
		return p.Value == parser.NewHTMLBlockParser()
	})
	for i, p := range blocks {
		blocks[i].Value = depthLimited{p.Value.(parser.BlockParser)}
	}
	inlines := slices.DeleteFunc(parser.DefaultInlineParsers(), func(p util.PrioritizedValue) bool {
		return p.Value == parser.NewRawHTMLParser()
	})
	inlines = append(inlines, util.Prioritized(literalMarks{}, 0))
	bare := parser.NewParser(parser.WithBlockParsers(blocks...), parser.WithInlineParsers(inlines...))
	return goldmark.New(goldmark.WithParser(bare), goldmark.WithExtensions(extension.Table)).Parser()
}

// depthLimited opens nothing but a paragraph below maxDepth, so any further marks are shown as text.
// This bounds the recursion of the layout and the width of each line's indent.
type depthLimited struct{ parser.BlockParser }

func (p depthLimited) Open(parent ast.Node, reader goldtext.Reader, pc parser.Context) (ast.Node, parser.State) {
	depth := 0
	for node := parent; node != nil; node = node.Parent() {
		depth++
	}
	// A list that is open must be able to open its items.
	if depth > maxDepth && parent.Kind() != ast.KindList && p.BlockParser != parser.NewParagraphParser() {
		return nil, parser.NoChildren
	}
	return p.BlockParser.Open(parent, reader, pc)
}

// notEmphasis matches the marks in 2*3*4, a/**/b and __init__, together with the character before them.
var notEmphasis = regexp.MustCompile(`^(?s:[\w)\]]\*+[\w(]|/\*+[/.]|.__)`)

// literalMarks parses those marks as text. Markdown would take them for emphasis, and drop them.
type literalMarks struct{}

func (literalMarks) Trigger() []byte { return []byte("*_") }

func (literalMarks) Parse(_ ast.Node, block goldtext.Reader, _ parser.Context) ast.Node {
	line, segment := block.PeekLine()
	marks := len(line) - len(bytes.TrimLeft(line, string(line[0])))
	if !notEmphasis.MatchString(string(block.PrecendingCharacter()) + string(line[:min(marks+1, len(line))])) {
		return nil
	}
	block.Advance(marks)
	return ast.NewTextSegment(segment.WithStop(segment.Start + marks))
}
