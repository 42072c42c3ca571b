package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/screen"
)

// A lineReader reads a chat's questions, with line editing if it is on a terminal.
type lineReader struct {
	editor   *screen.Editor // nil off a terminal
	keyboard int
	piped    *bufio.Scanner
}

func newLineReader(a *app) *lineReader {
	s := newScreen(a.stderr)
	if _, typed := terminal(a.stdin); typed && s != nil {
		return &lineReader{editor: &screen.Editor{Keys: bufio.NewReader(a.stdin), Out: s.Out, Size: s.Size}, keyboard: int(a.stdin.(*os.File).Fd())}
	}
	piped := bufio.NewScanner(a.stdin)
	piped.Buffer(nil, consult.MaxText)
	return &lineReader{piped: piped}
}

func (r *lineReader) interactive() bool { return r.editor != nil }

// read returns io.EOF after the last question.
func (r *lineReader) read(ctx context.Context) (string, error) {
	if !r.interactive() {
		return await(ctx, r.readPiped)
	}
	// The mode stays on until close, so that a paste during an answer is one question too.
	fmt.Fprintln(r.editor.Out, ansi.SetModeBracketedPaste)
	defer fmt.Fprintln(r.editor.Out)
	state, err := term.MakeRaw(r.keyboard)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(r.keyboard, state) }()
	return await(ctx, r.editor.ReadLine)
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

func (r *lineReader) close() {
	if r.interactive() {
		fmt.Fprint(r.editor.Out, ansi.ResetModeBracketedPaste)
	}
}
