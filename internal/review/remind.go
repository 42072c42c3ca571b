package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxReplies  = 5
	replyBytes  = 1500
	namesBytes  = 2 << 10
	raisedBytes = 16 << 10
)

// reviewedBefore tells the model of the files that it is not shown again.
func (j *job) reviewedBefore() string {
	var names []string
	for _, f := range j.files {
		if !slices.Contains(j.fresh, f) {
			names = append(names, j.placer.clean(text.Printable(f.Path)))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "# Reviewed before\n\nThese files are also part of the change, and are as they were at the last review: " +
		text.Clip(strings.Join(names, ", "), namesBytes) + "\n\n"
}

// raisedBefore tells the model of the earlier findings in some files, and of the replies to them.
func (j *job) raisedBefore(files []*file) string {
	var list strings.Builder
	for _, r := range j.records {
		if r.Rule == finding.RuleModel && r.Place != finding.Nowhere && (r.Status == finding.Open || r.Status == finding.Dismissed) && hasPath(files, r.Path) {
			fmt.Fprintf(&list, "- %s (%s) %s: %s\n%s", r.ID, r.Status, j.placer.clean(r.Where()), j.placer.clean(r.Title), j.replies(r))
		}
	}
	if list.Len() == 0 {
		return ""
	}
	return "# Raised before\n\nLeave out the dismissed ones, and report an open one if it still holds. Give each finding one more key, " +
		"`repeats`: the id below of the same problem, or `new` for a different problem, even on the same line.\n\n" +
		text.Clip(list.String(), raisedBytes) + "\n"
}

func (j *job) replies(r *finding.Record) string {
	var b strings.Builder
	for _, reply := range r.Replies[max(len(r.Replies)-maxReplies, 0):] {
		role := "who is not a maintainer"
		if reply.Maintainer {
			role = "a maintainer"
		}
		fmt.Fprintf(&b, "  %s, %s, replied:\n%s", j.placer.clean(text.Printable(reply.Author)), role, text.Indent("  > ", text.Clip(j.placer.clean(reply.Body), replyBytes)))
	}
	return b.String()
}
