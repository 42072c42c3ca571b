package review

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// carry takes the earlier findings to where their code is now, and adds our own findings of secrets.
func (p plan) carry(ctx context.Context) ([]finding.Record, error) {
	var paths []string
	for _, r := range p.Earlier.Records {
		if r.Rule == finding.RuleModel && r.Place != finding.Nowhere {
			paths = append(paths, r.Path)
		}
	}
	hidden, err := p.window.Rules().HiddenSince(ctx, p.change.From, paths)
	if err != nil {
		return nil, err
	}
	// A changed line of code may fix a finding in any file, and so may a file that leaves the change. Nothing else
	// can be proof of a fix, so a push of only documents, renames or skipped files needs no second call.
	changesCode := func(f *file) bool { return !isProse(f.Path) && f.shown != nil }
	mayFixAny := p.fileLeft || slices.ContainsFunc(p.fresh, changesCode)
	var records []finding.Record
	for _, r := range p.Earlier.Records {
		// A finding outside the diff needs a change that causes it.
		if r.Place == finding.Outside && p.change.Empty() && r.Status != finding.Dismissed {
			continue
		}
		r, exists := p.relocate(ctx, r)
		if r.Status == finding.Dismissed && !exists {
			continue // a dismissal ends with its file
		}
		// Hiding a file fixes nothing. Its lines cannot be read, so its quote is gone only if it has left the change.
		f := p.changed[r.Path]
		r.Hidden = r.Rule == finding.RuleModel && (hidden[r.Path] != nil || f != nil && f.Withheld != "")
		r.Outdated = r.Outdated || r.Hidden && f == nil && r.Place != finding.Outside
		if r.Proof != nil && !p.holds(*r.Proof) {
			r.Proof = nil
		}
		r.Moved = r.Outdated && p.addsElsewhere(r)
		recheck := mayFixAny || p.isFresh[r.Path] || p.differs() && len(r.Replies) > 0
		records = append(records, finding.Carry(r, f == nil || !exists, recheck))
	}

	var secrets []finding.Record
	seen := map[string]bool{}
	for _, f := range p.secrets {
		for seen[f.ID] { // the same secret in a second place
			f.ID = finding.NewID(f.ID)
		}
		seen[f.ID] = true
		secrets = append(secrets, finding.Record{Finding: f, Key: f.ID, Content: p.changed[f.Path].content()})
	}
	return finding.Add(records, secrets), nil
}

func isProse(name string) bool {
	name = strings.ToLower(path.Base(name))
	return slices.Contains([]string{".md", ".markdown", ".rst", ".adoc"}, path.Ext(name)) ||
		slices.Contains([]string{"readme", "changelog", "license"}, strings.TrimSuffix(name, ".txt"))
}

// content is a digest of a file as the change leaves it, or "" if we have none of its lines.
func (f *file) content() string {
	if len(f.Hunks) == 0 || f.Removed {
		return ""
	}
	return text.Digest(f.Hunks[0].On(change.After).Text())
}

// relocate looks for a record's file and quote as they are now, and reports whether the file still exists. If the
// file cannot be read, nothing shows that the quote is gone, so the record stays as it is.
func (p plan) relocate(ctx context.Context, r finding.Record) (_ finding.Record, exists bool) {
	f, err := p.current(ctx, r.Path)
	exists = !f.Removed && !fault.Is(err, fault.NotFound)
	if renamed := p.renamed(r, exists); renamed != nil {
		r.Path, exists = renamed.Path, true
		f, err = p.current(ctx, r.Path)
	}
	if !exists && !f.Removed && p.change.Base == "" { // the commits or the index may lack a file that is still there
		_, missing := os.Lstat(filepath.Join(p.change.Root, r.Path))
		exists = missing == nil
	}
	skipped := p.changed[r.Path] != nil && p.sent[r.Path] == nil && !f.Removed
	unreadable := err != nil && !fault.Is(err, fault.NotFound)
	if r.Rule != finding.RuleModel || r.Place == finding.Nowhere || skipped || unreadable {
		return r, exists
	}
	// Code that was quoted from the diff is gone once it has left the diff, even if the file has another line like it.
	place, lines := f.locate(r.Quote, r.Line)
	if inDiff := findQuote(f.Around(diffContext), change.After, r.Quote, r.Line); r.Place == finding.InDiff {
		place, lines = r.Place, inDiff
	} else if place == finding.InDiff && r.Place == finding.Outside {
		place = finding.Outside
	}
	// Only white space may differ. A line that has gained something, such as an await, is not the quoted line.
	quote := strings.TrimSuffix(text.Plain(lines.Text()), "\n")
	r.Outdated = lines == nil || place != r.Place || text.WithoutSpace(quote) != text.WithoutSpace(r.Quote)
	r.InNewFile, r.Content, r.Replaces = f.Created, f.content(), r.Replaces && (r.Outdated || quote == r.Quote)
	if !r.Outdated {
		putOn(&r.Finding, f, place, lines)
	}
	return r, exists || !r.Outdated
}

