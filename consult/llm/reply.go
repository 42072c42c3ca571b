package llm

import (
	"fmt"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Reply is the model's answer to a [Message].
type Reply struct {
	Text string
	// Asides are short remarks before tool calls, which mostly just announce them.
	Asides []string
	Images []Image
	Model  string // the one that really answered
	Engine string // as in [Info]
	// Finish is empty if the engine cannot see how the answer ended. The caller then judges by the closing block.
	Finish  Finish
	Usage   Usage
	Sources []Source
	Notes   []string // what the caller should know
}

// Finish says how an answer ended.
type Finish string

// The ways in which an answer ends.
const (
	Complete Finish = "complete"
	Cut      Finish = "cut"
	Blocked  Finish = "blocked"
)

// A Source is a page that a web search gave the model.
type Source struct {
	Title string `json:"title"`
	URL   string `json:"url"`
}

// Usage counts all the calls of a consultation, failed ones too.
type Usage struct {
	InputTokens   int `json:"input_tokens"`
	OutputTokens  int `json:"output_tokens"`
	CachedTokens  int `json:"cached_tokens"`
	ThoughtTokens int `json:"thought_tokens"`
	APICalls      int `json:"api_calls"`
}

// Add adds other to u.
func (u *Usage) Add(other Usage) {
	u.InputTokens += other.InputTokens
	u.OutputTokens += other.OutputTokens
	u.CachedTokens += other.CachedTokens
	u.ThoughtTokens += other.ThoughtTokens
	u.APICalls += other.APICalls
}

// An Event is something that happens while a model answers.
type Event struct {
	Kind EventKind
	Text string
}

// An EventKind says what an event's text is.
type EventKind int

// The kinds of event.
const (
	// StatusEvent is a line for a person who waits.
	StatusEvent EventKind = iota
	// ThoughtEvent is a piece of the model's summary of its thinking.
	ThoughtEvent
	// TextEvent is the next piece of the answer.
	TextEvent
	// ToolEvent says that the model called a tool. The text before it stands.
	ToolEvent
	// ResetEvent takes back the text since the last ToolEvent, because its turn failed.
	ResetEvent
	// StartEvent says that a model starts on the question, and takes back all earlier text.
	StartEvent
	// FollowUpEvent says that the text from here on answers a second message.
	FollowUpEvent
)

// Cost says in one line what a result cost: the model, the time, the API calls and the tokens.
func (u Usage) Cost(model string, took time.Duration) string {
	parts := text.AppendNew([]string{}, model, fmt.Sprintf("%.1f s", took.Seconds()),
		text.Plural(u.APICalls, "API call"))
	cost := strings.Join(parts, " · ")
	// An answer that was stopped has no count of tokens.
	if u.InputTokens == 0 {
		return cost
	}
	cost += fmt.Sprintf(" · %d tokens in, %d out", u.InputTokens, u.OutputTokens)
	if u.ThoughtTokens > 0 {
		cost += fmt.Sprintf(", %d thinking", u.ThoughtTokens)
	}
	return cost
}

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
