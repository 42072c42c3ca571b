package consult

import (
	"context"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/window"
)

// A Preview is what a consultation would send.
type Preview struct {
	Model      string   `json:"model"`
	Thinking   string   `json:"thinking"`
	Tools      []string `json:"tools"`
	System     string   `json:"system"`
	Prompt     string   `json:"prompt"`
	SecondTurn string   `json:"second_turn,omitempty"`
	Images     []string `json:"images"`
	Files      []string `json:"files"`
	Redactions int      `json:"redactions"`
	Notes      []string `json:"notes"`
}

// Preview builds the request that Consult would send, and starts nothing.
func (s *Service) Preview(ctx context.Context, request Request) (Preview, error) {
	c, err := s.prepare(ctx, request, "preview", func() {})
	if err == nil {
		err = c.checkSize()
	}
	if err != nil {
		return Preview{}, s.Fault(err)
	}
	c.collectVisit()
	preview := Preview{
		Model: c.model, Thinking: c.effort, System: s.systemPrompt(), Prompt: strings.Join(c.texts, ""), Tools: []string{}, Images: []string{},
		Files: append([]string{}, c.FilesRead...), Redactions: c.Redactions, Notes: append([]string{}, c.Notes...),
	}
	if c.explore {
		preview.Tools = window.ToolNames()
	} else if c.search {
		preview.Tools = []string{"google_web_search"}
	}
	if c.followUp != nil {
		preview.SecondTurn = prompt("continuing") + "\n\n" + c.followUp("")
	}
	for _, image := range c.images {
		preview.Images = append(preview.Images, fmt.Sprintf("%s, %d bytes", image.MIME, len(image.Data)))
	}
	return preview, nil
}
