package screen

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	goldtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// minWidth is what is left for text, however deep the lists go.
const minWidth = 10

// A Renderer turns Markdown into lines for a terminal. Nothing in the Markdown
// can add a control sequence to them.
//
// It lays out lists and quotes itself, and gives glamour one block at a time. So
// a text that has grown costs only its last block, and list items keep their indent.
type Renderer struct {
	// Width may change while a text grows. Its finished blocks keep the width that they had.
	Width  int
	Colour bool

	source        []byte
	frame         Frame
	widths        []int             // of each leaf
	leaves        int               // how many this call has laid out
	cache, recent map[leaf][]string // of the last call, and of this one
}

// Render lays out a text, which may be unfinished.
func (r *Renderer) Render(markdown string) Frame {
	r.source = []byte(strings.ReplaceAll(text.Plain(markdown), "\t", "    "))
	r.frame, r.leaves = Frame{}, 0
	r.cache, r.recent = r.recent, map[leaf][]string{}
	r.addChildren(newParser().Parse(goldtext.NewReader(r.source)), "", "")
	return r.frame
}

// newParser knows neither HTML nor link definitions. Rendering would drop them,
// and with them part of List<String>.
func newParser() parser.Parser {
	blocks := slices.DeleteFunc(parser.DefaultBlockParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewHTMLBlockParser() })
	inlines := slices.DeleteFunc(parser.DefaultInlineParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewRawHTMLParser() })
	inlines = append(inlines, util.Prioritized(literalMarks{}, 0))
	bare := parser.NewParser(parser.WithBlockParsers(blocks...), parser.WithInlineParsers(inlines...))
	return goldmark.New(goldmark.WithParser(bare), goldmark.WithExtensions(extension.Table)).Parser()
}

// notEmphasis matches, after the character before them, the marks in 2*3*4, a/**/b and __init__.
var notEmphasis = regexp.MustCompile(`^(?s:[\w)\]]\*+[\w(]|/\*+[/.]|.__)`)

// literalMarks parses as text the marks that Markdown would take for emphasis, and so drop.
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

// addChildren adds the blocks in parent. first goes before their first line, and rest before the others.
func (r *Renderer) addChildren(parent ast.Node, first, rest string) {
	if !parent.HasChildren() && first != "" {
		r.frame.Settled = len(r.frame.Lines)
		r.addLine(first)
	}
	list, _ := parent.(*ast.List)
	for i, node := 0, parent.FirstChild(); node != nil; i, node = i+1, node.NextSibling() {
		inList := list != nil || parent.Kind() == ast.KindListItem
		if i > 0 && (!inList || node.HasBlankPreviousLines()) {
			r.addLine(rest)
		}
		switch node.Kind() {
		case ast.KindList:
			r.addChildren(node, first, rest)
		case ast.KindBlockquote:
			r.addChildren(node, first+"│ ", rest+"│ ")
		case ast.KindListItem:
			marker, indent := "• ", "  "
			if list.IsOrdered() {
				marker = fmt.Sprintf("%d. ", list.Start+i)
				indent = strings.Repeat(" ", len(marker))
			}
			r.addChildren(node, first+marker, rest+indent)
		default:
			r.addLeaf(node, first, rest)
		}
		first = rest
	}
}

func (r *Renderer) addLeaf(node ast.Node, first, rest string) {
	if r.leaves >= len(r.widths)-1 {
		r.widths = append(r.widths[:r.leaves], r.Width)
	}
	key := r.describe(node, max(r.widths[r.leaves]-len([]rune(rest)), minWidth))
	r.leaves++
	lines, ok := r.cache[key]
	if !ok {
		lines = r.renderLeaf(node, key)
	}
	r.recent[key] = lines

	r.frame.Settled = len(r.frame.Lines)
	if key.isCode() {
		r.frame.Settled += max(len(lines)-1, 0)
	}
	for _, line := range lines {
		r.addLine(first + line)
		first = rest
	}
}

func (r *Renderer) addLine(line string) {
	r.frame.Lines = append(r.frame.Lines, strings.TrimRight(line, " "))
}
