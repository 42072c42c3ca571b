package consult

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxMessage bounds what is shown of an error, which may be a dump of any size.
const maxMessage = 2000

// Fault is AsFault with a message that is safe to show and to store.
func (s *Service) Fault(err error) *fault.Error {
	failure := fault.From(err)
	if failure == nil {
		return nil
	}
	failure.Message, _ = s.options.Redactor.Redact(text.Plain(failure.Message))
	// With room for what is added, so that a message is cut only once.
	if short, cut := text.Shorten(failure.Message, maxMessage-200); cut && utf8.RuneCountInString(failure.Message) > maxMessage {
		s.options.Log.Debug("the whole error", "message", failure.Message)
		failure.Message = short + "\n(with GEMINI_DEBUG=true the whole message goes to the log on stderr)"
	}
	return failure
}

func wholeSeconds(d time.Duration) float64 { return math.Ceil(d.Seconds()) }

func tooLarge(what string, size, limit int) *fault.Error {
	return &fault.Error{Kind: fault.TooLarge, Hint: "send less, or set max_context_length to have the context cut",
		Message: fmt.Sprintf("%s is %d bytes, and the limit is %d MB", what, size, limit>>20)}
}

func timedOut(limit time.Duration) *fault.Error {
	return &fault.Error{Kind: fault.Timeout, Message: fmt.Sprintf("Gemini did not answer within %v", limit),
		Hint: "raise timeout (GEMINI_TIMEOUT), or ask with less thinking or a quicker model"}
}
