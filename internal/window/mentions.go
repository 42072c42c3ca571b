package window

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/syntax"
)

// Limits on a search for names, which the person waits for.
const (
	maxMentionFiles     = 3000
	maxMentionFileBytes = 512 << 10
	maxMentionsOfName   = 200
)

// A Mention is a line of code that uses or defines a function.
type Mention struct {
	Path    string
	Line    int
	Defines bool
}

// Mentions finds where each of names occurs in the languages of the given files.
// The files that lie nearest to those come first.
func (r *Reader) Mentions(ctx context.Context, names, near []string) (map[string][]Mention, error) {
	view, err := r.view()
	if err == nil {
		err = view.explorable
	}
	if err != nil {
		return nil, err
	}
	all, err := view.list(ctx, ".")
	if err != nil {
		return nil, err
	}
	found := map[string][]Mention{}
	for _, name := range names {
		found[name] = nil
	}
	view.source.read(ctx, nearestCode(all.files, near), maxMentionFileBytes, func(file string, data []byte, err error) {
		if err == nil {
			data, err = textOf(file, data)
		}
		if err != nil {
			return
		}
		number := 0
		for line := range strings.Lines(string(data)) {
			number++
			for word := range syntax.Words(line) {
				if earlier, wanted := found[word]; wanted && len(earlier) < maxMentionsOfName && syntax.Uses(line, word) {
					found[word] = append(earlier, Mention{file, number, syntax.Defines(line) == word})
				}
			}
		}
	})
	return found, ctx.Err()
}

// nearestCode returns the files in the languages of near, those first that
// share the deepest folder with one of near.
func nearestCode(files, near []string) []string {
	extensions, folders := map[string]bool{}, map[string]bool{".": true}
	for _, file := range near {
		for _, extension := range syntax.Extensions(file) {
			extensions[extension] = true
		}
		for dir := path.Dir(file); !folders[dir] && dir != "/"; dir = path.Dir(dir) {
			folders[dir] = true
		}
	}
	var code []string
	nearness := map[string]int{}
	for _, file := range files {
		if !extensions[path.Ext(file)] {
			continue
		}
		code = append(code, file)
		for dir := path.Dir(file); dir != "."; dir = path.Dir(dir) {
			if folders[dir] {
				nearness[file] += 2
			}
		}
		if folders[path.Dir(file)] {
			nearness[file]++
		}
	}
	slices.SortStableFunc(code, func(a, b string) int { return nearness[b] - nearness[a] })
	return code[:min(len(code), maxMentionFiles)]
}

// Lines returns the text of each mention, redacted and trimmed, and records it as
// shown. It is empty for a file that may not be read.
func (r *Reader) Lines(ctx context.Context, mentions []Mention) []string {
	texts := make([]string, len(mentions))
	view, err := r.view()
	if err != nil {
		return texts
	}
	docs := map[string]*document{}
	for i, m := range mentions {
		if _, read := docs[m.Path]; !read {
			docs[m.Path], _ = view.document(ctx, m.Path)
		}
		if doc := docs[m.Path]; doc != nil {
			if lines := doc.lines(); m.Line <= len(lines) && r.redact(m.Path) == m.Path {
				texts[i] = clip(strings.TrimSpace(lines[m.Line-1]), 0, 140)
				r.record(doc, m.Line, texts[i:i+1], false)
			}
		}
	}
	return texts
}
