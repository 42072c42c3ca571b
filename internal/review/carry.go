package review

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	nearLines   = 5  // how far a reworded finding may be from the first
	editedLines = 40 // the same, if the first one's line was edited and is only roughly known
	maxReplies  = 5
	replyBytes  = 1500
	namesBytes  = 2 << 10
	raisedBytes = 16 << 10
)

// carryOver takes the earlier findings to where their code is now.
func (j *job) carryOver(ctx context.Context) {
	for _, r := range j.Earlier.Records {
		r.carried = true
		j.records = append(j.records, &r)
		if r.Rule != ruleModel || r.Status == Fixed || r.Place == Nowhere {
			continue
		}
		wasInDiff := r.Place != Outside
		f := j.relocate(ctx, &r)
		switch {
		case r.Status != Open:
		case len(j.change.files) == 0, wasInDiff && !hasPath(j.change.files, r.Path), f.removed && r.Outdated:
			r.Status, r.Reason = Fixed, "The code is no longer part of the change."
		case j.changed:
			r.Pending = true // the fix may lie in any file
		}
	}
}

// relocate finds a record's quote again, also in a renamed file, and returns its file.
func (j *job) relocate(ctx context.Context, r *Record) *file {
	locate := func(f *file) (Place, hunk) {
		place, lines := f.locate(r.Quote, r.Line)
		if (place == Deleted) != (r.Place == Deleted) {
			return Nowhere, nil
		}
		return place, lines
	}
	holdsQuote := func(f *file) bool {
		place, _ := locate(f)
		return place != Nowhere
	}
	f := j.placer.file(ctx, claim{Path: r.Path})
	if i := slices.IndexFunc(j.files, func(f *file) bool { return f.oldPath == r.Path }); i >= 0 && len(f.hunks) == 0 {
		f = j.files[i]
	}
	if !holdsQuote(f) {
		// Git shows no rename of a file that the change itself created, nor of code that moved to another file.
		for _, other := range j.fresh {
			if place, lines := locate(other); place == InDiff && slices.ContainsFunc(lines, line.added) && (len(f.hunks) == 0 || other.created) {
				f = other
				break
			}
		}
	}
	if len(f.hunks) == 0 && r.Place != Outside && !hasPath(j.change.files, r.Path) {
		f = j.renamedTo(r, f)
	}
	place, lines := locate(f)
	if r.Path, r.Outdated = f.path, place == Nowhere; !r.Outdated {
		r.putOn(f, place, lines)
	}
	return f
}

// renamedTo guesses the new name of a file that is gone and whose quoted line was
// edited as well. It is the new file that has the most of the quote's words on one line.
func (j *job) renamedTo(r *Record, gone *file) *file {
	words := distinct(splitWords(r.Quote))
	best, most := gone, len(words)/2
	for _, f := range j.fresh {
		if f.path == f.oldPath && !f.created {
			continue
		}
		for _, l := range slices.Concat(f.hunks...) {
			inLine := distinct(splitWords(l.text))
			if shared := len(words) + len(inLine) - len(distinct(slices.Concat(words, inLine))); l.added() && shared > most {
				best, most = f, shared
			}
		}
	}
	return best
}

// addSecrets replaces our own earlier findings, which need no model to be made again.
func (j *job) addSecrets(secrets []Finding) {
	earlier := map[string]*Record{}
	for _, r := range j.records {
		if r.Rule == ruleModel {
			continue
		}
		earlier[r.ID], r.Outdated = r, true
		if r.Status == Open {
			r.Status, r.Reason = Fixed, "If it was real and was ever pushed, it still needs revoking."
		}
	}
	taken := map[string]bool{}
	for _, f := range secrets {
		for taken[f.ID] { // the same secret, in a second place
			f.ID = newID(f.ID)
		}
		taken[f.ID] = true
		switch r := earlier[f.ID]; {
		case r == nil:
			j.records = append(j.records, &Record{Finding: f, Status: Open})
		case r.Status == Dismissed:
			f.Reason = r.Reason
			r.Finding = f
		default:
			r.Finding, r.Status = f, Open
		}
	}
}

func newID(values ...any) string { return digest(values...)[:8] }

// sameProblem lists the tests by which a finding is an earlier one, the surest first.
func sameProblem() []func(earlier, f *Record) bool {
	unsaid := func(f *Record) bool { return f.repeats == "" }
	return []func(earlier, f *Record) bool{
		func(earlier, f *Record) bool { return f.repeats == earlier.ID && f.Place != Nowhere },
		func(earlier, f *Record) bool {
			return earlier.within(0, f.Finding) && sameTitle(earlier.Title, f.Title)
		},
		func(earlier, f *Record) bool {
			return unsaid(f) && earlier.within(0, f.Finding) && sameSubject(earlier.Finding, f.Finding)
		},
		func(earlier, f *Record) bool {
			near := earlier.within(nearLines, f.Finding) || earlier.Outdated && earlier.within(editedLines, f.Finding)
			return unsaid(f) && near && sameSubject(earlier.Finding, f.Finding)
		},
		// Lines that a maintainer has accepted, and that have not changed since, need a worse finding to be raised again.
		func(earlier, f *Record) bool {
			accepted := earlier.Status == Dismissed && !earlier.Outdated && earlier.within(0, f.Finding)
			return unsaid(f) && accepted && f.Severity.rank() >= earlier.Severity.rank()
		},
	}
}

