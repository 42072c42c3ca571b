package screen

import (
	"bytes"
	"regexp"
	"slices"
	"strings"

	glamour "charm.land/glamour/v2/ansi"
	"github.com/yuin/goldmark/ast"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/renderer"
	goldtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// maxHighlighted bounds, in bytes, the code that is coloured anew as each piece arrives.
const maxHighlighted = 16 << 10

// hyperlink matches what would let a link's text hide its address.
var hyperlink = regexp.MustCompile("\x1b]8;[^\a]*\a")

// A leaf is a block that holds no others, with all that decides how it looks.
type leaf struct {
	kind           ast.NodeKind
	text, language string
	level, width   int
}

func (l leaf) isCode() bool { return l.kind == ast.KindFencedCodeBlock || l.kind == ast.KindCodeBlock }

func (r *Renderer) describe(node ast.Node, width int) leaf {
	l := leaf{kind: node.Kind(), text: string(node.Lines().Value(r.source)), width: width}
	switch node := node.(type) {
	case *ast.Heading:
		l.level = node.Level
	case *ast.FencedCodeBlock:
		l.language = string(node.Language(r.source))
	case *table.Table:
		start, end := node.FirstChild().Pos(), node.LastChild().Pos()
		lastRow, _, _ := bytes.Cut(r.source[end:], []byte("\n"))
		l.text = string(r.source[start : end+len(lastRow)])
	}
	return l
}

func (r *Renderer) renderLeaf(node ast.Node, l leaf) []string {
	switch {
	case l.kind == ast.KindThematicBreak:
		return []string{r.Faint(strings.Repeat("─", l.width))}
	case l.isCode():
		return r.renderCode(node, l)
	case l.kind == table.KindTable:
		return r.renderTable(node.(*table.Table), l)
	}
	return Wrap(r.glamour(node, l, 0), l.width)
}

// renderCode leaves long lines for the terminal to wrap, so that they can be copied whole.
func (r *Renderer) renderCode(node ast.Node, l leaf) []string {
	code := strings.TrimSuffix(l.text, "\n")
	count := strings.Count(code, "\n") + 1
	if r.Colour && l.language != "" && len(code) <= maxHighlighted {
		// Glamour starts code with an empty line.
		code = strings.TrimPrefix(r.glamour(node, l, 0), "\n")
	}
	lines := Wrap(code, 0)
	lines = lines[:min(count, len(lines))]
	for i, line := range lines {
		lines[i] = "  " + line
	}
	return lines
}

// renderTable shows a table as it was written if laying it out would lose some of it.
func (r *Renderer) renderTable(node *table.Table, l leaf) []string {
	hasExtraCells := slices.ContainsFunc(strings.Split(l.text, "\n"), func(row string) bool {
		return strings.Count(strings.Trim(row, "| >"), "|")-strings.Count(row, `\|`) >= len(node.Alignments)
	})
	rendered := strings.TrimLeft(r.glamour(node, l, l.width), " ")
	rendered = strings.TrimPrefix(rendered, "\n")
	if hasExtraCells || strings.Count(rendered, "…") > strings.Count(l.text, "…") {
		rendered = l.text
	}
	return Wrap(rendered, 0)
}

// glamour renders one block. A width of 0 wraps nothing.
func (r *Renderer) glamour(node ast.Node, l leaf, width int) string {
	// The block is moved to a document of its own, and then back.
	parent, next := node.Parent(), node.NextSibling()
	document := ast.NewDocument()
	document.AppendChild(document, node)
	defer parent.InsertBefore(parent, next, node)

	r.escapeEntities(node)
	nodes := glamour.NewRenderer(glamour.Options{
		Styles: style(r.Colour), WordWrap: width, PreserveNewLines: true, InlineTableLinks: true, ChromaFormatter: "terminal16",
	})
	var out strings.Builder
	err := renderer.NewRenderer(renderer.WithNodeRenderers(util.Prioritized(nodes, 0))).Render(&out, r.source, document)
	if err != nil {
		return l.text
	}
	return strings.TrimRight(hyperlink.ReplaceAllString(out.String(), ""), "\n")
}

// escapeEntities undoes glamour's decoding of entities beforehand. That would
// make an escape of &#27;, and f(¶m) of f(&param).
func (r *Renderer) escapeEntities(block ast.Node) {
	_ = ast.Walk(block, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		piece, ok := node.(*ast.Text)
		if !ok || !entering {
			return ast.WalkContinue, nil
		}
		content := piece.Value(r.source)
		if !piece.IsRaw() {
			content = util.ResolveEntityNames(content)
		} else if block.Kind() == table.KindTable {
			// In a cell, glamour takes backslashes out of code too.
			content = bytes.ReplaceAll(content, []byte(`\`), []byte(`\\`))
		}
		start := len(r.source)
		r.source = append(r.source, strings.ReplaceAll(string(content), "&", "&amp;")...)
		piece.Segment = goldtext.NewSegment(start, len(r.source))
		return ast.WalkContinue, nil
	})
}
