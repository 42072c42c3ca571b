package autoconsult

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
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
	// onEvent gets each event that a hook would have seen.
	onEvent func(Event)

	line    int
	hasRows bool
	current *turn
	// turnOf maps a row's id to its turn. A rewind leaves the abandoned rows in the file, so a prompt follows the turn
	// of its parent row, and not the previous turn in the file.
	turnOf   map[string]*turn
	commands map[string]string // of this turn, by the call's id
	// replied is true while Claude's last step is text, and stopped once it has stopped in this turn.
	replied, stopped bool
}

// turns returns the latest turns that were not rewound.
func (p *parser) turns() (turns conversation) {
	for t := p.current; t != nil && len(turns) < turnsKept; t = t.previous {
		turns = slices.Insert(turns, 0, *t)
	}
	return turns
}

// read parses the rows of r. Call it once.
func (p *parser) read(r io.Reader) error {
	p.turnOf, p.commands = map[string]*turn{}, map[string]string{}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxRow)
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
	t := p.parentTurn(r, prompt != "")
	p.noteStop(r)
	if prompt != "" {
		t = &turn{
			ID: cmp.Or(r.PromptID, r.ID, fmt.Sprint("line ", p.line)), Prompt: prompt, previous: t,
			// A conversation's first prompt is never a complaint.
			Complaint: t != nil && p.detector.IsComplaint(prompt),
		}
		p.current, p.replied, p.stopped = t, false, false
		clear(p.commands)
		p.onEvent(Event{Name: PromptEvent})
	}
	if r.ID != "" {
		p.turnOf[r.ID] = t
	}
	if p.current != nil {
		p.current.dir = cmp.Or(r.Dir, p.current.dir)
		p.current.dirs = text.AppendNew(p.current.dirs, r.Dir)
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
	case strings.HasPrefix(content, interruption):
		// No Stop hook runs after Esc.
		p.replied, p.stopped = false, false
	case r.IsMeta:
		p.stop()
	default:
		// A prompt or a task's notice starts Claude afresh.
		p.stop()
		p.stopped = false
	}
}

// parentTurn returns the turn that a row follows on from.
func (p *parser) parentTurn(r row, isPrompt bool) *turn {
	var parent string
	if r.ID == "" || json.Unmarshal(r.Parent, &parent) != nil {
		return p.current
	}
	t, known := p.turnOf[parent]
	// Compacting also writes a row with no parent, but that row is not a prompt.
	isFirst := parent == "" && isPrompt
	isUnread := parent != "" && p.partial
	if known || isFirst || isUnread {
		return t
	}
	return p.current
}

func (p *parser) addBlock(r row, b block) {
	t := p.current
	switch {
	case b.Type == "text" && r.isClaudes():
		t.Reply, p.replied = b.Text, true
	case b.Type == "tool_use":
		p.replied = false
		p.addCall(b)
	case b.IsError:
		t.edited = slices.DeleteFunc(t.edited, func(edit toolUse) bool { return edit.id == b.CallID })
		if command, ok := p.commands[b.CallID]; ok {
			t.failures = append(last(t.failures, failuresKept-1), toolUse{target: command, output: b.Content.text()})
		}
	}
}

func (p *parser) addCall(b block) {
	var input ToolInput
	// Other tools have inputs of other shapes.
	_ = json.Unmarshal(b.Input, &input)
	t := p.current
	t.noteTool(b.Name, input.commandLine())
	switch b.Name {
	case "Edit", "MultiEdit", "Write", "NotebookEdit":
		t.edited = append(t.edited, toolUse{id: b.ID, target: cmp.Or(input.File, input.Notebook)})
	case "Bash", "PowerShell":
		p.commands[b.ID] = input.Command
	case planTool:
		p.onEvent(Event{Name: ToolEvent, Tool: planTool, ToolInput: input})
	}
}

// stop reports a Stop event if Claude's last step was a reply.
func (p *parser) stop() {
	if p.replied {
		p.onEvent(Event{Name: StopEvent, Message: p.current.Reply, Active: p.stopped})
		p.replied, p.stopped = false, true
	}
}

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
			decisions = append(decisions, Decision{Line: p.line, Complaint: t.Complaint})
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
