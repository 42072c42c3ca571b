package window

const (
	maxCalls       = 60
	maxResultBytes = 32 << 10
	minResultBytes = 1 << 10
	callOverhead   = 256 // the CLI's wrapping of a result

	// Once a conversation passes 256 KB, the CLI silently cuts older tool
	// results to 2 KB, except for 64 KB of read_file's. Each figure here leaves a
	// margin for the wrapping and for what Gemini itself writes.
	historyBytes    = 240 << 10
	keptReadBytes   = 56 << 10
	keptResultBytes = 2<<10 - callOverhead
)

// A budget is what a visit's tool calls may still use.
type budget struct {
	calls, bytes int
	overview     int // the most that a search or a list may return
}

func budgetFor(promptBytes int) budget {
	if room := historyBytes - promptBytes; room >= keptReadBytes {
		return budget{maxCalls, room, maxResultBytes / 2}
	}
	return budget{maxCalls, keptReadBytes, keptResultBytes}
}

// Allow tells the visit how large the prompt is, so that tool results stay
// within what the CLI keeps whole. Call it before each prompt is sent.
func (v *Visit) Allow(promptBytes int) {
	v.turn.Lock()
	defer v.turn.Unlock()
	v.budget = budgetFor(promptBytes)
}

// cost is the size of text as a JSON string, which is how the CLI measures it.
func cost(text string) int {
	size := len(text)
	for i := range len(text) {
		switch c := text[i]; {
		case c == '"' || c == '\\' || c == '\n' || c == '\t':
			size++
		case c < ' ':
			size += len(`u0000`)
		}
	}
	return size
}
