package openai

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A call is one turn, which is streamed from the provider and handed to the client whole.
type call struct {
	*conversation
	body  request
	index int  // that the model's message will have
	told  bool // to answer now
}

// A request names the fields that we add to the client's. The rest passes as it is.
type request struct {
	Messages      []message         `json:"messages"`
	Tools         jsontext.Value    `json:"tools,omitzero"`
	ToolChoice    string            `json:"tool_choice,omitempty"`
	Temperature   *float64          `json:"temperature,omitzero"`
	Stream        bool              `json:"stream"`
	StreamOptions sdk.StreamOptions `json:"stream_options"`
	Rest          jsontext.Value    `json:",embed"`
}

type message struct {
	Role      string         `json:"role"`
	Content   jsontext.Value `json:"content"`
	Reasoning []detail       `json:"reasoning_details,omitempty"`
	Rest      jsontext.Value `json:",embed"`
}

// A detail is a signed piece of reasoning, without which some models behind OpenRouter refuse a tool's result.
type detail struct {
	Type      string `json:"type"`
	Index     int    `json:"index"`
	ID        string `json:"id,omitempty"`
	Format    string `json:"format,omitempty"`
	Text      string `json:"text,omitempty"`
	Summary   string `json:"summary,omitempty"`
	Data      string `json:"data,omitempty"`
	Signature string `json:"signature,omitempty"`
}

// format is the conversation's [transport.Format].
func (c *conversation) format(_ *http.Request, body []byte) (transport.Call, error) {
	next := &call{conversation: c, index: len(c.messages)}
	r := &next.body
	if err := json.Unmarshal(body, r); err != nil {
		return nil, fmt.Errorf("reading a request for %s: %w", c.spec.Model, err)
	}
	r.Stream, r.StreamOptions.IncludeUsage, r.Temperature = true, true, c.temperature
	for i := range r.Messages {
		r.Messages[i].Reasoning = c.reasoning[i]
	}
	return next, nil
}

func (c *call) Purpose() transport.Purpose { return transport.Purpose{Model: c.spec.Model} }

func (c *call) Body(answerNow bool) ([]byte, error) {
	if answerNow && c.body.Tools != nil && !c.told {
		words := message{Role: sdk.ChatMessageRoleUser, Content: fmt.Appendf(nil, "%q", transport.AnswerNow)}
		c.body.Messages, c.body.ToolChoice, c.told = append(c.body.Messages, words), "none", true
	}
	return json.Marshal(c.body)
}
