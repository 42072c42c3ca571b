package standin

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/sashabaranov/go-openai"
)

// ChatCompletions is the method of a request in OpenAI's form. Scripts see it, and answer it, in Gemini's.
const ChatCompletions = "chat/completions"

// readChat fills in the model and the payload from a request in OpenAI's form.
func (r *Request) readChat() {
	var chat openai.ChatCompletionRequest
	_ = json.Unmarshal(r.Body, &chat) // the script then sees an empty request
	r.Model = chat.Model
	r.payload.GenerationConfig.ThinkingConfig.ThinkingLevel = strings.ToUpper(chat.ReasoningEffort)
	for _, tool := range chat.Tools {
		r.payload.Tools = append(r.payload.Tools, Tool{FunctionDeclarations: []Declaration{{tool.Function.Name}}})
	}
	for _, message := range chat.Messages {
		content := Content{Role: message.Role, Parts: partsOf(message)}
		if message.Role == openai.ChatMessageRoleSystem {
			r.payload.SystemInstruction = content
		} else {
			r.payload.Contents = append(r.payload.Contents, content)
		}
	}
}

func partsOf(message openai.ChatCompletionMessage) []Part {
	if message.Role == openai.ChatMessageRoleTool {
		result := &CallResult{}
		result.Response.Output = message.Content
		return []Part{{FunctionResponse: result}}
	}
	parts := []Part{{Text: message.Content}}
	for _, part := range message.MultiContent {
		parts = append(parts, Part{Text: part.Text})
		if part.ImageURL != nil {
			mimeType, encoded, _ := strings.Cut(strings.TrimPrefix(part.ImageURL.URL, "data:"), ";base64,")
			data, _ := base64.StdEncoding.DecodeString(encoded) // the script then sees an empty image
			parts = append(parts, Part{InlineData: &Blob{mimeType, data}})
		}
	}
	return parts
}

// writeChat streams a reply in OpenAI's form.
func (r Reply) writeChat(w http.ResponseWriter, request *Request) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(choice openai.ChatCompletionStreamChoice, usage *openai.Usage) {
		event, _ := json.Marshal(openai.ChatCompletionStreamResponse{Model: request.Model, Choices: []openai.ChatCompletionStreamChoice{choice}, Usage: usage})
		fmt.Fprintf(w, "data: %s\n\n", event)
	}
	for i, part := range r.parts() {
		var choice openai.ChatCompletionStreamChoice
		switch call := part.FunctionCall; {
		case call != nil:
			function := openai.FunctionCall{Name: call.Name, Arguments: string(call.Args)}
			choice.Delta.ToolCalls = []openai.ToolCall{{Index: &i, ID: fmt.Sprint("call_", i), Function: function}}
		case part.Thought:
			choice.Delta.ReasoningContent = part.Text
		default:
			choice.Delta.Content = part.Text
		}
		send(choice, nil)
	}
	if r.Cut {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
	finish := map[string]openai.FinishReason{"MAX_TOKENS": "length", "SAFETY": "content_filter"}[r.Finish]
	send(openai.ChatCompletionStreamChoice{FinishReason: cmp.Or(finish, "stop")},
		&openai.Usage{PromptTokens: len(request.Body) / bytesPerToken, CompletionTokens: len(r.Text)/bytesPerToken + 1})
	fmt.Fprint(w, "data: [DONE]\n\n")
}
