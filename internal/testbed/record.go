package testbed

import (
	"slices"
	"strings"
	"sync"

	"github.com/charmbracelet/x/vt"
)

// A Log records what a fake receives. It is safe for concurrent use.
type Log[T any] struct {
	mu    sync.Mutex
	items []T
}

// Add appends items.
func (l *Log[T]) Add(items ...T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, items...)
}

// All returns the items so far, oldest first.
func (l *Log[T]) All() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

// A recording is a writer that keeps its bytes. It is safe for concurrent use.
type recording struct{ Log[byte] }

func (r *recording) Write(data []byte) (int, error) {
	r.Add(data...)
	return len(data), nil
}

// Raw returns all that was written, with its control sequences.
func (r *recording) Raw() string { return string(r.All()) }

// An Emulator records what is written to a terminal. It is safe for concurrent use.
type Emulator struct {
	recording
	width, height int
}

// NewEmulator returns an empty terminal.
func NewEmulator(width, height int) *Emulator { return &Emulator{width: width, height: height} }

// Text replays the recording, and returns what a person would see by scrolling from the top to the bottom.
func (e *Emulator) Text() string {
	terminal := vt.NewEmulator(e.width, e.height)
	// A terminal's driver adds the carriage returns. Writing fails only on a closed emulator.
	_, _ = terminal.WriteString(strings.ReplaceAll(e.Raw(), "\n", "\r\n"))
	var rows []string
	for _, line := range terminal.Scrollback().Lines() {
		rows = append(rows, line.String())
	}
	rows = append(rows, strings.Split(terminal.String(), "\n")...)
	for i, row := range rows {
		rows[i] = strings.TrimRight(row, " ")
	}
	return strings.TrimRight(strings.Join(rows, "\n"), "\n")
}
