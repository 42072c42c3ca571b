package screen

import (
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	table "github.com/yuin/goldmark/extension/ast"
)

const (
	columnGap = " │ "
	// longestWord is the width past which a word may be broken to make a table fit.
	longestWord = 30
)

// cellEscapes undoes the two escapes that a cell needs in order to hold a bar or a line break.
var cellEscapes = strings.NewReplacer(`\|`, "|", "<br>", "\n", "<br/>", "\n", "<br />", "\n")

// table lays out a table so that it fits the width and loses no text. Its cells wrap between words. If the
// columns are still too wide, each row becomes a list of "heading: cell" lines.
func (r *Renderer) table(node *table.Table, width int) []string {
	// The parser drops a row's surplus cells, as after the bars in `a || b`, so such a table is shown as written.
	for row := range strings.SplitSeq(r.written(node), "\n") {
		if strings.Count(strings.Trim(row, "| >"), "|")-strings.Count(row, `\|`) >= len(node.Alignments) {
			return Wrap(r.written(node), width)
		}
	}
	var rows [][]string
	for row := node.FirstChild(); row != nil; row = row.NextSibling() {
		var cells []string
		for cell := row.FirstChild(); cell != nil; cell = cell.NextSibling() {
			content := cellEscapes.Replace(r.inline(cell))
			if rows == nil {
				content = r.styled(header, content)
			}
			cells = append(cells, content)
		}
		rows = append(rows, cells)
	}
	widths, fits := columnWidths(rows, width)
	if !fits {
		return records(rows, width)
	}
	return grid(rows, widths, node.Alignments)
}

// columnWidths starts each column at the width of its longest word. It then widens the narrowest column that
// still wraps, until none does or the width is used up.
func columnWidths(rows [][]string, width int) (widths []int, fits bool) {
	widths = make([]int, len(rows[0]))
	unwrapped := make([]int, len(widths))
	for _, row := range rows {
		for i, cell := range row {
			words := strings.ReplaceAll(cell, " ", "\n")
			widths[i] = max(widths[i], min(lipgloss.Width(words), longestWord), 1)
			unwrapped[i] = max(unwrapped[i], lipgloss.Width(cell))
		}
	}
	spare := width - lipgloss.Width(columnGap)*(len(widths)-1)
	for _, w := range widths {
		spare -= w
	}
	for level := 1; level < width; level++ {
		for i, w := range widths {
			if w == level && w < unwrapped[i] && spare > 0 {
				widths[i]++
				spare--
			}
		}
	}
	return widths, spare >= 0
}

// grid draws a rule under the headings. If any cell wraps, it also draws one between the rows.
func grid(rows [][]string, widths []int, alignments []table.Alignment) []string {
	var drawn, dashes []string
	for _, w := range widths {
		dashes = append(dashes, strings.Repeat("─", w))
	}
	for _, row := range rows {
		var cells []string
		for i, cell := range row {
			box := lipgloss.NewStyle().Width(widths[i])
			if alignments[i] == table.AlignRight {
				box = box.Align(lipgloss.Right)
			}
			cells = append(cells, box.Render(cell))
		}
		height := lipgloss.Height(lipgloss.JoinHorizontal(lipgloss.Top, cells...))
		gap := strings.Repeat(columnGap+"\n", height-1) + columnGap
		line := cells[0]
		for _, cell := range cells[1:] {
			line = lipgloss.JoinHorizontal(lipgloss.Top, line, gap, cell)
		}
		drawn = append(drawn, line)
	}
	rule := "\n" + strings.Join(dashes, "─┼─") + "\n"
	between := "\n"
	if slices.ContainsFunc(drawn[1:], func(row string) bool { return lipgloss.Height(row) > 1 }) {
		between = rule
	}
	return strings.Split(drawn[0]+rule+strings.Join(drawn[1:], between), "\n")
}

func records(rows [][]string, width int) []string {
	if len(rows) == 1 {
		return Wrap(strings.Join(rows[0], "\n"), width)
	}
	var lines []string
	for _, row := range rows[1:] {
		lines = append(lines, "")
		for i, cell := range row {
			lines = append(lines, Wrap(rows[0][i]+": "+cell, width)...)
		}
	}
	return lines[1:]
}
