package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const (
	// The list has a line for each bytesPerRelated of the usual diff, within these bounds.
	minRelated, maxRelated = 8, 40
	bytesPerRelated        = 250
	maxDefinitions         = 2 // a name with more is too common to follow
	minNameBytes           = 3
)

// A relation is the lines elsewhere that have one tie to one name.
type relation struct {
	title    string
	mentions []window.Mention
	take     int
}

// related lists the callers and tests of the functions that the files change, and
// the definitions of those that their added lines call. It reads unchanged files,
// so it is only for a review that may explore.
func related(ctx context.Context, reader *window.Reader, files []*file) string {
	relations := findRelations(ctx, reader, files)
	usual := 0
	for _, f := range files {
		usual += size(f.around(usualContext)...)
	}
	// They take turns, so that one much used function does not fill the list.
	space := min(max(usual/bytesPerRelated, minRelated), maxRelated)
	for round := range 5 {
		for i, r := range relations {
			if round < len(r.mentions) && space > 0 {
				relations[i].take++
				space--
			}
		}
	}
	var chosen []window.Mention
	for _, r := range relations {
		chosen = append(chosen, r.mentions[:r.take]...)
	}
	lines := reader.Lines(ctx, chosen)
	var list strings.Builder
	for _, r := range relations {
		title := r.title + ":\n"
		if r.take < len(r.mentions) {
			title = r.title + ", among others:\n"
		}
		for i, m := range r.mentions[:r.take] {
			if lines[i] != "" {
				fmt.Fprintf(&list, "%s- %s:%d|%s\n", title, text.Printable(m.Path), m.Line, lines[i])
				title = ""
			}
		}
		lines = lines[r.take:]
	}
	if list.Len() == 0 {
		return ""
	}
	return "# Related code\n\nFound by name, so some may be namesakes.\n\n" + list.String() + "\n"
}

func findRelations(ctx context.Context, reader *window.Reader, files []*file) []relation {
	changed, called, paths := namesIn(files)
	if len(changed)+len(called) == 0 {
		return nil
	}
	// The list is only an aid, and the tools report a project that cannot be read.
	found, _ := reader.Mentions(ctx, slices.Concat(changed, called), paths)
	shown := map[window.Mention]bool{}
	for _, f := range files {
		for _, l := range slices.Concat(f.shown()...) {
			shown[window.Mention{Path: f.path, Line: l.new}] = true
		}
	}
	var callers, definitions, tests []relation
	add := func(to *[]relation, title, name string, keep func(window.Mention) bool) {
		mentions := slices.DeleteFunc(slices.Clone(found[name]), func(m window.Mention) bool {
			return shown[window.Mention{Path: m.Path, Line: m.Line}] || !keep(m)
		})
		if len(mentions) > 0 {
			*to = append(*to, relation{title: title + name, mentions: slices.Compact(mentions)})
		}
	}
	defined := func(name string) int {
		return len(slices.DeleteFunc(slices.Clone(found[name]), func(m window.Mention) bool { return !m.Defines }))
	}
	for _, name := range changed {
		if defined(name) <= maxDefinitions {
			add(&callers, "Uses of ", name, func(m window.Mention) bool { return !m.Defines && !syntax.IsTest(m.Path) })
			add(&tests, "Tests of ", name, func(m window.Mention) bool { return !m.Defines && syntax.IsTest(m.Path) })
		}
	}
	for _, name := range called {
		if defined(name) <= maxDefinitions {
			add(&definitions, "Definition of ", name, func(m window.Mention) bool { return m.Defines })
		}
	}
	return slices.Concat(callers, definitions, tests)
}

// namesIn returns the functions that the files change or remove, those that their
// added lines call, and the paths of the files that are code.
func namesIn(files []*file) (changed, called, paths []string) {
	const maxNames = 300
	add := func(list []string, name string) []string {
		if len(name) < minNameBytes || len(list) == maxNames {
			return list
		}
		return text.AppendNew(list, name)
	}
	for _, f := range files {
		if f.partial || syntax.Extensions(f.path) == nil {
			continue
		}
		paths = append(paths, f.path)
		for _, e := range f.functions {
			changed = add(changed, e.name)
		}
		for _, l := range slices.Concat(f.around(0)...) {
			if l.added() {
				for _, name := range syntax.Calls(l.text) {
					called = add(called, name)
				}
			}
		}
	}
	return changed, called, paths
}
