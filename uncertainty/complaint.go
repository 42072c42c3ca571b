package uncertainty

import (
	"regexp"
	"slices"

	"github.com/geminiconsult/gemini-consult/uncertainty/internal/complaint"
)

// userPatternBytes is how much of each end of a long prompt the user's patterns search.
const userPatternBytes = 4096

// IsComplaint reports whether a person's prompt says that the work before it
// did not work, or was wrong. The caller leaves out a conversation's first
// prompt, which has no work before it.
//
// Only the two ends of a long prompt are read, so the time is bounded. Of the
// options, only Complaints applies.
func (d *Detector) IsComplaint(prompt string) bool {
	ends := prompt
	if len(prompt) > 2*userPatternBytes {
		ends = prompt[:userPatternBytes] + "\n" + prompt[len(prompt)-userPatternBytes:]
	}
	matches := func(pattern *regexp.Regexp) bool { return pattern.FindString(ends) != "" }
	return slices.ContainsFunc(d.complaints, matches) || complaint.Embedded().IsComplaint(prompt)
}
