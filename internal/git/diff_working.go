package git

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Modified reports whether there is uncommitted work in dir, its submodules aside.
func Modified(ctx context.Context, dir string) (bool, error) {
	out, err := Run(ctx, dir, "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty", "--", ".")
	return len(out) > 0, err
}

// ModifiedSubmodules lists the submodules, at any depth, that hold uncommitted
// work. Git could tell by itself, but would run their filters.
func ModifiedSubmodules(ctx context.Context, dir string, paths []string) ([]string, error) {
	out, err := Run(ctx, dir, append([]string{"ls-files", "-z", "--stage", "--"}, paths...)...)
	if err != nil {
		return nil, err
	}
	var modified []string
	for _, entry := range Fields(out) {
		_, name, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(entry, "160000 ") || !filepath.IsLocal(name) || !IsTop(filepath.Join(dir, name)) {
			continue
		}
		// One that cannot be read is not known to be clean.
		if dirty, err := Modified(ctx, filepath.Join(dir, name)); dirty || err != nil {
			modified = append(modified, name)
			continue
		}
		inner, err := ModifiedSubmodules(ctx, filepath.Join(dir, name), nil)
		if err != nil {
			return nil, err
		}
		for _, below := range inner {
			modified = append(modified, path.Join(name, below))
		}
	}
	return modified, nil
}

// CleanFilters returns, for each of paths that git rewrites as it is staged, the
// name of the filter that does so. We never run one, so such a working file may
// hold more than git would commit.
func CleanFilters(ctx context.Context, dir string, paths []string) (map[string]string, error) {
	out, err := Run(ctx, dir, "config", "-z", "--name-only", "--get-regexp", `^filter\..*\.(clean|process)$`)
	if saidNo(err) || len(paths) == 0 {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	configured := Fields(out)
	cmd := Command(ctx, dir, "check-attr", "-z", "--stdin", "filter")
	cmd.Stdin = strings.NewReader(strings.Join(paths, "\x00"))
	if out, err = Output(ctx, cmd); err != nil {
		return nil, err
	}
	filters := map[string]string{}
	for row := range slices.Chunk(Fields(out), 3) { // path, attribute, value
		name := row[len(row)-1]
		if slices.Contains(configured, "filter."+name+".clean") || slices.Contains(configured, "filter."+name+".process") {
			filters[row[0]] = name
		}
	}
	return filters, nil
}

// Known lists the files below dir that are committed, staged or could be added.
func Known(ctx context.Context, dir string) ([]string, error) {
	if _, inGit := TopLevel(dir); !inGit {
		return nil, nil
	}
	head, err := Head(ctx, dir)
	if err != nil {
		return nil, err
	}
	out, err := Run(ctx, dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--with-tree="+head)
	return Fields(out), err
}
