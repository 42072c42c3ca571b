package review

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxLineBytes    = partBytes / 2
	maxRemovedLines = 300 // shown of a file that is deleted whole
)

var generatedHeader = regexp.MustCompile(
	`(?i)^\s*(//|#|/?\*|--|;|<!--)\W*(@generated\b|(code |auto-?)?generated .*\bdo not edit\b)`)

// A selection is a change's files, sorted by what a review does with them.
type selection struct {
	all     []*file // every changed file
	files   []*file // those that a model may review
	secrets []finding.Finding
	skipped []change.Skip
	notes   []string
}

func (s *selection) note(format string, args ...any) {
	s.notes = append(s.notes, fmt.Sprintf(format, args...))
}

// selectFiles separates the files that the model will review from those that it will not, and finds the secrets
// that all of them gain.
func selectFiles(ctx context.Context, c *change.Change, rules *access.Rules, r *redact.Redactor) (selection, error) {
	all, err := c.Files(ctx, rules, r)
	if err != nil {
		return selection{}, err
	}
	marked, err := markedGenerated(ctx, c, all)
	if err != nil {
		return selection{}, err
	}
	s := selection{skipped: slices.Clone(c.Unread), notes: slices.Clone(c.Notes)}
	allowed := 0
	var choosing sync.WaitGroup
	for _, changed := range all {
		f := &file{File: changed}
		s.all = append(s.all, f)
		allowed += len(f.Secrets)
		f.Secrets = slices.DeleteFunc(f.Secrets, func(s change.Secret) bool { return s.Allowed })
		allowed -= len(f.Secrets)
		skipped := skip(c, f, marked)
		s.secrets = append(s.secrets, secretFindings(f, skipped.Reason == "")...)
		if skipped.Reason != "" {
			s.skipped = append(s.skipped, skipped)
			continue
		}
		if f.Note != "" {
			s.note("%s %s.", text.Printable(f.Path), f.Note)
		}
		if clipped, lostCode := f.clipLongLines(); lostCode {
			reason := fmt.Sprintf("not reviewed in full: a line of code is longer than %d KB", maxLineBytes>>10)
			s.skipped = append(s.skipped, change.Skip{Path: f.Path, Reason: reason, Incomplete: true})
		} else if clipped {
			s.note("%s has a line of over %d KB, which was cut short.", text.Printable(f.Path), maxLineBytes>>10)
		}
		if lines, _ := f.ChangedSize(); f.Removed && lines > maxRemovedLines {
			reason := fmt.Sprintf("deleted whole (%d lines); only its name was sent", lines)
			s.skipped = append(s.skipped, change.Skip{Path: f.Path, Reason: reason})
			f.Hunks, f.nameOnly = nil, true
		}
		s.files = append(s.files, f)
		choosing.Go(f.chooseShown)
	}
	choosing.Wait()
	for _, f := range s.files {
		if strings.Contains(slices.Concat(f.shown...).Text(), "\uFFFD") {
			s.note("%s was sent with \uFFFD, which stands for bytes that are not UTF-8.", text.Printable(f.Path))
		}
	}
	if allowed > 0 {
		s.note("Marked in the code as no secret, and so not counted: %s.", text.Plural(allowed, "added line"))
	}
	return s, nil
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

// skip says why a file is not reviewed. Its reason is "" for a file that is.
//
// A change cannot excuse its own code from review. So a name or an attribute must also fit the file's old path, and a
// generator's header must be in the old version too. A source file that cannot be read makes the review incomplete.
func skip(c *change.Change, f *file, marked map[string]string) change.Skip {
	s := change.Skip{Path: f.Path}
	switch _, size := f.ChangedSize(); {
	case f.Withheld != "":
		s.Reason, s.Incomplete = f.Withheld, f.Incomplete
	case marked[f.Path] != "" && marked[f.OldPath] != "":
		s.Reason = "generated or vendored, says .gitattributes"
	case f.Mode == change.SubmoduleMode || f.OldMode == change.SubmoduleMode:
		s.Reason = "a submodule or another repository"
	case change.SkippedByName(f.Path, size) != "" && change.SkippedByName(f.OldPath, size) != "":
		s.Reason = change.SkippedByName(f.Path, size)
	case f.Binary:
		s.Reason = fmt.Sprintf("binary, or larger than %d MB", git.MaxDiffFile>>20)
		if c.PatchDigest != "" {
			s.Reason = "binary to git, as UTF-16 is too, so the patch does not hold its lines"
		}
		s.Incomplete = f.IsSource() && !f.Removed
	case source.IsNotebook(f.Path) && f.Path == f.OldPath && size == 0:
		s.Reason = "no cell's source changed"
	case (f.Removed || f.isGenerated(change.After)) && (f.Created && !c.HasBase() || f.isGenerated(change.Before)):
		s.Reason = "generated file"
	}
	return s
}

// isGenerated looks for a generator's header on one side.
func (f *file) isGenerated(side change.Side) bool {
	return len(f.Hunks) > 0 && slices.ContainsFunc(f.Hunks[0], func(l change.Line) bool {
		return l.Number(side) > 0 && l.Number(side) <= 20 && generatedHeader.MatchString(l.Text)
	})
}

// clipLongLines shortens the changed lines that are too long to send, and reports whether there were any. It also
// reports whether an added line lost code, and not only the end of a comment or a string.
func (f *file) clipLongLines() (clipped, lostCode bool) {
	isLong := func(l change.Line) bool { return l.Changed() && len(l.Text) > maxLineBytes }
	for _, h := range f.Hunks {
		if !slices.ContainsFunc(h, isLong) {
			continue
		}
		current := h.On(change.After)
		code := strings.Split(syntax.Code(f.Path, current.Text()), "\n")
		for i, l := range h {
			if !isLong(l) {
				continue
			}
			h[i].Text, clipped = text.Clip(l.Text, maxContextBytes), true
			if l.Added() && (f.IsSource() || path.Ext(f.Path) == "") {
				words := strings.TrimRight(code[l.New-current[0].New], "\x00\"()[]{},; \t")
				lostCode = lostCode || !strings.HasPrefix(h[i].Text, words)
			}
		}
	}
	return clipped, lostCode
}
