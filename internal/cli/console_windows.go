package cli

import (
	"errors"
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes makes a console obey control sequences, and reports whether it does.
func enableEscapes(file *os.File) bool {
	var mode uint32
	console := windows.Handle(file.Fd())
	return windows.GetConsoleMode(console, &mode) == nil &&
		windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}

// hideTyping has nothing to do: a console echoes only while it is being read.
func hideTyping(*os.File, bool) (restore func()) { return func() {} }

// readerLeft reports whether a write failed because the pipe has no reader. Windows never says EPIPE.
func readerLeft(err error) bool {
	return errors.Is(err, windows.ERROR_NO_DATA) || errors.Is(err, windows.ERROR_BROKEN_PIPE) ||
		errors.Is(err, windows.ERROR_PIPE_NOT_CONNECTED)
}
