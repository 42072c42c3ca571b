package window

import (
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

func (c listArgs) run(ctx context.Context, r *Reader, view *view, space int) (string, error) {
	names, err := view.matching(ctx, c.Glob)
	if err != nil {
		return "", err
	}
	// Too many files are shown as folders, as deep as will fit.
	space = min(space, maxOverviewBytes)
	depth := 1
	for _, name := range names {
		depth = max(depth, strings.Count(name, "/")+1)
	}
	entries := outline(names, depth)
	for ; depth > 1 && !fits(entries, space); depth-- {
		entries = outline(names, depth-1)
	}
	var out strings.Builder
	for i, entry := range entries {
		if entry.files == 0 {
			// Git's index also holds deleted files, and links that lead anywhere.
			if _, err := view.visible(ctx, entry.name); err != nil {
				continue
			}
		}
		if space -= text.JSONSize(entry.String()); space < 0 {
			fmt.Fprintf(&out, "The result is full, with %d more entries not shown. Narrow the glob.\n", len(entries)-i)
			break
		}
		out.WriteString(entry.String())
	}
	if out.Len() == 0 {
		return "No files match.", nil
	}
	return r.redact(out.String()), nil
}

// A listEntry is a file, or a folder that stands for several.
type listEntry struct {
	name  string
	files int
}

func (e listEntry) String() string {
	if e.files == 0 {
		return text.Printable(e.name) + "\n"
	}
	return fmt.Sprintf("%s/ (%d files)\n", text.Printable(e.name), e.files)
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

func fits(entries []listEntry, space int) bool {
	for _, entry := range entries {
		if space -= text.JSONSize(entry.String()); space < 0 {
			return false
		}
	}
	return true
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
