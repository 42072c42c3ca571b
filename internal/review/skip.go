package review

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxChangeBytes  = 8 << 20 // for the changed lines of all files
	maxLineBytes    = partBytes / 2
	maxRemovedLines = 300 // if a longer file is deleted, only its name is sent
)

var generatedHeader = regexp.MustCompile(
	`(?i)^\s*(//|#|/?\*|--|;|<!--)\W*(@generated\b|(code |auto-?)?generated .*\bdo not edit\b)`)

// selectFiles separates the files that the model reviews from those that are skipped, and chooses the lines to show.
// It also collects the secrets that the change adds to any file, skipped or not.
func (p *plan) selectFiles(ctx context.Context) error {
	all, err := p.Change.Files(ctx, p.window.Rules(), p.Redactor)
	if err != nil {
		return err
	}
	marked, err := markedGenerated(ctx, p.Change, all)
	if err != nil {
		return err
	}
	p.skipped, p.notes = p.Change.Unread, p.Change.Notes
	allowed, total := 0, 0
	var choosing sync.WaitGroup
	for _, changed := range all {
		f := &file{File: changed}
		p.all = append(p.all, f)
		secrets := text.Filter(f.Secrets, func(s change.Secret) bool { return !s.Allowed })
		allowed += len(f.Secrets) - len(secrets)
		skipped := p.skip(f, marked)
		p.secrets = append(p.secrets, secretFindings(f, secrets, skipped.Reason == "")...)
		if skipped.Reason == "" && f.leavesSkippedPath(marked) {
			p.showAsNew(ctx, f)
			skipped = p.skip(f, marked)
		}
		if skipped.Reason != "" {
			p.skipped = append(p.skipped, skipped)
			continue
		}
		if f.Note != "" {
			p.notes.Add("%s %s.", text.Printable(f.Path), f.Note)
		}
		if clipped, lostCode := f.clipLongLines(); lostCode {
			reason := fmt.Sprintf("not reviewed in full: a line of code is longer than %d KB", maxLineBytes>>10)
			p.skipped = append(p.skipped, change.Skip{Path: f.Path, Reason: reason, Incomplete: true})
		} else if clipped {
			p.notes.Add("%s has a line of over %d KB, which was cut short.", text.Printable(f.Path), maxLineBytes>>10)
		}
		lines, size := f.ChangedSize()
		if p.Gated && change.SkippedByName(f.Path, size, true) != "" {
			p.notes.Add("Files that only look vendored, generated or like data were reviewed. " +
				"To skip them, mark them linguist-generated in the base branch's .gitattributes.")
		}
		if f.Removed && lines > maxRemovedLines {
			reason := fmt.Sprintf("deleted whole (%d lines); only its name was sent", lines)
			p.skipped = append(p.skipped, change.Skip{Path: f.Path, Reason: reason})
			f.Hunks, f.nameOnly = nil, true
		} else {
			total += size
		}
		p.files = append(p.files, f)
		choosing.Go(f.chooseShown)
	}
	choosing.Wait()
	if total > maxChangeBytes {
		return change.TooLarge(fmt.Sprintf("the change has %.1f MB of changed lines, and a review takes %d MB",
			float64(total)/(1<<20), maxChangeBytes>>20))
	}
	for _, f := range p.files {
		if bytes.Contains(f.shownText, []byte("\uFFFD")) {
			p.notes.Add("%s was sent with \uFFFD, which stands for bytes that are not UTF-8.", text.Printable(f.Path))
		}
	}
	if allowed > 0 {
		p.notes.Add("Marked in the code as no secret, and so not counted: %s.", text.Plural(allowed, "added line"))
	}
	p.changed, p.sent = byPath(p.all), byPath(p.files)
	return nil
}

// leavesSkippedPath reports whether the file is renamed from a path where reviews could have skipped it, such as
// vendor/x.go or a large x.txt. A rename from one data file to another does not count.
func (f *file) leavesSkippedPath(marked map[string]string) bool {
	reason := change.SkippedByName(f.OldPath, maxChangeBytes, true)
	return marked[f.OldPath] != "" || source.IsImage(f.OldPath) ||
		reason != "" && reason != change.SkippedByName(f.Path, maxChangeBytes, true)
}

