package window

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const maxImportDepth = 5 // as in Claude Code and the Gemini CLI

var (
	importMention = regexp.MustCompile(`(?:^|\s)@(\S*[^\s.,;:!?)])`)
	markdownCode  = regexp.MustCompile("(?s)```.*?```|~~~.*?~~~|`[^`\n]*`")
)

// Guidance returns what the project tells assistants about work in the given
// folders: the guidance files of each folder from the root down, those with one
// of the extra names, and the files that they import with "@path".
func (w *Window) Guidance(ctx context.Context, folders []string, maxBytes int, extraNames ...string) Evidence {
	return w.view(w.root, access.Named).guidance(ctx, folders, maxBytes, extraNames...)
}

func (v *view) guidance(ctx context.Context, folders []string, maxBytes int, extraNames ...string) Evidence {
	ordered := []string{"."}
	for _, folder := range folders {
		for dir, err := v.name(folder); err == nil && !slices.Contains(ordered, dir); dir = path.Dir(dir) {
			ordered = append(ordered, dir)
		}
	}
	slices.Sort(ordered[1:])

	names := slices.Concat(extraNames, []string{"GEMINI.md", "CLAUDE.md", ".claude/CLAUDE.md", "AGENTS.md"})
	g := guidanceReader{view: v, seen: map[string]bool{}}
	for _, dir := range ordered {
		scope := ""
		if dir != "." {
			scope = ", for the files in " + text.Printable(dir) + "/"
		}
		for _, name := range names {
			g.read(ctx, path.Join(dir, name), scope, 0)
		}
	}
	return v.window.evidence("guidance", g.sections, g.leftOut, maxBytes)
}

type guidanceReader struct {
	view     *view
	seen     map[string]bool // by content, since one file is often a link to another
	sections []section
	leftOut  []string
}

func (g *guidanceReader) read(ctx context.Context, name, scope string, depth int) {
	doc, err := g.view.document(ctx, name)
	// Most guidance files do not exist, and an "@" often starts something that is not a path.
	if fault.Is(err, fault.NotFound, fault.InvalidArgument) {
		return
	}
	if err != nil {
		g.leftOut = text.AppendNew(g.leftOut, err.Error())
		return
	}
	content := strings.TrimSpace(doc.text)
	if content == "" || g.seen[scope+content] || g.seen[content] {
		return
	}
	g.seen[scope+content] = true
	g.sections = append(g.sections,
		section{name, fmt.Sprintf("From %s%s:\n\n%s\n\n", text.Printable(name), scope, content)})
	if depth == maxImportDepth {
		return
	}
	for _, mention := range importMention.FindAllStringSubmatch(markdownCode.ReplaceAllString(content, ""), -1) {
		if target, _, _ := strings.Cut(mention[1], "#"); !path.IsAbs(target) {
			g.read(ctx, path.Join(path.Dir(name), target), scope, depth+1)
		}
	}
}
