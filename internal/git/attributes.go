package git

import (
	"context"
	"os"
	"slices"
	"strings"
)

// Marked returns those paths on which .gitattributes sets one of the attributes,
// as of a revision or, given WorkTree, as of now.
func Marked(ctx context.Context, dir, rev string, paths []string, attributes ...string) (map[string]bool, error) {
	index, err := newPrivateIndex(dir)
	if err != nil {
		return nil, err
	}
	defer index.remove()
	args := append([]string{"-c", "core.attributesFile=" + os.DevNull, "check-attr", "-z", "--stdin"}, attributes...)
	if rev != WorkTree {
		if _, err := index.run(ctx, nil, "read-tree", rev); err != nil {
			return nil, err
		}
		args = append(args, "--cached")
	}
	out, err := index.run(ctx, paths, args...)
	if err != nil {
		return nil, err
	}
	marked := map[string]bool{}
	for row := range slices.Chunk(Fields(out), 3) { // path, attribute, value
		if value := row[len(row)-1]; value == "set" || value == "true" {
			marked[row[0]] = true
		}
	}
	return marked, nil
}

// Filters returns the filter attribute of each of paths that has one.
func Filters(ctx context.Context, dir string, paths []string) (map[string]string, error) {
	cmd := Command(ctx, dir, "check-attr", "-z", "--stdin", "filter")
	cmd.Stdin = strings.NewReader("./" + strings.Join(paths, "\x00./") + "\x00")
	cmd.Env = append(cmd.Env, "GIT_FLUSH=0")
	out, err := Output(ctx, cmd)
	if err != nil {
		return nil, err
	}
	filters := map[string]string{}
	for row := range slices.Chunk(Fields(out), 3) { // path, attribute, value
		if name := row[len(row)-1]; name != "unspecified" && name != "unset" && name != "set" {
			filters[strings.TrimPrefix(row[0], "./")] = name
		}
	}
	return filters, nil
}

// StoresLargeFiles reports whether a filter only replaces a large file with a pointer to it.
func StoresLargeFiles(filter string) bool { return filter == "lfs" || filter == "annex" }
