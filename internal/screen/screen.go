// Package screen shows Markdown on a terminal while it is still being written,
// and edits a line of input. It never asks the terminal anything but its size.
package screen

import (
	"io"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// A Screen shows a text that grows and changes, above a status line.
//
// A terminal cannot erase what has scrolled off, and a retry may take back any part of an answer. So an unfinished
// text is shown only as far as its last lines fit on the screen, and Finish prints the whole text.
type Screen struct {
	Out  io.Writer
	Size func() (width, height int)

	shown []string // the lines that the next call replaces
}

// Draw shows the end of an unfinished text, and a status line below it.
func (s *Screen) Draw(lines []string, status string) error {
	width, height := s.Size()
	// An echoed ^C must fit on the status line.
	return s.replace(lastThatFit(lines, width, height-1), ansi.Truncate(status, max(width-3, 0), ""))
}

// Finish prints the whole text for good, and removes the status line.
func (s *Screen) Finish(lines []string) error {
	err := s.replace(lines, "")
	s.shown = nil
	return err
}

// replace rewrites the lines from the first one that differs.
func (s *Screen) replace(lines []string, status string) error {
	same := 0
	for same < min(len(s.shown), len(lines)) && s.shown[same] == lines[same] {
		same++
	}
	width, _ := s.Size()
	var out strings.Builder
	out.WriteString("\r" + ansi.EraseEntireLine)
	// Erase row by row, since some terminals save the screen when all of it is erased at once.
	out.WriteString(strings.Repeat(ansi.CursorUp(1)+ansi.EraseEntireLine, rows(width, s.shown[same:]...)))
	for _, line := range lines[same:] {
		// An Editor's terminal is in raw mode, so it needs the carriage return.
		out.WriteString(line + "\r\n")
	}
	s.shown = lines
	_, err := io.WriteString(s.Out, out.String()+status)
	return err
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
