package autoconsult

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"slices"
	"strings"
)

// promptsKept is more than one because the last is often just "yes, do that".
const promptsKept = 3

// A conversation is what the transcript adds to a Stop event.
type conversation struct {
	prompts []string // the last that the user typed, oldest first
	// usedGemini is true if Claude has called one of our tools since the last prompt.
	usedGemini bool
}

type row struct {
	Type             string `json:"type"`
	ID               string `json:"uuid"`
	Parent           string `json:"parentUuid"`
	IsMeta           bool   `json:"isMeta"`
	IsSidechain      bool   `json:"isSidechain"`
	IsCompactSummary bool   `json:"isCompactSummary"`
	Message          struct {
		Content blocks `json:"content"`
	} `json:"message"`
	// Attachment holds a prompt that was typed while Claude was working.
	Attachment struct {
		Mode   string `json:"commandMode"`
		IsMeta bool   `json:"isMeta"`
		Prompt blocks `json:"prompt"`
	} `json:"attachment"`
}

type block struct {
	Type string `json:"type"`
	Text string `json:"text"`
	Name string `json:"name"`
}

// blocks is a message's content, which is written as a plain string when it is only text.
type blocks []block

func (b *blocks) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		*b = blocks{{Type: "text"}}
		return json.Unmarshal(data, &(*b)[0].Text)
	}
	return json.Unmarshal(data, (*[]block)(b))
}

// readTranscript returns no prompts if it cannot read them all: older ones would pass for the question.
func readTranscript(path string) conversation {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // opening a pipe could outlast the hook
		return conversation{}
	}
	file, err := os.Open(path)
	if err != nil {
		return conversation{}
	}
	defer file.Close()
	return parseTranscript(file)
}

func parseTranscript(r io.Reader) conversation {
	var c conversation
	// A rewind leaves the abandoned rows in the file, so each prompt follows on
	// from the prompts as they stood at its parent row.
	promptsAt := map[string][]string{"": nil}
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 256<<20) // a row may hold images
	for lines.Scan() {
		// Tool results are most of the bytes. The last row may be half written.
		var r row
		if bytes.Contains(lines.Bytes(), []byte(`"tool_use_id":`)) || json.Unmarshal(lines.Bytes(), &r) != nil || r.IsSidechain {
			continue
		}
		if prompt := r.prompt(); prompt != "" {
			earlier, known := promptsAt[r.Parent]
			if !known || r.ID == "" {
				earlier = c.prompts
			}
			c = conversation{prompts: slices.Concat(earlier[max(0, len(earlier)-promptsKept+1):], []string{prompt})}
		} else if slices.ContainsFunc(r.Message.Content, block.callsUs) {
			c.usedGemini = true
		}
		if r.ID != "" {
			promptsAt[r.ID] = c.prompts
		}
	}
	if lines.Err() != nil {
		return conversation{}
	}
	return c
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
	return b.Type == "tool_use" && slices.ContainsFunc(
		[]string{"__consult_gemini", "__review_changes", "__gemini_status", "__toggle_gemini_auto_consult", "__clear_gemini_history"},
		func(tool string) bool { return strings.HasSuffix(b.Name, tool) })
}

// isGenerated recognises what Claude Code writes in the user's name. It includes
// the user's shell commands and those like /model, which Gemini has no call to see.
func isGenerated(text string) bool {
	text = strings.TrimSpace(text)
	return text == "" || slices.ContainsFunc(
		[]string{"<system-reminder>", "<command-name>", "<local-command-", "<bash-", "<task-notification>", "<ide_", "[Request interrupted"},
		func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// asTyped turns the markup that records a call of a skill back into "/name arguments".
func asTyped(text string) string {
	_, rest, named := strings.Cut(text, "<command-name>")
	if !named || !strings.HasPrefix(text, "<command-message>") {
		return text
	}
	command, rest, _ := strings.Cut(rest, "</command-name>")
	_, args, _ := strings.Cut(rest, "<command-args>")
	return strings.TrimSpace(command + " " + strings.TrimSuffix(args, "</command-args>"))
}
