package provider

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

// A format is one API's way to write a conversation and to read a turn. Each `any` is encoded as JSON.
type format interface {
	message(role, text string, images []llm.Image) any
	result(call llm.ToolCall, output string) any
	request(c *conversation, p params) any
	// read adds one event of a stream to out, or the whole response of a server that does not stream.
	read(out *output, event []byte)
}

// params are the parts of a request that every format has. A zero value is left out of the request.
type params struct {
	history     []any
	tools       []openai.Tool
	toolChoice  any
	effort      string
	temperature *float64
}

// A conversation is a toolloop.Conversation, and the [transport.Codec] for its next turn.
type conversation struct {
	engine  *Engine
	format  format
	session *transport.Session
	path    string // of the API, below the provider's address
	spec    llm.Spec
	model   string // without the provider

	tools   []llm.Tool // that the chat was opened with
	history []any
	size    promptSize
	dense   bool // the text has more tokens than Ollama's context was sized for

	sent, refused []*option // sent lists the options of the last request
}

// An option is a part of a request that we can do without. No list says which model takes which, so each is tried.
type option struct {
	names []string // an error that has one of these phrases names the option; see spaced
	loss  string   // what the user is told, or "" if they lose nothing
}

func newOption(loss string, names ...string) *option { return &option{names, loss} }

var (
	optionTemperature   = newOption("temperature, so none was set", "temperature")
	optionStreamOptions = newOption("", "stream options", "include usage")
	optionStream        = newOption("", " stream ", " streaming ")
	optionInclude       = newOption("", " include ", "encrypted content")
	optionMaxTokens     = newOption("", "max tokens") // max_completion_tokens takes its place
	optionOutputLimit   = newOption("such limit on output tokens, so none was set", "max completion", "max output")
	optionToolChoice    = newOption("", "tool choice")
	optionEffort        = newOption("level of thinking, so none was set", "reasoning", "think")
	optionTools         = newOption("tools, so it could not explore the project",
		" tools ", "tool use", "tool choice", "tool calling", "function calling")
)

// sends reports whether the request that is being built is to have an option.
func (c *conversation) sends(o *option) bool {
	if !slices.Contains(c.refused, o) {
		c.sent = append(c.sent, o)
		return true
	}
	if o.loss != "" {
		c.session.Note("%s takes no %s.", c.spec.Model, o.loss)
	}
	return false
}

// add appends a message of ours to the history. text is what it holds.
func (c *conversation) add(text string, message any) {
	c.history = append(c.history, message)
	c.size.add(text)
}

func (c *conversation) AddMessage(_ context.Context, message llm.Message) error {
	if c.spec.CacheTTL > 0 {
		c.session.Note("Nothing was cached for %s: only Gemini's models have caches.", c.spec.Model)
	}
	for _, image := range message.Images {
		if !strings.HasPrefix(image.MIME, "image/") {
			return fault.New(fault.FileRefused, c.spec.Model+" cannot be sent a file of type "+image.MIME,
				"attach its text, or ask one of Gemini's models")
		}
	}
	text := strings.Join(message.Texts, "")
	c.size.surplus = 0
	c.add(text, c.format.message("user", text, message.Images))
	return nil
}

func (c *conversation) AddResult(call llm.ToolCall, output string, _ bool) {
	c.add(output, c.format.result(call, output))
}

func (c *conversation) Next(ctx context.Context) ([]llm.ToolCall, error) {
	last := c.session.Do(ctx, transport.Purpose{Model: c.spec.Model}, c)
	failure := last.Err
	switch {
	case failure == nil:
		// Remember the refused options only after a success, because that shows that they caused the failure.
		c.engine.refused.Store(c.model, slices.Clone(c.refused))
		return last.Calls, nil
	case failure.Kind == fault.Network && last.Tries > 0:
		// The hint of transport.Unreached names Gemini's address.
		failure.Message = c.spec.Model + ": " + failure.Message
		failure.Hint = "check that " + c.engine.Name + " is running, its address, the network and the proxy variables"
	}
	return nil, failure
}

func (c *conversation) Send(ctx context.Context, answerNow bool) (*http.Response, error) {
	c.sent = nil
	p := params{history: c.history}
	if c.spec.Tools != nil && c.sends(optionTools) {
		for _, tool := range c.tools {
			f := openai.FunctionDefinition{Name: tool.Name, Description: tool.Description, Parameters: tool.Schema}
			p.tools = append(p.tools, openai.Tool{Type: openai.ToolTypeFunction, Function: &f})
		}
	}
	if c.sends(optionEffort) {
		// Low, medium and high are the levels that every provider has.
		p.effort = strings.NewReplacer("minimal", "low", "max", "high").Replace(string(c.spec.Effort))
	}
	if c.spec.Temperature != nil && c.sends(optionTemperature) {
		p.temperature = c.spec.Temperature
	}
	if answerNow && p.tools != nil {
		c.size.surplus = 0
		p.history = append(slices.Clip(p.history), c.format.message("user", transport.AnswerNow, nil))
		if c.sends(optionToolChoice) {
			p.toolChoice = "none"
		}
	}
	body, err := json.Marshal(c.format.request(c, p))
	if err != nil {
		return nil, fault.From(err)
	}
	return c.engine.send(ctx, http.MethodPost, c.path, body)
}

