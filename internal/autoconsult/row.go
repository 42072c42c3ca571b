package autoconsult

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const interruption = "[Request interrupted"

// A row is one line of a transcript. The format is Claude Code's own, and undocumented.
type row struct {
	Type             string         `json:"type"`
	Subtype          string         `json:"subtype"`
	ID               string         `json:"uuid"`
	Parent           jsontext.Value `json:"parentUuid"` // null in a conversation's first row
	PromptID         string         `json:"promptId"`
	Dir              string         `json:"cwd"`
	IsMeta           bool           `json:"isMeta"`
	IsSidechain      bool           `json:"isSidechain"`
	IsCompactSummary bool           `json:"isCompactSummary"`
	IsAPIError       bool           `json:"isApiErrorMessage"`
	Message          struct {
		Content blocks `json:"content"`
	} `json:"message"`
	// Attachment may hold a prompt that was typed while Claude was working.
	Attachment struct {
		Mode   string `json:"commandMode"`
		IsMeta bool   `json:"isMeta"`
		Prompt blocks `json:"prompt"`
	} `json:"attachment"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`

	ID    string         `json:"id"`
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`

	CallID  string `json:"tool_use_id"`
	IsError bool   `json:"is_error"`
	Content blocks `json:"content"`
}

// blocks is a message's content, which is written as a plain string when it is only text.
type blocks []block

func (b *blocks) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	switch decoder.PeekKind() {
	case '"':
		*b = blocks{{Type: "text"}}
		return json.UnmarshalDecode(decoder, &(*b)[0].Text)
	case '[':
		return json.UnmarshalDecode(decoder, (*[]block)(b))
	}
	return decoder.SkipValue()
}

func (b blocks) text() string {
	var joined strings.Builder
	for _, block := range b {
		joined.WriteString(block.Text)
	}
	return joined.String()
}

// decode allows invalid text, because JavaScript leaves half of a surrogate pair when it cuts a string.
func decode(data []byte, out any) error {
	return json.Unmarshal(data, out, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
}

// parseRow reports false for a line that is no row.
func parseRow(line []byte) (r row, ok bool) {
	// The results of tools are most of the bytes, so only failures are decoded.
	if after(line, "tool_use_id") != nil && !bytes.Contains(line, []byte(`"is_error":true`)) && !bytes.Contains(line, []byte(`"is_error": true`)) {
		id, _, _ := bytes.Cut(bytes.TrimPrefix(after(line, "uuid"), []byte(`"`)), []byte(`"`))
		return row{ID: string(id)}, true
	}
	return r, decode(bytes.TrimPrefix(line, []byte("\ufeff")), &r) == nil
}

// after returns what follows the first such key in a line of JSON, or nil.
func after(line []byte, key string) []byte {
	_, rest, _ := bytes.Cut(line, []byte(`"`+key+`":`))
	return bytes.TrimPrefix(rest, []byte(" "))
}

// prompt returns what the user typed for Claude in this row, if anything.
func (r row) prompt() string {
	var content blocks
	switch {
	case r.IsMeta || r.IsCompactSummary || r.Attachment.IsMeta:
	case r.Type == "user":
		content = r.Message.Content
	case r.Attachment.Mode == "prompt":
		content = r.Attachment.Prompt
	}
	var typed []string
	for _, b := range content {
		if b.Type == "text" && !isGenerated(b.Text) {
			typed = append(typed, asTyped(b.Text))
		}
	}
	return strings.Join(typed, "\n")
}

// callsUs ignores the server's part of a tool's name, which is the user's choice.
func (b block) callsUs() bool {
	return slices.ContainsFunc(
		[]string{"__consult_gemini", "__review_changes", "__gemini_status", "__toggle_gemini_auto_consult", "__clear_gemini_history"},
		func(tool string) bool { return strings.HasSuffix(b.Name, tool) })
}

// isGenerated recognises what Claude Code writes in the user's name. It includes
// the user's shell commands and those like /model, which Gemini need not see.
func isGenerated(content string) bool {
	content = strings.TrimSpace(content)
	return content == "" ||
		text.HasAnyPrefix(content, "<system-reminder>", "<command-name>", "<local-command-", "<bash-", "<task-notification>", "<ide_", interruption)
}

// asTyped turns the markup that records a call of a skill back into "/name arguments".
func asTyped(content string) string {
	_, rest, named := strings.Cut(content, "<command-name>")
	if !named || !strings.HasPrefix(content, "<command-message>") {
		return content
	}
	command, rest, _ := strings.Cut(rest, "</command-name>")
	_, args, _ := strings.Cut(rest, "<command-args>")
	return strings.TrimSpace(command + " " + strings.TrimSuffix(args, "</command-args>"))
}
