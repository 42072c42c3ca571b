package consult_test

import (
	"context"
	"fmt"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// sceptic is the least that an engine can be.
type sceptic struct{}

func (sceptic) Info(context.Context) (llm.Info, error)           { return llm.Info{Name: "sceptic"}, nil }
func (sceptic) Open(context.Context, llm.Spec) (llm.Chat, error) { return scepticChat{}, nil }
func (sceptic) Close() error                                     { return nil }

type scepticChat struct{}

func (scepticChat) Close() {}

func (scepticChat) Send(context.Context, llm.Message, func(llm.Event)) (llm.Reply, error) {
	const answer = "Measure first.\n" + `{"agreement":"disagree","confidence":"high"}`
	return llm.Reply{Text: answer, Finish: llm.Complete}, nil
}

func Example() {
	service := consult.New(consult.Options{Engines: map[string]llm.Engine{"": sceptic{}}})
	defer service.Close()

	result := service.Consult(context.Background(),
		consult.Request{Query: "Why is it slow?", Position: "It needs a cache."})
	fmt.Println(result.Status, result.Synthesis.Agreement, result.Response)
	// Output: success disagree Measure first.
}
