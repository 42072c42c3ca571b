package transport

import (
	"io"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// endless repeats its text for ever.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(buffer []byte) (int, error) {
	n := copy(buffer, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

func TestAStreamThatNeverEndsIsNotRetried(t *testing.T) {
	padding := strings.Repeat("x", 1<<16)
	for name, text := range map[string]string{
		"events":   `data: {"text":"` + padding + "\"}\n\n",
		"comments": ": " + padding + "\n",
	} {
		var last error
		for _, last = range Objects(io.NopCloser(&endless{text: text})) {
			continue
		}
		if !fault.Is(last, fault.UnreadableReply) || Unreached(last).Tries > 1 {
			t.Errorf("%s: the stream ended with %v", name, last)
		}
	}
}
