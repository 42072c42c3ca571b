package autoconsult

import (
	"errors"
	"io"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

// A Decision is what the hooks make of one turn, before any budget applies.
type Decision struct {
	Line      int      `json:"line"` // of the prompt, from 1
	Complaint bool     `json:"complaint"`
	Moments   []string `json:"moments"`
}

// Replay puts each turn of a transcript to the named moments, as the hooks would.
func Replay(transcript io.Reader, names []string, detector *uncertainty.Detector) ([]Decision, error) {
	decisions, enabled := []Decision{}, moments(names, detector)
	p := newParser(detector)
	p.onEvent = func(e Event, t *Turn) {
		if e.Name == PromptEvent {
			decisions = append(decisions, Decision{Line: t.line, Complaint: t.complaint, Moments: []string{}})
		}
		if m, skip := match(enabled, e, t.snapshot()); m != nil && skip == "" {
			last := &decisions[len(decisions)-1]
			last.Moments = text.AppendNew(last.Moments, m.Name())
		}
	}
	// The line break makes a last line count even if it is no row.
	if err := p.read(io.MultiReader(text.NewReader(transcript), strings.NewReader("\n"))); err != nil {
		return nil, err
	}
	if !p.hasRows && p.offset > 1 {
		return nil, errors.New("none of its lines is a JSON object")
	}
	p.stop()
	return decisions, nil
}
