package window

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A refusal says why a path was not read. Its reason completes a sentence that
// starts with the path, so that paths can be grouped by reason.
type refusal struct {
	kind               fault.Kind
	path, reason, hint string
}

func (r *refusal) Error() string { return text.Printable(r.path) + " " + r.reason }
func (r *refusal) Unwrap() error { return fault.New(r.kind, r.Error(), r.hint) }

func refused(path, reason, hint string) *refusal {
	return &refusal{fault.FileRefused, path, reason, hint}
}

func notFound(path string) *refusal {
	return &refusal{fault.NotFound, path, "does not exist", "check the spelling, and the folder that the path is relative to"}
}

func outsideRoot(path string) *refusal {
	return refused(path, "leads outside the project", "the user can add its folder in Claude Code with /add-dir, or send it by its real path with `gemini-consult ask -f`")
}

func ignoredByGit(path string) *refusal {
	return refused(path, "is ignored by git", "to send an ignored file, name it on its own, by its real path")
}

func ignoredByRules(path, file string) *refusal {
	return refused(path, "is ignored by "+file, "to send it, take it out of "+file)
}

func notRegular(path string) *refusal {
	return refused(path, "is not a regular file", "save the content to a file, or pipe it to standard input")
}

func fileTooLarge(path string, limit int) *refusal {
	return &refusal{fault.TooLarge, path, fmt.Sprintf("is larger than %d MB", limit>>20), "copy the part that matters to a smaller file"}
}

// unreadable turns an error of the file system into a fault.
func unreadable(path string, err error) *refusal {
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
	if f, ok := errors.AsType[*refusal](err); ok {
		return &refusal{f.kind, path, f.reason, f.hint}
	}
	return err
}

// summary lists faults by reason, with a few paths for each.
func summary(faults []*refusal) string {
	paths := map[string][]string{}
	var reasons []string
	for _, f := range faults {
		if paths[f.reason] == nil {
			reasons = append(reasons, f.reason)
		}
		paths[f.reason] = append(paths[f.reason], text.Printable(f.path))
	}
	groups := make([]string, len(reasons))
	for i, reason := range reasons {
		slices.Sort(paths[reason])
		groups[i] = fmt.Sprintf("%s (%s)", joinFirst(paths[reason], ", "), strings.TrimPrefix(reason, "is "))
	}
	return joinFirst(groups, "; ")
}

func joinFirst(items []string, separator string) string {
	if more := len(items) - maxNoteNames; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNoteNames], separator), more)
	}
	return strings.Join(items, separator)
}
