package window

const (
	maxCalls       = 60
	maxResultBytes = 32 << 10
	minResultBytes = 1 << 10
	footerBytes    = 200 // kept free in a result for the line that says what was left out
	callOverhead   = 256 // the CLI's wrapping of a result

	// Once a conversation passes 256 KB, the CLI silently drops images and cuts
	// tool results to 2 KB, except for the last three rounds and 64 KB of
	// read_file's. The sizes leave a margin for wrapping and for what Gemini writes.
	keptRounds      = 3
	historyBytes    = 240 << 10
	keptReadBytes   = 56 << 10
	keptResultBytes = 2<<10 - callOverhead
)

// A budget is what weighs on one conversation with the CLI.
type budget struct {
	prompt, images int // bytes
	calls, spent   int // by the tools
}

// crowded reports whether the prompt leaves less room than the CLI would keep anyway.
func (b budget) crowded() bool { return historyBytes-b.prompt-b.images < keptReadBytes }

func (b budget) left() int { return max(historyBytes-b.prompt-b.images, keptReadBytes) - b.spent }

func (b budget) exhausted() bool { return b.calls >= maxCalls || b.left() < minResultBytes }

// readRoom is the space for the body of a read_file result.
func (b budget) readRoom() int { return min(maxResultBytes, b.left()) - footerBytes }

// overviewRoom is the space for the body of a search or a list.
func (b budget) overviewRoom() int {
	if b.crowded() {
		return min(keptResultBytes, b.left()) - footerBytes
	}
	return min(maxResultBytes/2, b.left()) - footerBytes
}

// losesImages reports whether the CLI may cut the prompt's images after keptRounds.
func (b budget) losesImages() bool { return b.images > 0 && b.prompt+b.images+b.spent > historyBytes }

// Allow tells the visit how much text the conversation holds apart from tool
// results, so that those stay within what the CLI keeps whole. Call it before each prompt.
func (v *Visit) Allow(promptBytes int) { v.adjust(func(b *budget) { b.prompt = promptBytes }) }

func (v *Visit) adjust(change func(*budget)) {
	v.turn.Lock()
	defer v.turn.Unlock()
	change(&v.budget)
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
