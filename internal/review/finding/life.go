package finding

import (
	"cmp"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A Status is the stage that a finding has reached. Only an open finding can fail a review.
type Status string

// The statuses.
const (
	Open      Status = "open"
	Dismissed Status = "dismissed"
	Duplicate Status = "duplicate"
	Fixed     Status = "fixed"
	Older     Status = "older"
	Refuted   Status = "refuted"
)

// Verdicts are the words that the second call may answer with. Apart from "confirmed", each word is the status
// that the verdict asks for.
var Verdicts = []Status{confirmed, Refuted, Older, Fixed, Duplicate}

const confirmed Status = "confirmed"

// statuses lists the statuses, the most important to remember first. [State.Smaller] drops records from the end.
var statuses = []Status{Dismissed, Open, Duplicate, Fixed, Older, Refuted}

// order is the index in statuses, or -1 for an unknown status.
func (s Status) order() int { return slices.Index(statuses, s) }

// A transition takes a finding from some statuses to another, if its condition holds.
type transition struct {
	from []Status
	to   Status
	when func(Record) bool
}

// These transitions are the only ways in which a status changes. A confirmed finding leaves Open only by
// a dismissal or a proven fix, so asking a model again and again cannot get it past the gate.
var (
	dismissed   = transition{statuses, Dismissed, always}
	undismissed = transition{[]Status{Dismissed}, Open, always}
	ended       = transition{[]Status{Dismissed}, Fixed, always}
	fixed       = transition{[]Status{Open}, Fixed, proven}
	proofGone   = transition{[]Status{Fixed}, Open, func(r Record) bool { return !proven(r) }}
	refuted     = transition{[]Status{Open}, Refuted, unconfirmed}
	older       = transition{[]Status{Open}, Older, func(r Record) bool { return !r.Confirmed && !r.InNewFile }}
	merged      = transition{[]Status{Open}, Duplicate, unconfirmed}
	unmerged    = transition{[]Status{Duplicate}, Open, always}
	reported    = transition{[]Status{Fixed, Older, Refuted}, Open, always}
	forgotten   = transition{[]Status{Open, Duplicate, Fixed}, Refuted, always}
)

func always(Record) bool        { return true }
func unconfirmed(r Record) bool { return !r.Confirmed }

// proven reports whether there is proof of a fix: the quoted code is gone from the whole change, or a changed line
// fixes it.
func proven(r Record) bool { return r.Outdated && !r.Moved || r.Proof != nil }

// apply makes a transition if it is allowed, and reports whether it was.
func (r *Record) apply(t transition, reason string) bool {
	if !slices.Contains(t.from, r.Status) || !t.when(*r) {
		return false
	}
	// If a finding opens again after its thread was resolved, that thread would dismiss it at once. A new id gives it
	// a new thread.
	if r.Status != Dismissed && t.to == Open && r.Resolved {
		r.ID = NewID(r.ID)
	}
	r.Status, r.Reason, r.Pending = t.to, reason, t.to == Open
	return true
}

// Counts reports whether the finding can fail a review.
func (r Record) Counts() bool { return r.Status == Open && r.Place != Nowhere }

// Carry takes a record into the next review. The caller must first look for the record's quote and proof in the new
// code, and set Outdated, Moved and Proof.
//
// If the quote is gone and the file has left the change, the finding is fixed without asking the model. Otherwise
// recheck says whether the second call must check the finding again.
func Carry(r Record, leftTheChange, recheck bool) Record {
	r.Carried = true
	if r.Confirmed {
		r.floor = r.Severity
	}
	// A finding of a secret starts as fixed. [Add] opens it again if the secret is still there.
	if r.Rule != RuleModel {
		r.Outdated = true
		r.apply(fixed, "If it was real and was ever pushed, it still needs revoking.")
		return r
	}
	r.apply(proofGone, "")
	if leftTheChange && r.Outdated {
		r.apply(fixed, "The code is no longer part of the change.")
	}
	r.Pending = r.Pending || recheck && r.Status == Open
	return r
}

// EndDismissal marks a dismissed finding as fixed, because its file was deleted. It counts if its code comes back.
func (r *Record) EndDismissal() { r.apply(ended, "Its file was deleted.") }

// Forget resets a record for a review with --full. A dismissed finding stays dismissed. Any other finding no longer
// counts, but keeps its id if it is reported again.
func Forget(r Record) Record {
	r.apply(forgotten, "")
	r.Confirmed, r.floor, r.Proof = false, "", nil
	return r
}

// Add returns the records with the findings that were just reported. A finding that repeats a record updates it.
//
// A finding repeats a record if the model names the record's id, or if both have the same quote at the same place. One
// line can have two different problems, so the matching has two passes:
//
//  1. Match the findings that name a record's id or have the record's title.
//  2. Match the rest by their quote alone. In this pass a record takes at most one finding from each model, and never
//     a finding that the model calls new.
func Add(records, found []Record) []Record {
	records = slices.Clone(records)
	type use struct{ id, model string }
	used := map[use]bool{}
	repeats := func(f Record, byQuote bool) bool {
		model := cmp.Or(f.Models...)
		for i := range records {
			r := &records[i]
			exact := r.isNamedBy(f) || f.Rule != RuleModel
			if r.mayBe(f) && (exact || byQuote && r.Carried && f.Repeats != "new" && !used[use{r.ID, model}]) {
				r.update(f)
				used[use{r.ID, model}] = true
				return true
			}
		}
		return false
	}
	found = text.Filter(found, func(f Record) bool { return !repeats(f, false) })
	for _, f := range found {
		if repeats(f, true) {
			continue
		}
		for find(records, f.ID) != nil {
			f.ID = NewID(f.ID)
		}
		// If the first call says that a problem is older, the transition's condition applies, as it does for a verdict.
		said := f.Status
		f.Status, f.Pending = Open, true
		if said == Older {
			f.apply(older, "")
		}
		records = append(records, f)
	}
	return records
}

// isNamedBy reports whether the new finding f gives r's id, or has r's title.
func (r Record) isNamedBy(f Record) bool { return f.Repeats == r.ID || f.Title == r.Title }

// mayBe reports whether the new finding f can be a repeat of r. A dismissal belongs to one finding, so a dismissed
// record never matches a finding that is in another file, is more severe, or is called new. Nor does a merged
// duplicate.
func (r Record) mayBe(f Record) bool {
	silenced := r.Status == Dismissed || r.Status == Duplicate
	switch {
	case r.Rule != f.Rule, r.Carried && (r.Place == Nowhere || f.Place == Nowhere):
		return false
	case silenced && (r.Path != f.Path || f.Severity.WorseThan(r.Severity) || f.Repeats == "new"):
		return false
	case r.Rule != RuleModel:
		return r.Path == f.Path && cmp.Or(r.Key, r.ID) == f.Key
	}
	samePlace := r.Path == f.Path && r.Quote == f.Quote && (r.Line == f.Line || r.Outdated)
	return samePlace || f.Repeats == r.ID
}

// update merges into a record the finding f that repeats it.
//
// The record takes f's place and quote, unless it is open and its own quoted code is still there. Without that
// exception, a fix at f's place would close the record.
//
// The record keeps its title, body and severity, unless it had stopped counting or f is more severe. So reporting a
// problem again with a lower severity cannot get it past the gate.
func (r *Record) update(f Record) {
	if r.Status == Open && !r.Outdated && (r.Path != f.Path || r.Quote != f.Quote) {
		words := f
		f = *r
		f.Title, f.Body, f.Severity, f.Models = words.Title, words.Body, words.Severity, words.Models
	}
	next := f.Finding
	if !r.apply(reported, "") && !f.Severity.WorseThan(r.Severity) {
		next.Title, next.Body, next.Severity, next.Reason = r.Title, r.Body, r.Severity, r.Reason
		if r.Quote == f.Quote && r.Suggestion != "" {
			next.Suggestion, next.Replaces, next.Repeated = r.Suggestion, r.Replaces, r.Repeated
		}
	}
	next.ID, next.Rank, next.Models = r.ID, r.Rank, text.AppendNew(slices.Clone(r.Models), f.Models...)
	r.Finding, r.Content, r.InNewFile, r.Pending = next, f.Content, f.InNewFile, r.Status == Open
}

// A Verdict is the second call's judgement of one finding.
type Verdict struct {
	ID       string
	Status   Status // one of Verdicts
	Reason   string
	Severity Severity // a correction, or ""
	Of       string   // the id that a duplicate repeats
	Proof    *Proof   // of a fix, if the caller has found it in the change
}

// Judge applies the second call's verdicts, which come most important first. A finding keeps its status if it has no
// verdict, or if no transition allows its verdict. A verdict cannot lower a severity that an earlier review confirmed.
func Judge(records []Record, verdicts []Verdict) []Record {
	records = slices.Clone(records)
	for i := range records {
		records[i].Rank = 0
	}
	for i, v := range verdicts {
		r := find(records, v.ID)
		r.apply(unmerged, "")
		r.Rank, r.Severity = i+1, cmp.Or(v.Severity, r.Severity)
		if r.floor != "" && r.floor.WorseThan(r.Severity) {
			r.Severity = r.floor
		}
		// A new finding may have differed from a dismissed one only by the severity that this verdict has corrected.
		for _, other := range records {
			if other.Status == Dismissed && !r.Carried && other.mayBe(*r) && other.isNamedBy(*r) {
				r.Of = other.ID
				r.apply(merged, "")
			}
		}
		switch v.Status {
		case confirmed:
			r.Confirmed, r.Proof = true, nil
		case Older:
			r.apply(older, v.Reason)
		case Fixed, Refuted:
			// Both verdicts say that the problem is not there. If there is proof of a fix, either one means fixed.
			r.Proof = cmp.Or(v.Proof, r.Proof)
			if !r.apply(fixed, v.Reason) && v.Status == Refuted {
				r.apply(refuted, v.Reason)
			}
		}
	}
	for _, v := range verdicts {
		if v.Status == Duplicate {
			merge(records, find(records, v.ID), find(records, v.Of))
		}
	}
	for i := range records {
		records[i].Pending = false
	}
	return records
}

// merge makes r a duplicate of the open finding kept, which takes the higher severity and the better rank of the two.
// If r is confirmed and kept is new, their roles are swapped, because r may already have a thread.
func merge(records []Record, r, kept *Record) {
	if kept != nil && kept.Status == Duplicate {
		kept = find(records, kept.Of)
	}
	if kept == nil || kept == r || !kept.Counts() || kept.Rule != RuleModel {
		return
	}
	if r.Confirmed && !kept.Carried {
		r, kept = kept, r
		r.Confirmed = false
	}
	if !r.apply(merged, "") {
		return
	}
	if r.Severity.WorseThan(kept.Severity) {
		kept.Severity = r.Severity
	}
	if kept.Rank == 0 || r.Rank != 0 && r.Rank < kept.Rank {
		kept.Rank = r.Rank
	}
	kept.Models = text.AppendNew(slices.Clone(kept.Models), r.Models...)
	for i := range records {
		if &records[i] == r || records[i].Of == r.ID {
			records[i].Of = kept.ID
		}
	}
}

// Unchecked replaces [Judge] when the user wants no second call. A finding whose quoted code is gone, and which
// was not reported again, is then fixed.
func Unchecked(r Record) Record {
	if r.Pending && r.Outdated {
		r.apply(fixed, "")
	}
	return r
}

// Settle ends a review. Each duplicate is listed under the finding that it was merged into. If that finding is neither
// open nor dismissed, the duplicate is opened again instead. Settle then ranks the findings that count, and sorts the
// records by [Compare].
func Settle(records []Record) []Record {
	records = slices.Clone(records)
	for i := range records {
		records[i].Duplicates = nil
	}
	for i := range records {
		r := &records[i]
		if r.Status != Duplicate {
			continue
		}
		switch kept := find(records, r.Of); {
		case kept == nil || kept.Status != Open && kept.Status != Dismissed:
			r.apply(unmerged, "")
			*r = Unchecked(*r)
			r.Pending = false
		case r.Path == kept.Path && r.Line == kept.Line:
			// A duplicate on the same line adds nothing. Clearing its id drops it below.
			r.ID = ""
		case !r.Outdated:
			kept.Duplicates = text.AppendNew(kept.Duplicates, Location{r.Path, r.Line})
		}
	}
	records = slices.DeleteFunc(records, func(r Record) bool { return r.ID == "" })
	slices.SortStableFunc(records, Compare)
	rank(records)
	slices.SortStableFunc(records, Compare)
	return records
}

// Compare orders records with the open ones first, and then by severity, by rank and by place.
func Compare(a, b Record) int {
	group := func(r Record) int {
		if r.Status == Open {
			return -1
		}
		return r.Status.order()
	}
	return cmp.Or(group(a)-group(b), a.Severity.Order()-b.Severity.Order(), a.Rank-b.Rank,
		cmp.Compare(a.Path, b.Path), a.Line-b.Line)
}

// rank numbers the findings that count, in the order of the second call's verdicts. A finding without a verdict, such
// as a secret, goes after the last finding that is at least as severe.
func rank(records []Record) {
	var ranked, unranked []*Record
	for i := range records {
		switch r := &records[i]; {
		case !r.Counts():
			r.Rank = 0
		case r.Rank > 0:
			ranked = append(ranked, r)
		default:
			unranked = append(unranked, r)
		}
	}
	slices.SortStableFunc(ranked, func(a, b *Record) int { return a.Rank - b.Rank })
	for _, r := range unranked {
		at := len(ranked)
		for at > 0 && r.Severity.WorseThan(ranked[at-1].Severity) {
			at--
		}
		ranked = slices.Insert(ranked, at, r)
	}
	for i, r := range ranked {
		r.Rank = i + 1
	}
}
