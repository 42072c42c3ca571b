package screen

import (
	"strings"

	glamour "charm.land/glamour/v2/ansi"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"
)

// style uses only the terminal's own palette, which suits its background, light
// or dark. Without colour, Markdown's marks stay.
func style(colour bool) glamour.StyleConfig {
	var s glamour.StyleConfig
	if !colour {
		marked := func(mark string) glamour.StylePrimitive { return glamour.StylePrimitive{Prefix: mark, Suffix: mark} }
		s.Emph, s.Strong, s.Code.StylePrimitive = marked("*"), marked("**"), marked("`")
		for i, heading := range []*glamour.StyleBlock{&s.H1, &s.H2, &s.H3, &s.H4, &s.H5, &s.H6} {
			heading.Prefix = strings.Repeat("#", i+1) + " "
		}
		return s
	}
	on := new(true)
	in := func(colour string) glamour.StylePrimitive { return glamour.StylePrimitive{Color: &colour} }
	s.Heading.StylePrimitive, s.Code.StylePrimitive = in("5"), in("6")
	s.Heading.Bold, s.Strong.Bold, s.Emph.Italic, s.Link.Underline = on, on, on, on
	s.CodeBlock.Chroma = &glamour.Chroma{
		Comment: in("#ansidarkgray"), Keyword: in("#ansipurple"), NameFunction: in("#ansiteal"), LiteralString: in("#ansidarkgreen"),
		LiteralNumber: in("#ansibrown"), GenericInserted: in("#ansidarkgreen"), GenericDeleted: in("#ansidarkred"),
	}
	return s
}

// Faint marks text as less important than the answer.
func (r *Renderer) Faint(line string) string {
	if !r.Colour {
		return line
	}
	return ansi.Style{}.Faint().Styled(line)
}

// Wrap breaks text between words, into lines that each set and end their own colours. A width of 0 breaks nothing.
func Wrap(content string, width int) []string {
	return strings.Split(lipgloss.Wrap(content, width, ""), "\n")
}
