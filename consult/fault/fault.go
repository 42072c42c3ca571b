// Package fault is the one form in which errors reach callers: a kind for
// programs, a message that names the cause, and a hint that names the fix.
package fault

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// An Error is a failure with its kind and its fix.
type Error struct {
	Kind       Kind    `json:"kind"`
	Message    string  `json:"message"`
	Hint       string  `json:"hint"`
	RetryAfter float64 `json:"retry_after,omitempty"` // seconds
	Cause      error   `json:"-"`
}

func (e *Error) Error() string { return e.Message }
func (e *Error) Unwrap() error { return e.Cause }

// After sets RetryAfter, in whole seconds, and returns e.
func (e *Error) After(wait time.Duration) *Error {
	e.RetryAfter = math.Ceil(wait.Seconds())
	return e
}

// New returns an Error.
func New(kind Kind, message, hint string) *Error {
	return &Error{Kind: kind, Message: message, Hint: hint}
}

// Wrap gives cause a kind and a hint.
func Wrap(kind Kind, cause error, hint string) *Error {
	return &Error{Kind: kind, Message: cause.Error(), Hint: hint, Cause: cause}
}

// Invalid is the fault of a caller who gave a wrong argument.
func Invalid(hint, format string, args ...any) *Error {
	return New(InvalidArgument, fmt.Sprintf(format, args...), hint)
}

// From describes any error as a new Error, and returns nil for nil. The message
// is the whole of err's, with whatever wraps the fault.
func From(err error) *Error {
	if err == nil {
		return nil
	}
	if known, ok := errors.AsType[*Error](err); ok {
		described := *known
		described.Message = err.Error()
		return &described
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Wrap(Timeout, err, "allow more time, or ask with less thinking")
	case errors.Is(err, context.Canceled):
		return New(Cancelled, "the consultation was cancelled", "ask again if it is still wanted")
	}
	return Wrap(Internal, err, "run `gemini-consult doctor`; GEMINI_DEBUG=true logs more")
}

// Is reports whether err is of one of the kinds.
func Is(err error, kinds ...Kind) bool {
	return err != nil && slices.Contains(kinds, From(err).Kind)
}

// A Result is the JSON that a server returns when it has nothing to show but an error.
type Result struct {
	Status string `json:"status"`
	Error  *Error `json:"error"`
}

// Result returns e as a result.
func (e *Error) Result() Result { return Result{"error", e} }

// A Kind names a fault for programs. docs/troubleshooting.md explains each.
type Kind string

// Faults in what the caller asked for.
const (
	InvalidArgument Kind = "invalid_argument"
	TooLarge        Kind = "too_large"
	NotFound        Kind = "not_found"
	FileRefused     Kind = "file_refused"
	BadDiff         Kind = "bad_diff"
	ModelNotAllowed Kind = "model_not_allowed"
	Disabled        Kind = "disabled"
	Busy            Kind = "busy"
	Cancelled       Kind = "cancelled"
	Timeout         Kind = "timeout"
)

// Faults in the set-up.
const (
	BadSettings        Kind = "bad_settings"
	Container          Kind = "container"
	NoCredential       Kind = "no_credential"
	SignInRequired     Kind = "sign_in_required"
	UnsupportedAccount Kind = "unsupported_account"
	CLINotFound        Kind = "cli_not_found"
	NodeNotFound       Kind = "node_not_found"
	CLITooOld          Kind = "cli_too_old"
	CLIFailed          Kind = "cli_failed"
	UnsafeCLI          Kind = "unsafe_cli"
	History            Kind = "history"
	Internal           Kind = "internal"
)

// Faults of a model, of its API or of a forge.
const (
	BadCredential   Kind = "bad_credential"
	UnknownModel    Kind = "unknown_model"
	QuotaExhausted  Kind = "quota_exhausted"
	RateLimited     Kind = "rate_limited"
	Unavailable     Kind = "unavailable"
	Network         Kind = "network"
	Rejected        Kind = "rejected"
	EmptyResponse   Kind = "empty_response"
	UnreadableReply Kind = "unreadable_reply"
	GitHub          Kind = "github"
)

// Faults in an HTTP request.
const (
	Unauthorized     Kind = "unauthorized"
	Forbidden        Kind = "forbidden"
	UnknownTool      Kind = "unknown_tool"
	MethodNotAllowed Kind = "method_not_allowed"
	NotJSON          Kind = "not_json"
)
