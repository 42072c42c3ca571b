package consult

import (
	"context"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// These bound, in bytes, what is sent for [Request.Edited].
const (
	diffBudget     = 48 << 10
	guidanceBudget = 16 << 10
)

// changes returns the diff and the guidance of the edited files, and notes what evidence is sent.
func (c *consultation) changes(ctx context.Context, mayExplore bool) (content string) {
	sent := text.AppendNew([]string(nil), c.request.Evidence...)
	if mayExplore && len(c.request.Edited) > 0 {
		diff, guidance := c.reader.Changes(ctx, c.request.Edited, diffBudget, guidanceBudget)
		content = tagged("guidance", guidance.Text) + tagged("uncommitted_diff", diff.Text)
		c.redactions += diff.Redactions + guidance.Redactions
		if len(diff.Files) > 0 {
			sent = append(sent, "the diff of "+strings.Join(mapped(diff.Files, text.Printable), ", "))
		}
		sent = append(sent, mapped(guidance.Files, text.Printable)...)
	}
	if len(sent) > 0 {
		c.note("Also sent: %s.", strings.Join(sent, "; "))
	}
	return content
}
