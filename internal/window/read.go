package window

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

type readArgs struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	Diff      bool   `json:"diff"`
}

func (c readArgs) progress() string { return "Reading " + c.Path }

func (c readArgs) run(ctx context.Context, r *Reader, view *view, space int) (string, error) {
	if c.Diff {
		return c.showDiff(ctx, r, view, space)
	}
	doc, err := view.document(ctx, c.Path)
	if err != nil {
		return "", err
	}
	all := doc.lines()
	first, lines, err := span{c.StartLine, c.EndLine}.of(doc.label, all)
	if err != nil {
		return "", err
	}
	space -= text.JSONSize(r.openTag(doc, first, len(lines), len(all)))
	var body strings.Builder
	shown, footer := 0, ""
	for ; shown < len(lines); shown++ {
		line := numbered(first+shown, lines[shown])
		if text.JSONSize(line) > space {
			break
		}
		space -= text.JSONSize(line)
		body.WriteString(line)
	}
	if shown == 0 && len(lines) > 0 {
		footer = fmt.Sprintf("Line %d has %d bytes and was cut; search shows the text around a match.\n",
			first, len(lines[0]))
		lines[0], shown = clip(lines[0], 0, max(space, 0)/len(`\u0000`)), 1
		body.WriteString(numbered(first, lines[0]))
		r.note("Line %d of %s is too long for the model to read whole.", first, text.Printable(doc.label))
	}
	if shown < len(lines) {
		footer += fmt.Sprintf("The result is full. To go on, read again with start_line %d.\n", first+shown)
	}
	r.record(doc, first, lines[:shown], shown == len(all) && footer == "")
	return r.openTag(doc, first, shown, len(all)) + body.String() + closeTag + footer, nil
}

func (c readArgs) showDiff(ctx context.Context, r *Reader, view *view, space int) (string, error) {
	name, err := view.name(c.Path)
	if err != nil {
		return "", err
	}
	files, err := view.changed(ctx, []string{name})
	if err != nil {
		return "", err
	}
	// The space counts bytes of JSON, in which quotes and line ends take two.
	changes := r.window.diff(files, space*3/4)
	if text.JSONSize(changes.Text) > space {
		changes = r.window.diff(files, space/len(`\u0000`))
	}
	for _, file := range changes.Files {
		r.record(&document{label: file}, 1, nil, false)
	}
	r.mu.Lock()
	for i := range changes.Redactions {
		r.redactions[secretAt{"diff of " + name, i}] = true
	}
	r.mu.Unlock()
	notes := clip(strings.Join(changes.Notes, " "), 0, footerBytes*3/4)
	return cmp.Or(changes.Text, "No changes to show.\n") + notes, nil
}
