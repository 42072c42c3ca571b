package window

import (
	"cmp"
	"context"
	"fmt"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// changed returns the files at or below names that the window's change touches, untracked ones included.
func (v *view) changed(ctx context.Context, names []string) ([]*change.File, error) {
	if _, inGit := git.TopLevel(v.root); !inGit {
		return nil, source.Refused("the project", "is not in git, so it has no changes", "read the file as it is")
	}
	head, err := git.Head(ctx, v.root)
	if err != nil {
		return nil, err
	}
	c, err := change.Between(ctx, v.root, cmp.Or(v.window.since, head), v.window.tree.Rev)
	if err != nil {
		return nil, err
	}
	return c.Files(ctx, v.rules, v.window.redactor, names...)
}

// diff returns the unified diff of files, within maxBytes.
func (w *Window) diff(files []*change.File, maxBytes int) Evidence {
	var sections []section
	var leftOut []string
	for _, f := range files {
		switch unified := f.Unified(); {
		case f.Withheld != "":
			leftOut = append(leftOut, fmt.Sprintf("%s (%s)", text.Printable(f.Path), f.Withheld))
		case f.Binary:
			leftOut = append(leftOut, text.Printable(f.Path)+" (binary or too large)")
		case unified != "":
			sections = append(sections, section{f.Path, unified})
		}
	}
	return w.evidence("diff", sections, leftOut, maxBytes)
}
