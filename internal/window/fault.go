package window

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"
)

const (
	kindNotFound = "not_found"
	kindRefused  = "file_refused"
	kindTooLarge = "too_large"
	kindInvalid  = "invalid_argument"
)

// A fault says why a path was not read. Its reason completes a sentence that
// starts with the path.
type fault struct{ kind, path, reason, hint string }

func (f *fault) Error() string     { return printable(f.path) + " " + f.reason }
func (f *fault) ErrorKind() string { return f.kind }
func (f *fault) Hint() string      { return f.hint }

func refused(path, reason, hint string) *fault { return &fault{kindRefused, path, reason, hint} }

func notFound(path string) *fault {
	return &fault{kindNotFound, path, "does not exist", "check the spelling, and the folder that the path is relative to"}
}

func outsideRoot(path string) *fault {
	return refused(path, "leads outside the project", "a file outside the project can be sent only by its real path, with `gemini-consult ask -f`")
}

func ignoredByGit(path string) *fault {
	return refused(path, "is ignored by git", "to send an ignored file, name it on its own, by its real path")
}

func ignoredByRules(path string) *fault {
	return refused(path, "is ignored by "+ignoreFile, "to send it, take it out of "+ignoreFile)
}

func notRegular(path string) *fault {
	return refused(path, "is not a regular file", "save the content to a file, or pipe it to standard input")
}

func fileTooLarge(path string, limit int) *fault {
	return &fault{kindTooLarge, path, fmt.Sprintf("is larger than %d MB", limit>>20), "copy the part that matters to a smaller file"}
}

// unreadable turns an error of the file system into a fault.
func unreadable(path string, err error) *fault {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return notFound(path)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return refused(path, "cannot be read: "+err.Error(), "check the path and its permissions")
}

// relabel makes a fault name the path as the caller knows it.
func relabel(err error, path string) error {
	if f, ok := errors.AsType[*fault](err); ok {
		return &fault{f.kind, path, f.reason, f.hint}
	}
	return err
}

func hasKind(err error, kind string) bool {
	f, ok := errors.AsType[*fault](err)
	return ok && f.kind == kind
}

// printable quotes a name that could otherwise forge a line or steer a terminal.
func printable(name string) string {
	if name == "" || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return strconv.Quote(name)
	}
	return name
}
