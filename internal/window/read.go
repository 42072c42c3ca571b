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

func (c readArgs) run(ctx context.Context, r *Reader, space int) (string, error) {
	if c.Diff {
		return c.showDiff(ctx, r, space)
	}
	doc, err := r.view.document(ctx, c.Path)
	if err != nil {
		return "", err
	}
	first, lines, err := span{c.StartLine, c.EndLine}.of(doc)
	if err != nil {
		return "", err
	}
	body := result{space: space - text.JSONSize(r.openTag(doc, first, len(lines)))}
	shown, footer := 0, ""
	for shown < len(lines) && body.write(numbered(first+shown, lines[shown])) {
		shown++
	}
	if shown == 0 && len(lines) > 0 {
		footer = fmt.Sprintf("Line %d has %d bytes and was cut; search shows the text around a match.\n",
			first, len(lines[0]))
		lines[0], shown = text.Clip(lines[0], max(body.space, 0)/len(`\u0000`)), 1
		body.WriteString(numbered(first, lines[0]))
		r.note("Line %d of %s is too long for the model to read whole.", first, text.Printable(doc.label))
	}
	if shown < len(lines) {
		footer += fmt.Sprintf("The result is full. To go on, read again with start_line %d.\n", first+shown)
	}
	r.record(doc, first, lines[:shown]...)
	return r.openTag(doc, first, shown) + body.String() + closeTag + footer, nil
}

func (c readArgs) showDiff(ctx context.Context, r *Reader, space int) (string, error) {
	name, err := r.view.name(c.Path)
	if err != nil {
		return "", err
	}
	files, err := r.view.changed(ctx, []string{name})
	if err != nil {
		return "", err
	}
	// The space counts bytes of JSON, in which quotes and line ends take two.
	changes := r.window.diff(files, space*3/4)
	if text.JSONSize(changes.Text) > space {
		changes = r.window.diff(files, space/len(`\u0000`))
	}
	for _, file := range changes.Files {
		r.record(&document{label: file}, 1)
	}
	r.mu.Lock()
	for i := range changes.Redactions {
		r.redactions[secretAt{"diff of " + name, i}] = true
	}
	r.mu.Unlock()
	notes := text.Clip(r.forModel(strings.Join(changes.Notes, " ")), footerBytes*3/4)
	return cmp.Or(changes.Text, "No changes to show.\n") + notes, nil
}
