package uncertainty

import (
	"bytes"
	"slices"
	"sync"

	"github.com/geminiconsult/gemini-consult/uncertainty/internal/phrase"
)

type hit struct {
	cue        *cue
	start, end int
}

var phrasesByWord = sync.OnceValue(func() phrase.Index[*cue] {
	index := phrase.Index[*cue]{}
	for _, c := range cues() {
		index.Add(&c, c.phrases)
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
			c := p.Value
			if code && !c.inCode || c.opening && start > 8 || slices.Contains(d.off, c.kind) {
				continue
			}
			length, ok := p.Match(view[end:])
			if !ok {
				continue
			}
			if !slices.Contains(negations, string(previous)) && (code || !inName(view, start, end+length)) {
				end += length
				hits = append(hits, hit{c, start, end})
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

// A cue does not count directly after one of these words.
var negations = []string{"no", "not", "never", "without"}

// inName reports whether the text is part of a path, an address or a file's name.
func inName(view []byte, start, end int) bool {
	joins := func(mark, beyond int) bool {
		return beyond >= 0 && beyond < len(view) && (view[mark] == '/' || view[mark] == '.') && isWord(view[beyond])
	}
	return joins(start-1, start-2) || joins(end, end+1)
}
