package cli

import (
	"regexp"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/consult/llm"
)

var (
	jsonFence = regexp.MustCompile("(?im)^[ \t]*```json")
	// closedFence matches the end of a fenced block, once more text has followed it.
	closedFence = regexp.MustCompile("\n[ \t]*```\\s*\n\\s*\\S")
	// unfinishedLine matches a last line that may be the start of a fence. It also matches [END], which ends each
	// answer of a signed-in Gemini CLI.
	unfinishedLine = regexp.MustCompile("(^|\n)[ \t]*(`+\\w*|\\[END\\]\\s*)$")
)

// A draft is the answer so far, built from a consultation's events. It is safe for concurrent use.
type draft struct {
	mu    sync.Mutex
	panel string // the answers that the reply compares
	blind string // the first answer and the heading below it, once the comparison has begun
	reply llm.Draft
}

func (d *draft) apply(event llm.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch event.Kind {
	case llm.StartEvent:
		d.blind, d.reply = "", llm.Draft{}
	case llm.FollowUpEvent:
		first, _ := d.reply.Text()
		d.blind, d.reply = visible(first+"\n")+consult.ComparisonHeading, llm.Draft{}
	default:
		d.reply.Apply(event)
	}
}

func (d *draft) setPanel(opinions []consult.Opinion) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.panel = panelMarkdown(opinions)
}

func (d *draft) text() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	reply, _ := d.reply.Text()
	return d.panel + d.blind + visible(reply)
}

// visible hides an unfinished answer from its last unclosed json fence on, because that may be the closing
// block, which is not meant for people. A fence counts as closed only once more text follows it.
func visible(answer string) string {
	answer = unfinishedLine.ReplaceAllString(answer, "")
	if fences := jsonFence.FindAllStringIndex(answer, -1); fences != nil {
		if last := fences[len(fences)-1][0]; !closedFence.MatchString(answer[last:]) {
			answer = answer[:last]
		}
	}
	return strings.TrimSpace(answer)
}
