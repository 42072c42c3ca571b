package testbed

import (
	"strings"
	"sync"

	"github.com/charmbracelet/x/vt"
)

// An Emulator is a terminal with a scrollback. It is safe for concurrent use.
type Emulator struct {
	mu       sync.Mutex
	terminal *vt.Emulator
	raw      strings.Builder
}

// NewEmulator returns an empty terminal.
func NewEmulator(width, height int) *Emulator {
	return &Emulator{terminal: vt.NewEmulator(width, height)}
}

// Write turns a line feed into a new line, as a terminal's driver does.
func (e *Emulator) Write(data []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.raw.Write(data)
	_, err := e.terminal.WriteString(strings.ReplaceAll(string(data), "\n", "\r\n"))
	return len(data), err
}

// Raw returns all that was written, with its control sequences.
func (e *Emulator) Raw() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.raw.String()
}

// Text returns what a person would see by scrolling from the top to the bottom.
func (e *Emulator) Text() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	var rows []string
	for _, line := range e.terminal.Scrollback().Lines() {
		rows = append(rows, line.String())
	}
	rows = append(rows, strings.Split(e.terminal.String(), "\n")...)
	for i, row := range rows {
		rows[i] = strings.TrimRight(row, " ")
	}
	return strings.TrimRight(strings.Join(rows, "\n"), "\n")
}
