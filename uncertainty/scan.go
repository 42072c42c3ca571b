package uncertainty

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// reach is the most bytes that a phrase can span after its first word.
const reach = 70

type hit struct {
	cue        *cue
	start, end int
}

// A phrase is what must follow a first word for a cue to match.
type phrase struct {
	cue  *cue
	rest func() *regexp.Regexp
}

// phrasesByWord indexes the table by first word. Running every pattern over a
// whole reply would take Go's regexp package tens of milliseconds; this way a
// pattern runs only where it can match, and most are never compiled.
var phrasesByWord = sync.OnceValue(func() map[string][]phrase {
	shorthand := strings.NewReplacer(" ~ ", `[ ,](?:[^.!?;—\n]|\.\w)*?\b`, " ", " +", "'", "['’]")
	index := map[string][]phrase{}
	table := cues()
	for i := range table {
		for _, source := range table[i].phrases {
			rest := strings.TrimLeft(source, "abcdefghijklmnopqrstuvwxyz|")
			compile := text.Regexp(`^(` + shorthand.Replace(rest) + `)(?:[^a-z0-9]|$)`)
			for word := range strings.SplitSeq(strings.TrimSuffix(source, rest), "|") {
				index[word] = append(index[word], phrase{&table[i], compile})
			}
		}
	}
	return index
})

// scan finds the built-in cues in one view. At each word the earliest cue in
// the table wins, and no text is counted twice.
func (d *Detector) scan(view []byte, code bool) []hit {
	var hits []hit
	index := phrasesByWord()
	var previous []byte
	for end := 0; end < len(view); {
		start := end
		for end < len(view) && isWord(view[end]) {
			end++
		}
		if start == end {
			if view[end] != ' ' {
				previous = nil
			}
			end++
			continue
		}
		word := bytes.Trim(view[start:end], "_") // _emphasis_
		for _, p := range index[string(word)] {
			if code && !p.cue.inCode || p.cue.opening && start > 8 || slices.Contains(d.off, p.cue.kind) {
				continue
			}
			at := p.rest().FindSubmatchIndex(view[end:min(end+reach, len(view))])
			if at == nil {
				continue
			}
			if !negates(previous) && (code || !inName(view, start, end+at[3])) {
				end += at[3]
				hits = append(hits, hit{p.cue, start, end})
			}
			break
		}
		previous = word
	}
	return hits
}

func isWord(c byte) bool {
	return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '_'
}

func negates(word []byte) bool {
	switch string(word) {
	case "no", "not", "never", "without":
		return true
	}
	return false
}

// inName reports whether the text is part of a path, an address or a file's name.
func inName(view []byte, start, end int) bool {
	joins := func(mark, beyond int) bool {
		return beyond >= 0 && beyond < len(view) && (view[mark] == '/' || view[mark] == '.') && isWord(view[beyond])
	}
	return joins(start-1, start-2) || joins(end, end+1)
}
