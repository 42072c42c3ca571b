package review

import (
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	usualContext = 3 // as in git diff
	wideContext  = 8
	// A function is shown whole if it has at most baseLines, and linesPerChange more for each of its changed lines.
	baseLines      = 60
	linesPerChange = 6
)

// A file is a changed file, with what the model is shown of it.
type file struct {
	*change.File
	nameOnly  bool // its lines are left out
	shown     []change.Hunk
	functions []string // the names of those that hold changed lines
}

// chooseShown picks the lines that the model is sent, so that the context is in proportion to the change.
//
// A changed function or type is shown whole if it is short, or if much of it has changed. Otherwise its first line is
// shown, and each change gets wideContext. A change outside any definition, such as an import, gets usualContext. In a
// file whose definitions cannot be known, every change gets wideContext.
func (f *file) chooseShown() {
	inOld, inNew := f.contextOn(change.Before), f.contextOn(change.After)
	outside := wideContext
	if !f.Partial && syntax.IsCode(f.Path) {
		outside = usualContext
	}
	f.shown = f.Runs(func(l change.Line) (keep bool, context int) {
		old, keepOld := inOld[l.Old]
		current, keepNew := inNew[l.New]
		if !l.Changed() {
			return keepOld || keepNew, 0
		}
		return true, max(old, current, outside)
	})
}

// contextOn maps the number of each line on one side that is shown for a definition's sake to the context it needs.
func (f *file) contextOn(side change.Side) map[int]int {
	if f.Partial || len(f.Hunks) != 1 {
		return nil
	}
	lines, context := f.Hunks[0].On(side), map[int]int{}
	if !slices.ContainsFunc(lines, change.Line.Changed) {
		return nil
	}
	// Inner definitions come first. A class or a callback may hold many others, so their changes do not count for it.
	for _, d := range slices.Backward(syntax.Definitions(f.Path, lines.Text())) {
		body := lines[d.First-1 : min(d.Last, len(lines))]
		if !slices.ContainsFunc(body, change.Line.Changed) {
			continue
		}
		f.functions = text.AppendNew(f.functions, d.Name)
		var changed []int
		for _, l := range body {
			if _, inner := context[l.Number(side)]; l.Changed() && (!inner || d.Name != "" && !d.IsType) {
				changed = append(changed, l.Number(side))
			}
		}
		shown, around := changed, wideContext
		if len(changed) > 0 && len(body) <= baseLines+linesPerChange*len(changed) {
			shown, around = text.Each(body, func(l change.Line) int { return l.Number(side) }), 0
		}
		for _, n := range append(shown, d.Head) {
			context[n] = max(context[n], around)
		}
	}
	return context
}
