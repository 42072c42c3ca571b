package history

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// ErrNotFound means that the owner has no consultation with the given id.
var ErrNotFound error = fault.New(fault.NotFound, "no such consultation",
	"`gemini-consult history list` shows the ids; outside named threads only the last 1,000 are kept")

// ErrCleared means that an entry was not stored, because its conversation was cleared after it started.
var ErrCleared = errors.New("the conversation was cleared meanwhile")

var (
	errNewer   = errors.New("it was written by a newer gemini-consult")
	errReading = errors.New("another process is still reading it")
)

// storeError is a fault in the file at path, or in reaching it.
func storeError(path string, err error) error {
	hint := "check that the folder is writable and its disk has space, or set GEMINI_STATE_DIR to another folder"
	switch {
	case errors.Is(err, errNewer):
		hint = "upgrade gemini-consult, or set GEMINI_STATE_DIR to another folder"
	case errors.Is(err, errReading), sqliteCode(err) == sqlite3.SQLITE_BUSY:
		hint = "close the program that holds the file open, and try again"
	}
	return fault.Wrap(fault.History, fmt.Errorf("history store %s: %w", path, err), hint)
}

// sqliteCode returns SQLite's primary result code in err, or 0.
func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

// readOnly reports whether err means that the store or its folder cannot be written.
func readOnly(err error) bool {
	code := sqliteCode(err)
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) ||
		code == sqlite3.SQLITE_READONLY || code == sqlite3.SQLITE_CANTOPEN
}

// transient reports whether err may go away without a new connection.
func transient(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_BUSY || code == sqlite3.SQLITE_FULL || errors.Is(err, errReading)
}

func damaged(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB
}
