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
	// AddResults answers the calls of the last turn, in their order.
	AddResults(results []Result)
	// Next has the model take a turn, through the chat's session, and adds it.
	Next(ctx context.Context) (Turn, error)
}

// A Turn holds the tool calls and images of a model's turn. The session collects the text.
type Turn struct {
	Calls  []llm.ToolCall
	Images []llm.Image
}

// A Result is a call's output, or the text of its error.
type Result struct {
	Call   llm.ToolCall
	Text   string
	Failed bool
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
	last, err := c.run(ctx, message)
	// The error from End is the one that run has returned.
	reply, _ := c.Session.End()
	reply.Engine, reply.Images = c.Engine, last.Images
	if err != nil && ctx.Err() != nil {
		return reply, context.Cause(ctx)
	}
	return reply, err
}

// Close implements [llm.Chat].
func (*Chat) Close() {}

// run ends at the latest when the session refuses a call past max_api_calls.
func (c *Chat) run(ctx context.Context, message llm.Message) (Turn, error) {
	if err := c.Conversation.AddMessage(ctx, message); err != nil {
		return Turn{}, err
	}
	for {
		turn, err := c.Conversation.Next(ctx)
		if err != nil || len(turn.Calls) == 0 {
			return turn, err
		}
		results := make([]Result, len(turn.Calls))
		for i, call := range turn.Calls {
			if ctx.Err() != nil {
				return Turn{}, context.Cause(ctx)
			}
			results[i] = c.runTool(ctx, call)
		}
		c.Conversation.AddResults(results)
	}
}

func (c *Chat) runTool(ctx context.Context, call llm.ToolCall) Result {
	if c.Tools == nil {
		return Result{call, "There are no tools in this consultation. Answer with what you have.", true}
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
	return Result{call, output, err != nil}
}
