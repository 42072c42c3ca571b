package window

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxReadBytes     = 32 << 10
	maxOverviewBytes = 16 << 10 // of a search or a list
	minResultBytes   = 1 << 10
	footerBytes      = 200 // kept free in a result for the line that says what was left out
)

// Tools are described tersely, since each word is sent with every request.
func (*Reader) Tools() []llm.Tool {
	const glob = `"glob":{"type":"string","description":"Folder or glob, such as src or *.go."}`
	return []llm.Tool{{
		Name: "read_file", Description: "Read a project file as numbered lines.",
		Schema: json.RawMessage(`{"type":"object","required":["path"],"properties":{
			"path":{"type":"string","description":"From the project root"},
			"start_line":{"type":"integer"},"end_line":{"type":"integer"},
			"old":{"type":"boolean","description":"Before the change"},
			"diff":{"type":"boolean","description":"Uncommitted or reviewed changes under path"}}}`),
	}, {
		Name: "search", Description: "Find lines in the project's files.",
		Schema: json.RawMessage(`{"type":"object","required":["pattern"],"properties":{
			"pattern":{"type":"string","description":"RE2 regular expression; (?i) ignores case"},
			"context_lines":{"type":"integer"},` + glob + `}}`),
	}, {
		Name: "list", Description: "List the project's files. All tools hide ignored and credential files.",
		Schema: json.RawMessage(`{"type":"object","properties":{` + glob + `}}`),
	}}
}

// A call is the arguments of one tool.
type call interface {
	progress() string
	// run returns a result of at most space bytes, and a line that says what was left out.
	run(ctx context.Context, r *Reader, view *view, space int) (string, error)
}

// Call runs a tool. An error's text is for the model.
func (r *Reader) Call(ctx context.Context, toolCall llm.ToolCall) (string, error) {
	var c call
	switch toolCall.Name {
	case "read_file":
		c = &readCall{}
	case "search":
		c = &searchCall{}
	case "list":
		c = &listCall{}
	default:
		return "", fmt.Errorf("there is no tool %.100q", toolCall.Name)
	}
	if err := json.Unmarshal(toolCall.Args, c); err != nil && len(toolCall.Args) > 0 {
		return "", fmt.Errorf("the arguments do not fit the tool: %w", err)
	}
	return r.call(context.WithValue(ctx, modelKey{}, toolCall.Model), c, toolCall.MaxBytes)
}

type modelKey struct{}

// caller is the name by which notes speak of the model that called a tool.
func caller(ctx context.Context) string {
	model, _ := ctx.Value(modelKey{}).(string)
	return llm.Name(model)
}

func (r *Reader) call(ctx context.Context, c call, maxBytes int) (result string, err error) {
	if maxBytes < minResultBytes {
		r.note("%s reached the limit on reading files, and was told to answer with what it had. Name the files that matter, or ask a narrower question.", caller(ctx))
		return "The limit on reading files is reached. Call no more tools: answer now with what you have, and say what you could not check.", nil
	}
	if r.progress != nil {
		r.progress(clip(text.Printable(r.redact(c.progress())), 0, 200))
	}
	view, err := r.view()
	if err == nil {
		err = view.explorable
	}
	if err == nil {
		result, err = c.run(ctx, r, view, min(maxBytes, maxReadBytes)-footerBytes)
	}
	if err == nil {
		return result, nil
	}
	// A refusal concerns one path. Anything else is the user's to put right.
	if _, ok := errors.AsType[*refusal](err); !ok && ctx.Err() == nil {
		r.note("%s could not look at the project: %v", caller(ctx), err)
	}
	return "", errors.New(clip(r.redact(err.Error()), 0, minResultBytes))
}

type readCall struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
	Old       bool   `json:"old"`
	Diff      bool   `json:"diff"`
}

func (c readCall) progress() string { return "Reading " + c.Path }

func (c readCall) run(ctx context.Context, r *Reader, view *view, space int) (string, error) {
	if c.Diff {
		return c.showDiff(ctx, r, view, space)
	}
	read := view.document
	if c.Old {
		read = view.oldDocument
	}
	doc, err := read(ctx, c.Path)
	if err != nil {
		return "", err
	}
	if c.Old {
		doc.label += " (before the change)" // so that its lines never confirm a quote of today's file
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
		footer = fmt.Sprintf("Line %d has %d bytes and was cut; search shows the text around a match.\n", first, len(lines[0]))
		lines[0], shown = clip(lines[0], 0, max(space, 0)/len(`\u0000`)), 1
		body.WriteString(numbered(first, lines[0]))
		r.note("Line %d of %s is too long for %s to read whole.", first, text.Printable(doc.label), caller(ctx))
	}
	if shown < len(lines) {
		footer += fmt.Sprintf("The result is full. To go on, read again with start_line %d.\n", first+shown)
	}
	r.record(doc, first, lines[:shown], shown == len(all) && footer == "")
	return r.openTag(doc, first, shown, len(all)) + body.String() + closeTag + footer, nil
}

func (c readCall) showDiff(ctx context.Context, r *Reader, view *view, space int) (string, error) {
	name, err := view.name(c.Path)
	if err != nil {
		return "", err
	}
	// The space counts bytes of JSON, in which quotes and line ends take two.
	changes, err := view.diff(ctx, []string{name}, space*3/4)
	if size := text.JSONSize(changes.Text); err == nil && size > space {
		changes, err = view.diff(ctx, []string{name}, space/len(`\u0000`))
	}
	if err != nil {
		return "", err
	}
	for _, file := range changes.Files {
		r.record(&document{label: file}, 1, nil, false)
	}
	r.mu.Lock()
	for i := range changes.Redactions {
		r.redactions[secretAt{"diff of " + name, i}] = true
	}
	r.mu.Unlock()
	return cmp.Or(changes.Text, "No changes to show.\n") + clip(strings.Join(changes.Notes, " "), 0, footerBytes*3/4), nil
}
