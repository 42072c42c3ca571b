package source

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Refusal says why a path was not read. Its Reason completes a sentence that
// starts with the path, so that paths can be grouped by reason.
type Refusal struct {
	Kind               fault.Kind
	Path, Reason, Hint string
}

func (r *Refusal) Error() string { return text.Printable(r.Path) + " " + r.Reason }
func (r *Refusal) Unwrap() error { return fault.New(r.Kind, r.Error(), r.Hint) }

// Refuse returns a Refusal.
func Refuse(kind fault.Kind, path, reason, hint string) *Refusal {
	return &Refusal{kind, path, reason, hint}
}

// Of returns the same refusal for another path.
func (r *Refusal) Of(path string) *Refusal { return Refuse(r.Kind, path, r.Reason, r.Hint) }

// Refused returns a Refusal of the kind [fault.FileRefused].
func Refused(path, reason, hint string) *Refusal {
	return Refuse(fault.FileRefused, path, reason, hint)
}

// Invalid returns a Refusal of the kind [fault.InvalidArgument].
func Invalid(path, reason, hint string) *Refusal {
	return Refuse(fault.InvalidArgument, path, reason, hint)
}

func notFound(path string) *Refusal {
	return Refuse(fault.NotFound, path, "does not exist",
		"check the spelling, and the folder that the path is relative to")
}

// OutsideRoot refuses a path that leaves the root.
func OutsideRoot(path string) *Refusal {
	return Refused(path, "leads outside the project",
		"the user can add its folder in Claude Code with /add-dir, "+
			"or send it by its real path with `gemini-consult ask -f`")
}

func notRegular(path string) *Refusal {
	return Refused(path, "is not a regular file", "save the content to a file, or pipe it to standard input")
}

// tooLarge refuses a file of more than limit bytes.
func tooLarge(path string, limit int) *Refusal {
	return Refuse(fault.TooLarge, path, fmt.Sprintf("is larger than %d MB", limit>>20),
		"copy the part that matters to a smaller file")
}

// Unreadable turns an error of the file system into a Refusal.
func Unreadable(path string, err error) *Refusal {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return notFound(path)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return Refused(path, "cannot be read: "+err.Error(), "check the path and its permissions")
}

// Relabel makes a Refusal name the path as the caller knows it.
func Relabel(err error, path string) error {
	if f, ok := errors.AsType[*Refusal](err); ok {
		return f.Of(path)
	}
	return err
}
