package consult

import (
	"context"
	"fmt"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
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
	c, err := s.prepare(ctx, request, func(workspace.Policy, llm.Spec) {})
	if err != nil {
		return Preview{}, s.Fault(err)
	}
	q := c.question
	preview := Preview{
		Model: q.spec.Model, Thinking: string(q.spec.Effort), System: q.spec.System,
		Prompt: strings.Join(q.message.Texts, ""),
		Tools:  []string{}, Images: []string{},
	}
	if len(c.request.Models) > 0 {
		preview.Model = strings.Join(c.request.Models, ",")
	}
	preview.Files, preview.Redactions, preview.Notes = c.account()
	if q.spec.Tools != nil {
		for _, tool := range q.spec.Tools.Tools() {
			preview.Tools = append(preview.Tools, tool.Name)
		}
	} else if q.spec.Search {
		preview.Tools = []string{"google_web_search"}
	}
	if q.followUp != nil {
		second, _ := q.followUp("")
		preview.SecondTurn = strings.Join(second.Texts, "")
	}
	for _, image := range q.message.Images {
		preview.Images = append(preview.Images, fmt.Sprintf("%s, %d bytes", image.MIME, len(image.Data)))
	}
	return preview, nil
}
