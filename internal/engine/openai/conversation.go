package openai

import (
	"context"
	"encoding/base64"
	"errors"
	"strings"

	sdk "github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/engine/toolloop"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A conversation is a [toolloop.Conversation] in the form of chat completions.
type conversation struct {
	engine  *Engine
	session *transport.Session
	client  *sdk.Client
	spec    llm.Spec
	model   string // without the provider

	messages    []sdk.ChatCompletionMessage
	reasoning   map[int][]detail // by message; the client has no field for it
	hasImages   bool
	temperature *float64 // of the request in hand; the client cannot send 0
}

// An option is a part of a request that some models refuse. No list says which, so each is tried.
type option string

const (
	optionTools       option = "tools, so it could not explore the project"
	optionEffort      option = "level of thinking, so none was set"
	optionTemperature option = "temperature, so none was set"
)

type refusal struct {
	model  string
	option option
}

func (c *conversation) AddMessage(_ context.Context, message llm.Message) error {
	if c.spec.CacheTTL > 0 {
		c.session.Note("Nothing was cached for %s: only Gemini's models have caches.", c.spec.Model)
	}
	next := sdk.ChatCompletionMessage{Role: sdk.ChatMessageRoleUser, Content: strings.Join(message.Texts, "")}
	if len(message.Images) > 0 {
		next.MultiContent = []sdk.ChatMessagePart{{Type: sdk.ChatMessagePartTypeText, Text: next.Content}}
		next.Content, c.hasImages = "", true
	}
	for _, image := range message.Images {
		if !strings.HasPrefix(image.MIME, "image/") {
			return fault.New(fault.FileRefused, c.spec.Model+" cannot be sent a file of type "+image.MIME, "attach its text, or ask one of Gemini's models")
		}
		address := "data:" + image.MIME + ";base64," + base64.StdEncoding.EncodeToString(image.Data)
		next.MultiContent = append(next.MultiContent, sdk.ChatMessagePart{Type: sdk.ChatMessagePartTypeImageURL, ImageURL: &sdk.ChatMessageImageURL{URL: address}})
	}
	c.messages = append(c.messages, next)
	return nil
}

func (c *conversation) AddResults(results []toolloop.Result) {
	calls := c.messages[len(c.messages)-1].ToolCalls
	for i, result := range results {
		c.messages = append(c.messages, sdk.ChatCompletionMessage{Role: sdk.ChatMessageRoleTool, ToolCallID: calls[i].ID, Content: result.Text})
	}
}

func (c *conversation) Next(ctx context.Context) (turn toolloop.Turn, err error) {
	request := c.request()
	response, err := c.client.CreateChatCompletion(ctx, request)
	if err != nil {
		err = toolloop.Cause(err)
		if refused := c.refusedOption(request, err); refused != "" {
			c.engine.refused.Store(refusal{c.model, refused}, true)
			return c.Next(ctx)
		}
		return turn, c.nameProvider(err)
	}
	said := response.Choices[0].Message
	c.messages = append(c.messages, said)
	for _, call := range said.ToolCalls {
		turn.Calls = append(turn.Calls, llm.ToolCall{Name: call.Function.Name, Args: []byte(call.Function.Arguments)})
	}
	return turn, nil
}

// takes notes an option that the model has refused.
func (c *conversation) takes(o option) bool {
	_, refused := c.engine.refused.Load(refusal{c.model, o})
	if refused {
		c.session.Note("%s takes no %s.", c.spec.Model, o)
	}
	return !refused
}

func (c *conversation) request() sdk.ChatCompletionRequest {
	request := sdk.ChatCompletionRequest{Model: c.model, Messages: c.messages}
	request.MaxTokens = c.spec.MaxOutputTokens //nolint:staticcheck // OpenAI has replaced the field, but many servers know no other.
	if c.engine.provider.Name == "openai" || sdk.NewReasoningValidator().Validate(request) != nil {
		request = sdk.ChatCompletionRequest{Model: c.model, Messages: c.messages, MaxCompletionTokens: c.spec.MaxOutputTokens}
	}
	c.temperature = nil
	if c.spec.Temperature != nil && c.takes(optionTemperature) {
		c.temperature = c.spec.Temperature
	}
	if c.takes(optionEffort) {
		// These three are the levels that every provider has.
		request.ReasoningEffort = strings.NewReplacer("minimal", "low", "max", "high").Replace(string(c.spec.Effort))
	}
	if c.spec.Tools != nil && c.takes(optionTools) {
		for _, tool := range c.spec.Tools.Tools() {
			function := &sdk.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema}
			request.Tools = append(request.Tools, sdk.Tool{Type: sdk.ToolTypeFunction, Function: function})
		}
	}
	return request
}

// refusedOption returns the option of the request that err complains of, or "".
func (c *conversation) refusedOption(request sdk.ChatCompletionRequest, err error) option {
	says := func(phrases ...string) bool {
		return fault.Is(err, fault.Rejected) && text.Mentions(err.Error(), phrases...)
	}
	switch {
	case errors.Is(err, sdk.ErrReasoningToolsRequireResponses):
		return optionTools
	case request.ReasoningEffort != "" && says("reasoning_effort", "reasoningeffort", "reasoning effort", "reasoning.effort", "support thinking", "think value"):
		return optionEffort
	case request.Tools != nil && says(noTools()...):
		return optionTools
	case c.temperature != nil && says("temperature"):
		return optionTemperature
	}
	return ""
}

// nameProvider words for this provider the fault of a connection, which the transport words for any.
func (c *conversation) nameProvider(err error) error {
	failure := fault.From(err)
	if failure.Kind != fault.Network {
		return err
	}
	failure.Message = c.spec.Model + ": " + failure.Message
	if strings.Contains(failure.Hint, "GOOGLE_") {
		failure.Hint = "check that " + c.engine.provider.Name + " is running and that its address is right, and the network and the proxy variables"
	}
	return failure
}
