package autoconsult

import (
	"errors"
	"io"

	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

// A Decision is what the hooks make of one turn, before any budget applies.
type Decision struct {
	Line      int      `json:"line"` // of the prompt, from 1
	Complaint bool     `json:"complaint"`
	Moments   []string `json:"moments"`
}

// Replay matches each turn of a transcript against the named moments, as the hooks would. A transcript has no
// snapshots, so only the edits of Claude's own edit tools count as changed code.
func Replay(transcript io.Reader, names []string, detector *uncertainty.Detector) ([]Decision, error) {
	decisions, moments := []Decision{}, momentsNamed(names)
	p, consulted := parser{detector: detector}, false
	p.onEvent = func(e Event) {
		t := *p.current
		if e.Name == PromptEvent {
			decisions = append(decisions, Decision{Line: t.line, Complaint: t.Complaint, Moments: []string{}})
			consulted = false
		}
		s := scene{Event: e, turns: p.turns(), changedCode: t.editedCode(), hasSnapshots: true, detector: detector}
		s.Active = s.Active || consulted && e.Name == StopEvent
		if found := s.matching(moments); len(found) > 0 && found[0].skip(s) == "" {
			latest := &decisions[len(decisions)-1]
			latest.Moments = text.AppendNew(latest.Moments, found[0].name)
			consulted = consulted || e.Name != ToolEvent
		}
	}
	if err := p.read(text.NewReader(transcript)); err != nil {
		return nil, err
	}
	if !p.hasRows && p.line > 0 {
		return nil, errors.New("none of its lines is a JSON object")
	}
	p.stop()
	return decisions, nil
}
