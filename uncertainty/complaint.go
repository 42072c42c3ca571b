package uncertainty

import (
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// longestPrompt is how many bytes of a prompt are read.
const longestPrompt = 1000

var complaint = text.Regexp(`\b(still (not|no|the same|fail\w*|broken|get\w*|see\w*|does\w*|is\w*|can\w*)` +
	`|(did|does|is)(n['’]?t| not) (work|fix|help)\w*|not working|same (error|issue|problem)` +
	`|(that|this|it)(['’]s| is) (wrong|broken|incorrect)|you (broke|forgot|missed)|nothing (happens|changed))\b`)

// IsComplaint reports whether a person's prompt says that the work before it
// did not work, or was wrong. The caller leaves out a conversation's first
// prompt, which has no work before it.
func (d *Detector) IsComplaint(prompt string) bool {
	prompt = prompt[:min(len(prompt), longestPrompt)]
	if slices.ContainsFunc(d.complaints, func(p *regexp.Regexp) bool { return p.MatchString(prompt) }) {
		return true
	}
	return complaint().MatchString(strings.ToLower(prompt))
}
