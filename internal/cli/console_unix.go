//go:build unix

package cli

import (
	"errors"
	"os"

	"github.com/charmbracelet/x/termios"
	"golang.org/x/sys/unix"
)

// obeyEscapes has work to do only on Windows.
func obeyEscapes(*os.File) bool { return true }

// hideTyping turns a terminal's echo off until restore, since an echoed Enter
// would move the cursor under the text being redrawn. What is typed is not lost:
// the line mode, which would cut a long paste, is turned off too.
func hideTyping(file *os.File) (restore func()) {
	fd := int(file.Fd())
	setEcho := func(on bool) {
		state, err := termios.GetTermios(fd)
		if err != nil {
			return
		}
		// A job in the background would be stopped for trying.
		if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group == unix.Getpgrp() {
			_ = termios.SetTermios(fd, uint32(state.Ispeed), uint32(state.Ospeed), nil, nil, nil, nil, map[termios.L]bool{termios.ECHO: on, termios.ICANON: on}) //nolint:unconvert // The types differ by system.
		}
	}
	if state, err := termios.GetTermios(fd); err != nil || state.Lflag&unix.ECHO == 0 {
		return func() {}
	}
	setEcho(false)
	return func() { setEcho(true) }
}

// readerLeft reports whether a write failed because the pipe has no reader.
func readerLeft(err error) bool { return errors.Is(err, unix.EPIPE) }
