package provider

import (
	"cmp"

	"github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// ollamaAPI is Ollama's /api/chat. Its messages and tools are those of the chat API with small changes. Unlike
// Ollama's copy of that API, it lets a request choose the size of the context and forbid cutting the prompt.
type ollamaAPI struct{}

type ollamaMessage struct {
	Role     string   `json:"role"`
	Content  string   `json:"content"`
	Images   [][]byte `json:"images,omitempty"`
	ToolName string   `json:"tool_name,omitempty"`
	CallID   string   `json:"tool_call_id,omitempty"`
}

// An ollamaRequest leaves Truncate and Shift false. Truncate would drop the oldest messages of a prompt that does not
// fit, and Shift would drop the start of the prompt when the answer fills the context.
type ollamaRequest struct {
	Model    string        `json:"model"`
	Messages []any         `json:"messages"`
	Tools    []openai.Tool `json:"tools,omitempty"`
	Think    string        `json:"think,omitempty"`
	Truncate bool          `json:"truncate"`
	Shift    bool          `json:"shift"`
	Options  struct {
		Context     int      `json:"num_ctx"`
		MaxTokens   int      `json:"num_predict,omitempty"`
		Temperature *float64 `json:"temperature,omitempty"`
	} `json:"options"`
}

func (ollamaAPI) message(role, text string, images []llm.Image) any {
	message := ollamaMessage{Role: role, Content: text}
	for _, image := range images {
		message.Images = append(message.Images, image.Data)
	}
	return message
}

func (ollamaAPI) result(call llm.ToolCall, output string) any {
	return ollamaMessage{Role: "tool", Content: output, ToolName: call.Name, CallID: call.ID}
}

// request asks for a context that holds the prompt and 8,192 tokens more, for the tools, the thoughts and the answer.
// A context costs memory, so the first request assumes three bytes to a token. If Ollama refuses that, the next
// assumes one. The size is a power of two, because Ollama reloads the model whenever the size changes.
// Ollama lowers a size that is more than the model's own.
func (ollamaAPI) request(c *conversation, p params) any {
	request := ollamaRequest{Model: c.model, Messages: p.history, Think: p.effort}
	// Ollama has no tool_choice, so the tools are left out to make it answer.
	if p.toolChoice == nil {
		request.Tools = p.tools
	}
	tokens := c.size.bytes / 3
	if c.dense {
		tokens = c.size.bytes
	}
	size := 1
	for size < tokens+8192 {
		size *= 2
	}
	options := &request.Options
	options.Context, options.MaxTokens, options.Temperature = size, c.spec.MaxOutputTokens, p.temperature
	return request
}

func (ollamaAPI) read(out *output, event []byte) {
	chunk := decode[struct {
		Model     string
		Message   object
		Done      bool
		Reason    string `json:"done_reason"`
		Input     int    `json:"prompt_eval_count"`
		Generated int    `json:"eval_count"`
	}](event)
	if chunk.Done {
		chunk.Reason = cmp.Or(chunk.Reason, "stop")
	}
	out.model, out.usage = chunk.Model, llm.Usage{InputTokens: chunk.Input, OutputTokens: chunk.Generated}
	out.addDelta(chunk.Message, chunk.Reason)
}
