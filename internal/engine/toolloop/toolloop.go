// Package toolloop runs a model's tool calls until it answers, for the engines that call an API directly.
package toolloop

import (
	"context"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// maxResultBytes bounds the results of a whole chat, because every round sends all earlier results again.
const maxResultBytes = 240 << 10

// A Conversation holds the turns of a chat in one API's form.
type Conversation interface {
	AddMessage(ctx context.Context, message llm.Message) error
	// AddResult answers a call of the last turn, with its output or else the text of its error.
	AddResult(call llm.ToolCall, output string, failed bool)
	// Next has the model take a turn, adds it, and returns its tool calls. The chat's session collects the rest.
	Next(ctx context.Context) ([]llm.ToolCall, error)
}

// A Chat is an [llm.Chat].
type Chat struct {
	Engine       string
	Tools        llm.Toolbox // nil for none
	Session      *transport.Session
	Conversation Conversation

	calls, resultBytes int
}

// Send implements [llm.Chat].
func (c *Chat) Send(ctx context.Context, message llm.Message, on func(llm.Event)) (llm.Reply, error) {
	c.Session.Begin(message, on)
	err := c.run(ctx, message)
	// The error from End is the one that run has returned.
	reply, _ := c.Session.End()
	reply.Engine = c.Engine
	if err != nil && ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	return reply, err
}

// Close implements [llm.Chat].
func (*Chat) Close() {}

// run ends at the latest when the session refuses a call past max_api_calls.
func (c *Chat) run(ctx context.Context, message llm.Message) error {
	if err := c.Conversation.AddMessage(ctx, message); err != nil {
		return err
	}
	for {
		calls, err := c.Conversation.Next(ctx)
		if err != nil || len(calls) == 0 {
			return err
		}
		for _, call := range calls {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			c.runTool(ctx, call)
		}
	}
}

// runTool adds the result of a call to the conversation.
func (c *Chat) runTool(ctx context.Context, call llm.ToolCall) {
	if c.Tools == nil {
		c.Conversation.AddResult(call, "There are no tools in this consultation. Answer with what you have.", true)
		return
	}
	if c.calls < transport.MaxToolCalls {
		call.MaxBytes = maxResultBytes - c.resultBytes
	}
	output, err := c.Tools.Call(ctx, call)
	if err != nil {
		output = err.Error()
	}
	c.calls++
	c.resultBytes += text.JSONSize(output)
	c.Conversation.AddResult(call, output, err != nil)
}
