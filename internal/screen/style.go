package screen

import (
	"cmp"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/alecthomas/chroma/v2"
	"github.com/alecthomas/chroma/v2/lexers"
	"github.com/charmbracelet/x/ansi"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxHighlighted is the largest code block, in bytes, that gets colour. A block is coloured again each time it grows.
const maxHighlighted = 16 << 10

// A style holds the SGR parameters that start and end it, and the marks that stand for it when there is no colour.
// Only the terminal's own palette is used, which suits its background, light or dark.
type style struct{ on, off, before, after string }

var (
	bold     = style{"1", "22", "**", "**"}
	italic   = style{"3", "23", "*", "*"}
	codeSpan = style{"36", "39", "`", "`"}
	faint    = style{on: "2", off: "22"}
	address  = style{on: "4", off: "24"}
	header   = style{on: "1", off: "22"}
)

func heading(level int) style { return style{"1;35", "0", strings.Repeat("#", level) + " ", ""} }

var tokenColours = map[chroma.TokenType]string{
	chroma.Comment: "90", chroma.Keyword: "35", chroma.NameFunction: "36", chroma.LiteralString: "32",
	chroma.LiteralNumber: "33", chroma.GenericInserted: "32", chroma.GenericDeleted: "31",
}

// marks returns what goes before and after text in a style.
func (r *Renderer) marks(s style) (before, after string) {
	if !r.Colour {
		return s.before, s.after
	}
	return "\x1b[" + s.on + "m", "\x1b[" + s.off + "m"
}

func (r *Renderer) styled(s style, content string) string {
	before, after := r.marks(s)
	return before + content + after
}

// Faint marks text as less important than the answer.
func (r *Renderer) Faint(line string) string { return r.styled(faint, line) }

// code indents a code block. It leaves long lines for the terminal to wrap, so that they can be copied whole.
func (r *Renderer) code(code, language string) []string {
	lines := Wrap(text.Indent("  ", r.highlight(code, language)), 0)
	// Indent and some lexers add a line break at the end.
	return lines[:min(len(lines), strings.Count(code, "\n")+1)]
}

func (r *Renderer) highlight(code, language string) string {
	if !r.Colour || language == "" || len(code) > maxHighlighted {
		return code
	}
	tokens, err := chroma.Tokenise(cmp.Or(lexers.Get(language), lexers.Fallback), nil, code)
	if err != nil {
		return code
	}
	var out strings.Builder
	for _, token := range tokens {
		kind := token.Type
		colour := cmp.Or(tokenColours[kind], tokenColours[kind.SubCategory()], tokenColours[kind.Category()])
		if colour != "" {
			token.Value = r.styled(style{on: colour, off: "39"}, token.Value)
		}
		out.WriteString(token.Value)
	}
	return out.String()
}

// Fill breaks lines at a separator, so that they take at most width columns. It never breaks what is between two
// separators, so that a path, an id or a flag can be copied whole. A width of 0 breaks nothing.
func Fill(content, separator string, width int) string {
	var out strings.Builder
	for line := range strings.Lines(content) {
		gap, used := "", 0
		for part := range strings.SplitSeq(line, separator) {
			used += ansi.StringWidth(gap + part)
			if width > 0 && used > width && gap != "" {
				gap, used = "\n", ansi.StringWidth(part)
			}
			out.WriteString(gap + part)
			gap = separator
		}
	}
	return out.String()
}

// Wrap breaks text at spaces, into lines that each set and end their own colours. Unlike [Fill], it also breaks a word
// that is wider than a whole line. A width of 0 breaks nothing.
func Wrap(content string, width int) []string {
	return strings.Split(lipgloss.Wrap(Fill(content, " ", width), width, ""), "\n")
}
