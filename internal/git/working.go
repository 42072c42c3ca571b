package git

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Modified reports whether there is uncommitted work in dir, its submodules aside.
func Modified(ctx context.Context, dir string) (bool, error) {
	out, err := Run(ctx, dir,
		"status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty", "--", ".")
	return len(out) > 0, err
}

// ModifiedSubmodules lists the submodules, at any depth, that hold uncommitted
// work. Git could tell by itself, but would run their filters.
func ModifiedSubmodules(ctx context.Context, dir string, paths []string) ([]string, error) {
	entries, err := list(ctx, dir, append([]string{"ls-files", "-z", "--stage", "--"}, paths...)...)
	if err != nil {
		return nil, err
	}
	var modified []string
	for _, entry := range entries {
		_, name, _ := strings.Cut(entry, "\t")
		if !strings.HasPrefix(entry, "160000 ") || !filepath.IsLocal(name) || !IsTop(filepath.Join(dir, name)) {
			continue
		}
		// A submodule that cannot be read is not known to be clean.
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

// Known lists the files below dir that are committed, staged or could be added.
func Known(ctx context.Context, dir string) ([]string, error) {
	if _, inGit := TopLevel(dir); !inGit {
		return nil, nil
	}
	head, err := Head(ctx, dir)
	if err != nil {
		return nil, err
	}
	return list(ctx, dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--with-tree="+head)
}

// Ignored reports whether a file exists below dir, and git ignores it.
func Ignored(ctx context.Context, dir, name string) bool {
	if _, err := os.Lstat(filepath.Join(dir, name)); err != nil {
		return false
	}
	_, err := Run(ctx, dir, "check-ignore", "--quiet", "--no-index", "./"+name)
	return err == nil
}

// Dirty lists the files below dir that differ from HEAD or are untracked. Submodules are left out.
func Dirty(ctx context.Context, dir string) (names []string, _ error) {
	entries, err := list(
		ctx, dir, "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules", "--", ".")
	top, _ := TopLevel(dir)
	for _, entry := range entries { // "XY PATH", with the path from the top
		if name, err := filepath.Rel(dir, filepath.Join(top, entry[3:])); err == nil {
			names = append(names, filepath.ToSlash(name))
		}
	}
	return names, err
}
