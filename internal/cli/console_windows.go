package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

// obeyEscapes has a console obey control sequences, and reports whether it does.
func obeyEscapes(file *os.File) bool {
	var mode uint32
	console := windows.Handle(file.Fd())
	return windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// hideTyping has nothing to do: a console echoes only while it is being read.
func hideTyping(*os.File) (restore func()) { return func() {} }
