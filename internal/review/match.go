package review

import (
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	nearLines   = 5  // how far a reworded finding may be from the first
	editedLines = 40 // the same, if the first one's line was edited and is only roughly known
)

func newID(values ...any) string { return text.Digest(values...)[:8] }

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
					if earlier.Status == Dismissed && f.repeats != earlier.ID && !sameSubject(earlier.Finding, f.Finding) {
						j.note("A finding at %s was taken for the dismissed %s, since it is on the same lines and no worse.", f.where(), earlier.ID)
					}
					earlier.update(f.Finding, j.Full)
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
		j.add(f)
	}
	j.markOlder()
}

// add gives a record an id that no other has. So a problem that comes back gets
// a new thread, since its old one may have been resolved.
func (j *job) add(record *Record) {
	record.ID = newID(record.Path, record.Quote, record.Title)
	for slices.ContainsFunc(j.records, func(r *Record) bool { return r.ID == record.ID }) {
		record.ID = newID(record.ID)
	}
	j.records = append(j.records, record)
}

// update takes the place and the words of a finding that repeats r.
func (r *Record) update(f Finding, afresh bool) {
	f.ID = r.ID
	if r.Status == Dismissed {
		f.Title, f.Body, f.Severity, f.Reason = r.Title, r.Body, r.Severity, r.Reason
		r.Finding = f
		return
	}
	if r.Status == Open && !afresh && r.Severity.rank() < f.Severity.rank() {
		f.Severity = r.Severity // milder words must not get it past --fail-on
	}
	r.Finding, r.Status, r.Pending = f, Open, true
}

// markOlder sets apart the findings in other files, if the change touches only prose and so cannot have caused them.
func (j *job) markOlder() {
	isCode := func(f *file) bool {
		name := strings.ToLower(path.Base(f.Path))
		prose := slices.Contains([]string{".md", ".markdown", ".rst", ".adoc"}, path.Ext(name))
		return !prose && !slices.Contains([]string{"readme", "changelog", "license"}, strings.TrimSuffix(name, ".txt"))
	}
	if slices.ContainsFunc(j.all, isCode) {
		return
	}
	for _, r := range j.records {
		if r.Status == Open && r.Place == Outside && !hasPath(j.all, r.Path) {
			r.Status, r.Reason = Older, "The change touches only documents."
		}
	}
}
