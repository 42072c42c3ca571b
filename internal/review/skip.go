package review

import (
	"context"
	"fmt"
	"io/fs"
	"path"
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

var generatedHeader = text.Regexp(`(?i)^\s*(//|#|/?\*|--|;|<!--)\W*(@generated\b|(code |auto-?)?generated .*\bdo not edit\b)`)

// sift parts the files that Gemini will review from those that it will not.
// Unsent are those of the latter that are still searched for secrets.
func (c *Change) sift(ctx context.Context, w *window.Window) (kept, unsent []*file, skipped []Skip, err error) {
	var paths []string
	for _, f := range c.files {
		paths = append(paths, f.path, f.oldPath)
	}
	// A patch may name files outside the project, to which its rules do not apply.
	paths = slices.DeleteFunc(slices.Compact(paths), func(p string) bool { return !fs.ValidPath(p) || p == "." })
	ignored, err := w.Ignored(ctx, paths)
	if err != nil {
		return nil, nil, nil, err
	}
	var marked map[string]bool
	if _, ok := git.TopLevel(c.root); ok {
		if marked, err = git.Marked(ctx, c.root, c.base, paths, "linguist-generated", "linguist-vendored"); err != nil {
			return nil, nil, nil, err
		}
	}
	for _, f := range c.files {
		var reason string
		switch {
		case window.IsCredentialFile(f.path) || window.IsCredentialFile(f.oldPath):
			reason = "credential file"
		case ignored[f.path] || ignored[f.oldPath]:
			reason = "ignored by .geminiignore"
		case marked[f.path]:
			reason = "generated or vendored, says .gitattributes"
		case f.binary && c.partial:
			reason = "binary to git, as UTF-16 is too, so the patch does not hold its lines"
		case c.generated(f):
			reason = "generated file"
		default:
			reason = unreviewable(f)
		}
		if reason != "" {
			skipped = append(skipped, Skip{f.path, reason})
			if !ignored[f.path] && !window.IsCredentialFile(f.path) {
				unsent = append(unsent, f)
			}
			continue
		}
		if lines, _ := f.changedSize(); f.removed && lines > maxRemovedLines {
			skipped = append(skipped, Skip{f.path, fmt.Sprintf("deleted whole (%d lines); only its name was sent", lines)})
			f = &file{path: f.path, oldPath: f.oldPath, removed: true, nameOnly: true}
		}
		kept = append(kept, f)
	}
	return kept, unsent, skipped, nil
}

// generated looks for a generator's header. A pull request cannot excuse a file
// from review by adding one.
func (c *Change) generated(f *file) bool {
	s := after
	if c.base != "" || f.removed {
		s = before
	}
	return len(f.hunks) > 0 && slices.ContainsFunc(f.hunks[0], func(l line) bool {
		return l.number(s) > 0 && l.number(s) <= 20 && generatedHeader().MatchString(l.text)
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
	for _, h := range f.around(contextLines) {
		if slices.ContainsFunc(h, func(l line) bool { return len(l.text) > partBytes/2 }) {
			return fmt.Sprintf("minified or data: a line is longer than %d KB", partBytes/2>>10)
		}
	}
	return ""
}
