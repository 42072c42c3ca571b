package provider

import (
	"encoding/json"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// responsesAPI is OpenAI's Responses API. The server is told to store nothing, so each request carries the whole
// conversation, with the model's reasoning in encrypted form.
type responsesAPI struct{}

func (responsesAPI) message(role, text string, images []llm.Image) any {
	if len(images) == 0 {
		return openai.ResponseInputMessage{Role: role, Content: text}
	}
	parts := []any{openai.ResponseInputText{Type: "input_text", Text: text}}
	for _, image := range images {
		parts = append(parts, openai.ResponseInputImage{Type: "input_image", ImageURL: dataURL(image), Detail: "auto"})
	}
	return openai.ResponseInputMessage{Role: role, Content: parts}
}

func (responsesAPI) result(call llm.ToolCall, output string) any {
	return openai.ResponseFunctionCallOutput{Type: "function_call_output", CallID: call.ID, Output: output}
}

func (responsesAPI) request(c *conversation, p params) any {
	request := openai.CreateResponseRequest{
		Model: c.model, Input: p.history, ToolChoice: p.toolChoice, Store: new(false), Stream: c.sends(optionStream),
	}
	for _, tool := range p.tools {
		tool = openai.NewResponseFunctionTool(*tool.Function)
		// By default this API makes every argument required.
		tool.Parameters["strict"] = false
		request.Tools = append(request.Tools, tool)
	}
	if p.effort != "" {
		request.Reasoning = &openai.ResponseReasoning{Effort: p.effort}
	}
	if p.temperature != nil {
		request.Temperature = new(float32(*p.temperature))
	}
	if c.spec.MaxOutputTokens > 0 && c.sends(optionOutputLimit) {
		request.MaxOutputTokens = c.spec.MaxOutputTokens
	}
	if c.sends(optionInclude) {
		request.Include = []openai.ResponseInclude{openai.ResponseIncludeReasoningEncryptedContent}
	}
	return request
}

// read shows text as it arrives, and takes all else from the finished response, which the last event holds.
func (responsesAPI) read(out *output, data []byte) {
	event := decode[openai.ResponseStreamEvent](data)
	// A response that was not streamed is a single object with no event type.
	if event.Type == "" {
		event.Response = decode[*openai.CreateResponseResponse](data)
	}
	if event.Type == openai.ResponseStreamEventOutputTextDelta {
		out.write(event.Delta)
	}
	if event.Type == "response.output_item.added" && orZero(event.Item).Type == "message" && out.content.Len() > 0 {
		out.write("\n\n")
	}
	if orZero(event.Item).Type == "reasoning" {
		out.think()
	}
	response := event.Response
	if response == nil {
		return
	}
	out.model, out.finish, out.items, out.calls = response.Model, string(response.Status), response.Output, nil
	if details := response.IncompleteDetails; details != nil && details.Reason != "" {
		out.finish = details.Reason
	}
	if rest, ok := strings.CutPrefix(response.GetOutputText(), out.content.String()); ok {
		out.write(rest)
	}
	for _, item := range convert[[]openai.ResponseOutputItem](response.Output) {
		if item.Type == "function_call" {
			out.calls = append(out.calls, llm.ToolCall{ID: item.CallID, Name: item.Name, Args: []byte(item.Arguments)})
		}
		for _, part := range item.Content {
			out.refusal += part.Refusal
		}
	}
	if u := response.Usage; u != nil {
		out.setUsage(u.InputTokens, orZero(u.InputTokensDetails).CachedTokens,
			u.OutputTokens, orZero(u.OutputTokensDetails).ReasoningTokens, u.TotalTokens)
	}
}

// decode returns JSON as a T. A field of another type than T expects is left out, because servers differ.
func decode[T any](data []byte) (value T) {
	_ = json.Unmarshal(data, &value)
	return value
}

// convert returns a value that was decoded from JSON as a T, without the fields that do not fit.
func convert[T any](value any) T {
	data, _ := json.Marshal(value)
	return decode[T](data)
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		return *pointer
	}
	return value
}
