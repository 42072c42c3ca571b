package llm

import "strings"

// maxAside is the length, in bytes, up to which text before a tool call is taken to merely announce the call.
const maxAside = 300

// A Draft builds a reply's text from events.
type Draft struct {
	earlier []string        // the longer texts before tool calls
	asides  []string        // the shorter texts before tool calls
	last    strings.Builder // since the last tool call
}

// Apply adds an event to the draft.
func (d *Draft) Apply(event Event) {
	switch event.Kind {
	case TextEvent:
		d.last.WriteString(event.Text)
	case ResetEvent:
		d.last.Reset()
	case ToolEvent:
		said := strings.TrimSpace(d.last.String())
		if len(said) > maxAside {
			d.earlier = append(d.earlier, said)
		} else if said != "" {
			d.asides = append(d.asides, said)
		}
		d.last.Reset()
	}
}

// Text returns the answer so far, and the remarks that are no part of it.
func (d *Draft) Text() (answer string, asides []string) {
	return strings.Join(append(d.earlier, d.last.String()), "\n\n"), d.asides
}
