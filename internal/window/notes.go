package window

import (
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func ignoredByGit(path string) *source.Refusal {
	return source.Refused(path, "is ignored by git", "to send an ignored file, name it on its own, by its real path")
}

// summary lists faults by reason, with a few paths for each.
func summary(faults []*source.Refusal) string {
	paths := map[string][]string{}
	var reasons []string
	for _, f := range faults {
		if paths[f.Reason] == nil {
			reasons = append(reasons, f.Reason)
		}
		paths[f.Reason] = append(paths[f.Reason], text.Printable(f.Path))
	}
	groups := make([]string, len(reasons))
	for i, reason := range reasons {
		slices.Sort(paths[reason])
		groups[i] = fmt.Sprintf("%s (%s)", joinFirst(paths[reason], ", "), strings.TrimPrefix(reason, "is "))
	}
	return joinFirst(groups, "; ")
}

func joinFirst(items []string, separator string) string {
	if more := len(items) - maxNoteNames; more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNoteNames], separator), more)
	}
	return strings.Join(items, separator)
}
