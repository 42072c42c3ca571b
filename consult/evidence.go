package consult

import (
	"context"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// These bound, in bytes, what is sent for [Request.Work].
const (
	diffBudget     = 48 << 10
	guidanceBudget = 16 << 10
)

// changes returns the diff and the guidance for the request's work, and notes what evidence is sent.
func (c *consultation) changes(ctx context.Context) (content string) {
	sent, work := slices.Clone(c.request.Evidence), c.request.Work
	if c.spec.Tools != nil && len(work.Edits)+len(work.Files) > 0 {
		diff, guidance := c.reader.Changes(ctx, work, diffBudget, guidanceBudget)
		c.redactions += diff.Redactions + guidance.Redactions
		if len(diff.Files) > 0 {
			sent = append(sent, "the diff of "+strings.Join(text.Each(diff.Files, text.Printable), ", "))
		}
		sent = append(sent, text.Each(guidance.Files, text.Printable)...)
		if len(work.Edits) == 0 {
			diff.Text = "This is only what is uncommitted. Edits that were committed are not shown.\n" + diff.Text
		}
		content = tagged("guidance", guidance.Text) + tagged("diff", diff.Text)
	}
	if len(sent) > 0 {
		c.note("Also sent: %s.", strings.Join(sent, "; "))
	}
	return content
}
