package gemini

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A response is one event of a stream, or all of a call that is not streamed.
type response struct {
	Candidates []candidate `json:"candidates"`
	Feedback   struct {
		BlockReason string `json:"blockReason"`
		Message     string `json:"blockReasonMessage"`
	} `json:"promptFeedback,omitzero"`
	Usage usage          `json:"usageMetadata,omitzero"`
	Model string         `json:"modelVersion,omitempty"`
	Error jsontext.Value `json:"error,omitzero"`
}

type candidate struct {
	Content struct {
		Role  string `json:"role"`
		Parts []part `json:"parts"`
	} `json:"content"`
	FinishReason      string    `json:"finishReason,omitempty"`
	FinishMessage     string    `json:"finishMessage,omitempty"`
	ContinuationToken string    `json:"continuationToken,omitempty"`
	Grounding         grounding `json:"groundingMetadata,omitzero"`
}

// A part keeps in Rest what must go back unchanged.
type part struct {
	Text      *string `json:"text,omitzero"`
	Thought   bool    `json:"thought,omitzero"`
	Signature string  `json:"thoughtSignature,omitempty"`
	Call      *struct {
		Name string         `json:"name"`
		Rest jsontext.Value `json:",embed"`
	} `json:"functionCall,omitzero"`
	Image jsontext.Value `json:"inlineData,omitzero"`
	Rest  jsontext.Value `json:",embed"`
}

type grounding struct {
	Chunks []struct {
		Web struct {
			Title string `json:"title,omitempty"`
			URI   string `json:"uri,omitempty"`
		} `json:"web,omitzero"`
	} `json:"groundingChunks,omitempty"`
	Rest jsontext.Value `json:",embed"`
}

type usage struct {
	Prompt     int `json:"promptTokenCount"`
	ToolPrompt int `json:"toolUsePromptTokenCount,omitzero"`
	Output     int `json:"candidatesTokenCount"`
	Cached     int `json:"cachedContentTokenCount,omitzero"`
	Thought    int `json:"thoughtsTokenCount,omitzero"`
	Total      int `json:"totalTokenCount"`
}

// An output is the events of a turn, put together.
type output struct {
	candidate
	text    []byte
	tools   []string
	image   bool
	blocked string // why the prompt was
	usage   usage
	model   string
}

func (c *call) Read(r *http.Response, on func(llm.Event)) transport.Turn {
	if c.wasReset && len(c.kept.text) > 0 {
		on(llm.Event{Kind: llm.TextEvent, Text: string(c.kept.text)})
	}
	out := output{text: slices.Clip(c.kept.text), tools: slices.Clip(c.kept.tools), model: c.kept.model}
	out.Content.Parts = slices.Clip(c.kept.Content.Parts)
	failure := c.readInto(&out, r, on)
	u := out.usage
	turn := transport.Turn{
		Model: strings.TrimPrefix(out.model, "models/"), Failure: failure,
		Usage: llm.Usage{InputTokens: u.Prompt + u.ToolPrompt, OutputTokens: u.Output, CachedTokens: u.Cached, ThoughtTokens: u.Thought},
	}
	if turn.Err == nil {
		c.classify(out, &turn)
	}
	c.wasReset = turn.Err != nil
	return turn
}

func (c *call) readInto(out *output, r *http.Response, on func(llm.Event)) transport.Failure {
	if r.StatusCode != http.StatusOK {
		return ParseError(r.StatusCode, string(transport.ErrorBody(r))).Explain(c.route.Credential, r.Header.Get("Retry-After"))
	}
	for object, err := range transport.Objects(r.Body) {
		var event response
		if err == nil {
			err = json.Unmarshal(object, &event, lenient())
		}
		if err != nil {
			return transport.Unreached(err)
		}
		if event.Error != nil {
			return ParseError(http.StatusInternalServerError, string(object)).Explain(c.route.Credential, "")
		}
		out.add(event, on)
	}
	return transport.Failure{}
}

