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
	// A function is shown whole if it is no longer than baseLines, plus linesPerChange for each of its changed lines.
	baseLines      = 60
	linesPerChange = 6
)

// A file is a changed file, and the lines of it that are sent to the model.
type file struct {
	*change.File
	nameOnly    bool // none of its lines are sent
	shown       []change.Hunk
	shownText   []byte // the lines of shown, with their marks and without their numbers
	fingerprint string // see fingerprintFiles
}

// chooseShown picks the lines that the model is sent, so that the context is in proportion to the change.
//
// A changed function or type is shown whole if it is short, or if much of it has changed. Otherwise its first line is
// shown, and each change gets wideContext. A change outside any definition, such as an import, gets usualContext. In a
// file whose definitions cannot be known, every change gets wideContext.
func (f *file) chooseShown() {
	outside := wideContext
	if !f.Partial && syntax.IsCode(f.Path) {
		outside = usualContext
	}
	inDefinitions := f.definitionLines()
	f.shown = f.Runs(func(l change.Line) (keep bool, context int) {
		context, keep = inDefinitions[l]
		if l.Changed() {
			return true, max(context, outside)
		}
		return keep, 0
	})
	for _, h := range f.shown {
		for _, l := range h {
			f.shownText = append(append(f.shownText, '\n', l.Mark()), l.Text...)
		}
		f.shownText = append(f.shownText, '\n')
	}
}

// definitionLines returns the lines to show of each changed function or type. Each line maps to the number of lines to
// show on each side of it.
func (f *file) definitionLines() map[change.Line]int {
	if f.Partial || len(f.Hunks) != 1 || f.Created || f.Removed {
		return nil
	}
	all, context := f.Hunks[0], map[change.Line]int{}
	// position[n] is the index in all of line n of the new file.
	position := []int{0}
	for i, l := range all {
		if !l.Deleted() {
			position = append(position, i)
		}
	}
	// Inner definitions come first. A class or a callback may hold many inner definitions, so a change in one of
	// those is no reason to show the whole class or callback.
	for _, d := range slices.Backward(syntax.Definitions(f.Path, all.On(change.After).Text())) {
		end := position[min(d.Last, len(position)-1)] + 1
		// In a language such as Python, indented lines that were deleted right after a function were its last lines.
		for end < len(all) && all[end].Deleted() && text.HasAnyPrefix(all[end].Text, " ", "\t") {
			end++
		}
		body := all[position[d.First]:end]
		if !slices.ContainsFunc(body, change.Line.Changed) {
			continue
		}
		shown, around := text.Filter(body, func(l change.Line) bool {
			_, inner := context[l]
			return l.Changed() && (!inner || d.Name != "" && !d.IsType)
		}), wideContext
		if len(shown) > 0 && len(body) <= baseLines+linesPerChange*len(shown) {
			shown, around = body, 0
		}
		for _, l := range slices.Concat(shown, change.Hunk{all[position[d.Head]]}) {
			context[l] = max(context[l], around)
		}
	}
	return context
}
