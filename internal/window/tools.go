package window

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// ToolNames returns the names of the tools that a Server offers.
func ToolNames() []string { return []string{"read_file", "search", "list"} }

// tools are described tersely, since each word is sent with every request to Gemini.
func tools() []server.ServerTool {
	const glob = "Folder or glob, such as src or *.go. Default: all files"
	return []server.ServerTool{{
		Tool: mcp.NewTool("read_file", mcp.WithReadOnlyHintAnnotation(true),
			mcp.WithDescription("Read a project file as numbered lines."),
			mcp.WithString("path", mcp.Required(), mcp.Description("Relative to the project root")),
			mcp.WithInteger("start_line"), mcp.WithInteger("end_line")),
		Handler: handler[readCall](),
	}, {
		Tool: mcp.NewTool("search", mcp.WithReadOnlyHintAnnotation(true),
			mcp.WithDescription("Find lines in the project's files."),
			mcp.WithString("pattern", mcp.Required(), mcp.Description("RE2 regular expression; (?i) ignores case")),
			mcp.WithString("glob", mcp.Description(glob))),
		Handler: handler[searchCall](),
	}, {
		Tool: mcp.NewTool("list", mcp.WithReadOnlyHintAnnotation(true),
			mcp.WithDescription("List the project's files. Ignored and credential files are hidden from all tools."),
			mcp.WithString("glob", mcp.Description(glob))),
		Handler: handler[listCall](),
	}}
}

// A call is the arguments of one tool.
type call interface {
	progress() string
	run(ctx context.Context, v *Visit, view *view) (string, error)
}

// call runs a tool within the visit's budget. An error's text is for Gemini.
func (v *Visit) call(ctx context.Context, c call) (content string, err error) {
	v.turn.Lock()
	defer v.turn.Unlock()
	if v.budget.calls >= keptRounds && v.budget.losesImages() {
		v.note("Gemini saw the images at first, but the Gemini CLI drops large ones after %d rounds of tool calls, so they may have been gone when it answered.", keptRounds)
	}
	if v.budget.exhausted() {
		v.note("Gemini reached the limit on reading files, and was told to answer with what it had. Name the files that matter, or ask a narrower question.")
		return "The limit on reading files is reached. Call no more tools: answer now with what you have, and say what you could not check.", nil
	}
	if v.progress != nil {
		v.progress(clip(text.Printable(v.redact(c.progress())), 0, 200))
	}
	view, err := v.view()
	if err == nil {
		err = view.explorable
	}
	if err == nil {
		content, err = c.run(ctx, v, view)
	}
	if err != nil {
		// A fault concerns one path. Anything else is the user's to put right.
		if _, ok := errors.AsType[*refusal](err); !ok && ctx.Err() == nil {
			v.note("Gemini could not look at the project: %v", err)
		}
		content = clip(v.redact(err.Error()), 0, minResultBytes)
		err = errors.New(content)
	}
	v.budget.calls++
	v.budget.spent += cost(content) + callOverhead
	if v.budget.calls == keptRounds && v.budget.losesImages() {
		content += "\nFurther tool calls may remove the images from this conversation.\n"
	}
	return content, err
}

type readCall struct {
	Path      string `json:"path"`
	StartLine int    `json:"start_line"`
	EndLine   int    `json:"end_line"`
}

func (c readCall) progress() string { return "Reading " + c.Path }

func (c readCall) run(ctx context.Context, v *Visit, view *view) (string, error) {
	doc, err := view.document(ctx, c.Path)
	if err != nil {
		return "", err
	}
	all := doc.lines()
	first, lines, err := span{c.StartLine, c.EndLine}.of(doc.label, all)
	if err != nil {
		return "", err
	}
	room := v.budget.readRoom() - cost(v.openTag(doc, first, len(lines), len(all)))
	var body strings.Builder
	shown, footer := 0, ""
	for ; shown < len(lines); shown++ {
		line := numbered(first+shown, lines[shown])
		if cost(line) > room {
			break
		}
		room -= cost(line)
		body.WriteString(line)
	}
	if shown == 0 && len(lines) > 0 {
		footer = fmt.Sprintf("Line %d has %d bytes and was cut; search shows the text around a match.\n", first, len(lines[0]))
		lines[0], shown = clip(lines[0], 0, max(room, 0)/len(`\u0000`)), 1
		body.WriteString(numbered(first, lines[0]))
		v.note("Line %d of %s is too long for Gemini to read whole.", first, text.Printable(doc.label))
	}
	if shown < len(lines) {
		footer += fmt.Sprintf("The result is full. To go on, read again with start_line %d.\n", first+shown)
	}
	v.record(doc, first, lines[:shown], shown == len(all) && footer == "")
	return v.openTag(doc, first, shown, len(all)) + body.String() + closeTag + footer, nil
}
