package review

import (
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	contextLines     = 15 // around a change whose function is not shown
	usualContext     = 3  // as in git diff, and around a change whose function is shown
	maxFunctionLines = 200
)

// A file is a changed file, with what the model is shown of it.
type file struct {
	*change.File
	nameOnly  bool // its lines are left out
	shown     []change.Hunk
	functions []string // the names of those that hold changed lines
}

// chooseShown picks the lines that the model is sent. A changed line comes with each function around it that has
// up to maxFunctionLines. Of a longer function, only the signature is added.
func (f *file) chooseShown() {
	inOld, inNew := f.functionLines(change.Before), f.functionLines(change.After)
	f.shown = f.Runs(func(l change.Line) (keep bool, context int) {
		inFunction := inOld[l.Old] || inNew[l.New]
		switch {
		case !l.Changed():
			return inFunction, 0
		case inFunction:
			return true, usualContext
		}
		return true, contextLines
	})
}

// functionLines returns the numbers of the lines on one side that are shown for their function's sake.
func (f *file) functionLines(side change.Side) map[int]bool {
	if f.Partial || len(f.Hunks) != 1 {
		return nil
	}
	lines, numbers := f.Hunks[0].On(side), map[int]bool{}
	if !slices.ContainsFunc(lines, change.Line.Changed) {
		return nil
	}
	for _, function := range syntax.Functions(f.Path, lines.Text()) {
		body := lines[function.First-1 : min(function.Last, len(lines))]
		if !slices.ContainsFunc(body, change.Line.Changed) {
			continue
		}
		f.functions = text.AppendNew(f.functions, function.Name)
		if len(body) > maxFunctionLines {
			signature := slices.IndexFunc(body, func(l change.Line) bool { return strings.Contains(l.Text, function.Name+"(") })
			body = body[max(signature, 0):][:1]
		}
		for _, l := range body {
			numbers[l.Number(side)] = true
		}
	}
	return numbers
}