// addFound adds the model's findings to the records. One that repeats an earlier finding takes its place.
func (j *job) addFound(found []*Record) {
	foundAgain := map[*Record]bool{}
	for _, same := range sameProblem() {
		found = slices.DeleteFunc(found, func(f *Record) bool {
			for _, earlier := range j.records {
				if earlier.Rule == ruleModel && earlier.Status != Fixed && !foundAgain[earlier] && same(earlier, f) {
					foundAgain[earlier] = true
					earlier.update(f.Finding)
					return true
				}
			}
			return false
		})
	}
	j.records = slices.DeleteFunc(j.records, func(r *Record) bool {
		if r.Rule != ruleModel || foundAgain[r] || r.Status == Dismissed || r.Status == Fixed || j.failed[r.Path] {
			return false
		}
		// A finding that counted stays although the model missed it. The others last as long as their file.
		counted := r.Status == Open && r.Place != Nowhere
		return j.Full || !counted && (hasPath(j.fresh, r.Path) || !hasPath(j.files, r.Path))
	})
	for _, f := range found {
		f.ID = newID(f.Path, f.Quote, f.Title)
		// A problem that comes back gets its old id, and so its old thread.
		j.records = slices.DeleteFunc(j.records, func(r *Record) bool { return r.ID == f.ID && r.Status == Fixed })
		for slices.ContainsFunc(j.records, func(r *Record) bool { return r.ID == f.ID }) {
			f.ID = newID(f.ID)
		}
		j.records = append(j.records, f)
	}
	j.markOlder()
}

// update takes the place and the words of a finding that repeats r.
func (r *Record) update(f Finding) {
	f.ID = r.ID
	if r.Status == Dismissed {
		f.Title, f.Body, f.Severity, f.Reason = r.Title, r.Body, r.Severity, r.Reason
		r.Finding = f
		return
	}
	if r.Status == Open && r.Severity.rank() < f.Severity.rank() {
		f.Severity = r.Severity // milder words must not get it past --fail-on
	}
	r.Finding, r.Status, r.Pending = f, Open, true
}

// markOlder sets apart the findings in other files, if the change touches only prose and so cannot have caused them.
func (j *job) markOlder() {
	isCode := func(f *file) bool {
		name := strings.ToLower(path.Base(f.path))
		prose := slices.Contains([]string{".md", ".markdown", ".rst", ".adoc"}, path.Ext(name))
		return !prose && !slices.Contains([]string{"readme", "changelog", "license"}, strings.TrimSuffix(name, ".txt"))
	}
	if slices.ContainsFunc(j.change.files, isCode) {
		return
	}
	for _, r := range j.records {
		if r.Status == Open && r.Place == Outside && !hasPath(j.change.files, r.Path) {
			r.Status, r.Reason = Older, "The change touches only documents."
		}
	}
}

// reviewedBefore tells the model of the files that it is not shown again.
func (j *job) reviewedBefore() string {
	var names []string
	for _, f := range j.files {
		if !slices.Contains(j.fresh, f) {
			names = append(names, text.Printable(f.path))
		}
	}
	if len(names) == 0 {
		return ""
	}
	return "# Reviewed before\n\nThese files are also part of the change, and are as they were at the last review: " +
		clip(strings.Join(names, ", "), namesBytes) + "\n\n"
}

// raisedBefore tells the model of the earlier findings in some files, and of the replies to them.
func (j *job) raisedBefore(files []*file) string {
	var list strings.Builder
	for _, r := range j.records {
		if r.Rule == ruleModel && r.Place != Nowhere && (r.Status == Open || r.Status == Dismissed) && hasPath(files, r.Path) {
			fmt.Fprintf(&list, "- %s (%s) %s: %s\n%s", r.ID, r.Status, r.where(), r.Title, j.replies(r))
		}
	}
	if list.Len() == 0 {
		return ""
	}
	return "# Raised before\n\nLeave out the dismissed ones, and report an open one if it still holds. Give each finding one more key, " +
		"`repeats`: the id below of the same problem, or `new` for a different problem, even on the same line.\n\n" +
		clip(list.String(), raisedBytes) + "\n"
}

func (j *job) replies(r *Record) string {
	var b strings.Builder
	for _, reply := range r.Replies[max(len(r.Replies)-maxReplies, 0):] {
		role := "who is not a maintainer"
		if reply.Maintainer {
			role = "a maintainer"
		}
		fmt.Fprintf(&b, "  %s, %s, replied:\n%s", text.Printable(reply.Author), role, indent("  > ", clip(j.placer.clean(reply.Body), replyBytes)))
	}
	return b.String()
}
