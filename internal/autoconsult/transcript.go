package autoconsult

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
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
	IsMeta           bool   `json:"isMeta"`
	IsSidechain      bool   `json:"isSidechain"`
	IsCompactSummary bool   `json:"isCompactSummary"`
	Message          struct {
		Content blocks `json:"content"`
	} `json:"message"`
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

func readTranscript(path string) (conversation, error) {
	if info, err := os.Stat(path); err != nil {
		return conversation{}, err
	} else if !info.Mode().IsRegular() { // opening a pipe could outlast the hook
		return conversation{}, errors.New("the transcript is not a regular file")
	}
	file, err := os.Open(path)
	if err != nil {
		return conversation{}, err
	}
	defer file.Close()
	return parseTranscript(file)
}

func parseTranscript(r io.Reader) (conversation, error) {
	var c conversation
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, 256<<20) // a row may hold images
	for lines.Scan() {
		// Tool results are most of the bytes. The last row may be half written.
		var r row
		if bytes.Contains(lines.Bytes(), []byte(`"tool_use_id":`)) || json.Unmarshal(lines.Bytes(), &r) != nil ||
			r.IsMeta || r.IsSidechain || r.IsCompactSummary {
			continue
		}
		var typed []string
		for _, b := range r.Message.Content {
			switch {
			case r.Type == "assistant" && b.Type == "tool_use" && isOurTool(b.Name):
				c.usedGemini = true
			case r.Type == "user" && b.Type == "text" && !isGenerated(b.Text):
				typed = append(typed, b.Text)
			}
		}
		if len(typed) > 0 {
			c.prompts = append(c.prompts[max(0, len(c.prompts)-promptsKept+1):], strings.Join(typed, "\n"))
			c.usedGemini = false
		}
	}
	return c, lines.Err()
}

// isOurTool ignores the server's part of the name, which is the user's choice.
func isOurTool(name string) bool {
	return strings.HasSuffix(name, "__consult_gemini") || strings.HasSuffix(name, "__review_changes") || strings.HasSuffix(name, "__gemini_status")
}

// isGenerated recognises what Claude Code writes in the user's name. It
// includes the output of the user's shell commands, which Gemini has no call to see.
func isGenerated(text string) bool {
	text = strings.TrimSpace(text)
	for _, prefix := range []string{"<system-reminder>", "<local-command-", "<bash-", "<task-notification>", "<ide_", "[Request interrupted"} {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return text == ""
}
