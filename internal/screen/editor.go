package screen

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const prompt = "> "

var unfinishedKey = regexp.MustCompile(`^\x1b(O|\[[0-9;]*)?$`)

// An Editor reads questions from a terminal in raw mode. Unlike x/term's, it
// measures wide characters, and keeps a paste of any length as one question.
type Editor struct {
	Keys *bufio.Reader
	Out  io.Writer
	Size func() (width, height int)
	// Earlier holds the questions that Up recalls, oldest first. ReadLine adds to it.
	Earlier []string

	line   []rune
	cursor int
}

// ReadLine returns io.EOF for Ctrl-C or Ctrl-D on an empty line.
func (e *Editor) ReadLine() (string, error) {
	s := &Screen{Out: e.Out, Size: e.Size}
	lines, at := append(slices.Clone(e.Earlier), ""), len(e.Earlier)
	recall := func(next int) {
		lines[at] = string(e.line)
		at = min(max(next, 0), len(lines)-1)
		e.line = []rune(lines[at])
		e.cursor = len(e.line)
	}
	e.line, e.cursor = nil, 0
	for {
		key, err := e.showAndReadKey(s)
		if err == nil && len(e.line) == 0 && (key == "\x03" || key == "\x04") {
			err = io.EOF
		}
		if err != nil {
			return "", err
		}
		switch key {
		case "\r":
			if len(e.line) > 0 {
				e.Earlier = append(e.Earlier, string(e.line))
			}
			return string(e.line), s.Finish(strings.Split(withPrompt(e.line), "\n"))
		case "\n", "\x1b\r": // Ctrl-J, Alt-Enter
			e.insert("\n")
		case "\x1b[A", "\x1bOA", "\x10": // Up, Ctrl-P
			if start := e.lineStart(); start > 0 {
				e.cursor = start - 1
			} else {
				recall(at - 1)
			}
		case "\x1b[B", "\x1bOB", "\x0e": // Down, Ctrl-N
			if end := e.lineEnd(); end < len(e.line) {
				e.cursor = end + 1
				e.cursor = e.lineEnd()
			} else {
				recall(at + 1)
			}
		case ansi.BracketedPasteStart:
			e.insert(e.readPaste())
		default:
			e.edit(key)
		}
	}
}

func (e *Editor) edit(key string) {
	previous, next := max(e.cursor-1, 0), min(e.cursor+1, len(e.line))
	switch key {
	case "\x1b[D", "\x1bOD", "\x02": // Left, Ctrl-B
		e.cursor = previous
	case "\x1b[C", "\x1bOC", "\x06": // Right, Ctrl-F
		e.cursor = next
	case "\x1b[1;5D", "\x1b[1;3D", "\x1bb": // Ctrl-Left, Alt-Left, Alt-B
		e.cursor -= wordLength(e.reversedStart())
	case "\x1b[1;5C", "\x1b[1;3C", "\x1bf": // Ctrl-Right, Alt-Right, Alt-F
		e.cursor += wordLength(e.line[e.cursor:])
	case "\x1b[H", "\x1bOH", "\x1b[1~", "\x01": // Home, Ctrl-A
		e.cursor = e.lineStart()
	case "\x1b[F", "\x1bOF", "\x1b[4~", "\x05": // End, Ctrl-E
		e.cursor = e.lineEnd()
	case "\x7f", "\b": // Backspace
		e.remove(previous, e.cursor)
	case "\x1b[3~", "\x04": // Delete, Ctrl-D
		e.remove(e.cursor, next)
	case "\x17", "\x1b\x7f": // Ctrl-W, Alt-Backspace
		e.remove(e.cursor-wordLength(e.reversedStart()), e.cursor)
	case "\x15": // Ctrl-U
		e.remove(e.lineStart(), e.cursor)
	case "\x0b": // Ctrl-K
		e.remove(e.cursor, e.lineEnd())
	case "\x03": // Ctrl-C
		e.remove(0, len(e.line))
	default:
		if key[0] >= ' ' || key == "\t" {
			e.insert(key)
		}
	}
}

func (e *Editor) insert(typed string) {
	runes := []rune(typed)
	e.line = slices.Insert(e.line, e.cursor, runes...)
	e.cursor += len(runes)
}

func (e *Editor) remove(start, end int) {
	e.line, e.cursor = slices.Delete(e.line, start, end), start
}

// lineStart and lineEnd return the ends of the line that the cursor is on, since a question may have several.
func (e *Editor) lineStart() int {
	return e.cursor - slices.Index(append(e.reversedStart(), '\n'), '\n')
}

func (e *Editor) lineEnd() int {
	return e.cursor + slices.Index(append(slices.Clip(e.line[e.cursor:]), '\n'), '\n')
}

// reversedStart is what stands before the cursor, nearest first.
func (e *Editor) reversedStart() []rune {
	start := slices.Clone(e.line[:e.cursor])
	slices.Reverse(start)
	return start
}

// wordLength counts the first word and the spaces before it.
func wordLength(runes []rune) int {
	for i := 1; i < len(runes); i++ {
		if unicode.IsSpace(runes[i]) && !unicode.IsSpace(runes[i-1]) {
			return i
		}
	}
	return len(runes)
}

// showAndReadKey draws the line, unless more keys are waiting. It leaves the cursor below the line, as s expects.
func (e *Editor) showAndReadKey(s *Screen) (string, error) {
	if e.Keys.Buffered() > 0 {
		return e.readKey()
	}
	width, height := e.Size()
	// The space is the cell that the cursor is on.
	wrap := func(line []rune) []string {
		return strings.Split(ansi.Hardwrap(withPrompt(line)+" ", width, true), "\n")
	}
	lines, toCursor := wrap(e.line), wrap(e.line[:e.cursor])
	row := len(toCursor) - 1
	lines = lines[:min(len(lines), row+max(height-1, 1))]
	row = min(row, len(lines)-1)
	if err := s.Draw(Frame{Lines: lines}); err != nil {
		return "", err
	}
	fmt.Fprint(e.Out, ansi.CursorUp(len(lines)-row), ansi.CursorHorizontalAbsolute(ansi.StringWidth(toCursor[row])))
	key, err := e.readKey()
	width, _ = e.Size() // a terminal that has shrunk meanwhile has wrapped the lines again
	fmt.Fprint(e.Out, "\r", ansi.CursorDown(1+rows(width, lines[row:]...)-rows(width, toCursor[row])))
	return key, err
}

func withPrompt(line []rune) string {
	return prompt + strings.ReplaceAll(text.Plain(string(line)), "\t", "    ")
}

// readKey returns one character or one escape sequence.
func (e *Editor) readKey() (string, error) {
	for key := ""; ; {
		r, _, err := e.Keys.ReadRune()
		key += string(r)
		if err != nil || !unfinishedKey.MatchString(key) {
			return key, err
		}
	}
}

// readPaste also stops at Ctrl-C, in case the end of the paste never comes.
func (e *Editor) readPaste() string {
	var pasted strings.Builder
	for !strings.HasSuffix(pasted.String(), ansi.BracketedPasteEnd) {
		b, err := e.Keys.ReadByte()
		if err != nil || b == '\x03' {
			break
		}
		pasted.WriteByte(b)
	}
	return strings.NewReplacer(ansi.BracketedPasteEnd, "", "\r\n", "\n", "\r", "\n").Replace(pasted.String())
}
