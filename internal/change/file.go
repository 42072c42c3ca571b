package change

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Line is one line of a diff. Its number is 0 on the side where it is absent.
type Line struct {
	Old, New int
	Text     string
	Redacted bool // a secret in it was replaced
}

// Added reports whether the line is new.
func (l Line) Added() bool { return l.Old == 0 }

// Deleted reports whether the line is gone.
func (l Line) Deleted() bool { return l.New == 0 }

// Changed reports whether the line was added or deleted.
func (l Line) Changed() bool { return l.Added() || l.Deleted() }

// Mark is the character that starts the line in a diff.
func (l Line) Mark() byte {
	switch {
	case l.Added():
		return '+'
	case l.Deleted():
		return '-'
	}
	return ' '
}

// A Side is the file before or after the change.
type Side bool

// The sides.
const (
	Before Side = true
	After  Side = false
)

// Number is the line's number on one side.
func (l Line) Number(s Side) int {
	if s == Before {
		return l.Old
	}
	return l.New
}

// A Hunk is a run of lines with no gap.
type Hunk []Line

// On returns the lines that exist on one side.
func (h Hunk) On(s Side) Hunk {
	return text.Filter(h, func(l Line) bool { return l.Number(s) > 0 })
}

// Text joins the lines, and ends each with a line break.
func (h Hunk) Text() string {
	// Join allocates the result once, which matters for a large file.
	return strings.Join(append(text.Each(h, func(l Line) string { return l.Text }), ""), "\n")
}

// A File is one file's change. From git it has a single hunk, which is the whole file.
type File struct {
	Path, OldPath    string
	Created, Removed bool
	Binary           bool
	Mode, OldMode    fs.FileMode // git's, and 0 where a patch does not say
	Hunks            []Hunk
	// Partial says that the file is from a patch, and that no file in the project matches the patch's lines.
	Partial bool

	// Withheld says why the file may not be sent. It then has no hunks.
	Withheld string
	// HiddenContent is what Content would return for a withheld file that the change creates.
	HiddenContent string
	// Incomplete says that the withheld or binary file is code that should have been reviewed.
	Incomplete bool
	// Note says what the file's lines leave out, in words that follow the file's name.
	Note string
	// Secrets are those that the change adds.
	Secrets []Secret

	object, oldObject string   // git's ids for the content
	aliases           []string // other paths that the file may have
}

// SubmoduleMode is [git.SubmoduleMode] as a number.
const SubmoduleMode = 0o160000

// IsSource reports whether the file is source code under its old name or its new one.
func (f *File) IsSource() bool { return syntax.IsSource(f.Path) || syntax.IsSource(f.OldPath) }

func (f *File) isImage() bool { return source.IsImage(f.Path) && source.IsImage(f.OldPath) }

// Content returns a digest of the file after the change, or "" if none of its lines are known.
func (f *File) Content() string {
	if len(f.Hunks) == 0 || f.Removed {
		return ""
	}
	return text.Digest(f.Hunks[0].On(After).Text())
}

// Unchanged returns a file that is no part of the change, with the given lines.
func Unchanged(path, content string) *File {
	f := &File{Path: path}
	f.widen(content)
	return f
}

// Unified returns the file's diff in the format of git diff, or "" if no line and no name changed.
func (f *File) Unified() string {
	hunks := f.Around(3)
	oldName, newName := text.Printable(f.OldPath), text.Printable(f.Path)
	switch {
	case len(hunks) == 0 && f.Path != f.OldPath:
		return fmt.Sprintf("rename from %s\nrename to %s\n", oldName, newName)
	case len(hunks) == 0 && f.Removed:
		return "deleted " + oldName + "\n"
	case len(hunks) == 0:
		return ""
	}
	oldName, newName = "a/"+oldName, "b/"+newName
	if f.Created {
		oldName = "/dev/null"
	} else if f.Removed {
		newName = "/dev/null"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "--- %s\n+++ %s\n", oldName, newName)
	for _, h := range hunks {
		fmt.Fprintf(&b, "@@ -%s +%s @@\n", h.span(Before), h.span(After))
		for _, l := range h {
			fmt.Fprintf(&b, "%c%s\n", l.Mark(), l.Text)
		}
	}
	return b.String()
}

