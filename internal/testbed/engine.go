package testbed

import (
	"context"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// An Engine is a fake [llm.Engine], for tests that need no process and no network. It is safe for concurrent use.
type Engine struct {
	// Reply answers each message. The Engine adds the model's name and counts the call.
	Reply func(context.Context, Sent) (llm.Reply, error)

	sent Log[Sent]
}

// Sent is one message that reached an [Engine].
type Sent struct {
	llm.Spec
	Text string
}

// Saying returns an engine that gives the same answer to everything.
func Saying(answer string) *Engine {
	return &Engine{Reply: func(context.Context, Sent) (llm.Reply, error) {
		return llm.Reply{Text: answer, Finish: llm.Complete}, nil
	}}
}

// Sent returns the messages so far, oldest first.
func (e *Engine) Sent() []Sent { return e.sent.All() }

// Last returns the latest message, or the zero value if there is none.
func (e *Engine) Last() Sent {
	sent := e.Sent()
	if len(sent) == 0 {
		return Sent{}
	}
	return sent[len(sent)-1]
}

// Open returns a chat that Reply answers.
func (e *Engine) Open(_ context.Context, spec llm.Spec) (llm.Chat, error) { return chat{e, spec}, nil }

// Info reports a healthy engine.
func (*Engine) Info(context.Context) (llm.Info, error) { return llm.Info{Name: "fake"}, nil }

// Close does nothing.
func (*Engine) Close() error { return nil }

type chat struct {
	engine *Engine
	spec   llm.Spec
}

func (c chat) Send(ctx context.Context, message llm.Message, on func(llm.Event)) (llm.Reply, error) {
	sent := Sent{c.spec, strings.Join(message.Texts, "")}
	c.engine.sent.Add(sent)
	c.spec.Budget.Spend(1)
	reply, err := c.engine.Reply(ctx, sent)
	reply.Model, reply.Usage.APICalls = c.spec.Model, 1
	on(llm.Event{Kind: llm.TextEvent, Text: reply.Text})
	return reply, err
}

func (chat) Close() {}
