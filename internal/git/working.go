package git

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/paths"
)

// ModifiedSubmodules lists the submodules that hold uncommitted work, or whose own submodules do. It visits each
// submodule itself, because a single git status would run the filter programs that the submodules configure.
func ModifiedSubmodules(ctx context.Context, dir string, pathspecs []string) (modified []string, _ error) {
	entries, err := List(ctx, dir, append([]string{"ls-files", "-z", "--stage", "--"}, pathspecs...)...)
	for _, entry := range entries {
		_, name, _ := strings.Cut(entry, "\t")
		if strings.HasPrefix(entry, SubmoduleMode) && filepath.IsLocal(name) &&
			mayHoldWork(ctx, filepath.Join(dir, name)) {
			modified = append(modified, name)
		}
	}
	return modified, err
}

// mayHoldWork reports whether a submodule is checked out, and has uncommitted work or cannot be read.
func mayHoldWork(ctx context.Context, dir string) bool {
	if !IsTop(dir) {
		return false
	}
	names, err := Dirty(ctx, dir)
	if len(names) == 0 && err == nil {
		names, err = ModifiedSubmodules(ctx, dir, nil)
	}
	return len(names) > 0 || err != nil
}

// Known lists the files below dir that are in HEAD, are staged, or are untracked and not ignored.
func Known(ctx context.Context, dir string) ([]string, error) {
	if _, inGit := TopLevel(dir); !inGit {
		return nil, nil
	}
	head, err := Head(ctx, dir)
	if err != nil {
		return nil, err
	}
	return List(ctx, dir, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--with-tree="+head)
}

// Ignored reports whether a file exists below dir, and git ignores it.
func Ignored(ctx context.Context, dir, name string) bool {
	if !paths.Exists(filepath.Join(dir, name)) {
		return false
	}
	_, err := Run(ctx, dir, "check-ignore", "--quiet", "--no-index", "./"+name)
	return err == nil
}

// Dirty lists the files below dir that differ from HEAD or are untracked. A submodule is listed if it is at
// another commit, but not for its uncommitted work.
func Dirty(ctx context.Context, dir string) (names []string, _ error) {
	entries, err := List(
		ctx, dir, "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=dirty", "--", ".")
	top, _ := TopLevel(dir)
	// Each entry has the form "XY PATH", and PATH starts from the top of the repository.
	for _, entry := range entries {
		name, _ := paths.Within(dir, filepath.Join(top, entry[3:]))
		names = append(names, name)
	}
	return names, err
}
