package screen

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/yuin/goldmark/ast"
	table "github.com/yuin/goldmark/extension/ast"
	goldtext "github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// minWidth is the least width that is left for text, however deeply it is indented.
const minWidth = 10

// A Renderer turns Markdown into lines for a terminal. Nothing in the Markdown
// can add a control sequence to them.
type Renderer struct {
	Width  int
	Colour bool

	source []byte
	lines  []string
	// A leaf is a block that holds no other blocks. These maps hold the lines of each leaf, from this call to Render
	// and from the last one.
	leaves, previous map[string][]string
}

// Render lays out a text, which may be unfinished.
func (r *Renderer) Render(markdown string) []string {
	r.source = []byte(strings.ReplaceAll(text.Plain(markdown), "\t", "    "))
	r.lines, r.leaves, r.previous = nil, map[string][]string{}, r.leaves
	r.addChildren(newParser().Parse(goldtext.NewReader(r.source)), "", "")
	return r.lines
}

// addChildren adds the blocks in parent. first goes before their first line, and rest before the others.
func (r *Renderer) addChildren(parent ast.Node, first, rest string) {
	if !parent.HasChildren() && first != "" {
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

// addLeaf reuses the lines of a block that has not changed since the last call to Render. So a text that
// has grown costs only its last block.
func (r *Renderer) addLeaf(node ast.Node, first, rest string) {
	key := fmt.Sprint(r.Width, node.Pos(), node.Kind(), rest, r.written(node))
	lines, known := r.previous[key]
	if !known {
		lines = r.layOut(node, max(r.Width-len([]rune(rest)), minWidth))
	}
	r.leaves[key] = lines

	for _, line := range lines {
		r.addLine(first + line)
		first = rest
	}
}

func (r *Renderer) addLine(line string) {
	r.lines = append(r.lines, strings.TrimRight(line, " "))
}

// written returns the source of a leaf.
func (r *Renderer) written(node ast.Node) string {
	if node.Kind() != table.KindTable {
		return strings.TrimSuffix(string(node.Lines().Value(r.source)), "\n")
	}
	start, end := node.FirstChild().Pos(), node.LastChild().Pos()
	lastRow, _, _ := bytes.Cut(r.source[end:], []byte("\n"))
	return string(r.source[start : end+len(lastRow)])
}

func (r *Renderer) layOut(node ast.Node, width int) []string {
	switch node := node.(type) {
	case *ast.ThematicBreak:
		return []string{r.Faint(strings.Repeat("─", width))}
	case *ast.Heading:
		return Wrap(r.styled(heading(node.Level), r.inline(node)), width)
	case *ast.FencedCodeBlock:
		return r.code(r.written(node), string(node.Language(r.source)))
	case *ast.CodeBlock:
		return r.code(r.written(node), "")
	case *table.Table:
		return r.table(node, width)
	}
	return Wrap(r.inline(node), width)
}

// inline returns the styled text inside a block.
//
// Every backslash is shown, because in an answer it is far more often part of a path or a pattern than an
// escape. A link always shows its address, so that its text cannot hide where it leads.
func (r *Renderer) inline(block ast.Node) string {
	var out strings.Builder
	_ = ast.Walk(block, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		var before, after string
		switch node := node.(type) {
		case *ast.Text:
			before = r.text(node)
		case *ast.CodeSpan:
			before, after = r.marks(codeSpan)
		case *ast.Emphasis:
			before, after = r.marks(italic)
			if node.Level > 1 {
				before, after = r.marks(bold)
			}
		case *ast.AutoLink:
			after = r.styled(address, string(node.Label(r.source)))
		case *ast.Link:
			after = " " + r.styled(address, string(node.Destination))
		case *ast.Image:
			after = " " + r.styled(address, string(node.Destination))
		}
		if entering {
			out.WriteString(before)
		} else {
			out.WriteString(after)
		}
		return ast.WalkContinue, nil
	})
	return out.String()
}

// text returns a run of text, with the line break that ends it.
func (r *Renderer) text(node *ast.Text) string {
	content := node.Value(r.source)
	if node.IsRaw() {
		return strings.ReplaceAll(string(content), "\n", " ")
	}
	shown := string(util.ResolveEntityNames(content))
	// The parser takes a backslash at the end of a line for a line break, and leaves it out of the text.
	if node.HardLineBreak() && bytes.HasPrefix(r.source[node.Segment.Stop:], []byte(`\`)) {
		shown += `\`
	}
	if node.SoftLineBreak() || node.HardLineBreak() {
		shown += "\n"
	}
	return shown
}
