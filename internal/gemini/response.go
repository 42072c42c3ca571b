package gemini

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A Response is one event of a stream, or a whole turn.
type Response struct {
	Candidates     []Candidate                                      `json:"candidates"`
	PromptFeedback struct{ BlockReason, BlockReasonMessage string } `json:"promptFeedback,omitzero"`
	Usage          Usage                                            `json:"usageMetadata,omitzero"`
	Model          string                                           `json:"modelVersion,omitempty"`
	Error          json.RawMessage                                  `json:"error,omitempty"`
	// Calls repeats the function calls of a whole turn.
	Calls []llm.ToolCall `json:"-"`
}

// A Candidate is what the model said, and why it stopped.
type Candidate struct {
	Content           Content `json:"content"`
	FinishReason      string  `json:"finishReason,omitempty"`
	FinishMessage     string  `json:"finishMessage,omitempty"`
	ContinuationToken string  `json:"continuationToken,omitempty"`
	Grounding         object  `json:"groundingMetadata,omitempty"`
}

func (c Candidate) sources() (sources []llm.Source) {
	var chunks []struct{ Web struct{ Title, URI string } }
	c.Grounding.get("groundingChunks", &chunks)
	for _, chunk := range chunks {
		if chunk.Web.URI != "" {
			sources = append(sources, llm.Source{Title: chunk.Web.Title, URL: chunk.Web.URI})
		}
	}
	return sources
}

// Usage is the API's count of tokens.
type Usage struct {
	Prompt     int `json:"promptTokenCount"`
	ToolPrompt int `json:"toolUsePromptTokenCount,omitzero"`
	Output     int `json:"candidatesTokenCount"`
	Cached     int `json:"cachedContentTokenCount,omitzero"`
	Thought    int `json:"thoughtsTokenCount,omitzero"`
	Total      int `json:"totalTokenCount"`
}

// An output is the events of a turn, put together.
type output struct {
	Candidate
	blockReason string
	usage       Usage
	model       string
}

func (g *generation) Read(response *http.Response, on func(llm.Event)) transport.Turn {
	out := output{model: g.earlier.model}
	out.Content.Parts = slices.Clip(g.earlier.Content.Parts)
	if g.wasReset {
		report(out.Content.Parts, on)
	}
	turn := transport.Turn{Failure: out.read(response, g.session.connection.Route, on)}
	turn.Model = strings.TrimPrefix(out.model, "models/")
	turn.Usage = llm.Usage{
		InputTokens: out.usage.Prompt + out.usage.ToolPrompt, OutputTokens: out.usage.Output,
		CachedTokens: out.usage.Cached, ThoughtTokens: out.usage.Thought,
	}
	if turn.Err == nil {
		g.classify(out, &turn)
	} else if level := g.thinkingLevel(); g.session.StepDown(g.purpose.Model, level, turn.Err) != "" {
		g.session.refusedLevel.Store(level)
		turn.Continues = true
	}
	g.wasReset = turn.Err != nil
	return turn
}

func (o *output) read(response *http.Response, route Route, on func(llm.Event)) transport.Failure {
	if response.StatusCode != http.StatusOK {
		return route.explainResponse(response)
	}
	for data, err := range transport.Objects(response.Body) {
		var event Response
		if err == nil {
			err = json.Unmarshal(data, &event)
		}
		if err != nil {
			return transport.Unreached(err)
		}
		if event.Error != nil {
			return route.Explain(http.StatusInternalServerError, string(data), "")
		}
		o.add(event, on)
	}
	return transport.Failure{}
}

