package provider

import (
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/llm"
)

// An output is the events of one turn, put together.
type output struct {
	on func(llm.Event)

	content  strings.Builder // may begin with thoughts
	shown    string          // the text that on has been given
	thinking bool

	message                object // the chat message so far
	items                  []any  // the turn as it goes back to the server
	calls                  []llm.ToolCall
	model, finish, refusal string
	usage                  llm.Usage
}

// think reports once that the model is reasoning. Raw reasoning comes a word at a time, and has no subject to show.
func (o *output) think() {
	if !o.thinking {
		o.thinking = true
		o.on(llm.Event{Kind: llm.ThoughtEvent})
	}
}

// write adds content, and shows what is not thoughts. A server that does not parse a model's reasoning leaves it in
// front of the answer, between <think> tags.
func (o *output) write(piece string) {
	const tag = "<think>"
	o.content.WriteString(piece)
	text := o.content.String()
	if start := strings.TrimSpace(text); strings.HasPrefix(start, tag) || strings.HasPrefix(tag, start) {
		_, text, _ = strings.Cut(text, "</think>")
	}
	if len(text) > len(o.shown) {
		o.on(llm.Event{Kind: llm.TextEvent, Text: text[len(o.shown):]})
		o.shown = text
	}
}

// answer returns the text of the finished turn, without thoughts.
//
// Some templates put the opening <think> in the prompt, so that the reply has only the closing tag. What comes before
// that tag is taken back, unless the reply is talking about the tag. That is so if the thoughts came in another way,
// if an opening tag comes first, or if the tag is in code, in quotes or between the words of a sentence.
func (o *output) answer() string {
	before, after, found := strings.Cut(o.shown, "</think>")
	line := before[strings.LastIndex(before, "\n")+1:]
	inSentence := !strings.HasPrefix(after, "\n") &&
		(strings.HasSuffix(line, " ") || strings.IndexAny(after, ` '\`) == 0 || strings.Count(line, `"`)%2 == 1)
	inCode := strings.Count(before, "```")%2 == 1 || strings.Count(line, "`")%2 == 1 || strings.HasPrefix(line, "  ")
	thoughtsCame := o.thinking || len(o.shown) < o.content.Len()
	if found && !thoughtsCame && !inSentence && !inCode && !strings.Contains(before, "<think>") {
		o.shown = after
		o.on(llm.Event{Kind: llm.ResetEvent})
		o.on(llm.Event{Kind: llm.TextEvent, Text: after})
	}
	return strings.TrimSpace(o.shown)
}

// setUsage takes a server's counts, of which input includes cached. Our count of output leaves the thoughts out.
// So does xAI's, which its total shows.
func (o *output) setUsage(input, cached, generated, thoughts, total int) {
	if total <= input+generated {
		generated = max(generated-thoughts, 0)
	}
	o.usage = llm.Usage{InputTokens: input, CachedTokens: cached, OutputTokens: generated, ThoughtTokens: thoughts}
}

// writtenCall matches the ways in which models write a tool call for a server to parse: a tag or a special token with
// no quotation mark or backtick before it on its line, a JSON object with arguments, or a function call on its own.
var writtenCall = regexp.MustCompile(`(?m:^)[^\x60"\n]*(<\S{0,9}(tool.call|function[=_]|invoke )|\[TOOL_)|` +
	`"(arguments|parameters)":\s*\{|^\[?\w+\(.*\)]?$`)

// endsInWrittenCall reports whether the last paragraph of a reply is a tool call that the server did not parse.
// The call must be in a tag such as <tool_call>, or else name one of tools.
// A model stops after a call, while an answer that only quotes one goes on.
func endsInWrittenCall(reply string, tools []llm.Tool) bool {
	named := func(t llm.Tool) bool { return regexp.MustCompile(`(^|[^\w ])` + t.Name + `\b`).MatchString(reply) }
	paragraphs := strings.Split(reply, "\n\n")
	call := writtenCall.FindStringSubmatch(paragraphs[len(paragraphs)-1])
	return call != nil && (call[1] != "" || slices.ContainsFunc(tools, named))
}