// showAsNew turns a renamed file into a new one, because no review may have read any of its lines. If the lines cannot
// be read, the file is withheld.
func (p plan) showAsNew(ctx context.Context, f *file) {
	// Git lists no lines for a file that is renamed without an edit.
	if len(f.Hunks) == 0 {
		content, err := p.window.Text(ctx, f.Path)
		if err != nil {
			f.Withheld, f.Incomplete = "renamed from a skipped path, and could not be read", f.IsSource()
		}
		f.Hunks = change.Unchanged(f.Path, content).Hunks
	} else if f.Partial {
		return
	}
	f.Created = true
	for i, h := range f.Hunks {
		f.Hunks[i] = text.Each(h.On(change.After), func(l change.Line) change.Line {
			l.Old = 0
			return l
		})
	}
}

// markedGenerated returns the paths that .gitattributes marks as generated or vendored. The marks are read from
// the base if there is one, and otherwise from the same place as the reviewed files.
func markedGenerated(ctx context.Context, c *change.Change, files []*change.File) (map[string]string, error) {
	if _, inGit := git.TopLevel(c.Root); !inGit {
		return nil, nil
	}
	var names []string
	for _, f := range files {
		names = append(names, f.Path, f.OldPath)
	}
	// A patch may name files outside the project, which git would refuse.
	names = slices.DeleteFunc(names, func(name string) bool { return name == "." || !fs.ValidPath(name) })
	return git.Marked(ctx, c.Root, cmp.Or(c.GuidanceRev, c.To), names, "linguist-generated", "linguist-vendored")
}

// skip says why a file is skipped. The reason is "" if the file is reviewed.
//
// A name such as vendor/x.go only suggests that nobody wrote the file by hand, and a guess must not pass a gate. The
// author of a branch, a pull request or a patch chooses its files' names and sizes. So if such a change has a gate, its
// code is skipped only for what the project had before: a mark in .gitattributes, a file rule, or a generator's header
// in the file's old version. The user's own uncommitted work is trusted.
//
// A renamed file is skipped only if its old path would be skipped too. A source file that cannot be read makes the
// review incomplete.
func (p plan) skip(f *file, marked map[string]string) change.Skip {
	c, s := p.Change, change.Skip{Path: f.Path}
	mayGuess := !p.Gated || !c.HasBase() && c.PatchDigest == ""
	_, size := f.ChangedSize()
	byName := func(name string) string { return change.SkippedByName(name, size, mayGuess || f.Removed) }
	switch {
	case f.Withheld != "":
		s.Reason, s.Incomplete = f.Withheld, f.Incomplete
	case marked[f.Path] != "" && marked[f.OldPath] != "":
		s.Reason = "generated or vendored, says .gitattributes"
	case f.Mode == change.SubmoduleMode || f.OldMode == change.SubmoduleMode:
		s.Reason = "a submodule or another repository"
	case byName(f.Path) != "" && byName(f.OldPath) != "":
		s.Reason = byName(f.Path)
	case f.Binary:
		s.Reason = fmt.Sprintf("binary, or larger than %d MB", git.MaxDiffFile>>20)
		if c.PatchDigest != "" {
			s.Reason = "binary to git, as UTF-16 is too, so the patch does not hold its lines"
		}
		// These formats may hold build settings, which an author could hide by padding the file past the limit.
		isSettings := !mayGuess && text.HasExtension(f.Path, ".json .xml .txt")
		s.Incomplete = (f.IsSource() || f.Incomplete || isSettings) && !f.Removed
	case source.IsNotebook(f.Path) && f.Path == f.OldPath && size == 0:
		s.Reason = "no cell's source changed"
	case (f.Removed || f.isGenerated(change.After)) &&
		(f.Created && mayGuess && !c.HasBase() || f.isGenerated(change.Before)):
		s.Reason = "generated file"
	}
	return s
}

// isGenerated reports whether the first 20 lines on one side have a header such as "Code generated ... DO NOT EDIT".
func (f *file) isGenerated(side change.Side) bool {
	return len(f.Hunks) > 0 && slices.ContainsFunc(f.Hunks[0], func(l change.Line) bool {
		return l.Number(side) > 0 && l.Number(side) <= 20 && generatedHeader.MatchString(l.Text)
	})
}

// clipLongLines shortens the changed lines that are too long to send, and reports whether there were any. lostCode is
// true if one of them is an added line, unless the file is documentation or a file of records. Even the end of a string
// may be code, as in a template or an argument of eval.
func (f *file) clipLongLines() (clipped, lostCode bool) {
	isCode := f.IsSource() || !syntax.IsProse(f.Path) && change.SkippedByName(f.Path, maxChangeBytes, false) == ""
	for _, h := range f.Hunks {
		for i, l := range h {
			if l.Changed() && len(l.Text) > maxLineBytes {
				h[i].Text = text.Clip(l.Text, maxContextBytes)
				clipped, lostCode = true, lostCode || isCode && l.Added()
			}
		}
	}
	return clipped, lostCode
}
