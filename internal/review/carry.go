package review

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
)

// carryOver takes the earlier findings to where their code is now.
func (j *job) carryOver(ctx context.Context) error {
	var paths []string
	for _, r := range j.Earlier.Records {
		if r.Rule == finding.RuleModel && r.Place != finding.Nowhere {
			paths = append(paths, r.Path)
		}
	}
	hidden, err := j.window.Rules().HiddenSince(ctx, j.change.From, paths)
	if err != nil {
		return err
	}
	for _, r := range j.Earlier.Records {
		if r.Rule == finding.RuleModel && hidden[r.Path] != nil {
			continue // its quote may no longer be sent
		}
		r.Carried, r.Confirmed = true, r.Confirmed && !j.Full
		j.records = append(j.records, &r)
		if r.Rule != finding.RuleModel || r.Status == finding.Fixed || r.Place == finding.Nowhere {
			continue
		}
		wasInDiff := r.Place != finding.Outside
		f := j.relocate(ctx, &r)
		switch {
		case r.Status != finding.Open:
		case len(j.all) == 0, wasInDiff && !hasPath(j.all, r.Path), f.Removed && r.Outdated:
			r.Status, r.Reason = finding.Fixed, "The code is no longer part of the change."
		case j.changed && j.mayBeFixed(&r, f):
			r.Pending = true
		}
	}
	j.reopenReverted(ctx)
	return nil
}

// reopenReverted raises a fixed finding again if its quoted code is back, or its
// file's change is once more what it was. The model alone might miss it this time.
func (j *job) reopenReverted(ctx context.Context) {
	for _, fixed := range j.records {
		if fixed.Rule != finding.RuleModel || fixed.Status != finding.Fixed || fixed.OpenIn == "" || !hasPath(j.fresh, fixed.Path) {
			continue
		}
		again := &finding.Record{Finding: fixed.Finding, Status: finding.Open, Pending: true, Carried: true}
		f := j.relocate(ctx, again)
		quoteIsBack := fixed.Outdated && !again.Outdated
		if f.Path == fixed.Path && (quoteIsBack || f.fingerprint() == fixed.OpenIn) {
			again.Reason, fixed.OpenIn = "", ""
			j.add(again)
		}
	}
}

// mayBeFixed reports whether the latest changes could bear on a finding in f. They
// do in its own file, and in one that it names or that uses a name from its code.
func (j *job) mayBeFixed(r *finding.Record, f *file) bool {
	if j.dropped || r.Outdated || r.Place == finding.Outside || len(r.Replies) > 0 || hasPath(j.fresh, r.Path) {
		return true
	}
	names := append(syntax.Calls(r.Quote), f.functions...)
	return slices.ContainsFunc(j.fresh, func(other *file) bool {
		isNamed := func(name string) bool { return syntax.Uses(r.Quote+" "+r.Body, name) }
		if strings.Contains(r.Body, path.Base(other.Path)) || slices.ContainsFunc(other.functions, isNamed) {
			return true
		}
		for _, l := range slices.Concat(other.shown...) {
			if slices.ContainsFunc(names, func(name string) bool { return name != "" && syntax.Uses(l.Text, name) }) {
				return true
			}
			if l.Changed() && sharesName(l.Text, r.Quote) {
				return true
			}
		}
		return false
	})
}

// sharesName reports whether two pieces of code have a word in common that is too long to be most keywords.
func sharesName(a, b string) bool {
	const longestKeyword = len("return")
	for word := range syntax.Words(a) {
		if len(word) > longestKeyword && syntax.Uses(b, word) {
			return true
		}
	}
	return false
}

// relocate finds a record's quote again, also in a renamed file, and returns its file.
func (j *job) relocate(ctx context.Context, r *finding.Record) *file {
	locate := func(f *file) (finding.Place, change.Hunk) {
		place, lines := f.locate(r.Quote, r.Line)
		if (place == finding.Deleted) != (r.Place == finding.Deleted) {
			return finding.Nowhere, nil
		}
		return place, lines
	}
	holdsQuote := func(f *file) bool {
		place, _ := locate(f)
		return place != finding.Nowhere
	}
	f := j.placer.file(ctx, claim{Path: r.Path})
	if i := slices.IndexFunc(j.files, func(f *file) bool { return f.OldPath == r.Path }); i >= 0 && len(f.Hunks) == 0 {
		f = j.files[i]
	}
	if !holdsQuote(f) {
		// Git shows no rename of a file that the change itself created, nor of code that moved to another file.
		for _, other := range j.fresh {
			if place, lines := locate(other); place == finding.InDiff && slices.ContainsFunc(lines, change.Line.Added) && (len(f.Hunks) == 0 || other.Created) {
				f = other
				break
			}
		}
	}
	if len(f.Hunks) == 0 && r.Place != finding.Outside && !hasPath(j.all, r.Path) {
		f = j.renamedTo(r, f)
	}
	place, lines := locate(f)
	r.Path, r.Outdated = f.Path, place == finding.Nowhere
	if !r.Outdated {
		putOn(&r.Finding, f, place, lines)
	}
	return f
}

// renamedTo guesses the new name of a file that is gone and whose quoted line was
// edited as well. It is the new file that has the most of the quote's words on one line.
func (j *job) renamedTo(r *finding.Record, gone *file) *file {
	words := distinct(splitWords(r.Quote))
	best, most := gone, len(words)/2
	for _, f := range j.fresh {
		if f.Path == f.OldPath && !f.Created {
			continue
		}
		for _, l := range slices.Concat(f.Hunks...) {
			if shared := countShared(words, splitWords(l.Text)); l.Added() && shared > most {
				best, most = f, shared
			}
		}
	}
	return best
}

// addSecrets replaces our own earlier findings, which need no model to be made again.
func (j *job) addSecrets(secrets []finding.Finding) {
	earlier, taken := map[string]*finding.Record{}, map[string]bool{}
	for _, r := range j.records {
		if r.Rule == finding.RuleModel {
			continue
		}
		earlier[r.ID], taken[r.ID] = r, r.Status == finding.Fixed
		r.Outdated = true
		if r.Status == finding.Open {
			r.Status, r.Reason = finding.Fixed, "If it was real and was ever pushed, it still needs revoking."
		}
	}
	for _, f := range secrets {
		for taken[f.ID] { // the same secret in a second place, or back after a fix
			f.ID = finding.NewID(f.ID)
		}
		taken[f.ID] = true
		r := earlier[f.ID]
		switch {
		case r == nil:
			j.records = append(j.records, &finding.Record{Finding: f, Status: finding.Open})
		case r.Status == finding.Dismissed:
			f.Reason = r.Reason
			r.Finding = f
		default:
			r.Finding, r.Status = f, finding.Open
		}
	}
}
