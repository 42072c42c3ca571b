package review

import (
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
)

const (
	nearLines   = 5  // how far a reworded finding may be from the first
	editedLines = 40 // the same, if the first one's line was edited and is only roughly known
)

// sameProblem lists the tests by which a finding is an earlier one, the surest first.
func sameProblem() []func(earlier, f *finding.Record) bool {
	unsaid := func(f *finding.Record) bool { return f.Repeats == "" }
	return []func(earlier, f *finding.Record) bool{
		func(earlier, f *finding.Record) bool { return f.Repeats == earlier.ID && f.Place != finding.Nowhere },
		func(earlier, f *finding.Record) bool {
			return within(earlier.Finding, 0, f.Finding) && sameTitle(earlier.Title, f.Title)
		},
		func(earlier, f *finding.Record) bool {
			return unsaid(f) && within(earlier.Finding, 0, f.Finding) && sameSubject(earlier.Finding, f.Finding)
		},
		func(earlier, f *finding.Record) bool {
			near := within(earlier.Finding, nearLines, f.Finding) || earlier.Outdated && within(earlier.Finding, editedLines, f.Finding)
			return unsaid(f) && near && sameSubject(earlier.Finding, f.Finding)
		},
		// Lines that a maintainer has accepted, and that have not changed since, need a worse finding to be raised again.
		func(earlier, f *finding.Record) bool {
			accepted := earlier.Status == finding.Dismissed && !earlier.Outdated && within(earlier.Finding, 0, f.Finding)
			return unsaid(f) && accepted && f.Severity.Order() >= earlier.Severity.Order()
		},
	}
}

// addFound adds the model's findings to the records. One that repeats an earlier finding takes its place.
func (j *job) addFound(found []*finding.Record) {
	foundAgain := map[*finding.Record]bool{}
	for _, same := range sameProblem() {
		found = slices.DeleteFunc(found, func(f *finding.Record) bool {
			for _, earlier := range j.records {
				if earlier.Rule == finding.RuleModel && earlier.Status != finding.Fixed && !foundAgain[earlier] && same(earlier, f) {
					foundAgain[earlier] = true
					if earlier.Status == finding.Dismissed && f.Repeats != earlier.ID && !sameSubject(earlier.Finding, f.Finding) {
						j.note("A finding at %s was taken for the dismissed %s, since it is on the same lines and no worse.", f.Where(), earlier.ID)
					}
					update(earlier, f.Finding, j.Full)
					return true
				}
			}
			return false
		})
	}
	j.records = slices.DeleteFunc(j.records, func(r *finding.Record) bool {
		if r.Rule != finding.RuleModel || foundAgain[r] || r.Status == finding.Dismissed || r.Status == finding.Fixed || j.failed[r.Path] {
			return false
		}
		// A finding that counted stays although the model missed it. The others last as long as their file.
		counted := r.Status == finding.Open && r.Place != finding.Nowhere
		return j.Full || !counted && (hasPath(j.fresh, r.Path) || !hasPath(j.files, r.Path))
	})
	for _, f := range found {
		j.add(f)
	}
	j.markOlder()
}

// add gives a record an id that no other has. So a problem that comes back gets
// a new thread, since its old one may have been resolved.
func (j *job) add(record *finding.Record) {
	record.ID = finding.NewID(record.Path, record.Quote, record.Title)
	for slices.ContainsFunc(j.records, func(r *finding.Record) bool { return r.ID == record.ID }) {
		record.ID = finding.NewID(record.ID)
	}
	j.records = append(j.records, record)
}

// update takes the place and the words of a finding that repeats r.
func update(r *finding.Record, f finding.Finding, afresh bool) {
	f.ID = r.ID
	if r.Status == finding.Dismissed {
		f.Title, f.Body, f.Severity, f.Reason = r.Title, r.Body, r.Severity, r.Reason
		r.Finding = f
		return
	}
	if r.Status == finding.Open && !afresh && r.Severity.Order() < f.Severity.Order() {
		f.Severity = r.Severity // milder words must not get it past --fail-on
	}
	r.Finding, r.Status, r.Pending = f, finding.Open, true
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
		if r.Status == finding.Open && r.Place == finding.Outside && !hasPath(j.all, r.Path) {
			r.Status, r.Reason = finding.Older, "The change touches only documents."
		}
	}
}
