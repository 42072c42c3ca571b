package screen

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const prompt = "> "

var (
	unfinishedKey = regexp.MustCompile(`^\x1b(O|\[[0-9;]*)?$`)
	firstWord     = regexp.MustCompile(`^\s*\S*`)
	lastWord      = regexp.MustCompile(`\S*\s*$`)
)

// An Editor reads questions from a terminal in raw mode. Unlike x/term's, it
// measures wide characters, and keeps a paste of any length as one question.
type Editor struct {
	Keys *bufio.Reader
	Screen
	// Earlier holds the questions that Up recalls, oldest first. ReadLine adds to it.
	Earlier []string

	line   string // the question so far, which may hold line breaks
	cursor int    // an offset in line
}

// ReadLine reads one question. It returns io.EOF for Ctrl-C or Ctrl-D on an empty line.
func (e *Editor) ReadLine() (string, error) {
	lines, at := append(slices.Clone(e.Earlier), ""), len(e.Earlier)
	recall := func(next int) {
		lines[at] = e.line
		at = min(max(next, 0), len(lines)-1)
		e.line, e.cursor = lines[at], len(lines[at])
	}
	e.line, e.cursor = "", 0
	for {
		key, err := e.showAndReadKey()
		if err == nil && e.line == "" && (key == "\x03" || key == "\x04") {
			err = io.EOF
		}
		if err != nil {
			return "", err
		}
		switch key {
		case "\r":
			if e.line != "" {
				e.Earlier = append(e.Earlier, e.line)
			}
			return e.line, e.Finish(strings.Split(withPrompt(e.line), "\n"))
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
	before, after := e.line[:e.cursor], e.line[e.cursor:]
	_, previousSize := utf8.DecodeLastRuneInString(before)
	_, nextSize := utf8.DecodeRuneInString(after)
	switch key {
	case "\x1b[D", "\x1bOD", "\x02": // Left, Ctrl-B
		e.cursor -= previousSize
	case "\x1b[C", "\x1bOC", "\x06": // Right, Ctrl-F
		e.cursor += nextSize
	case "\x1b[1;5D", "\x1b[1;3D", "\x1bb": // Ctrl-Left, Alt-Left, Alt-B
		e.cursor = lastWord.FindStringIndex(before)[0]
	case "\x1b[1;5C", "\x1b[1;3C", "\x1bf": // Ctrl-Right, Alt-Right, Alt-F
		e.cursor += len(firstWord.FindString(after))
	case "\x1b[H", "\x1bOH", "\x1b[1~", "\x01": // Home, Ctrl-A
		e.cursor = e.lineStart()
	case "\x1b[F", "\x1bOF", "\x1b[4~", "\x05": // End, Ctrl-E
		e.cursor = e.lineEnd()
	case "\x7f", "\b": // Backspace
		e.remove(e.cursor-previousSize, e.cursor)
	case "\x1b[3~", "\x04": // Delete, Ctrl-D
		e.remove(e.cursor, e.cursor+nextSize)
	case "\x17", "\x1b\x7f": // Ctrl-W, Alt-Backspace
		e.remove(lastWord.FindStringIndex(before)[0], e.cursor)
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
	e.line = e.line[:e.cursor] + typed + e.line[e.cursor:]
	e.cursor += len(typed)
}

func (e *Editor) remove(start, end int) { e.line, e.cursor = e.line[:start]+e.line[end:], start }

// lineStart and lineEnd return the ends of the line that the cursor is on, since a question may have several.
func (e *Editor) lineStart() int { return strings.LastIndex(e.line[:e.cursor], "\n") + 1 }

func (e *Editor) lineEnd() int { return e.cursor + strings.Index(e.line[e.cursor:]+"\n", "\n") }

// showAndReadKey draws the line, unless more keys are waiting. It leaves the cursor below the line, where
// Screen.Draw expects it.
func (e *Editor) showAndReadKey() (string, error) {
	if e.Keys.Buffered() > 0 {
		return e.readKey()
	}
	width, height := e.Size()
	// The space is the cell that the cursor is on.
	wrap := func(line string) []string {
		return strings.Split(ansi.Hardwrap(withPrompt(line)+" ", width, true), "\n")
	}
	lines, toCursor := wrap(e.line), wrap(e.line[:e.cursor])
	row := len(toCursor) - 1
	lines = lines[:min(len(lines), row+max(height-1, 1))]
	row = min(row, len(lines)-1)
	if err := e.Draw(lines, ""); err != nil {
		return "", err
	}
	fmt.Fprint(e.Out, ansi.CursorUp(len(lines)-row), ansi.CursorHorizontalAbsolute(ansi.StringWidth(toCursor[row])))
	key, err := e.readKey()
	// A terminal that has shrunk meanwhile has wrapped the lines again.
	width, _ = e.Size()
	fmt.Fprint(e.Out, "\r", ansi.CursorDown(1+rows(width, lines[row:]...)-rows(width, toCursor[row])))
	return key, err
}

func withPrompt(line string) string {
	return prompt + strings.ReplaceAll(text.Plain(line), "\t", "    ")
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
	valid := strings.ToValidUTF8(pasted.String(), "\ufffd")
	return strings.NewReplacer(ansi.BracketedPasteEnd, "", "\r\n", "\n", "\r", "\n").Replace(valid)
}
