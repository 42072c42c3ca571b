package autoconsult

import (
	"embed"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// prompts holds each moment's instructions as NAME.md. In them, {agent} stands for the agent's name.
//
//go:embed prompts
var prompts embed.FS

// A moment is one reason to consult Gemini unasked.
type moment struct {
	name    string
	matches func(scene) bool
	// actionable says whether an opinion is worth interrupting the agent for.
	actionable func(consult.Synthesis) bool
	subject    string // what the verdict is about
	thinking   string

	// priority protects a moment from moments of a lower priority. They start no cooldown for it, and they leave it
	// part of the hourly budget.
	priority int
	// repeated, if set, limits the moment to once in a turn. Further matches are counted as skipped under this name.
	repeated string
	// trivial, if set, reports a match that is too small to ask about.
	trivial func(scene) bool
	// judgesEdits says that the question is about the edits that no consultation has judged yet, and the commands
	// that were run. Such a moment is frequent, so it does not run on a free key.
	judgesEdits bool
	// guidance says that files such as CLAUDE.md are sent.
	guidance bool
}

// allMoments are in the order in which they are tried. docs/architecture.md says how to add one.
var allMoments = []moment{
	{
		name: "plan", subject: "the plan", thinking: "low", priority: 2, repeated: "revision", guidance: true,
		matches:    func(s scene) bool { return s.Name == ToolEvent && s.Tool == planTool },
		actionable: func(s consult.Synthesis) bool { return s.Agreement == "disagree" },
		trivial: func(s scene) bool {
			return len(s.ToolInput.Plan) < 200 && len(planStep.FindAllString(s.ToolInput.Plan, 3)) < 3
		},
	},
	{
		name: "stuck", subject: "{agent}'s attempts", thinking: "low", priority: 2, repeated: "already_asked",
		matches: func(s scene) bool {
			again := s.turns.current().Complaint && s.turns.complaints() > 1
			return s.Name == PromptEvent && again ||
				s.Name == StopEvent && (again || s.changedCode && s.turns.complaints() > 0)
		},
		actionable: addsSomething,
	},
	{
		name: "work", subject: "{agent}'s work", thinking: "medium", judgesEdits: true,
		// No snapshots are taken while checks are off. The moment still matches then, so that its skip is counted.
		matches: func(s scene) bool { return s.Name == StopEvent && s.changedCode && (s.hasSnapshots || s.off) },
		// One verified quote is enough. ClaimedConfidence is used because an unverified quote lowers Confidence.
		actionable: func(s consult.Synthesis) bool {
			return s.Agreement == "disagree" && s.ClaimedConfidence == "high" &&
				slices.ContainsFunc(s.Evidence, func(e consult.Evidence) bool { return e.Verified })
		},
	},
	{
		name: "doubt", subject: "{agent}", thinking: "low", priority: 1, guidance: true,
		matches: func(s scene) bool {
			return s.Name == StopEvent && s.detector.Detect(s.Message[:min(len(s.Message), consult.MaxText)]).Consult
		},
		actionable: addsSomething,
	},
}

var planStep = regexp.MustCompile(`(?m)^\s*(?:[-*+]|\d+[.)])\s`)

func momentsNamed(names []string) []moment {
	return text.Filter(allMoments, func(m moment) bool { return slices.Contains(names, m.name) })
}

// skip returns a reason to skip a match that does not depend on the settings, or "".
func (m moment) skip(s scene) string {
	switch {
	case m.trivial != nil && m.trivial(s):
		return "trivial"
	case s.Name == StopEvent && s.turns.current().UsedGemini:
		return "already_asked"
	}
	return ""
}

// addsSomething reports whether an opinion is more than agreement with no objection and no alternative.
func addsSomething(s consult.Synthesis) bool {
	return s.Agreement != "agree" || slices.ContainsFunc(slices.Concat(s.Disputed, s.Alternatives), saysSomething)
}

// isCode reports whether a file is neither generated nor prose, such as the agent's plans and notes.
func isCode(file string) bool {
	file = filepath.ToSlash(file)
	return !syntax.IsProse(file) && !change.IsGenerated(file)
}
