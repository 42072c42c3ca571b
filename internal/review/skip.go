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

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/change"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/review/finding"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxDataBytes    = 64 << 10 // of changed lines in a data file
	maxRemovedLines = 300      // shown of a file that is deleted whole
)

var generatedHeader = regexp.MustCompile(`(?i)^\s*(//|#|/?\*|--|;|<!--)\W*(@generated\b|(code |auto-?)?generated .*\bdo not edit\b)`)

// A selection is a change's files, sorted by what a review does with them.
type selection struct {
	all     []*file // every changed file
	files   []*file // those that a model may review
	secrets []finding.Finding
	skipped []change.Skip
	// unread are the paths of the skipped files that hold source code. They make the review incomplete.
	unread []string
	notes  []string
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
	for _, changed := range all {
		f := &file{File: changed}
		s.all = append(s.all, f)
		if f.DroppedOutputs {
			s.note("Of %s, only the cells' source was sent, without outputs or metadata.", text.Printable(f.Path))
		}
		reason := cmp.Or(f.Withheld, skipReason(c, f, marked[f.Path]))
		s.secrets = append(s.secrets, secretFindings(f, reason == "")...)
		if reason != "" {
			s.skipped = append(s.skipped, change.Skip{Path: f.Path, Reason: reason})
			continue
		}
		if lines, _ := f.ChangedSize(); f.Removed && lines > maxRemovedLines {
			reason = fmt.Sprintf("deleted whole (%d lines); only its name was sent", lines)
			s.skipped = append(s.skipped, change.Skip{Path: f.Path, Reason: reason})
			f.Hunks, f.nameOnly = nil, true
		}
		f.chooseShown()
		if slices.ContainsFunc(slices.Concat(f.shown...), func(l change.Line) bool { return l.Lossy }) {
			s.note("%s is not valid UTF-8, so some characters were sent as \uFFFD.", text.Printable(f.Path))
		}
		s.files = append(s.files, f)
	}
	if n := countAllowed(all); n > 0 {
		s.note("Marked in the code as no secret, and so not counted: %s.", text.Plural(n, "added line"))
	}
	return s, nil
}

// markedGenerated returns the paths that .gitattributes marks as generated or vendored.
func markedGenerated(ctx context.Context, c *change.Change, files []*change.File) (map[string]bool, error) {
	if _, inGit := git.TopLevel(c.Root); !inGit {
		return nil, nil
	}
	// A patch may name files outside the project, which git would refuse.
	names := text.Each(files, func(f *change.File) string { return f.Path })
	names = slices.DeleteFunc(names, func(name string) bool { return name == "." || !fs.ValidPath(name) })
	return git.Marked(ctx, c.Root, c.Base, names, "linguist-generated", "linguist-vendored")
}

// skipReason says why a file that may be sent is not reviewed, or returns "".
func skipReason(c *change.Change, f *file, marked bool) string {
	switch {
	case marked:
		return "generated or vendored, says .gitattributes"
	case f.Binary && c.IsPatch():
		return "binary to git, as UTF-16 is too, so the patch does not hold its lines"
	case source.IsNotebook(f.Path) && !f.Binary && f.Path == f.OldPath && len(f.Around(0)) == 0:
		return "no cell's source changed"
	case generated(c, f):
		return "generated file"
	}
	return unreviewable(f)
}

// generated looks for a generator's header. A pull request cannot excuse a file
// from review by adding one.
func generated(c *change.Change, f *file) bool {
	s := change.After
	if c.Base != "" || f.Removed {
		s = change.Before
	}
	return len(f.Hunks) > 0 && slices.ContainsFunc(f.Hunks[0], func(l change.Line) bool {
		return l.Number(s) > 0 && l.Number(s) <= 20 && generatedHeader.MatchString(l.Text)
	})
}

// unreviewable says why a file is not worth a reader's time, or returns "".
func unreviewable(f *file) string {
	name := strings.ToLower(path.Base(f.Path))
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(name, s) })
	}
	_, size := f.ChangedSize()
	switch {
	case f.Mode == change.SubmoduleMode || f.OldMode == change.SubmoduleMode:
		return "a submodule or another repository"
	case f.Binary:
		return fmt.Sprintf("binary, or larger than %d MB", git.MaxDiffFile>>20)
	case ends(".lock", ".lockfile", "-lock.json", "-lock.yaml", ".lock.json", ".lock.hcl", "npm-shrinkwrap.json", "go.sum", "go.work.sum", "package.resolved"):
		return "lock file"
	case ends(".min.js", ".min.mjs", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", "_pb2_grpc.py"):
		return "generated file"
	case strings.HasPrefix(f.Path, "vendor/") || strings.Contains("/"+f.Path, "/node_modules/"):
		return "vendored dependency"
	case size > maxDataBytes && ends(".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".geojson", ".xml", ".svg", ".log", ".txt", ".dat", ".snap", ".har"):
		return fmt.Sprintf("data file with %d KB of changes", size>>10)
	}
	for _, h := range f.Around(0) {
		if slices.ContainsFunc(h, func(l change.Line) bool { return len(l.Text) > partBytes/2 }) {
			return fmt.Sprintf("minified or data: a line is longer than %d KB", partBytes/2>>10)
		}
	}
	return ""
}
