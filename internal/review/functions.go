package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/syntax"
)

const (
	contextLines     = 15 // around a change whose function is not shown
	usualContext     = 3  // as in git diff, and around a change whose function is
	maxFunctionLines = 400
	// The code that is shown may be this many times the usual diff, or minCodeBytes.
	codeFactor   = 3
	minCodeBytes = 6 << 10
)

// An enclosure is a function that holds changed lines.
type enclosure struct {
	name    string
	lines   hunk // shares the file's lines
	changed int  // how many changed lines it is the nearest function to
	outer   bool // it is the outermost named function around one of them
}

// showFunctions marks the functions around the changes to be shown whole. While
// the budget lasts it takes those first that cost least for each changed line.
func showFunctions(files []*file) {
	var wanted []enclosure
	usual := 0
	for _, f := range files {
		usual += size(f.around(usualContext)...)
		f.functions = slices.Concat(f.enclosures(after), f.enclosures(before))
		wanted = append(wanted, f.functions...)
	}
	price := func(e enclosure) float64 { return float64(len(e.lines)) / (float64(e.changed) + 0.01) }
	slices.SortStableFunc(wanted, func(a, b enclosure) int { return cmp.Compare(price(a), price(b)) })
	spent := usual
	for _, e := range wanted {
		cost, lines := e.cost(), e.lines
		tooLong := len(lines) > maxFunctionLines && cost > minCodeBytes
		if tooLong || spent+cost > max(codeFactor*usual, minCodeBytes) {
			cost, lines = 0, e.signature()
		}
		spent += cost
		for i := range lines {
			lines[i].inFunction = true
		}
	}
}

// signature is the line that names a function, unless it is shown as changed.
func (e enclosure) signature() hunk {
	i := slices.IndexFunc(e.lines, func(l line) bool { return strings.Contains(l.text, e.name+"(") })
	if i < 0 || e.lines[i].changed() {
		return nil
	}
	return e.lines[i : i+1]
}

// cost is the size of the lines that only this function would bring in.
func (e enclosure) cost() int {
	cost := 0
	for i, l := range e.lines {
		near := e.lines[max(i-usualContext, 0):min(i+usualContext+1, len(e.lines))]
		if !l.inFunction && !slices.ContainsFunc(near, line.changed) {
			cost += size(e.lines[i : i+1])
		}
	}
	return cost
}

// size is about how many bytes the hunks take in a request.
func size(hunks ...hunk) (bytes int) {
	for _, h := range hunks {
		for _, l := range h {
			bytes += min(len(l.text), maxContextBytes) + len("+123|\n")
		}
	}
	return bytes
}

// enclosures returns the functions around the changed lines of one side.
func (f *file) enclosures(s side) []enclosure {
	if f.partial || len(f.hunks) != 1 {
		return nil
	}
	whole := f.hunks[0]
	var index []int // in whole, of each line of this side
	for i, l := range whole {
		if l.number(s) > 0 {
			index = append(index, i)
		}
	}
	functions := syntax.Functions(f.path, whole.on(s).text())
	found := make([]enclosure, len(functions))
	nearest := make([]*enclosure, len(index))
	named := make([]*enclosure, len(index))
	for i, function := range functions {
		last := min(function.Last, len(index))
		found[i] = enclosure{name: function.Name, lines: whole[index[function.First-1] : index[last-1]+1]}
		for n := function.First - 1; n < last; n++ {
			nearest[n] = &found[i]
			if named[n] == nil && function.Name != "" && len(found[i].lines) <= maxFunctionLines {
				named[n] = &found[i]
			}
		}
	}
	for n, i := range index {
		if whole[i].changed() && nearest[n] != nil {
			nearest[n].changed++
			cmp.Or(named[n], nearest[n]).outer = true
		}
	}
	return slices.DeleteFunc(found, func(e enclosure) bool { return e.changed == 0 && !e.outer })
}

// shown returns the lines that the model is sent.
func (f *file) shown() []hunk {
	return f.runs(func(l line) (keep bool, context int) {
		switch {
		case !l.changed():
			return l.inFunction, 0
		case l.inFunction:
			return true, usualContext
		}
		return true, contextLines
	})
}
