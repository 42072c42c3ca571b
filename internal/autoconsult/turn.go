package autoconsult

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const (
	// turnsJudged is how many prompts a complaint counts for, its own included.
	turnsJudged  = 4
	failuresKept = 3
)

// A Turn is one of the user's prompts, and what Claude has done about it so far.
// The zero value stands for a transcript that cannot be read.
type Turn struct {
	id        string
	line      int
	prompt    string
	complaint bool
	dir       string // where Claude worked last

	reply      string // Claude's last text
	edits      []call
	failures   []call // the last commands that failed
	usedGemini bool   // Claude has called one of our tools

	previous *Turn
	earlier  []Turn // oldest first; set only by snapshot
}

// A call is Claude's use of a tool on a file or a command.
type call struct{ id, target, output string }

// snapshot copies the turn and those before it, so that the transcript can be read on meanwhile.
func (t *Turn) snapshot() Turn {
	if t == nil {
		return Turn{}
	}
	copied := *t
	for p := t.previous; p != nil && len(copied.earlier) < turnsJudged; p = p.previous {
		copied.earlier = slices.Insert(copied.earlier, 0, *p)
	}
	return copied
}

// last returns up to n turns, oldest first, which end with this one.
func (t Turn) last(n int) []Turn {
	return append(slices.Clone(t.earlier[max(0, len(t.earlier)-n+1):]), t)
}

func (t Turn) complaints() (n int) {
	for _, turn := range t.last(turnsJudged) {
		if turn.complaint {
			n++
		}
	}
	return n
}

// A parser turns a transcript's rows into turns.
type parser struct {
	detector *uncertainty.Detector
	// partial says that the first rows of the transcript are not given.
	partial bool
	// onEvent, unless it is nil, gets each event that a hook would have seen.
	onEvent func(Event, *Turn)

	offset  int64 // where the next row starts
	line    int
	rows    int
	current *Turn
	// A rewind leaves the abandoned rows in the file, so a prompt follows the turn of its parent row.
	turnOf   map[string]*Turn
	commands map[string]string // of this turn, by the call's id
	// replied is true while Claude's last step is text, and stopped once it has stopped in this turn.
	replied, stopped bool
}

func newParser(detector *uncertainty.Detector) *parser {
	return &parser{detector: detector, turnOf: map[string]*Turn{}, commands: map[string]string{}}
}

func (p *parser) add(line []byte) {
	p.line++
	r, ok := parseRow(line)
	if !ok || r.IsSidechain {
		return
	}
	p.rows++
	prompt := r.prompt()
	turn := p.parentTurn(r, prompt != "")
	if r.Type == "user" && r.Message.Content.text() != "" && !r.IsCompactSummary || r.Subtype == "stop_hook_summary" {
		p.replied = p.replied && !strings.HasPrefix(r.Message.Content.text(), interruption)
		p.stop()
		p.stopped = p.stopped && (r.IsMeta || r.Type != "user")
	}
	if prompt != "" {
		turn = p.begin(turn, cmp.Or(r.PromptID, r.ID, fmt.Sprint("byte ", p.offset)), prompt)
		p.current, p.replied, p.stopped = turn, false, false
		clear(p.commands)
		p.emit(Event{Name: PromptEvent, Prompt: prompt})
	}
	if r.ID != "" {
		p.turnOf[r.ID] = turn
	}
	if p.current != nil {
		p.current.dir = cmp.Or(r.Dir, p.current.dir)
		for _, b := range r.Message.Content {
			p.addBlock(r, b)
		}
	}
}

// begin makes a turn. A conversation's first prompt is never a complaint.
func (p *parser) begin(previous *Turn, id, prompt string) *Turn {
	return &Turn{id: id, line: p.line, prompt: prompt, previous: previous, complaint: previous != nil && p.detector.IsComplaint(prompt)}
}

// parentTurn returns the turn that a row follows on from.
func (p *parser) parentTurn(r row, isPrompt bool) *Turn {
	var parent string
	if r.ID == "" || decode(r.Parent, &parent) != nil {
		return p.current
	}
	// Compacting also writes a row with no parent, but that is no prompt.
	if turn, known := p.turnOf[parent]; known || parent == "" && isPrompt || parent != "" && p.partial {
		return turn
	}
	return p.current
}

func (p *parser) addBlock(r row, b block) {
	t := p.current
	switch {
	case b.Type == "text" && r.Type == "assistant" && !r.IsAPIError:
		t.reply, p.replied = b.Text, true
	case b.Type == "tool_use":
		p.replied = false
		p.addCall(b)
	case b.IsError:
		// Both lists are replaced, not changed, because snapshots share them.
		t.edits = slices.DeleteFunc(slices.Clone(t.edits), func(edit call) bool { return edit.id == b.CallID })
		if command, ok := p.commands[b.CallID]; ok {
			t.failures = slices.Concat(t.failures[max(0, len(t.failures)-failuresKept+1):], []call{{target: command, output: b.Content.text()}})
		}
	}
}

func (p *parser) addCall(b block) {
	var input struct {
		File     string `json:"file_path"`
		Notebook string `json:"notebook_path"`
		Command  string `json:"command"`
		Plan     string `json:"plan"`
	}
	_ = decode(b.Input, &input) // other tools have inputs of other shapes
	switch t := p.current; b.Name {
	case "Edit", "MultiEdit", "Write", "NotebookEdit":
		t.edits = append(t.edits, call{id: b.ID, target: cmp.Or(input.File, input.Notebook)})
	case "Bash", "PowerShell":
		p.commands[b.ID] = input.Command
	case planTool:
		e := Event{Name: ToolEvent, Tool: planTool}
		e.ToolInput.Plan = input.Plan
		p.emit(e)
	default:
		t.usedGemini = t.usedGemini || b.callsUs()
	}
}

// stop is called where Claude may have stopped.
func (p *parser) stop() {
	if p.replied {
		p.emit(Event{Name: StopEvent, Message: p.current.reply, Active: p.stopped})
		p.replied, p.stopped = false, true
	}
}

func (p *parser) emit(e Event) {
	if p.onEvent != nil {
		p.onEvent(e, p.current)
	}
}
