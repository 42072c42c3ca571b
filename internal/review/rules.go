package review

import (
	"context"
	"path"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// rulesFor returns the text of the rules that apply to each file, by its path.
// They come from the base, if any, so a change cannot set its own rules.
func rulesFor(ctx context.Context, c *change.Change, r *redact.Redactor, files []*file) map[string]string {
	w := openWindow(c, c.GuidanceRev, r)
	defer w.Close()
	rules, byFolder := map[string]string{}, map[string]string{}
	for _, f := range files {
		dir := path.Dir(f.Path)
		if _, read := byFolder[dir]; !read {
			byFolder[dir] = guidanceIn(ctx, w, []*file{f}).Text
		}
		rules[f.Path] = byFolder[dir]
	}
	return rules
}

func guidanceIn(ctx context.Context, w *window.Window, files []*file) window.Evidence {
	folders := text.Each(files, func(f *file) string { return path.Dir(f.Path) })
	return w.Guidance(ctx, folders, guidanceBytes, "REVIEW.md", ".gemini/styleguide.md")
}
