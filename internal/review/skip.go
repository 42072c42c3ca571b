package review

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

const (
	maxDataBytes    = 64 << 10 // of changed lines in a data file
	maxRemovedLines = 300      // shown of a file that is deleted whole
	submoduleMode   = 0o160000
)

var generatedHeader = regexp.MustCompile(`(?i)^\s*(//|#|/?\*|--|;|<!--)\W*(@generated\b|(code |auto-?)?generated .*\bdo not edit\b)`)

// selectFiles separates the files that Gemini will review from those that it will not.
// Unsent are those of the latter that are still searched for secrets. It may add
// to the change's notes.
func (c *Change) selectFiles(ctx context.Context, w *window.Window) (kept, unsent []*file, skipped []Skip, err error) {
	if c.partial {
		if err := c.locatePatch(ctx); err != nil {
			return nil, nil, nil, err
		}
	}
	closed, marked, err := c.applyRules(ctx, w)
	if err != nil {
		return nil, nil, nil, err
	}
	skipped = slices.Clone(c.unread)
	for _, f := range c.files {
		if reason := f.closedBy(closed); reason != "" {
			skipped = append(skipped, Skip{f.path, reason})
			// A file that leaves a closed path is about to be committed in the open.
			if closed[f.path] == "" && closed[f.oldPath] != "" {
				unsent = append(unsent, f)
			}
			continue
		}
		if outputs := f.dropOutputs(); outputs != nil && f.filter == "" && len(outputs.around(0)) > 0 {
			unsent = append(unsent, outputs)
			c.notes = append(c.notes, fmt.Sprintf("Of %s, only the cells' source was sent, without outputs or metadata.", text.Printable(f.path)))
		}
		if reason := c.skipReason(f, marked[f.path]); reason != "" {
			skipped = append(skipped, Skip{f.path, reason})
			if !f.unfiltered {
				unsent = append(unsent, f)
			}
			continue
		}
		if reason := c.nameOnlyReason(ctx, f); reason != "" {
			skipped = append(skipped, Skip{f.path, reason + "; only its name was sent"})
			f = &file{path: f.path, oldPath: f.oldPath, removed: true, nameOnly: true}
		}
		kept = append(kept, f)
	}
	showFunctions(kept)
	for _, f := range kept {
		if f.lossy() {
			c.notes = append(c.notes, text.Printable(f.path)+" is not valid UTF-8, so some characters were sent as \uFFFD.")
		}
	}
	return kept, unsent, skipped, nil
}

// nameOnlyReason says why the lines of a removed file are not sent, or returns "".
func (c *Change) nameOnlyReason(ctx context.Context, f *file) string {
	if !f.removed {
		return ""
	}
	if lines, _ := f.changedSize(); lines > maxRemovedLines {
		return fmt.Sprintf("deleted whole (%d lines)", lines)
	}
	// This is how a private file that was committed by mistake is taken back.
	if c.base == "" && git.Ignored(ctx, c.root, f.path) {
		return "taken out of git, which now ignores it"
	}
	return ""
}

// applyRules returns why each closed path may not be sent, and the paths that
// .gitattributes marks as generated or vendored.
func (c *Change) applyRules(ctx context.Context, w *window.Window) (closed map[string]string, marked map[string]bool, err error) {
	var paths []string
	for _, f := range c.files {
		paths = append(paths, f.names()...)
	}
	slices.Sort(paths)
	paths = slices.DeleteFunc(slices.Compact(paths), func(p string) bool { return p == "." })
	if closed, err = w.Closed(ctx, paths); err != nil {
		return nil, nil, err
	}
	if _, inGit := git.TopLevel(c.root); inGit {
		// A patch may name files outside the project, which git would refuse.
		inside := slices.DeleteFunc(paths, func(p string) bool { return !fs.ValidPath(p) })
		marked, err = git.Marked(ctx, c.root, c.base, inside, "linguist-generated", "linguist-vendored")
	}
	return closed, marked, err
}

func (f *file) names() []string { return append([]string{f.path, f.oldPath}, f.aliases...) }

// closedBy says why the file may not be sent under any of its names, or returns "".
func (f *file) closedBy(closed map[string]string) string {
	for _, name := range f.names() {
		switch reason := closed[name]; {
		case reason == "":
		case name == f.path:
			return reason
		default:
			return fmt.Sprintf("%s (as %s)", reason, text.Printable(name))
		}
	}
	return ""
}

// skipReason says why a file that may be sent is not reviewed, or returns "".
func (c *Change) skipReason(f *file, marked bool) string {
	switch {
	case marked:
		return "generated or vendored, says .gitattributes"
	case f.binary && c.partial:
		return "binary to git, as UTF-16 is too, so the patch does not hold its lines"
	case f.unfiltered && !f.binary:
		return fmt.Sprintf("git would commit it through the filter %q, which is not run; stage it and review with --staged", f.filter)
	case text.IsNotebook(f.path) && !f.binary && f.path == f.oldPath && len(f.around(0)) == 0:
		return "no cell's source changed"
	case c.generated(f):
		return "generated file"
	}
	return unreviewable(f)
}

// generated looks for a generator's header. A pull request cannot excuse a file
// from review by adding one.
func (c *Change) generated(f *file) bool {
	s := after
	if c.base != "" || f.removed {
		s = before
	}
	return len(f.hunks) > 0 && slices.ContainsFunc(f.hunks[0], func(l line) bool {
		return l.number(s) > 0 && l.number(s) <= 20 && generatedHeader.MatchString(l.text)
	})
}

// unreviewable says why a file is not worth a reader's time, or returns "".
func unreviewable(f *file) string {
	name := strings.ToLower(path.Base(f.path))
	ends := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(name, s) })
	}
	_, size := f.changedSize()
	switch {
	case f.mode == submoduleMode || f.oldMode == submoduleMode:
		return "a submodule or another repository"
	case f.binary:
		return fmt.Sprintf("binary, or larger than %d MB", git.MaxDiffFile>>20)
	case ends(".lock", ".lockfile", "-lock.json", "-lock.yaml", ".lock.json", ".lock.hcl", "npm-shrinkwrap.json", "go.sum", "go.work.sum", "package.resolved"):
		return "lock file"
	case ends(".min.js", ".min.mjs", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", "_pb2_grpc.py"):
		return "generated file"
	case strings.HasPrefix(f.path, "vendor/") || strings.Contains("/"+f.path, "/node_modules/"):
		return "vendored dependency"
	case size > maxDataBytes && ends(".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".geojson", ".xml", ".svg", ".log", ".txt", ".dat", ".snap", ".har"):
		return fmt.Sprintf("data file with %d KB of changes", size>>10)
	}
	for _, h := range f.around(0) {
		if slices.ContainsFunc(h, func(l line) bool { return len(l.text) > partBytes/2 }) {
			return fmt.Sprintf("minified or data: a line is longer than %d KB", partBytes/2>>10)
		}
	}
	return ""
}
