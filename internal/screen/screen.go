// Package screen shows Markdown on a terminal while it is still being written,
// and edits a line of input. It never asks the terminal anything but its size.
package screen

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Screen shows a text that grows and changes, above a status line. It can
// rewrite only the lines that have not scrolled off.
type Screen struct {
	Out  io.Writer
	Size func() (width, height int)

	shown    []string
	scrolled int // how many of shown have scrolled off
}

// A Frame is the whole text as it is now.
type Frame struct {
	Lines []string
	// Settled counts the lines that more text will not change. The others are
	// kept from scrolling off.
	Settled int
	Status  string
}

// Draw brings the terminal up to date.
func (s *Screen) Draw(frame Frame) error { return s.draw(frame, false) }

// Finish draws the text for the last time, and removes the status line.
func (s *Screen) Finish(lines []string) error {
	return s.draw(Frame{Lines: lines, Settled: len(lines)}, true)
}

func (s *Screen) draw(frame Frame, last bool) error {
	width, height := s.Size()
	s.scrolled = max(s.scrolled, len(s.shown)-len(lastThatFit(s.shown, width, height-1)))

	var out strings.Builder
	out.WriteString("\r" + ansi.EraseEntireLine)
	// eraseFrom erases row by row, since some terminals save the screen when all of it is erased at once.
	eraseFrom := func(line int) {
		out.WriteString(strings.Repeat(ansi.CursorUp(1)+ansi.EraseEntireLine, rows(width, s.shown[line:]...)))
		s.shown = s.shown[:line]
	}

	// After a retry, text that has scrolled off is not printed again if it is the same.
	same := commonStart(s.shown[:s.scrolled], frame.Lines[:frame.Settled], sameText)
	if same < s.scrolled && (same < frame.Settled || last) {
		eraseFrom(s.scrolled)
		out.WriteString(withdrawal(s.shown[same:]))
		s.shown, s.scrolled = s.shown[:same], same
	}

	// Lines before reachable have scrolled off. Of the unsettled lines, only as many are shown as can be redrawn.
	reachable := min(s.scrolled, len(frame.Lines))
	unsettled := max(frame.Settled, reachable)
	tail := lastThatFit(frame.Lines[unsettled:], width, height-1)
	wanted := slices.Concat(frame.Lines[reachable:unsettled], tail)
	kept := commonStart(s.shown[s.scrolled:], wanted, func(a, b string) bool { return a == b })
	eraseFrom(s.scrolled + kept)
	for _, line := range wanted[kept:] {
		// An Editor's terminal is in raw mode, so it needs the carriage return.
		out.WriteString(line + "\r\n")
		s.shown = append(s.shown, line)
	}
	// An echoed ^C must fit on the same row.
	out.WriteString(ansi.Truncate(frame.Status, max(width-3, 0), ""))
	_, err := io.WriteString(s.Out, out.String())
	return err
}

// withdrawal is the notice for lines that have scrolled off, and so cannot be erased.
func withdrawal(lines []string) string {
	start := text.OneLine(ansi.Strip(strings.Join(lines, " ")))
	return fmt.Sprintf("\n[The text above is withdrawn, from %q on.]\n\n", ansi.Truncate(start, 24, "..."))
}

func sameText(a, b string) bool { return a == b || ansi.Strip(a) == ansi.Strip(b) }

func commonStart(a, b []string, equal func(a, b string) bool) int {
	n := 0
	for n < min(len(a), len(b)) && equal(a[n], b[n]) {
		n++
	}
	return n
}

// rows counts the rows that lines take once the terminal has wrapped them.
func rows(width int, lines ...string) int {
	total := 0
	for _, line := range lines {
		total += 1 + strings.Count(ansi.Hardwrap(line, width, true), "\n")
	}
	return total
}

func lastThatFit(lines []string, width, height int) []string {
	for i, line := range slices.Backward(lines) {
		height -= rows(width, line)
		if height < 0 {
			return lines[i+1:]
		}
	}
	return lines
}
