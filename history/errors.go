package history

import (
	"errors"
	"fmt"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// ErrNotFound means that the owner has no consultation with the given id.
var ErrNotFound error = &inputError{
	kind:    "not_found",
	message: "no such consultation",
	hint:    "`gemini-consult history list` shows the ids; outside named threads only the last 1,000 are kept",
}

var (
	errNewer   = errors.New("it was written by a newer gemini-consult")
	errBadRow  = errors.New("an entry is unreadable")
	errReading = errors.New("another process is still reading it")
)

// inputError is a fault in what the caller gave, not in the store.
type inputError struct{ kind, message, hint string }

func (e *inputError) Error() string     { return e.message }
func (e *inputError) Hint() string      { return e.hint }
func (e *inputError) ErrorKind() string { return e.kind }

// storeError is a fault in the file, or in reaching it.
type storeError struct {
	path string
	err  error
}

func (e *storeError) Error() string     { return fmt.Sprintf("history store %s: %v", e.path, e.err) }
func (e *storeError) Unwrap() error     { return e.err }
func (e *storeError) ErrorKind() string { return "history" }

func (e *storeError) Hint() string {
	switch {
	case errors.Is(e.err, errNewer):
		return "upgrade gemini-consult, or set GEMINI_STATE_DIR to another folder"
	case errors.Is(e.err, errReading), sqliteCode(e.err) == sqlite3.SQLITE_BUSY:
		return "close the program that holds the file open, and try again"
	default:
		return "check that the folder is writable and its disk has room, or set GEMINI_STATE_DIR to another folder"
	}
}

// sqliteCode returns SQLite's primary result code in err, or 0.
func sqliteCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func damaged(err error) bool {
	code := sqliteCode(err)
	return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB || errors.Is(err, errBadRow)
}
