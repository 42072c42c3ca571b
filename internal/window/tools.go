package window

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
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
			"diff":{"type":"boolean","description":"Uncommitted or reviewed changes under path"}}}`),
	}, {
		Name: "search", Description: "Find lines by pattern, or code by names.",
		Schema: json.RawMessage(`{"type":"object","properties":{
			"names":{"type":"string","description":"Functions or types, space-separated: gives bodies and callers"},
			"pattern":{"type":"string","description":"RE2 regular expression; (?i) ignores case"},
			"context_lines":{"type":"integer","maximum":20},` + glob + `}}`),
	}, {
		Name: "list", Description: "List the project's files. All tools hide ignored and credential files.",
		Schema: json.RawMessage(`{"type":"object","properties":{` + glob + `}}`),
	}}
}

// toolArgs are the arguments of one tool.
type toolArgs interface {
	progress() string
	// run returns a result of at most space bytes, and a line that says what was left out.
	run(ctx context.Context, r *Reader, space int) (string, error)
}

// Call runs a tool. An error's text is for the model.
func (r *Reader) Call(ctx context.Context, toolCall llm.ToolCall) (string, error) {
	var c toolArgs
	switch toolCall.Name {
	case "read_file":
		c = &readArgs{}
	case "search":
		c = &searchArgs{}
	case "list":
		c = &listArgs{}
	default:
		return "", fmt.Errorf("there is no tool %.100q", toolCall.Name)
	}
	if err := json.Unmarshal(toolCall.Args, c); err != nil && len(toolCall.Args) > 0 {
		return "", fmt.Errorf("the arguments do not fit the tool: %w", err)
	}
	return r.run(ctx, c, toolCall.MaxBytes)
}

func (r *Reader) run(ctx context.Context, c toolArgs, maxBytes int) (out string, err error) {
	if maxBytes < minResultBytes {
		r.note("The model reached the limit on reading files, and was told to answer with what it had. " +
			"Name the files that matter, or ask a narrower question.")
		return "The limit on reading files is reached. " +
			"Call no more tools: answer now with what you have, and say what you could not check.", nil
	}
	if r.progress != nil {
		r.progress(text.Clip(text.Printable(r.redact(c.progress())), 200))
	}
	if err = r.view.tooWide; err == nil {
		out, err = c.run(ctx, r, min(maxBytes, maxReadBytes)-footerBytes)
	}
	if err == nil {
		return out, nil
	}
	// A refusal concerns one path. Anything else is the user's to put right.
	if _, ok := errors.AsType[*source.Refusal](err); !ok && ctx.Err() == nil {
		r.note("The model could not look at the project: %v", err)
	}
	return "", errors.New(text.Clip(r.forModel(err.Error()), minResultBytes))
}

// forModel redacts a message about files, and takes the root and the home folder out of its paths. A refusal names the
// file of rules by its full path, which usually holds the user's name.
func (r *Reader) forModel(message string) string {
	const slash = string(filepath.Separator)
	home := cmp.Or(paths.Home(), "~")
	return r.redact(strings.NewReplacer(r.view.root+slash, "", home+slash, "~"+slash).Replace(message))
}

// A result is the text that a tool returns.
type result struct {
	strings.Builder
	space int // how many more bytes of JSON it may take
}

// write adds s if it fits, and reports whether it did.
func (out *result) write(s string) bool {
	size := text.JSONSize(s)
	if size > out.space {
		return false
	}
	out.space -= size
	out.WriteString(s)
	return true
}
