package review

import (
	"io/fs"
	"slices"
	"strings"
	"unicode/utf8"
)

// A line is one line of a patch. Its number is 0 on the side where it is absent.
type line struct {
	old, new   int
	text       string
	redacted   bool
	lossy      bool // it had bytes that are not UTF-8
	inFunction bool // it lies in a function that is shown whole
}

func (l line) added() bool   { return l.old == 0 }
func (l line) deleted() bool { return l.new == 0 }
func (l line) changed() bool { return l.added() || l.deleted() }

// A side is the file before or after the change.
type side bool

const (
	before side = true
	after  side = false
)

func (l line) number(s side) int {
	if s == before {
		return l.old
	}
	return l.new
}

// A hunk is a run of lines with no gap.
type hunk []line

// on returns the lines that exist on one side.
func (h hunk) on(s side) hunk {
	return slices.DeleteFunc(slices.Clone(h), func(l line) bool { return l.number(s) == 0 })
}

func (h hunk) text() string {
	var b strings.Builder
	for _, l := range h {
		b.WriteString(l.text)
		b.WriteByte('\n')
	}
	return b.String()
}

// A file is one file's change. From git it has a single hunk, the whole file.
type file struct {
	path, oldPath     string
	object, oldObject string // git's ids for the content
	created, removed  bool
	binary            bool
	nameOnly          bool        // its lines are left out
	mode, oldMode     fs.FileMode // git's, and 0 where the patch does not say
	hunks             []hunk

	partial    bool     // it is from a patch, and the project has no file to complete it
	aliases    []string // other paths that a patch's path may stand for
	filter     string   // git's clean filter for it, if any
	unfiltered bool     // its lines have not been through that filter
	functions  []enclosure
}

// around returns the changed lines with n lines of context, as git would group them.
func (f *file) around(n int) []hunk {
	return f.runs(func(l line) (bool, int) { return l.changed(), n })
}

// runs returns the lines that choose keeps, each with the context that it asks for.
func (f *file) runs(choose func(line) (keep bool, context int)) []hunk {
	var runs []hunk
	for _, h := range f.hunks {
		kept := make([]bool, len(h)+1)
		for i, l := range h {
			if keep, n := choose(l); keep {
				for j := max(i-n, 0); j < min(i+n+1, len(h)); j++ {
					kept[j] = true
				}
			}
		}
		start := 0
		for i, keep := range kept {
			if keep {
				continue
			}
			if start < i {
				runs = append(runs, h[start:i])
			}
			start = i + 1
		}
	}
	return runs
}

// changedSize counts the added and deleted lines, and their bytes.
func (f *file) changedSize() (lines, bytes int) {
	for _, h := range f.hunks {
		for _, l := range h {
			if l.changed() {
				lines++
				bytes += len(l.text) + 1
			}
		}
	}
	return lines, bytes
}

// widen fills the gaps between hunks from content, which may be the file before
// or after the change. It reports false if content is some other version.
func (f *file) widen(content string) bool {
	if f.created || f.removed {
		return false
	}
	lines := slices.Collect(strings.Lines(content))
	changes := slices.Concat(f.hunks...)
	whole, unapplied := changes.within(lines), changes.reversed().within(lines).reversed()
	// If both fit, the shorter has matched the changed lines too.
	if whole == nil || unapplied != nil && len(unapplied) < len(whole) {
		whole = unapplied
	}
	if whole != nil {
		f.hunks = []hunk{whole}
	}
	return whole != nil
}

// within returns h with its gaps filled from the new file, or nil if they disagree.
func (h hunk) within(lines []string) hunk {
	var whole hunk
	old, next := 1, 1
	fill := func(until int) {
		for ; next < until && next <= len(lines); old, next = old+1, next+1 {
			whole = append(whole, line{old: old, new: next, text: lineText(lines[next-1]), lossy: !utf8.ValidString(lines[next-1])})
		}
	}
	for _, l := range h {
		if l.added() {
			fill(l.new)
		} else {
			if fill(next + l.old - old); l.old != old {
				return nil
			}
			old++
		}
		if !l.deleted() {
			if l.new != next || next > len(lines) || l.text != lineText(lines[next-1]) {
				return nil
			}
			next++
		}
		whole = append(whole, l)
	}
	fill(len(lines) + 1)
	return whole
}

// reversed returns the hunk that undoes h.
func (h hunk) reversed() hunk {
	undo := slices.Clone(h)
	for i, l := range h {
		undo[i].old, undo[i].new = l.new, l.old
	}
	return undo
}
