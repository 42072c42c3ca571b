package git

import (
	"context"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"
)

// Marked returns those paths on which .gitattributes sets one of the attributes, each with the attribute's value.
// It reads a revision, the Index or the WorkTree.
func Marked(ctx context.Context, dir, rev string, paths []string, attributes ...string) (map[string]string, error) {
	index, err := newPrivateIndex(dir)
	if err != nil {
		return nil, err
	}
	defer index.remove()
	args := append([]string{"-c", "core.attributesFile=" + os.DevNull, "check-attr", "-z", "--stdin"}, attributes...)
	if rev != WorkTree {
		args = append(args, "--cached")
	}
	if rev == Index {
		err = index.copyIndex(ctx)
	} else if rev != WorkTree {
		_, err = index.run(ctx, nil, "read-tree", rev)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) { // a new repository has no index
		return nil, err
	}
	out, err := index.run(ctx, paths, args...)
	return attributeValues(out), err
}

// Filters returns the filter attribute of each of paths that has one.
func Filters(ctx context.Context, dir string, paths []string) (map[string]string, error) {
	cmd := Command(ctx, dir, "check-attr", "-z", "--stdin", "filter")
	cmd.Stdin = strings.NewReader("./" + strings.Join(paths, "\x00./") + "\x00")
	cmd.Env = append(cmd.Env, "GIT_FLUSH=0")
	out, err := Output(ctx, cmd)
	return attributeValues(out), err
}

// attributeValues reads what git check-attr prints, and returns the value for each path that has the attribute.
func attributeValues(out []byte) map[string]string {
	values := map[string]string{}
	for row := range slices.Chunk(Fields(out), 3) { // path, attribute, value
		if value := row[len(row)-1]; value != "unspecified" && value != "unset" && value != "false" {
			values[strings.TrimPrefix(row[0], "./")] = value
		}
	}
	return values
}

// StoresLargeFiles reports whether a filter only replaces a large file with a pointer to it.
func StoresLargeFiles(filter string) bool { return filter == "lfs" || filter == "annex" }

// HasFilter reports whether git's settings define a filter. Without that, git commits the filter's files as they are.
func HasFilter(ctx context.Context, dir, filter string) bool {
	_, err := Run(ctx, dir, "config", "--get-regexp", `^filter\.`+regexp.QuoteMeta(filter)+`\.(clean|process)$`)
	return err == nil
}
