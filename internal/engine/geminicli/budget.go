package geminicli

import (
	"context"
	"encoding/base64"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	callOverhead = 256 // the CLI's wrapping of a result

	// Once a conversation passes 256 KB, the CLI silently drops images and cuts
	// tool results to 2 KB, except for the last three rounds and 64 KB of
	// read_file's. The sizes leave a margin for wrapping and for what Gemini writes.
	keptRounds      = 3
	historyBytes    = 240 << 10
	keptReadBytes   = 56 << 10
	keptResultBytes = 2<<10 - callOverhead
)

// A toolBudget is a toolbox whose results stay within what the CLI keeps whole.
type toolBudget struct {
	llm.Toolbox
	note     func(format string, args ...any)
	maxCalls int
	// shortOfTime is set only without a relay, where a tool's result is the only way to tell the model to answer.
	shortOfTime func(context.Context) bool

	mu           sync.Mutex // held for a whole call, so that parallel calls share the budget
	text, images int        // bytes, apart from the results
	calls, spent int
}

// addMessage counts a prompt, or an answer, toward the size of the conversation.
func (b *toolBudget) addMessage(message llm.Message) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, part := range message.Texts {
		b.text += len(part)
	}
	for _, image := range message.Images {
		b.images += base64.StdEncoding.EncodedLen(len(image.Data))
	}
}

func (b *toolBudget) Call(ctx context.Context, call llm.ToolCall) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calls >= keptRounds && b.images > 0 && b.text+b.images+b.spent > historyBytes {
		b.note("Gemini saw the images at first, but the Gemini CLI drops large ones after %d rounds of tool calls, "+
			"so they may have been gone when it answered.", keptRounds)
	}
	call.MaxBytes = b.spaceFor(call.Name)
	if b.shortOfTime != nil && b.shortOfTime(ctx) {
		call.MaxBytes = 0
	}
	result, err := b.Toolbox.Call(ctx, call)
	b.calls++
	b.spent += text.JSONSize(result) + callOverhead
	if err != nil {
		b.spent += text.JSONSize(err.Error())
	}
	return result, err
}

// spaceFor returns how many bytes the next result of a tool may have.
func (b *toolBudget) spaceFor(tool string) int {
	free := historyBytes - b.text - b.images
	left := max(free, keptReadBytes) - b.spent
	switch {
	case b.calls >= b.maxCalls:
		return 0
	case free < keptReadBytes && !strings.HasSuffix(tool, "read_file"):
		return min(left, keptResultBytes)
	}
	return left
}
