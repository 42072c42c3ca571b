package openai

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const (
	// Text has about 4 bytes to a token. A long prompt with far more was not read whole.
	maxBytesPerToken = 10
	longPrompt       = 16 << 10
)

// A chunk is one event of a stream, or the whole response of a server that does not stream.
type chunk struct {
	Model   string
	Choices []struct {
		Delta, Message delta
		Finish         string `json:"finish_reason"`
		Error          *json.RawMessage
	}
	Usage *sdk.Usage
	Error *json.RawMessage
}

type delta struct {
	sdk.ChatCompletionStreamChoiceDelta
	Content   content  `json:"content"`
	Reasoning string   // Ollama's and OpenRouter's name for ReasoningContent
	Details   []detail `json:"reasoning_details"`
}

// A content is a string or, as Mistral sends it, a list of parts.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var parts []struct{ Text string }
	if json.Unmarshal(data, &parts) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, part := range parts {
		*c += content(part.Text)
	}
	return nil
}

// An output is the chunks of a turn, put together.
type output struct {
	content, reasoning, refusal strings.Builder

	text          string // the content, less any thoughts
	calls         []sdk.ToolCall
	details       []detail
	model, finish string
	usage         llm.Usage
	thinking      bool
}

func (c *call) Read(response *http.Response, on func(llm.Event)) transport.Turn {
	var out output
	turn := transport.Turn{Failure: c.readInto(&out, response, on)}
	turn.Usage = out.usage
	if out.model != "" {
		turn.Model = c.engine.provider.Name + ":" + out.model
	}
	if turn.Err == nil {
		c.classify(&out, &turn)
	}
	return turn
}

func (c *call) readInto(out *output, response *http.Response, on func(llm.Event)) transport.Failure {
	if response.StatusCode != http.StatusOK {
		return c.explain(parseError(response.StatusCode, transport.ErrorBody(response)), response.Header)
	}
	for object, err := range transport.Objects(response.Body) {
		var next chunk
		if err == nil {
			err = json.Unmarshal(object, &next)
		}
		if err != nil {
			return transport.Unreached(err)
		}
		out.add(next, on)
		if len(next.Choices) > 0 {
			next.Error = cmp.Or(next.Error, next.Choices[0].Error)
		}
		if next.Error != nil {
			return c.explain(parseError(http.StatusOK, *next.Error), nil)
		}
	}
	return transport.Failure{}
}

func (o *output) add(next chunk, on func(llm.Event)) {
	o.model = cmp.Or(next.Model, o.model)
	if u := next.Usage; u != nil {
		o.usage = llm.Usage{InputTokens: u.PromptTokens, OutputTokens: u.CompletionTokens}
		if u.PromptTokensDetails != nil {
			o.usage.CachedTokens = u.PromptTokensDetails.CachedTokens
		}
		if u.CompletionTokensDetails != nil {
			o.usage.ThoughtTokens = u.CompletionTokensDetails.ReasoningTokens
		}
		// Our output leaves the thoughts out. So does xAI's, which its total shows.
		if u.TotalTokens <= u.PromptTokens+u.CompletionTokens {
			o.usage.OutputTokens = max(u.CompletionTokens-o.usage.ThoughtTokens, 0)
		}
	}
	if len(next.Choices) > 0 {
		choice := next.Choices[0]
		o.finish = cmp.Or(choice.Finish, o.finish)
		o.addDelta(choice.Delta, on)
		o.addDelta(choice.Message, on)
	}
}

func (o *output) addDelta(d delta, on func(llm.Event)) {
	// Raw reasoning comes a word at a time, and has no subject to show.
	if d.Reasoning+d.ReasoningContent != "" && !o.thinking {
		o.thinking = true
		on(llm.Event{Kind: llm.ThoughtEvent})
	}
	o.content.WriteString(string(d.Content))
	if text := afterThoughts(o.content.String()); len(text) > len(o.text) {
		on(llm.Event{Kind: llm.TextEvent, Text: text[len(o.text):]})
		o.text = text
	}
	o.reasoning.WriteString(d.ReasoningContent)
	o.refusal.WriteString(d.Refusal)
	for _, piece := range d.ToolCalls {
		o.addCall(piece)
	}
	for _, piece := range d.Details {
		o.addDetail(piece)
	}
}