// span is one side's "FIRST,COUNT" in the header of a hunk.
func (h Hunk) span(s Side) string {
	if h = h.On(s); len(h) == 0 {
		return "0,0"
	}
	return fmt.Sprintf("%d,%d", h[0].Number(s), len(h))
}

// Around returns the changed lines with n lines of context, as git would group them.
func (f *File) Around(n int) []Hunk {
	return f.Runs(func(l Line) (bool, int) { return l.Changed(), n })
}

// Runs returns the lines that choose keeps, each with the context that it asks for.
func (f *File) Runs(choose func(Line) (keep bool, context int)) []Hunk {
	var runs []Hunk
	for _, h := range f.Hunks {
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

// ChangedSize counts the added and deleted lines, and their bytes.
func (f *File) ChangedSize() (lines, bytes int) {
	for _, h := range f.Around(0) {
		lines += len(h)
		for _, l := range h {
			bytes += len(l.Text) + 1
		}
	}
	return lines, bytes
}

// widen fills the gaps between hunks from content, which may be the file before
// or after the change. It reports false if content is some other version.
func (f *File) widen(content string) bool {
	if f.Created || f.Removed {
		return false
	}
	lines := slices.Collect(strings.Lines(content))
	changes := slices.Concat(f.Hunks...)
	whole, unapplied := changes.within(lines), changes.reversed().within(lines).reversed()
	// A patch that only adds or only deletes can fit both ways. The shorter result is right, because it found the
	// changed lines in content and did not insert them.
	if whole == nil || unapplied != nil && len(unapplied) < len(whole) {
		whole = unapplied
	}
	if whole != nil {
		f.Hunks = []Hunk{whole}
	}
	return whole != nil
}

// within returns h with its gaps filled from the lines of the file after the change. It returns nil if the lines of h
// are not at their places in that file.
func (h Hunk) within(lines []string) Hunk {
	var whole Hunk
	old, next := 1, 1
	fill := func(until int) {
		for ; next < until && next <= len(lines); old, next = old+1, next+1 {
			whole = append(whole, Line{Old: old, New: next, Text: lineText(lines[next-1])})
		}
	}
	for _, l := range h {
		if l.Added() {
			fill(l.New)
		} else {
			if fill(next + l.Old - old); l.Old != old {
				return nil
			}
			old++
		}
		if !l.Deleted() {
			if l.New != next || next > len(lines) || l.Text != lineText(lines[next-1]) {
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
func (h Hunk) reversed() Hunk {
	undo := slices.Clone(h)
	for i, l := range h {
		undo[i].Old, undo[i].New = l.New, l.Old
	}
	return undo
}

const maxDataBytes = 64 << 10 // of changed lines in a data file

// SkippedByName says why a file is not worth reviewing, or returns "". size is the bytes of its changed lines.
//
// Lock files, source maps and large files of records are not code, and are always skipped. Vendored and generated files
// are code, and a large JSON, XML or text file may hold build settings. Their names only suggest that nobody wrote them
// by hand, so they are skipped only if mayGuess is true.
func SkippedByName(name string, size int, mayGuess bool) string {
	ends := func(suffixes string) bool {
		return slices.ContainsFunc(strings.Fields(suffixes), func(suffix string) bool {
			return strings.HasSuffix(strings.ToLower(name), suffix)
		})
	}
	switch {
	case ends(".lock .lockfile -lock.json -lock.yaml .lock.json .lock.hcl"),
		ends("npm-shrinkwrap.json go.sum go.work.sum package.resolved"):
		return "lock file"
	case ends(".js.map .css.map"), mayGuess && ends(".min.js .min.mjs .min.css .pb.go _pb2.py _pb2_grpc.py"):
		return "generated file"
	case mayGuess && (strings.HasPrefix(name, "vendor/") || strings.Contains("/"+name, "/node_modules/")):
		return "vendored dependency"
	case size > maxDataBytes && !syntax.IsSource(name) &&
		(ends(".csv .tsv .jsonl .ndjson .geojson .svg .log .dat .snap .har") || mayGuess && ends(".json .xml .txt")):
		return fmt.Sprintf("data file with %d KB of changes", size>>10)
	}
	return ""
}

// IsGenerated reports whether a name is that of a lock file, a generated file or a vendored dependency.
func IsGenerated(name string) bool { return SkippedByName(name, 0, true) != "" }
