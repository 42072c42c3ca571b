package autoconsult

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/uncertainty"
)

const (
	maxRow       = 256 << 20 // a row may hold images
	failuresKept = 3
)

// A parser turns a transcript's rows into turns.
type parser struct {
	detector *uncertainty.Detector
	// partial says that the first rows of the transcript are not given.
	partial bool
	// onEvent, unless it is nil, gets each event that a hook would have seen.
	onEvent func(Event, *Turn)

	offset  int64 // where the next row starts
	line    int
	hasRows bool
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

// read adds the rows of r, but leaves a last row that is half written.
func (p *parser) read(r io.Reader) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(make([]byte, 64<<10), maxRow)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		whole := atEOF && jsontext.Value(data).IsValid(jsontext.AllowInvalidUTF8(true))
		advance, line, err := bufio.ScanLines(data, whole)
		p.offset += int64(advance)
		return advance, line, err
	})
	for lines.Scan() {
		p.add(lines.Bytes())
	}
	return lines.Err()
}

func (p *parser) add(line []byte) {
	p.line++
	r, ok := parseRow(line)
	p.hasRows = p.hasRows || ok
	if !ok || r.IsSidechain {
		return
	}
	prompt := r.prompt()
	turn := p.parentTurn(r, prompt != "")
	p.noteStop(r)
	if prompt != "" {
		turn = &Turn{
			id: cmp.Or(r.PromptID, r.ID, fmt.Sprint("byte ", p.offset)), line: p.line, prompt: prompt, previous: turn,
			complaint: turn != nil && p.detector.IsComplaint(prompt), // a conversation's first prompt never is one
		}
		p.current, p.replied, p.stopped = turn, false, false
		clear(p.commands)
		p.emit(Event{Name: PromptEvent, Prompt: prompt})
	}
	if r.ID != "" {
		p.turnOf[r.ID] = turn
	}
	if p.current != nil {
		p.current.dir = cmp.Or(r.Dir, p.current.dir)
		p.current.promptID = cmp.Or(r.PromptID, p.current.promptID)
		for _, b := range r.Message.Content {
			p.addBlock(r, b)
		}
	}
}

// noteStop looks for the rows that follow the end of Claude's work.
func (p *parser) noteStop(r row) {
	content := r.Message.Content.text()
	switch {
	case r.Subtype == "stop_hook_summary":
		p.stop()
	case r.Type != "user" || content == "" || r.IsCompactSummary:
	case strings.HasPrefix(content, interruption): // no Stop hook runs after Esc
		p.replied, p.stopped = false, false
	case r.IsMeta:
		p.stop()
	default: // a prompt or a task's notice starts Claude afresh
		p.stop()
		p.stopped = false
	}
}

// parentTurn returns the turn that a row follows on from.
func (p *parser) parentTurn(r row, isPrompt bool) *Turn {
	var parent string
	if r.ID == "" || decode(r.Parent, &parent) != nil {
		return p.current
	}
	turn, known := p.turnOf[parent]
	isFirst := parent == "" && isPrompt // compacting also writes a row with no parent
	isUnread := parent != "" && p.partial
	if known || isFirst || isUnread {
		return turn
	}
	return p.current
}

func (p *parser) addBlock(r row, b block) {
	t := p.current
	switch {
	case b.Type == "text" && r.isClaudes():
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
	t := p.current
	switch b.Name {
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
