package consult

import (
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxMessage bounds what is shown of an error, which may be a dump of any size.
const maxMessage = 2000

// Redact replaces the secrets in a text that is to be sent, stored, logged or posted.
func (s *Service) Redact(content string) string {
	s.redactAll(&content)
	return content
}

// redactAll redacts in place, and returns how many secrets there were.
func (s *Service) redactAll(texts ...*string) (count int) {
	for _, content := range texts {
		if *content == "" {
			continue
		}
		clean, found := s.options.Redactor.Redact(*content)
		*content = clean
		count += len(found)
	}
	return count
}

// Fault is [fault.From] with a message that is safe to show and to store.
func (s *Service) Fault(err error) *fault.Error {
	failure := fault.From(err)
	if failure != nil {
		failure.Message = s.shown(failure.Message)
	}
	return failure
}

// shown makes a message that may quote an API safe and short.
func (s *Service) shown(message string) string {
	message = s.Redact(text.Plain(message))
	if utf8.RuneCountInString(message) <= maxMessage {
		return message
	}
	s.options.Log.Debug("the whole message", "message", message)
	// With space for what is added, so that a message is cut only once.
	short, _ := text.Shorten(message, maxMessage-200)
	return short + "\n(with GEMINI_DEBUG=true the whole message goes to the log on stderr)"
}
