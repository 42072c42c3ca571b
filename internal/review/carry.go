package review

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// carry returns the earlier findings, each moved to where its code is now, and adds our own findings of secrets.
func (p plan) carry(ctx context.Context) ([]finding.Record, error) {
	var paths []string
	for _, r := range p.Earlier.Records {
		if r.Rule == finding.RuleModel && r.Place != finding.Nowhere {
			paths = append(paths, r.Path)
		}
	}
	hidden, err := p.window.Rules().HiddenSince(ctx, p.Change.From, paths)
	if err != nil {
		return nil, err
	}
	// A changed line of code may fix a finding in any file, and so may a file that leaves the change. Nothing else
	// can be proof of a fix, so a push of only documents, renames or skipped files needs no second call.
	changesCode := func(f *file) bool { return !syntax.IsProse(f.Path) && f.shown != nil }
	mayFixAny := p.fileLeft || slices.ContainsFunc(p.fresh, changesCode)
	var records []finding.Record
	for _, r := range p.Earlier.Records {
		// A finding outside the diff is a consequence of the change, so it ends when the change is empty.
		if r.Place == finding.Outside && p.Change.Empty() && r.Status != finding.Dismissed {
			continue
		}
		r, exists := p.relocate(ctx, r)
		// A dismissal ends when its file is deleted. On a pull request the record is kept, as a fixed finding, because
		// the comment that dismissed it would otherwise apply again if the same code came back.
		if r.Status == finding.Dismissed && !exists {
			if p.Change.Base == "" {
				continue
			}
			r.EndDismissal()
		}
		// Hiding a file, for example with .geminiignore, fixes nothing. A hidden file cannot be searched for the quote,
		// so the quote counts as gone only if the file is no longer in the change.
		f := p.changed[r.Path]
		r.Hidden = r.Rule == finding.RuleModel && (hidden[r.Path] != nil || f != nil && f.Withheld != "")
		r.Outdated = r.Outdated || r.Hidden && f == nil && r.Place != finding.Outside
		if r.Proof != nil && !p.holds(*r.Proof) {
			r.Proof = nil
		}
		r.Moved = r.Outdated && p.addsElsewhere(r)
		recheck := mayFixAny || p.isFresh[r.Path] || p.differs() && len(r.Replies) > 0
		// A finding is fixed without a verdict if its file has left the change. But the quote may be an unchanged line
		// that another changed file breaks, so a verdict is needed while the file still has the quote.
		left := f == nil || !exists
		if left && r.Outdated && r.Place == finding.InDiff && len(p.files) > 0 {
			current, _ := p.current(ctx, r.Path)
			place, _ := current.locate(r.Quote, r.Line)
			left = place != finding.Outside
		}
		records = append(records, finding.Carry(r, left, recheck))
	}

	var secrets []finding.Record
	seen := map[string]bool{}
	for _, f := range p.secrets {
		// The same secret in a second place needs an id of its own.
		for seen[f.ID] {
			f.ID = finding.NewID(f.ID)
		}
		seen[f.ID] = true
		secrets = append(secrets, finding.Record{Finding: f, Key: f.ID, Content: p.changed[f.Path].Content()})
	}
	return finding.Add(records, secrets), nil
}

// relocate moves a record to where its file and its quote are now, or marks it Outdated if the quote is gone. It also
// reports whether the file still exists. If the file is skipped or cannot be read, there is no proof that the quote is
// gone, so the record stays as it is.
func (p plan) relocate(ctx context.Context, r finding.Record) (_ finding.Record, exists bool) {
	f, err := p.current(ctx, r.Path)
	exists = !f.Removed && !fault.Is(err, fault.NotFound)
	if !exists {
		if renamed := p.renamed(r); renamed != nil {
			r.Path, exists = renamed.Path, true
			f, err = p.current(ctx, r.Path)
		}
	}
	// In local work, a file that the reviewed commit or the index lacks may still be in the working tree.
	if !exists && !f.Removed && p.Change.Base == "" {
		_, missing := os.Lstat(filepath.Join(p.Change.Root, r.Path))
		exists = missing == nil
	}
	skipped := p.changed[r.Path] != nil && p.sent[r.Path] == nil && !f.Removed ||
		f.Removed && f.Hunks == nil && r.Place == finding.Deleted
	unreadable := err != nil && !fault.Is(err, fault.NotFound)
	if r.Rule != finding.RuleModel || r.Place == finding.Nowhere || skipped || unreadable {
		return r, exists
	}
	place, lines := f.locate(r.Quote, r.Line)
	if r.Place == finding.InDiff {
		// Code that was quoted from the diff is gone once it has left the diff, even if the file has a similar line.
		place, lines = r.Place, findQuote(f.Around(diffContext), change.After, r.Quote, r.Line)
	} else if place == finding.InDiff && r.Place == finding.Outside {
		place = finding.Outside
	}
	// Only white space may differ. A line that has gained something, such as an await, is not the quoted line.
	quote := strings.TrimSuffix(text.Plain(lines.Text()), "\n")
	r.Outdated = lines == nil || place != r.Place || text.WithoutSpace(quote) != text.WithoutSpace(r.Quote)
	r.InNewFile, r.Content, r.Replaces = f.Created, f.Content(), r.Replaces && (r.Outdated || quote == r.Quote)
	if !r.Outdated {
		putOn(&r.Finding, f, place, lines)
	}
	return r, exists || !r.Outdated
}

