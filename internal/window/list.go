package window

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

type listArgs struct {
	Glob string `json:"glob"`
}

func (c listArgs) progress() string { return strings.TrimSpace("Listing files " + c.Glob) }

func (c listArgs) run(ctx context.Context, r *Reader, space int) (string, error) {
	names, err := r.view.matching(ctx, c.Glob)
	if err != nil {
		return "", err
	}
	depth := 1
	for _, name := range names {
		depth = max(depth, strings.Count(name, "/")+1)
	}
	// If the files do not fit, the deepest are replaced by their folders, one level at a time.
	for ; ; depth-- {
		out := result{space: min(space, maxOverviewBytes)}
		entries := outline(names, depth)
		full := slices.IndexFunc(entries, func(e listEntry) bool {
			if e.files > 0 {
				return !out.write(fmt.Sprintf("%s/ (%d files)\n", text.Printable(e.name), e.files))
			}
			// Git's index also holds deleted files, and links that lead anywhere.
			_, err := r.view.visible(ctx, e.name)
			return err == nil && !out.write(text.Printable(e.name)+"\n")
		})
		if full >= 0 && depth > 1 {
			continue
		}
		if full >= 0 {
			fmt.Fprintf(&out, "The result is full, with %d more entries not shown. Narrow the glob.\n",
				len(entries)-full)
		}
		return cmp.Or(r.redact(out.String()), "No files match."), nil
	}
}

// A listEntry is a file, or a folder that stands for several.
type listEntry struct {
	name  string
	files int
}

// outline folds sorted names that lie more than depth levels down into their folders.
func outline(names []string, depth int) []listEntry {
	var entries []listEntry
	for _, name := range names {
		dir := name
		for range strings.Count(name, "/") + 1 - depth {
			dir = path.Dir(dir)
		}
		switch last := len(entries) - 1; {
		case dir == name:
			entries = append(entries, listEntry{name, 0})
		case last >= 0 && entries[last].name == dir:
			entries[last].files++
		default:
			entries = append(entries, listEntry{dir, 1})
		}
	}
	return entries
}

// matching returns the visible files that a tool's glob covers. As in
// .gitignore, a glob without a slash matches at any depth.
func (v *view) matching(ctx context.Context, glob string) ([]string, error) {
	all, err := v.list(ctx, ".")
	if err != nil {
		return nil, err
	}
	glob = filepath.ToSlash(glob)
	anyDepth := !strings.Contains(glob, "/")
	if filepath.IsAbs(glob) {
		if glob, err = v.name(glob); err != nil {
			return nil, err
		}
	}
	if glob = path.Clean(glob); glob == "." {
		return all.Files, nil
	}
	// A real path with brackets in it is not taken for a glob.
	keep := func(name string) bool { return paths.Below(glob, name) }
	if anyDepth && !strings.ContainsAny(glob, `[{\`) || !slices.ContainsFunc(all.Files, keep) {
		if err := validGlob(glob); err != nil {
			return nil, err
		}
		if anyDepth {
			glob = "**/" + glob
		}
		keep = func(name string) bool { return matchGlob(glob, name) }
	}
	return text.Filter(all.Files, keep), nil
}
