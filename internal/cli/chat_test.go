package cli

import (
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/fault"
)

func TestAPipedLinePastTheLimitIsTooLarge(t *testing.T) {
	next := pipedLines(strings.NewReader("short\r\n" + strings.Repeat("x", consult.MaxText+1)))
	if line, err := next(); line != "short" || err != nil {
		t.Errorf("got %q, %v", line, err)
	}
	if _, err := next(); !fault.Is(err, fault.TooLarge) {
		t.Errorf("got %v", err)
	}
}