// afterThoughts returns what is surely the answer. A server that does not parse
// a model's reasoning leaves it in front, between tags.
func afterThoughts(content string) string {
	const tag = "<think>"
	if start := strings.TrimSpace(content); !strings.HasPrefix(start, tag) && !strings.HasPrefix(tag, start) {
		return content
	}
	_, answer, _ := strings.Cut(content, "</think>")
	return answer
}

// addCall goes by the id as well as the index, which some servers leave out or never raise.
func (o *output) addCall(piece sdk.ToolCall) {
	for i, call := range slices.Backward(o.calls) {
		sameIndex := piece.Index == nil || call.Index == nil || *piece.Index == *call.Index
		if sameIndex && (piece.ID == call.ID && piece.ID != "" || piece.ID == "" && piece.Function.Name == "") {
			o.calls[i].Function.Name = cmp.Or(call.Function.Name, piece.Function.Name)
			o.calls[i].Function.Arguments += piece.Function.Arguments
			return
		}
	}
	o.calls = append(o.calls, piece)
}

// addDetail joins the pieces of a detail, since its signature is of the whole.
func (o *output) addDetail(piece detail) {
	i := len(o.details) - 1
	if i < 0 || o.details[i].Type != piece.Type || o.details[i].Index != piece.Index || piece.Data != "" {
		o.details = append(o.details, piece)
		return
	}
	last := &o.details[i]
	last.Text += piece.Text
	last.Summary += piece.Summary
	last.Signature = cmp.Or(piece.Signature, last.Signature)
}

// classify decides how a turn ended, from what it holds and the reason that the provider gives.
func (c *call) classify(out *output, turn *transport.Turn) {
	model, reason := c.spec.Model, cmp.Or(out.finish, "no reason")
	whole := slices.Contains([]string{"stop", "tool_calls", "function_call", "eos", "end_turn"}, out.finish)
	if !whole {
		out.calls = nil // their arguments may be half written
	}
	empty := strings.TrimSpace(out.text) == "" && len(out.calls) == 0
	fail := func(message, hint string) { turn.Err = fault.New(fault.EmptyResponse, message, hint) }
	switch {
	case empty && (out.finish == "content_filter" || out.refusal.Len() > 0):
		turn.Finish = llm.Blocked
		fail(model+" refused to answer: "+cmp.Or(out.refusal.String(), reason), "ask in other words, or ask another model")
	case empty && out.finish == "length":
		turn.Finish = llm.Cut
		fail(model+" used up its output tokens before it gave an answer", "raise or unset max_output_tokens, ask with less thinking, or give the model a larger context")
	case empty, out.finish == "tool_calls" && len(out.calls) == 0:
		turn.Tries = transport.TriesWhenGarbled
		fail(model+"'s answer was empty or malformed, and ended with "+reason, "ask again, in other words or with another model")
	case whole:
		turn.Finish = llm.Complete
		c.deliver(out, turn)
	default:
		turn.Finish, turn.Reason = llm.Cut, c.engine.provider.Name+" ended it with "+reason
		c.deliver(out, turn)
	}
}

// deliver writes the turn as the response to a request that is not streamed.
func (c *call) deliver(out *output, turn *transport.Turn) {
	said := sdk.ChatCompletionMessage{Role: sdk.ChatMessageRoleAssistant, Content: out.text, ReasoningContent: out.reasoning.String()}
	for i, call := range out.calls {
		call.ID = cmp.Or(call.ID, fmt.Sprintf("call_%d_%d", c.index, i))
		call.Type, call.Index = sdk.ToolTypeFunction, nil
		call.Function.Arguments = cmp.Or(call.Function.Arguments, "{}")
		said.ToolCalls = append(said.ToolCalls, call)
		turn.Tools = append(turn.Tools, call.Function.Name)
	}
	c.reasoning[c.index] = out.details
	c.checkPromptWasRead(out.usage.InputTokens)
	body, err := json.Marshal(sdk.ChatCompletionResponse{Choices: []sdk.ChatCompletionChoice{{Message: said}}})
	turn.Body, turn.ContentType, turn.Err = body, "application/json", fault.From(err)
}

// checkPromptWasRead is for servers such as Ollama, which cut a prompt to their context without a word.
func (c *call) checkPromptWasRead(tokens int) {
	size := 0
	for _, message := range c.messages {
		size += len(message.Content)
	}
	if tokens > 0 && size > max(longPrompt, tokens*maxBytesPerToken) {
		c.session.Note("%s counted far fewer tokens than it was sent, so its server may have cut the prompt. Give the model a larger context, or send less.", c.spec.Model)
	}
}
