package git

import (
	"context"
	"os"
	"regexp"
	"slices"
)

// Marked returns those paths on which a .gitattributes file sets one of the attributes, each with the attribute's
// value. It reads a revision, the Index or the WorkTree, and ignores the user's global attributes.
func Marked(ctx context.Context, dir, rev string, paths []string, attributes ...string) (map[string]string, error) {
	args := append([]string{"-c", "core.attributesFile=" + os.DevNull, "check-attr"}, attributes...)
	if rev == Index {
		return runner{dir: dir}.attributes(ctx, paths, append(args, "--cached")...)
	}
	// check-attr reads a revision only through an index. For the WorkTree the index stays empty, because git would
	// otherwise use the staged copy of a .gitattributes file that has been deleted.
	index, err := newPrivateIndex(dir)
	if err != nil {
		return nil, err
	}
	defer index.remove()
	if rev != WorkTree {
		if _, err := index.run(ctx, nil, "read-tree", rev); err != nil {
			return nil, err
		}
		args = append(args, "--cached")
	}
	return index.attributes(ctx, paths, args...)
}

// Filters returns the filter attribute of each of paths that has one. The user's global attributes count too.
func Filters(ctx context.Context, dir string, paths []string) (map[string]string, error) {
	// GIT_FLUSH=0 saves git a write for each path.
	return runner{dir: dir, env: []string{"GIT_FLUSH=0"}}.attributes(ctx, paths, "check-attr", "filter")
}

// attributes runs a check-attr command on paths, and returns the value for each path that has an attribute.
func (r runner) attributes(ctx context.Context, paths []string, args ...string) (map[string]string, error) {
	out, err := r.run(ctx, paths, append(args, "-z", "--stdin")...)
	values := map[string]string{}
	// Git prints three fields for each answer: the path, the attribute and the value.
	for row := range slices.Chunk(Fields(out), 3) {
		if value := row[len(row)-1]; value != "unspecified" && value != "unset" && value != "false" {
			values[row[0]] = value
		}
	}
	return values, err
}

// StoresLargeFiles reports whether a filter only replaces a large file with a pointer to it.
func StoresLargeFiles(filter string) bool { return filter == "lfs" || filter == "annex" }

// HasFilter reports whether git's settings define a filter. If they do not, git commits its files unfiltered.
func HasFilter(ctx context.Context, dir, filter string) bool {
	return hasSetting(ctx, dir, `^filter\.`+regexp.QuoteMeta(filter)+`\.(clean|process)$`)
}
