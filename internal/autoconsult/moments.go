package autoconsult

import (
	"cmp"
	_ "embed"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/uncertainty"
)

var (
	//go:embed prompts/doubt.md
	doubtInstructions string
	//go:embed prompts/stuck.md
	stuckInstructions string
	//go:embed prompts/plan.md
	planInstructions string
)

// A Moment is one reason to consult Gemini unasked.
type Moment interface {
	Name() string
	// Match reports whether the event is such a moment. If so, skip may give a reason to let it pass.
	Match(Event, Turn) (ok bool, skip string)
	// Ask returns what is particular to the moment. The Runner adds the prompts and the evidence.
	Ask(Event, Turn) consult.Request
}

// moments returns those that are named, the most pressing first.
func moments(names []string, detector *uncertainty.Detector) []Moment {
	return slices.DeleteFunc([]Moment{plan{}, stuck{}, doubt{detector}}, func(m Moment) bool { return !slices.Contains(names, m.Name()) })
}

// match returns the first moment that the event is, or nil.
func match(moments []Moment, e Event, t Turn) (_ Moment, skip string) {
	for _, m := range moments {
		if ok, skip := m.Match(e, t); ok {
			return m, skip
		}
	}
	return nil, ""
}

func skipIfAsked(t Turn) string {
	if t.usedGemini {
		return "already_asked"
	}
	return ""
}

// doubt is a reply that sounds unsure, leaves a choice open or proposes something risky.
type doubt struct{ detector *uncertainty.Detector }

func (doubt) Name() string { return "doubt" }

func (d doubt) Match(e Event, t Turn) (bool, string) {
	sendable := e.Message[:min(len(e.Message), consult.MaxText)]
	return e.Name == StopEvent && !e.Active && d.detector.Detect(sendable).Consult, skipIfAsked(t)
}

func (doubt) Ask(e Event, _ Turn) consult.Request {
	return consult.Request{Instructions: doubtInstructions, Position: e.Message, Thinking: "low"}
}

// stuck is a second complaint, or an edit of code after a complaint, within four prompts.
type stuck struct{}

func (stuck) Name() string { return "stuck" }

func (stuck) Match(e Event, t Turn) (bool, string) {
	again := t.complaint && t.complaints() > 1
	switch {
	case e.Name == PromptEvent:
		return again, ""
	case e.Name == StopEvent && !e.Active:
		return again || t.editedAfterComplaint(), skipIfAsked(t)
	}
	return false, ""
}

func (stuck) Ask(e Event, t Turn) consult.Request {
	request := consult.Request{Mode: "debug", Instructions: stuckInstructions, Position: cmp.Or(e.Message, t.reply), Thinking: "low"}
	if e.Name == PromptEvent && len(t.earlier) > 0 {
		request.Position = t.earlier[len(t.earlier)-1].reply
	}
	return request
}

func (t Turn) editedAfterComplaint() bool {
	return t.complaints() > 0 && slices.ContainsFunc(t.edits, isCode)
}

// isCode is false of prose, which includes Claude's plans and notes.
func isCode(edit call) bool {
	return !slices.Contains([]string{".md", ".mdx", ".txt", ".rst"}, strings.ToLower(filepath.Ext(edit.target)))
}

// plan is a plan that is about to go up for approval.
type plan struct{}

// A plan is trivial if it falls short of both.
const planBytes, planSteps = 200, 3

var planStep = regexp.MustCompile(`(?m)^\s*(?:[-*+]|\d+[.)])\s`)

func (plan) Name() string { return "plan" }

func (plan) Match(e Event, _ Turn) (bool, string) {
	if e.Name != ToolEvent || e.Tool != planTool {
		return false, ""
	}
	if written := e.ToolInput.Plan; len(written) < planBytes && len(planStep.FindAllString(written, planSteps)) < planSteps {
		return true, "trivial"
	}
	return true, ""
}

func (plan) Ask(e Event, _ Turn) consult.Request {
	return consult.Request{Instructions: planInstructions, Position: e.ToolInput.Plan, Thinking: "low"}
}
