package cli

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/geminiconsult/gemini-consult/consult"
)

// pastedBreak stands for a line break in pasted text, so that a paste is one question.
const pastedBreak = "↵"

// A lineReader reads a chat's questions, with line editing if it is on a terminal.
type lineReader struct {
	editor *term.Terminal // nil off a terminal
	in     *os.File
	out    *os.File
	piped  *bufio.Scanner
}

func newLineReader(a *app) *lineReader {
	r := &lineReader{piped: bufio.NewScanner(a.stdin)}
	r.piped.Buffer(nil, consult.MaxText)
	if _, typed := terminal(a.stdin); typed && newScreen(a.stderr) != nil {
		r.in, r.out = a.stdin.(*os.File), a.stderr.(*os.File)
		r.editor = term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{&pasteJoiner{in: r.in}, r.out}, "> ")
	}
	return r
}

func (r *lineReader) interactive() bool { return r.editor != nil }

// read returns io.EOF after the last question.
func (r *lineReader) read(ctx context.Context) (string, error) {
	if !r.interactive() {
		return await(ctx, r.readPiped)
	}
	fmt.Fprintln(r.out)
	defer fmt.Fprintln(r.out)
	state, err := term.MakeRaw(int(r.in.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(r.in.Fd()), state) }()
	_ = r.editor.SetSize(terminalSize(r.out))
	r.editor.SetBracketedPasteMode(true)
	defer r.editor.SetBracketedPasteMode(false)

	line, err := await(ctx, r.editor.ReadLine)
	if errors.Is(err, term.ErrPasteIndicator) {
		err = nil
	}
	return strings.ReplaceAll(line, pastedBreak, "\n"), err
}

func (r *lineReader) readPiped() (string, error) {
	if r.piped.Scan() {
		return r.piped.Text(), nil
	}
	if err := r.piped.Err(); err != nil {
		return "", fmt.Errorf("reading stdin: %w", err)
	}
	return "", io.EOF
}

// A pasteJoiner replaces the line breaks in a bracketed paste.
type pasteJoiner struct {
	in      io.Reader
	recent  []byte
	pasting bool
	pending bytes.Buffer
}

func (p *pasteJoiner) Read(buffer []byte) (int, error) {
	const pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
	for p.pending.Len() == 0 {
		n, err := p.in.Read(buffer)
		if n == 0 {
			return 0, err
		}
		for _, c := range buffer[:n] {
			p.recent = append(p.recent[max(len(p.recent)-len(pasteStart)+1, 0):], c)
			switch recent := string(p.recent); {
			case recent == pasteStart || recent == pasteEnd:
				p.pasting = recent == pasteStart
			case p.pasting && strings.HasSuffix(recent, "\r\n"):
				continue
			case p.pasting && (c == '\r' || c == '\n'):
				p.pending.WriteString(pastedBreak)
				continue
			}
			p.pending.WriteByte(c)
		}
	}
	return p.pending.Read(buffer)
}
