package review

import (
	"cmp"
	"path"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/review/report"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	// leadingSecrets of our own findings keep their rank. The rest follow the
	// model's, so that they crowd none out of a list that is cut short.
	leadingSecrets = 5
	// How many findings that no longer count are remembered.
	maxFixed     = 30
	maxDismissed = 200
)

// assemble turns the records into the report and its state.
func (j *job) assemble() *report.Report {
	r, folder := j.report, j.change.Folder
	state := finding.State{Summary: r.Summary, Model: r.Model}
	j.rememberOpenIn()
	reviewed := map[string]bool{}
	for _, f := range j.files {
		if !j.repeat[f.Path] {
			state.Reviewed = append(state.Reviewed, j.fingerprints[f])
		}
		if !j.failed[f.Path] && !f.nameOnly {
			reviewed[f.Path] = true
		}
	}
	r.Reviewed = len(reviewed)
	r.Unchanged = min(len(j.files)-len(j.fresh), r.Reviewed)
	r.Incomplete = r.Incomplete || r.Error != nil
	if j.change.Empty() {
		r.Summary = "No changes to review."
	}

	lists := map[finding.Status]*[]finding.Finding{finding.Open: &r.Findings, finding.Refuted: &r.Refuted, finding.Older: &r.Older, finding.Dismissed: &r.Dismissed, finding.Fixed: &r.Fixed}
	for _, record := range j.ordered() {
		list := lists[record.Status]
		state.Records = append(state.Records, *record)
		// A dismissal is remembered after its code has left the change, but not shown.
		if record.Status == finding.Dismissed && (record.Outdated || record.Place == finding.Outside && !hasPath(j.files, record.Path) && j.change.Base == "") {
			continue
		}
		if record.Place == finding.Nowhere {
			list = &r.Unverified
		}
		found := record.Finding
		found.Path = fromTop(folder, found.Path)
		*list = append(*list, found)
	}
	for i, s := range r.Skipped {
		r.Skipped[i].Path = fromTop(folder, s.Path)
	}
	r.FilesRead = text.Each(r.FilesRead, func(name string) string { return fromTop(folder, name) })
	for i := range r.Findings {
		r.Findings[i].Rank = i + 1
	}
	r.State = state
	return r
}

// rememberOpenIn keeps what the next review needs to see that a fix was reverted.
func (j *job) rememberOpenIn() {
	fingerprints := map[string]string{}
	for _, f := range j.files {
		fingerprints[f.Path] = f.fingerprint()
	}
	for _, r := range j.records {
		switch {
		case r.Status == finding.Open && !r.Outdated:
			r.OpenIn = fingerprints[r.Path]
		case r.Status == finding.Fixed && r.OpenIn == fingerprints[r.Path]:
			r.OpenIn = "" // it was fixed in another file
		}
	}
}

// ordered returns the records that are worth keeping, the most important first.
func (j *job) ordered() []*finding.Record {
	limits := map[finding.Status]int{finding.Fixed: maxFixed, finding.Dismissed: maxDismissed}
	counts := map[finding.Status]int{}
	var records []*finding.Record
	for _, r := range slices.Backward(j.records) { // the newest are last
		counts[r.Status]++
		if limit, limited := limits[r.Status]; !limited || counts[r.Status] <= limit {
			records = append(records, r)
		}
	}
	slices.Reverse(records)
	slices.SortStableFunc(records, func(a, b *finding.Record) int { return compareFindings(a.Finding, b.Finding) })

	order, secrets := map[*finding.Record]int{}, 0
	for _, r := range records {
		order[r] = 2 * slices.Index(finding.Statuses(), r.Status)
		if r.Status != finding.Open || r.Rule == finding.RuleModel {
			continue
		}
		secrets++
		if secrets > leadingSecrets {
			order[r]++
		}
	}
	slices.SortStableFunc(records, func(a, b *finding.Record) int { return cmp.Compare(order[a], order[b]) })
	return records
}

// fromTop turns a path in a folder into a path in its repository, as a forge wants it.
func fromTop(folder, name string) string {
	if folder == "" {
		return name
	}
	return path.Join(folder, name)
}
