package consult

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// maxMessage bounds what is shown of an error, which may be a dump of any size.
const maxMessage = 2000

// A Fault is an error as callers see it.
type Fault struct {
	Kind       string  `json:"kind"`
	Message    string  `json:"message"`
	Hint       string  `json:"hint"`
	RetryAfter float64 `json:"retry_after,omitempty"` // seconds
}

func (f *Fault) Error() string { return f.Message }

// Invalid is the fault of a caller who gave a wrong argument.
func Invalid(hint, format string, args ...any) *Fault {
	return &Fault{Kind: "invalid_argument", Message: fmt.Sprintf(format, args...), Hint: hint}
}

// AsFault describes any error, by its ErrorKind and Hint methods if it has
// them. It returns nil for nil.
func AsFault(err error) *Fault {
	if err == nil {
		return nil
	}
	fault := Fault{Kind: "internal", Hint: "run `gemini-consult doctor`; GEMINI_DEBUG=true logs more"}
	var (
		kinded interface{ ErrorKind() string }
		hinted interface{ Hint() string }
	)
	switch known, ok := errors.AsType[*Fault](err); {
	case ok:
		fault = *known
	case errors.As(err, &kinded):
		fault.Kind = kinded.ErrorKind()
	case errors.Is(err, context.DeadlineExceeded):
		fault.Kind, fault.Hint = "timeout", "allow more time, or ask with less thinking"
	case errors.Is(err, context.Canceled):
		return &Fault{Kind: "cancelled", Message: "the consultation was cancelled", Hint: "ask again if it is still wanted"}
	}
	if errors.As(err, &hinted) && hinted.Hint() != "" {
		fault.Hint = hinted.Hint()
	}
	if api, ok := errors.AsType[*gemini.Error](err); ok {
		fault.RetryAfter = wholeSeconds(api.Wait)
	}
	fault.Message = err.Error()
	return &fault
}

// Fault is AsFault with a message that is safe to show and to store.
func (s *Service) Fault(err error) *Fault {
	fault := AsFault(err)
	if fault == nil {
		return nil
	}
	fault.Message, _ = s.options.Redactor.Redact(Plain(fault.Message))
	// With room for what is added, so that a message is cut only once.
	if short, cut := Shorten(fault.Message, maxMessage-200); cut && utf8.RuneCountInString(fault.Message) > maxMessage {
		s.options.Log.Debug("the whole error", "message", fault.Message)
		fault.Message = short + "\n(with GEMINI_DEBUG=true the whole message goes to the log on stderr)"
	}
	return fault
}

func wholeSeconds(d time.Duration) float64 { return math.Ceil(d.Seconds()) }

func tooLarge(what string, size, limit int) *Fault {
	return &Fault{Kind: "too_large", Hint: "send less, or set max_context_length to have the context cut",
		Message: fmt.Sprintf("%s is %d bytes, and the limit is %d MB", what, size, limit>>20)}
}

func timedOut(limit time.Duration) *Fault {
	return &Fault{Kind: "timeout", Message: fmt.Sprintf("Gemini did not answer within %v", limit),
		Hint: "raise timeout (GEMINI_TIMEOUT), or ask with less thinking or a quicker model"}
}
