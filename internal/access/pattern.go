package access

import (
	"path"
	"runtime"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/text/unicode/norm"

	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A patternList is the patterns of one file of rules. As in .gitignore, the last pattern that matches a path decides,
// and a folder that is covered covers all that is in it. Case is ignored, so that another spelling of a path cannot
// open a hidden file.
type patternList struct {
	reason   *source.Refusal
	patterns []pattern
	// reopens lets a negated pattern reopen a path inside a covered folder, which .gitignore does not allow.
	reopens bool

	folders map[string]bool // the result of covers for each folder seen
}

type pattern struct {
	glob             string // absolute, in the form of patternPath
	last             string // the glob's last element, which rules out most paths cheaply
	dirOnly, negated bool
}

func newList(reason, hint string) *patternList {
	return &patternList{reason: source.Refused("", reason, hint), folders: map[string]bool{}}
}

// gitGlob respells a glob for doublestar, which gives braces a meaning and has no named classes of characters.
var gitGlob = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`,
	"[:alpha:]", "a-z", "[:lower:]", "a-z", "[:upper:]", "a-z", "[:digit:]", "0-9", "[:alnum:]", "a-z0-9",
	"[:xdigit:]", "a-f0-9", "[:space:]", " \t", "[:blank:]", " \t", "[:punct:]", "#-/:-@_~", "[:graph:]", "#-~",
	"[:print:]", " -~")

// add appends a pattern whose glob starts from the folder base. A glob that is not valid is taken as a plain name.
func (l *patternList) add(p pattern, base, glob string) {
	spelled := gitGlob.Replace(glob)
	if !doublestar.ValidatePattern(spelled) {
		spelled = escapeGlob(glob)
	}
	p.glob = path.Join(escapeGlob(patternPath(base)), fold(spelled))
	p.last = path.Base(p.glob)
	l.patterns = append(l.patterns, p)
}

// covers reports whether the list hides a path, which is in the form of patternPath.
func (l *patternList) covers(file string, isDir bool) bool {
	if covered, known := l.folders[file]; known && isDir {
		return covered
	}
	covered := file != "/" && l.covers(path.Dir(file), true)
	if !covered || l.reopens {
		name := path.Base(file)
		for _, p := range l.patterns {
			applies := isDir || !p.dirOnly
			if applies && doublestar.MatchUnvalidated(p.last, name) && doublestar.MatchUnvalidated(p.glob, file) {
				covered = !p.negated
			}
		}
	}
	if isDir {
		l.folders[file] = covered
	}
	return covered
}

// patternPath spells an absolute path as patterns do.
func patternPath(file string) string {
	if runtime.GOOS == "windows" {
		return windowsPatternPath(file)
	}
	return fold(file)
}

// windowsPatternPath gives /c/users for C:\Users, and /host/share for \\host\share, with or without a
// device prefix. The result is clean, or no rule's glob would match it.
func windowsPatternPath(file string) string {
	file = fold(strings.ReplaceAll(file, `\`, "/"))
	if text.HasAnyPrefix(file, "//?/", "//./", "/??/") {
		file = strings.TrimPrefix(file[len("//?/"):], "unc/")
	}
	if len(file) > 1 && file[1] == ':' {
		file = file[:1] + file[2:]
	}
	return path.Clean("/" + file)
}

// fold gives one spelling to names that differ only in case, or in how their accents are stored.
func fold(name string) string { return norm.NFC.String(strings.ToLower(name)) }

var escapeGlob = strings.NewReplacer(
	`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`).Replace
