package review

import (
	"io/fs"
	"slices"
	"strings"
)

// A line is one line of a patch. Its number is 0 on the side where it is absent.
type line struct {
	old, new int
	text     string
	redacted bool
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
}

// around returns the changed lines with n lines of context, as git would group them.
func (f *file) around(n int) []hunk {
	var runs []hunk
	for _, h := range f.hunks {
		start, end := 0, 0
		for i, l := range h {
			if !l.changed() {
				continue
			}
			if end == 0 || i-n > end {
				if end > 0 {
					runs = append(runs, h[start:end])
				}
				start = max(i-n, 0)
			}
			end = min(i+n+1, len(h))
		}
		if end > 0 {
			runs = append(runs, h[start:end])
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
// or after the change. It does nothing if content is some other version.
func (f *file) widen(content string) {
	if f.created || f.removed {
		return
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
}

// within returns h with its gaps filled from the new file, or nil if they disagree.
func (h hunk) within(lines []string) hunk {
	var whole hunk
	old, next := 1, 1
	fill := func(until int) {
		for ; next < until && next <= len(lines); old, next = old+1, next+1 {
			whole = append(whole, line{old: old, new: next, text: lineText(lines[next-1])})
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