func (o *output) add(event Response, on func(llm.Event)) {
	o.model, o.usage = cmp.Or(event.Model, o.model), cmp.Or(event.Usage, o.usage)
	if feedback := event.PromptFeedback; feedback.BlockReason != "" {
		o.blockReason = strings.TrimSpace(feedback.BlockReason + " " + feedback.BlockReasonMessage)
	}
	if len(event.Candidates) == 0 {
		return
	}
	next := event.Candidates[0]
	o.FinishReason = cmp.Or(next.FinishReason, o.FinishReason)
	o.FinishMessage = cmp.Or(next.FinishMessage, o.FinishMessage)
	o.ContinuationToken = cmp.Or(next.ContinuationToken, o.ContinuationToken)
	if len(next.sources()) > 0 {
		o.Grounding = next.Grounding
	}
	o.Content.Parts = append(o.Content.Parts, next.Content.Parts...)
	report(next.Content.Parts, on)
}

// report passes on the text and the thoughts in parts.
func report(parts []Part, on func(llm.Event)) {
	for _, part := range parts {
		switch {
		case part.Text == "":
		case part.Thought:
			on(llm.Event{Kind: llm.ThoughtEvent, Text: part.Text})
		default:
			on(llm.Event{Kind: llm.TextEvent, Text: part.Text})
		}
	}
}

// classify decides how a turn ended, from what it holds and the reason that Google gives.
func (g *generation) classify(out output, turn *transport.Turn) {
	reason := cmp.Or(strings.TrimSpace(out.FinishReason+" "+out.FinishMessage), "no reason")
	is := func(reasons ...string) bool {
		return slices.Contains(reasons, strings.TrimPrefix(out.FinishReason, "IMAGE_"))
	}
	hasAnswer := slices.ContainsFunc(out.Content.Parts, func(p Part) bool {
		return p.FunctionCall != nil || !p.Thought && (p.InlineData != nil || strings.TrimSpace(p.Text) != "")
	})
	filtered := is("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "MODEL_ARMOR")
	switch token := out.ContinuationToken; {
	case out.blockReason != "":
		turn.FailEmpty(llm.Blocked, g.purpose.Model, "Google blocked the request ("+out.blockReason+")")
	case is("CONTINUATION", "") && token != "" && token != g.earlier.ContinuationToken:
		g.earlier, turn.Continues = out, true
		g.body.set(token, "continuationToken")
	case !hasAnswer && filtered:
		turn.FailEmpty(llm.Blocked, g.purpose.Model, reason)
	case !hasAnswer && is("MAX_TOKENS"):
		turn.FailEmpty(llm.Cut, g.purpose.Model, reason)
	case !hasAnswer, is("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"):
		turn.FailEmpty("", g.purpose.Model, reason)
	case is("STOP"):
		turn.Finish = llm.Complete
		g.accept(out, turn)
	default:
		turn.Finish, turn.Reason = llm.Cut, "Google ended it with "+strings.TrimSuffix(reason, ".")
		g.accept(out, turn)
	}
}

// accept sets g.result to the turn that out holds. Its finish reason is always STOP, so that the CLI does not retry
// the turn. The transport records how the turn really ended.
//
// Tool calls that would not be served are dropped, since each costs the CLI time and is sent back in every later
// request. One call past the limit stays, and its result tells the model to answer.
func (g *generation) accept(out output, turn *transport.Turn) {
	content := Content{Role: "model"}
	for _, part := range out.Content.Parts {
		if call := part.FunctionCall; call != nil && !g.purpose.Auxiliary {
			if g.session.toolCalls > transport.MaxToolCalls && len(turn.Calls) > 0 {
				continue
			}
			g.session.toolCalls++
			turn.Calls = append(turn.Calls, llm.ToolCall{ID: call.ID, Name: call.Name, Args: call.Args})
		}
		// An image among the thoughts is only a draft.
		if part.InlineData != nil && !part.Thought {
			turn.Images = append(turn.Images, llm.Image(*part.InlineData))
		}
		content.Parts = append(content.Parts, part)
	}
	turn.Sources = out.sources()
	whole := Candidate{Content: content, FinishReason: "STOP", Grounding: out.Grounding}
	g.result = Response{Candidates: []Candidate{whole}, Usage: out.usage, Model: out.model, Calls: turn.Calls}
}
