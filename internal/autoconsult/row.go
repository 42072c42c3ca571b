package autoconsult

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const interruption = "[Request interrupted"

// A row is one line of a transcript. The format is Claude Code's own, and undocumented.
type row struct {
	Type             string
	Subtype          string
	ID               string          `json:"uuid"`
	Parent           json.RawMessage `json:"parentUuid"` // null in a conversation's first row
	PromptID         string
	Dir              string `json:"cwd"`
	IsMeta           bool
	IsSidechain      bool
	IsCompactSummary bool
	IsAPIError       bool   `json:"isApiErrorMessage"`
	Schedule         string `json:"scheduledTaskId"`
	Origin           origin
	Message          struct {
		Model   string
		Content blocks
	}
	// Attachment may hold a prompt that was typed while Claude was working.
	Attachment struct {
		Mode   string `json:"commandMode"`
		IsMeta bool
		Origin origin
		Prompt blocks
	}
}

// An origin says who wrote a prompt. Older transcripts have none.
type origin struct {
	Kind string
}

// isAgent reports whether another agent or a background task wrote the prompt. A plan that Claude Code carries into a
// new conversation does not count, because it is that conversation's first prompt.
func (o origin) isAgent() bool {
	return text.HasAnyPrefix(o.Kind, "task-notification", "peer", "coordinator", "observer")
}

type block struct {
	Type string
	Text string

	ID    string
	Name  string
	Input json.RawMessage

	CallID  string `json:"tool_use_id"`
	IsError bool   `json:"is_error"`
	Content blocks
}

// blocks is a message's content, which is written as a plain string when it is only text.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	switch data[0] {
	case '"':
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	case '[':
		return json.Unmarshal(data, (*[]block)(b))
	}
	return nil
}

func (b blocks) text() string {
	return strings.Join(text.Each(b, func(part block) string { return part.Text }), "")
}

// parseRow reports false for a line that is not a JSON row.
func parseRow(line []byte) (r row, ok bool) {
	// The results of tools are most of the bytes, so only failures are decoded.
	if bytes.Contains(line, []byte(`"tool_use_id":`)) && !failedCall.Match(line) {
		if id := rowID.FindSubmatch(line); id != nil {
			r.ID = string(id[1])
		}
		return r, true
	}
	return r, json.Unmarshal(bytes.TrimPrefix(line, []byte("\ufeff")), &r) == nil
}

// prompt returns what the user typed for Claude in this row, if anything.
func (r row) prompt() string {
	var content blocks
	switch {
	case r.IsMeta || r.Attachment.IsMeta || r.IsCompactSummary || r.Schedule != "":
	case r.Origin.isAgent() || r.Attachment.Origin.isAgent():
	case r.Type == "user":
		content = r.Message.Content
	case r.Attachment.Mode == "prompt":
		content = r.Attachment.Prompt
	}
	var parts []string
	for _, b := range content {
		parts = text.AppendNew(parts, typedText(b.Text))
	}
	if slices.ContainsFunc(content, func(b block) bool { return b.Type == "image" }) {
		parts = append(parts, "(an image, which is not sent)")
	}
	return strings.Join(parts, "\n")
}

// isClaudes reports whether the model wrote the row. Claude Code also writes API errors as the assistant's rows.
func (r row) isClaudes() bool {
	return r.Type == "assistant" && !r.IsAPIError && r.Message.Model != "<synthetic>"
}

var (
	rowID      = regexp.MustCompile(`"uuid": ?"([^"]*)"`)
	failedCall = regexp.MustCompile(`"is_error": ?true`)
	// addedContext is what the agent, an editor or a wrapper puts beside a prompt. It may quote any file.
	addedContext = regexp.MustCompile(`(?s)<(?:system[-_]\w+>.*?</system[-_]\w+|ide_\w+>.*?</ide_\w+)>`)
	// generated starts what is written in the user's name, which includes other agents'
	// messages, the user's shell commands and those like /model.
	generated = regexp.MustCompile(`^<(?:system-reminder|ide_|command-name|local-command-|bash-|` +
		`task-notification|hook_prompt|(?:teammate|agent|cross-session)-message)`)
	skillCall = regexp.MustCompile(
		`(?s)^<command-message>.*?<command-name>(.*?)</command-name>\s*(?:<command-args>(.*)</command-args>)?`)
)

// typedText returns the part of a prompt that the user typed, or "".
func typedText(prompt string) string {
	prompt = strings.TrimSpace(addedContext.ReplaceAllString(prompt, ""))
	if generated.MatchString(prompt) || strings.HasPrefix(prompt, interruption) {
		return ""
	}
	if call := skillCall.FindStringSubmatch(prompt); call != nil {
		return strings.TrimSpace(call[1] + " " + call[2])
	}
	return prompt
}