// addsElsewhere reports whether a record's quoted code has moved: the change adds that code to another file, which may
// be a skipped one. If the code in the other file already had a confirmed or merged finding of its own, it is a second
// copy of the problem, and does not count as a move.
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

// renamed returns the file to which a record's missing file was renamed, or nil.
//
// Git does not see the rename of a file that the change itself created. So a file that has joined the change since the
// last review is also accepted, if it has exactly the same content. For an open finding, it is enough that such a file
// has the quote in its diff, because that guess can only keep the finding open. As a last resort, an open finding
// moves to a hidden file that the change creates with exactly the same content.
func (p plan) renamed(r finding.Record) *file {
	for _, f := range p.all {
		if f.OldPath == r.Path && f.Path != r.Path {
			return f
		}
	}
	for _, f := range p.fresh {
		if p.lastFiles[pathDigest(f.Path)] != nil {
			continue
		}
		place, _ := f.locate(r.Quote, r.Line)
		if r.Content != "" && r.Content == f.Content() || r.Counts() && place == finding.InDiff {
			return f
		}
	}
	for _, f := range p.all {
		if r.Counts() && r.Content != "" && r.Content == f.HiddenContent {
			return f
		}
	}
	return nil
}

// prove checks the path and quote that a verdict of "fixed" gives as the fix. It returns the proof, or nil if the quote
// proves nothing. The rules are:
//
//   - The quote must include a changed line of code that is not one of the finding's own lines.
//   - The quoted file must have changed since the finding was last checked.
//   - Documentation cannot fix a finding in another file.
//   - A finding outside the diff can also be fixed by reverting the file that caused it. That file then has no changed
//     lines, so a quote of any of its lines is accepted.
func (p plan) prove(ctx context.Context, r finding.Record, name, quote string) *finding.Proof {
	f := p.claimedFile(ctx, claim{Path: name, Quote: quote})
	place, lines := f.locate(quote, r.Line)
	earlier := p.Earlier.Find(r.ID)
	takenBack := p.changed[f.Path] == nil && p.lastFiles[pathDigest(f.Path)] != nil
	switch {
	case place == finding.Nowhere, earlier == nil, syntax.IsProse(f.Path) && f.Path != r.Path:
		return nil
	case r.Place == finding.Outside && earlier.Proof == nil && takenBack:
		return &finding.Proof{Path: f.Path}
	case !p.isFresh[f.Path] && !earlier.Pending:
		return nil
	}
	// Compare with the quote from when the finding was last open. The current quote would already have any new
	// indentation, and in Python that indentation may be the fix.
	faulty := earlier.Quote
	if earlier.Status != finding.Open {
		faulty = r.Quote
	}
	quoted := text.Filter(lines, func(l change.Line) bool {
		return f.Path != r.Path || !slices.Contains(strings.Split(faulty, "\n"), text.Plain(l.Text))
	})
	fix := f.changedCode(text.Each(quoted, withMark))
	if fix == nil {
		return nil
	}
	return &finding.Proof{Path: f.Path, Lines: fix}
}

// withMark returns a line as a diff shows it: its mark, and then its text.
func withMark(l change.Line) string { return string(l.Mark()) + l.Text }

// changedCode returns each changed line of code that is among wanted, in the form of withMark.
func (f *file) changedCode(wanted []string) (found []string) {
	for _, side := range []change.Side{change.Before, change.After} {
		lines := slices.Concat(f.Hunks...).On(side)
		code := strings.Split(syntax.Code(f.Path, lines.Text()), "\n")
		for i, l := range lines {
			if l.Changed() && hasEffect(l.Text, code[i]) && slices.Contains(wanted, withMark(l)) {
				found = append(found, withMark(l))
			}
		}
	}
	return found
}

// hasEffect reports whether a line is more than brackets, a comment or a docstring. code is what [syntax.Code] leaves
// of the line, which may still be a comment in a language that it does not know. If a line only looks like a comment,
// the finding stays open, which is the safer mistake.
func hasEffect(line, code string) bool {
	isComment := text.HasAnyPrefix(strings.TrimLeft(code, " \t"), "//", "/*", "-- ", "; ")
	isDocstring := text.HasAnyPrefix(strings.TrimLeft(line, " \tr"), `"""`, "'''")
	return !isComment && !isDocstring && strings.Trim(code, " \t\r\x00(){}[];,") != ""
}

// holds reports whether the change still has the proof of a fix. If the change had several identical lines, any of them
// may be the fix, so it must still have as many.
func (p plan) holds(proof finding.Proof) bool {
	f := p.changed[proof.Path]
	if f == nil || proof.Lines == nil {
		return f == nil && proof.Lines == nil
	}
	now := f.changedCode(proof.Lines)
	for _, line := range proof.Lines {
		at := slices.Index(now, line)
		if at < 0 {
			return false
		}
		now[at] = ""
	}
	return true
}

// withFound returns the records with the findings of the first call added. An open finding stays even if the model did
// not report it again. A refuted, older or unverified finding is dropped once its file has been reviewed again.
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