func (c *conversation) Read(response *http.Response, on func(llm.Event)) (turn transport.Turn) {
	out := &output{on: on}
	for event, err := range events(response) {
		if err != nil {
			turn.Failure = c.engine.explain(err, c.spec.Model)
			turn.Continues = c.adjust(turn.Err.Kind, err.Error())
			return turn
		}
		on(llm.Event{})
		c.format.read(out, event)
	}
	if out.message != nil {
		out.closeMessage()
	}
	turn.Usage = out.usage
	if out.model != "" {
		turn.Model = c.engine.Name + ":" + out.model
	}
	c.conclude(out, &turn)
	return turn
}

// adjust changes the next request if that may cure a failure, and reports whether it did.
//
// If the server's complaint names an option of the last request, that option is left out. If it names several, only
// the option that was added last is left out, so Send adds the most valuable options first.
func (c *conversation) adjust(kind fault.Kind, complaint string) bool {
	if kind == fault.TooLarge && c.engine.API == "ollama" && !c.dense {
		c.dense = true
		return true
	}
	// A model may be called "qwen3-thinking".
	complaint = strings.ReplaceAll(spaced(complaint), spaced(c.model), " ")
	for _, o := range slices.Backward(c.sent) {
		// A model that takes tools only through another API must not be left to answer without them.
		if kind == fault.Rejected && text.Mentions(complaint, o.names...) &&
			(o != optionTools || !strings.Contains(complaint, "v1 responses")) {
			c.refused, c.size.surplus = append(c.refused, o), 0
			return true
		}
	}
	return false
}

// conclude decides how a turn ended, from what it holds and the reason that the server gives.
// It adds a turn that did not fail to the history.
func (c *conversation) conclude(out *output, turn *transport.Turn) {
	model, answer, reason := c.spec.Model, out.answer(), cmp.Or(out.finish, "no reason")
	turn.Finish = llm.Complete
	if !slices.Contains([]string{"stop", "completed", "tool_calls", "function_call", "eos", "end_turn"}, reason) {
		// The arguments of a call may be half written, so only the text is kept.
		out.calls, out.items = nil, []any{c.format.message("assistant", answer, nil)}
		turn.Finish, turn.Reason = llm.Cut, c.engine.Name+" ended it with "+reason
	}
	empty := strings.TrimSpace(answer) == "" && out.calls == nil
	written := out.calls == nil && endsInWrittenCall(answer, c.tools)
	switch {
	case c.size.wasCut(out.usage):
		turn.Finish, turn.Err = "", fault.New(fault.TooLarge,
			model+" counted far fewer tokens than it was sent, so its server has cut the prompt", sendLess)
	case empty && (reason == "content_filter" || out.refusal != ""):
		turn.FailEmpty(llm.Blocked, model, cmp.Or(out.refusal, reason))
	case empty && (reason == "length" || reason == "max_output_tokens"):
		turn.FailEmpty(llm.Cut, model, reason)
	case empty, reason == "tool_calls" && out.calls == nil && !written:
		turn.FailEmpty("", model, reason)
	case written && slices.Contains(c.sent, optionTools):
		c.spec.Tools, c.size.surplus, turn.Continues = nil, 0, true
		c.session.Note("%s wrote a tool call as text, so it was asked again without tools.", model)
		fallthrough
	case written && strings.IndexAny(answer, "<{[`") == 0:
		// The reply is nothing but the call.
		turn.Finish, turn.Err = "", fault.New(fault.EmptyResponse, model+" wrote a tool call in place of an answer",
			"attach the files that matter, or ask another model")
	default:
		c.history, turn.Calls = append(c.history, out.items...), out.calls
	}
}

// A promptSize tracks the fewest tokens that a conversation's prompt can have.
type promptSize struct {
	bytes, least int // of the text that we have added; least is in tokens
	counted      int // the server's count for the previous request
	// surplus is how far counted exceeds least. Reset it when the prompt may shrink: a server drops old reasoning
	// at a user's message, and we may drop the tools.
	surplus int
}

// tokenPiece matches text that no tokenizer joins with the next match: a word, digits, or the marks before a space.
var tokenPiece = regexp.MustCompile(`[A-Za-z]{1,16}|\d{1,3}|\pL{1,8}|[[:punct:]]\s`)

// add counts a token for each tokenPiece. It counts at most one for five bytes, since some servers only estimate
// their count, at four bytes to a token.
func (s *promptSize) add(text string) {
	s.bytes += len(text)
	s.least += len(tokenPiece.FindAllStringIndex(text, len(text)/5))
}

// wasCut reports whether a server counted so few tokens that it cannot have read the whole prompt. The count must
// reach the least that our text can take. After a round of tools it must also reach the previous count, less a tenth
// for a gateway that changes servers, plus the least that the results can take.
//
// A count never proves that the prompt was whole. Some servers' counts mean nothing, so a prompt that fits any usual
// context is not judged. That is one of up to 16 KB, whose previous count was at most 2,048 and has not fallen.
func (s *promptSize) wasCut(usage llm.Usage) bool {
	tokens := usage.InputTokens
	// Some servers leave cached tokens out of their count.
	if usage.CachedTokens > tokens {
		tokens += usage.CachedTokens
	}
	judged := tokens > 0 && (s.bytes > 16<<10 || s.counted > min(tokens, 2048))
	cut := judged && tokens < s.least+s.surplus
	s.counted, s.surplus = tokens, max(tokens*9/10-s.least, 0)
	return cut
}
