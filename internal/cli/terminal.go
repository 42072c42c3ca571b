package cli

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/geminiconsult/gemini-consult/internal/screen"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const frameInterval = 50 * time.Millisecond

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// terminalWidth returns 0 if file is not a terminal.
func terminalWidth(file *os.File) (width int) {
	if isTerminal(file) {
		width, _ = terminalSize(file)
	}
	return width
}

// terminalSize returns the usual size for a terminal that does not give its own.
func terminalSize(file *os.File) (width, height int) {
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil || width <= 0 || height <= 0 {
		return 80, 24
	}
	return width, height
}

// obeysEscapes reports whether file is a terminal that can show colours and redraw its lines.
func obeysEscapes(file *os.File) bool {
	return isTerminal(file) && os.Getenv("TERM") != "dumb" && enableEscapes(file)
}

func newScreen(file *os.File) *screen.Screen {
	return &screen.Screen{Out: file, Size: func() (int, int) { return terminalSize(file) }}
}

func newRenderer(file *os.File) *screen.Renderer {
	return &screen.Renderer{Width: terminalWidth(file), Colour: obeysEscapes(file) && os.Getenv("NO_COLOR") == ""}
}

// animate keeps redrawing content on s, with the time and the latest progress message below it. After stop has
// returned, nothing more is drawn.
func animate(s *screen.Screen, first string, content func() []string) (progress func(string), stop func()) {
	var message atomic.Value
	message.Store(first)
	done, started := make(chan struct{}), time.Now()
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(frameInterval):
			}
			status := fmt.Sprintf("%5.1f s  %s", time.Since(started).Seconds(), message.Load())
			_ = s.Draw(content(), status) // Finish reports a terminal that has gone.
		}
	}()
	progress = func(latest string) { message.Store(text.OneLine(text.Plain(latest))) }
	// The send waits for the frame that is being drawn.
	return progress, func() { done <- struct{}{} }
}

// spinner shows the time and the latest progress message on stderr, if that is a terminal, until stop clears them.
// stop may be called more than once.
func spinner(first string) (progress func(string), stop func()) {
	if !obeysEscapes(os.Stderr) {
		return func(string) {}, func() {}
	}
	s := newScreen(os.Stderr)
	progress, stopDrawing := animate(s, first, func() []string { return nil })
	return progress, sync.OnceFunc(func() {
		stopDrawing()
		_ = s.Finish(nil)
	})
}
