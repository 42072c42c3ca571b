package cli

import (
	"os"

	"golang.org/x/term"

	"github.com/geminiconsult/gemini-consult/internal/screen"
)

// terminal returns the width of the terminal that stream is, if it is one.
func terminal(stream any) (width int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) {
		return 0, false
	}
	width, _ = terminalSize(file)
	return width, true
}

// terminalSize is the usual size for a terminal that does not give its own.
func terminalSize(file *os.File) (width, height int) {
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

// newScreen returns nil unless stream is a terminal that can redraw its lines.
func newScreen(stream any) *screen.Screen {
	file, ok := stream.(*os.File)
	if _, shown := terminal(stream); !ok || !shown || os.Getenv("TERM") == "dumb" || !obeyEscapes(file) {
		return nil
	}
	return &screen.Screen{Out: file, Size: func() (int, int) { return terminalSize(file) }}
}

// newRenderer renders to the width of the terminal that stream is.
func newRenderer(stream any) *screen.Renderer {
	width, shown := terminal(stream)
	return &screen.Renderer{Width: width, Colour: shown && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}
