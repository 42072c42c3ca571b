package screen

import (
	"sort"
	"strings"

	"charm.land/lipgloss/v2"
	lipglosstable "charm.land/lipgloss/v2/table"
	table "github.com/yuin/goldmark/extension/ast"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// longestWord is the width past which a word may be broken to make a table fit.
const longestWord = 30

// cellEscapes undoes the two escapes that a cell needs in order to hold a bar or a line break.
var cellEscapes = strings.NewReplacer(`\|`, "|", "<br>", "\n", "<br/>", "\n", "<br />", "\n")

// table lays out a table so that it fits the width and loses no text. All cells wrap at the widest limit with which
// the grid fits. If the grid is too wide even with a limit of minWidth, the rows are shown as records.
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
	tooWide := sort.Search(width+1, func(limit int) bool {
		return lipgloss.Width(grid(rows, max(limit, minWidth))) > width
	})
	if tooWide > 0 {
		return strings.Split(grid(rows, tooWide-1), "\n")
	}
	return Wrap(records(rows), width)
}

// grid draws a table whose cells are wrapped at limit. The library's own wrapping is not used, because it breaks
// short words and cuts headings.
func grid(rows [][]string, limit int) string {
	padded := func(_, _ int) lipgloss.Style { return lipgloss.NewStyle().Padding(0, 1) }
	drawn := lipglosstable.New().BorderRow(true).StyleFunc(padded)
	for _, row := range rows {
		drawn.Row(text.Each(row, func(cell string) string {
			return lipgloss.Wrap(Fill(cell, " ", limit), max(limit, longestWord), "")
		})...)
	}
	return drawn.String()
}

// records makes each row a list of "heading: cell" lines.
func records(rows [][]string) string {
	if len(rows) == 1 {
		return strings.Join(rows[0], "\n")
	}
	var out strings.Builder
	for _, row := range rows[1:] {
		for i, cell := range row {
			out.WriteString(rows[0][i] + ": " + cell + "\n")
		}
		out.WriteString("\n")
	}
	return strings.TrimSpace(out.String())
}