func (o *output) add(event response, on func(llm.Event)) {
	o.model, o.usage = cmp.Or(event.Model, o.model), cmp.Or(event.Usage, o.usage)
	o.blocked = cmp.Or(strings.TrimSpace(event.Feedback.BlockReason+" "+event.Feedback.Message), o.blocked)
	if len(event.Candidates) == 0 {
		return
	}
	next := event.Candidates[0]
	o.FinishReason, o.FinishMessage = cmp.Or(next.FinishReason, o.FinishReason), cmp.Or(next.FinishMessage, o.FinishMessage)
	o.ContinuationToken = cmp.Or(next.ContinuationToken, o.ContinuationToken)
	if len(next.Grounding.Chunks) > 0 {
		o.Grounding = next.Grounding
	}
	o.Content.Parts = append(o.Content.Parts, next.Content.Parts...)
	for _, p := range next.Content.Parts {
		switch {
		case p.Call != nil:
			o.tools = append(o.tools, p.Call.Name)
		case p.Image != nil:
			o.image = o.image || !p.Thought
		case p.Text == nil || *p.Text == "":
		case p.Thought:
			on(llm.Event{Kind: llm.ThoughtEvent, Text: *p.Text})
		default:
			o.text = append(o.text, *p.Text...)
			on(llm.Event{Kind: llm.TextEvent, Text: *p.Text})
		}
	}
}

// classify decides how a turn ended, from what it holds and the reason that Google gives.
func (c *call) classify(out output, turn *transport.Turn) {
	reason := strings.TrimSpace(out.FinishReason + " " + out.FinishMessage)
	empty := strings.TrimSpace(string(out.text)) == "" && len(out.tools) == 0 && !out.image
	is := func(reasons ...string) bool {
		return slices.Contains(reasons, strings.TrimPrefix(out.FinishReason, "IMAGE_"))
	}
	fail := func(message, hint string) { turn.Err = fault.New(fault.EmptyResponse, message, hint) }
	const rephrase = "ask in other words, or leave out what may have set the filter off; the same request would be blocked again"
	switch {
	case out.blocked != "":
		turn.Finish = llm.Blocked
		fail("Google blocked the request: "+out.blocked, rephrase)
	case is("CONTINUATION", "") && out.ContinuationToken != "" && out.ContinuationToken != c.request.ContinuationToken:
		c.kept, c.request.ContinuationToken, turn.Continues = out, out.ContinuationToken, true
	case empty && is("SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "MODEL_ARMOR"):
		turn.Finish = llm.Blocked
		fail("Google blocked Gemini's answer: "+reason, rephrase)
	case empty && is("MAX_TOKENS"):
		turn.Finish = llm.Cut
		fail("Gemini used up its output tokens on thinking, and gave no answer (MAX_TOKENS)", "raise or unset max_output_tokens, or ask with less thinking")
	case empty, is("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL"):
		turn.Tries = transport.TriesWhenGarbled
		fail("Gemini's answer was empty or malformed: "+cmp.Or(reason, "no reason was given"), "ask again, in other words or with another model")
	case is("STOP"):
		turn.Finish = llm.Complete
		c.deliver(out, turn)
	default:
		turn.Finish, turn.Reason = llm.Cut, "Google ended it with "+strings.TrimSuffix(cmp.Or(reason, "no reason"), ".")
		c.deliver(out, turn)
	}
}

// deliver writes the turn as one response that ends well. The session has recorded how it really ended.
func (c *call) deliver(out output, turn *transport.Turn) {
	turn.Tools = out.tools
	for _, chunk := range out.Grounding.Chunks {
		if chunk.Web.URI != "" {
			turn.Sources = append(turn.Sources, llm.Source{Title: chunk.Web.Title, URL: chunk.Web.URI})
		}
	}
	whole := candidate{Content: out.Content, FinishReason: "STOP", Grounding: out.Grounding}
	whole.Content.Role = "model"
	if c.direct {
		whole.Content.Parts = wrapSignatures(whole.Content.Parts)
	}
	body, err := json.Marshal(response{Candidates: []candidate{whole}, Usage: out.usage, Model: out.model}, lenient())
	turn.Body, turn.ContentType, turn.Err = body, "application/json", fault.From(err)
	if c.streams {
		turn.Body, turn.ContentType = fmt.Appendf(nil, "data: %s\n\n", body), "text/event-stream"
	}
}
