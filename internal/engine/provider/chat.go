package provider

import (
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"slices"

	"github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// chatAPI is OpenAI's chat completions API.
type chatAPI struct{}

func dataURL(image llm.Image) string {
	return "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
}

func (chatAPI) message(role, text string, images []llm.Image) any {
	if len(images) == 0 {
		return openai.ChatCompletionMessage{Role: role, Content: text}
	}
	parts := []openai.ChatMessagePart{{Type: "text", Text: text}}
	for _, image := range images {
		address := &openai.ChatMessageImageURL{URL: dataURL(image)}
		parts = append(parts, openai.ChatMessagePart{Type: "image_url", ImageURL: address})
	}
	return openai.ChatCompletionMessage{Role: role, MultiContent: parts}
}

func (chatAPI) result(call llm.ToolCall, output string) any {
	return openai.ChatCompletionMessage{Role: "tool", ToolCallID: call.ID, Content: output}
}

// A chatRequest replaces two fields of go-openai's, which would lose a message's unknown fields and a temperature of 0.
type chatRequest struct {
	openai.ChatCompletionRequest

	Messages    []any    `json:"messages"`
	Temperature *float64 `json:"temperature,omitempty"`
}

func (chatAPI) request(c *conversation, p params) any {
	request := openai.ChatCompletionRequest{
		Model: c.model, Tools: p.tools, ToolChoice: p.toolChoice, ReasoningEffort: p.effort,
		Stream: c.sends(optionStream),
	}
	if request.Stream && c.sends(optionStreamOptions) {
		request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	}
	switch limit := c.spec.MaxOutputTokens; {
	case limit == 0:
	case c.sends(optionMaxTokens):
		request.MaxTokens = limit //nolint:staticcheck // OpenAI has replaced the field, but many servers know no other.
	case c.sends(optionOutputLimit):
		request.MaxCompletionTokens = limit
	}
	return chatRequest{request, p.history, p.temperature}
}

// An object is a message or a part of one. It has no type of its own because servers add fields, such as signed
// reasoning, and refuse the next request unless those come back.
type object = map[string]any

func (chatAPI) read(out *output, event []byte) {
	chunk := decode[struct {
		Model   string
		Choices []struct {
			Delta, Message object
			Finish         string `json:"finish_reason"`
		}
		Usage *openai.Usage
	}](event)
	out.model = cmp.Or(chunk.Model, out.model)
	if u := chunk.Usage; u != nil {
		out.setUsage(u.PromptTokens, orZero(u.PromptTokensDetails).CachedTokens,
			u.CompletionTokens, orZero(u.CompletionTokensDetails).ReasoningTokens, u.TotalTokens)
	}
	for _, choice := range chunk.Choices {
		if choice.Delta == nil {
			choice.Delta = choice.Message
		}
		out.addDelta(choice.Delta, choice.Finish)
	}
}

// addDelta adds a piece of the assistant's message. finish is "" in all but the last piece.
func (o *output) addDelta(delta object, finish string) {
	if asText(delta["reasoning"])+asText(delta["reasoning_content"])+asText(delta["thinking"]) != "" {
		o.think()
	}
	// Mistral mixes lists of parts with plain text.
	if parts, ok := delta["content"].([]any); ok {
		content := ""
		for _, part := range convert[[]openai.ChatMessagePart](parts) {
			content += part.Text
		}
		delta["content"] = content
	}
	o.write(asText(delta["content"]))
	o.message, o.finish = merge("", o.message, delta).(object), cmp.Or(finish, o.finish)
}

// closeMessage takes the tool calls from the whole message. It removes a call's index, which belongs to the stream,
// and adds what a request must have and some servers leave out.
func (o *output) closeMessage() {
	o.message["role"] = "assistant"
	o.items, o.refusal = []any{o.message}, asText(o.message["refusal"])
	calls, _ := o.message["tool_calls"].([]any)
	for _, item := range calls {
		call, _ := item.(object)
		function, ok := call["function"].(object)
		if !ok {
			continue
		}
		id, arguments := asText(call["id"]), cmp.Or(asText(function["arguments"]), "{}")
		// Arguments that are an object come from Ollama's own API, which needs nothing added.
		if fields, ok := function["arguments"].(object); ok {
			arguments = string(convert[json.RawMessage](fields))
		} else {
			id = cmp.Or(id, rand.Text()[:9])
			call["id"], call["type"], function["arguments"] = id, "function", arguments
		}
		delete(call, "index")
		o.calls = append(o.calls, llm.ToolCall{ID: id, Name: asText(function["name"]), Args: []byte(arguments)})
	}
}

// joined is a string that arrives in pieces. Appending to it does not copy the earlier pieces.
type joined []byte

func (j joined) MarshalText() ([]byte, error) { return j, nil }

// asText returns a value that is a string, and "" for any other.
func asText(value any) string {
	if pieces, ok := value.(joined); ok {
		return string(pieces)
	}
	text, _ := value.(string)
	return text
}

// merge adds a piece of a streamed value to the whole so far, so that the result is what the server would have sent
// without streaming. key names the value.
//
// Objects are merged field by field, and lists and strings grow. A string that only repeats the whole is a label, such
// as a role or an id, which servers may send with every piece. That does not apply to the fields that hold free text.
func merge(key string, whole, piece any) any {
	switch piece := piece.(type) {
	case nil:
		return whole
	case string:
		pieces, _ := whole.(joined)
		if string(pieces) == piece && !text.Mentions(key, "content", "arguments", "text", "reasoning", "thinking") {
			return pieces
		}
		return append(pieces, piece...)
	case object:
		fields, _ := whole.(object)
		if fields == nil {
			fields = object{}
		}
		for name, value := range piece {
			fields[name] = merge(name, fields[name], value)
		}
		return fields
	case []any:
		items, ok := whole.([]any)
		if !ok {
			items = []any{}
		}
		for _, item := range piece {
			if i := continued(key, items, item); i >= 0 {
				items[i] = merge(key, items[i], item)
			} else {
				items = append(items, merge(key, nil, item))
			}
		}
		return items
	}
	return piece
}

// continued returns the position of the item that a piece continues, or -1 if the piece is a new item.
//
// Only tool calls and OpenRouter's reasoning details come in pieces. A piece continues the last item whose index, id
// and type do not contradict its own, since some servers leave out the index or never raise it. But a function's name
// without an id starts a call, encrypted data comes whole, and a signature ends its detail.
func continued(key string, items []any, item any) int {
	piece, _ := item.(object)
	function, _ := piece["function"].(object)
	startsCall := asText(function["name"]) != "" && asText(piece["id"]) == ""
	if key != "tool_calls" && key != "reasoning_details" || startsCall || piece["data"] != nil {
		return -1
	}
	for i, item := range slices.Backward(items) {
		earlier, _ := item.(object)
		differs := func(field string) bool {
			return asText(piece[field]) != "" && asText(piece[field]) != asText(earlier[field])
		}
		index, hasIndex := piece["index"].(float64)
		if (!hasIndex || earlier["index"] == index) && !differs("id") && !differs("type") &&
			asText(earlier["signature"]) == "" {
			return i
		}
	}
	return -1
}
