package git

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/paths"
)

// CommonDir returns the real path of the git folder that all worktrees of the
// repository at top share, or "" if there is none. It starts no process.
func CommonDir(top string) string {
	dir := gitDir(top)
	return paths.Real(cmp.Or(pathIn(filepath.Join(dir, "commondir"), ""), dir))
}

// gitDir returns the git folder that belongs to the worktree at top alone.
func gitDir(top string) string {
	dir := filepath.Join(top, ".git")
	return cmp.Or(pathIn(dir, "gitdir:"), dir)
}

// IsReplaying reports whether a rebase or a cherry-pick is under way in the worktree that holds dir.
func IsReplaying(dir string) bool {
	top, _ := TopLevel(dir)
	return slices.ContainsFunc([]string{"rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD"}, func(name string) bool {
		return paths.Exists(filepath.Join(gitDir(top), name))
	})
}

// MainWorktree returns the checkout that the worktree at top was added to, or
// else top itself.
func MainWorktree(top string) string {
	if common := CommonDir(top); filepath.Base(common) == ".git" {
		return filepath.Dir(common)
	}
	return top
}

// Worktrees returns the real paths of all worktrees of the repository at top.
// A worktree counts only if the repository lists it and its .git file points back to the repository.
func Worktrees(top string) []string {
	tops := []string{top, MainWorktree(top)}
	common := CommonDir(top)
	// This folder exists only if a worktree was added.
	entries, _ := os.ReadDir(filepath.Join(common, "worktrees"))
	for _, entry := range entries {
		link := pathIn(filepath.Join(common, "worktrees", entry.Name(), "gitdir"), "")
		other, err := filepath.EvalSymlinks(filepath.Dir(link))
		if link != "" && err == nil && CommonDir(other) == common {
			tops = append(tops, other)
		}
	}
	slices.Sort(tops)
	return slices.Compact(tops)
}

// pathIn reads a file in which git stores a path after a label, as in "gitdir: PATH". It returns that path, joined to
// the file's folder if it is relative, or "" if the file cannot be read.
func pathIn(file, label string) string {
	const longestPath = 32 << 10
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > longestPath {
		return ""
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return ""
	}
	return paths.From(filepath.Dir(file), strings.TrimSpace(strings.TrimPrefix(string(content), label)))
}

// TopLevel returns the top of the working tree that holds dir, with symlinks
// resolved. It starts no process.
func TopLevel(dir string) (string, bool) {
	if dir = paths.Real(cmp.Or(dir, ".")); dir == "" {
		return "", false
	}
	for !IsTop(dir) {
		parent := filepath.Dir(dir)
		if parent == dir {
			return "", false
		}
		dir = parent
	}
	return dir, true
}

// IsTop reports whether dir is the top of a working tree.
func IsTop(dir string) bool {
	info, err := os.Stat(filepath.Join(dir, ".git"))
	// In a linked worktree or a submodule, .git is a file. A .git folder counts only if it has a HEAD.
	if err == nil && info.IsDir() {
		_, err = os.Lstat(filepath.Join(dir, ".git", "HEAD"))
	}
	return err == nil
}

// InMainWorktree returns the path in the main checkout that matches a path in the worktree at top.
func InMainWorktree(top, path string) string {
	return filepath.Join(MainWorktree(top), strings.TrimPrefix(path, top))
}
