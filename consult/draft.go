package consult

import (
	"regexp"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/block"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	// endMark matches as much as has arrived of the mark that a signed-in CLI is asked to end with.
	endMark      = regexp.MustCompile(`\s\[(E(N(D\]?)?)?)?\s*$`)
	leadingFence = regexp.MustCompile("^\\s*```")
	inSentence   = regexp.MustCompile(`^[^\n{]*\{.*\}.*\pL[^}]*(\n|$)`)
	blockEnd     = regexp.MustCompile("\\}[\\s\\]]*(```\n|\n\n)")
)

// A Draft builds, from a request's events, the start of what will be its
// result's Response. It is safe for concurrent use.
type Draft struct {
	compares bool

	mu    sync.Mutex
	first string // a blind answer, once its comparison has begun
	reply llm.Draft
}

// NewDraft returns an empty draft of the answer to request.
func NewDraft(request Request) *Draft { return &Draft{compares: request.compares()} }

// Apply is for [Request.OnEvent].
func (d *Draft) Apply(event llm.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch event.Kind {
	case llm.StartEvent:
		d.first, d.reply = "", llm.Draft{}
	case llm.FollowUpEvent:
		d.first, d.reply = d.replyText(), llm.Draft{}
	default:
		d.reply.Apply(event)
	}
}

// Text returns the answer so far, less whatever may turn out to be its closing block.
func (d *Draft) Text() string {
	d.mu.Lock()
	first, reply := d.first, d.replyText()
	d.mu.Unlock()
	reply = beforeBlock(reply)
	if first == "" || reply == "" {
		return first + reply
	}
	return first + comparisonHeading + reply
}

func (d *Draft) replyText() string {
	reply, _ := d.reply.Text()
	return strings.TrimSpace(endMark.ReplaceAllString(text.Plain(reply), ""))
}

// Final is the result's Response, less a closing block that was cut short or could not be read.
func (d *Draft) Final(result Result) string {
	s := result.Synthesis
	if !d.compares && result.Error == nil || s != nil && (s.Agreement != unknown || s.Confidence != unknown || s.Recommendation != "") {
		return result.Response
	}
	prose := beforeBlock(result.Response)
	rest := strings.TrimPrefix(result.Response, prose)
	stoppedInBlock := result.Error != nil && (!strings.Contains(rest, ":") || text.Mentions(rest, `"confidence"`, `"recommendation"`))
	if !stoppedInBlock && (!text.Mentions(rest, "agreement") || inSentence.MatchString(rest)) {
		return result.Response
	}
	if parts := blockEnd.Split(rest, 2); len(parts) == 2 {
		return prose + "\n\n" + d.Final(Result{Response: strings.TrimSpace(parts[1]), Error: result.Error})
	}
	return prose
}

func beforeBlock(reply string) string {
	isBlock := func(object []byte) bool {
		_, _, ok := parseSynthesis(object)
		return ok
	}
	before := block.Before(reply, isBlock, synthesisKeys...)
	// What was taken for an opening fence may have closed some code.
	if strings.Count(before, "```")%2 == 1 {
		before += leadingFence.FindString(reply[len(before):])
	}
	return strings.TrimSpace(before)
}