// addsElsewhere reports whether the change adds a record's quoted code to a file other than the record's own, even to
// a file that is skipped. Code that has a confirmed or merged finding of its own is a second copy, and has not moved.
func (p plan) addsElsewhere(r finding.Record) bool {
	return r.Counts() && r.Place != finding.Deleted && slices.ContainsFunc(p.all, func(f *file) bool {
		isTwin := func(other finding.Record) bool {
			judged := other.Confirmed || other.Status == finding.Duplicate
			return judged && other.Path == f.Path && other.Quote == r.Quote
		}
		added := findQuote(f.Around(0), change.After, r.Quote, 1)
		return f.Path != r.Path && text.WithoutSpace(text.Plain(added.Text())) == text.WithoutSpace(r.Quote) &&
			!slices.ContainsFunc(p.Earlier.Records, isTwin)
	})
}

// renamed returns the new file of a record whose own file was renamed, or nil. Git shows no rename of a file that the
// change itself created. Such a file is recognised by having exactly the same content. An open finding also follows its
// quote into a file that has just joined the change, since that can only keep it open.
func (p plan) renamed(r finding.Record, exists bool) *file {
	if exists {
		return nil
	}
	for _, f := range p.all {
		if f.OldPath == r.Path && f.Path != r.Path {
			return f
		}
	}
	for _, f := range p.fresh {
		if p.wasChanged[pathDigest(f.Path)] {
			continue
		}
		place, _ := f.locate(r.Quote, r.Line)
		if r.Content != "" && r.Content == f.content() || r.Counts() && place == finding.InDiff {
			return f
		}
	}
	return nil
}

// prove returns the proof in a verdict of "fixed", or nil if the change does not bear it out. The verdict must quote
// changed lines other than the finding's own, from a file that has changed since the finding was last checked. A
// comment cannot fix code, and a document cannot fix another file. A finding outside the diff can also be fixed by
// taking back the change that caused it. That file then has no changed lines, so any of its lines will do.
func (p plan) prove(ctx context.Context, r finding.Record, name, quote string) *finding.Proof {
	f := p.claimedFile(ctx, claim{Path: name, Quote: quote})
	place, lines := f.locate(quote, r.Line)
	earlier := p.Earlier.Find(r.ID)
	takenBack := p.changed[f.Path] == nil && p.wasChanged[pathDigest(f.Path)]
	switch {
	case place == finding.Nowhere, earlier == nil, isProse(f.Path) && f.Path != r.Path:
		return nil
	case r.Place == finding.Outside && earlier.Proof == nil && takenBack:
		return &finding.Proof{Path: f.Path}
	case !p.isFresh[f.Path] && !earlier.Pending:
		return nil
	}
	faulty := earlier.Quote // as it was when last open, so that a change of indentation can be a fix
	if earlier.Status != finding.Open {
		faulty = r.Quote
	}
	proof := finding.Proof{Path: f.Path}
	for _, l := range lines {
		own := f.Path == r.Path && slices.Contains(strings.Split(faulty, "\n"), text.Plain(l.Text))
		comment := syntax.IsCode(f.Path) && text.HasAnyPrefix(strings.TrimSpace(l.Text), "// ", "# ", "/* ", "-- ")
		if l.Changed() && !own && !comment && strings.ContainsFunc(l.Text, unicode.IsLetter) {
			proof.Lines = append(proof.Lines, marked(l))
		}
	}
	if proof.Lines == nil {
		return nil
	}
	return &proof
}

// holds reports whether the change still has the proof of a fix.
func (p plan) holds(proof finding.Proof) bool {
	f := p.changed[proof.Path]
	if f == nil || proof.Lines == nil {
		return f == nil && proof.Lines == nil
	}
	lines := text.Each(slices.Concat(f.Around(0)...), marked)
	return !slices.ContainsFunc(proof.Lines, func(l string) bool { return !slices.Contains(lines, l) })
}

// withFound returns the records after the first call. A finding that counts stays although the model missed it this
// time. One that was refuted, older or unverified lasts only until its file is reviewed again.
func (p plan) withFound(first search) []finding.Record {
	records := slices.Clone(p.records)
	for i, r := range records {
		if p.Full && r.Rule == finding.RuleModel && !first.repeat[r.Path] {
			records[i] = finding.Forget(r)
		}
	}
	return slices.DeleteFunc(finding.Add(records, first.found), func(r finding.Record) bool {
		setAside := r.Status == finding.Refuted || r.Status == finding.Older || r.Place == finding.Nowhere
		reviewedAgain := p.isFresh[r.Path] || p.differs() && p.sent[r.Path] == nil
		return r.Carried && setAside && reviewedAgain && !first.failed[r.Path]
	})
}
