//go:build unix

package cli

import (
	"errors"
	"os"

	"github.com/charmbracelet/x/termios"
	"golang.org/x/sys/unix"
)

// enableEscapes has work to do only on Windows.
func enableEscapes(*os.File) bool { return true }

// hideTyping turns a terminal's echo off until restore, since an echoed Enter would move the cursor under the text
// being redrawn. Unless lineMode is true, what is typed is kept as it is: the line mode would cut a long paste, and
// ICRNL would turn Enter into Ctrl-J, so both are turned off too.
func hideTyping(file *os.File, lineMode bool) (restore func()) {
	fd := int(file.Fd())
	state, err := termios.GetTermios(fd)
	if err != nil || state.Lflag&unix.ECHO == 0 {
		return func() {}
	}
	setEcho := func(on bool) {
		// A job in the background would be stopped for trying.
		if group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err == nil && group == unix.Getpgrp() {
			in, out := uint32(state.Ispeed), uint32(state.Ospeed) //nolint:unconvert // The types differ by system.
			_ = termios.SetTermios(fd, in, out, nil, map[termios.I]bool{termios.ICRNL: on || lineMode}, nil, nil,
				map[termios.L]bool{termios.ECHO: on, termios.ICANON: on || lineMode})
		}
	}
	setEcho(false)
	return func() { setEcho(true) }
}

// readerLeft reports whether a write failed because the pipe has no reader.
func readerLeft(err error) bool { return errors.Is(err, unix.EPIPE) }
