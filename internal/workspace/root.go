package workspace

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
)

// An area is a folder whose callers all get the same root.
type area struct{ folder, root string }

// locate chooses the root for a caller who works in dir, or who has named a worktree.
//
// The permitted roots are the project, its copy in each worktree, and the folders that the user has opened in their
// client. The caller gets the nearest of them, or a repository inside it that holds dir. A local caller who is in
// none of them gets dir itself, unless the user named the project. The home folder and those above it are a root
// only if the user named them.
func (w *Workspace) locate(dir, worktree string, opened []string) Policy {
	if w.Project == "" {
		return Policy{NoFiles: fault.New(fault.FileRefused, "this server reads no files",
			"start it with --project-root, or put the text in context")}
	}
	worktrees, added := w.worktrees(), w.added(opened)
	if worktree != "" {
		worktree = paths.From(w.Project, worktree)
		dir = paths.Real(worktree)
	}
	root := nearest(worktrees, dir)
	if root == "" && worktree != "" {
		message := fmt.Sprintf("root %.300q is not a worktree of the project %s", worktree, w.Project)
		return Policy{NoFiles: fault.New(fault.FileRefused, message,
			"name a folder that `git worktree list` shows, or leave root out")}
	}
	root = cmp.Or(root, nearest(added, dir))
	// The root may move from the home folder into a project only if the client, and not a model, named the folder.
	followsClient := worktree == "" && !w.Remote && !w.Named && dir != ""
	hasNotMoved := worktree == "" && w.Named && checkoutOf(dir) == checkoutOf(w.StartDir)
	switch {
	case hasNotMoved, root == "" && !followsClient:
		root = w.Project
	case root == "":
		// A local caller is outside every permitted root.
		root = dir
	case TooWide(root) == nil:
		// A repository inside the root has its own settings.
		if top := checkoutOf(dir); git.IsTop(top) && paths.Holds(root, top) {
			root = top
		}
	case followsClient:
		// The client started in the home folder, and has since entered a project.
		if root = checkoutOf(dir); TooWide(root) != nil {
			root = dir
		}
	}

	p := Policy{Root: root, Dir: root}
	if paths.Holds(root, dir) {
		p.Dir = dir
	}
	for _, a := range slices.Concat(added, worktrees) {
		if TooWide(a.root) == nil {
			p.Added = append(p.Added, a.root)
		}
	}
	if err := TooWide(root); err != nil && !w.Named {
		p.Root, p.NoFiles = "", err
	}
	return p
}

// nearest returns the root of the innermost area that holds dir, or "".
func nearest(areas []area, dir string) string {
	var best area
	for _, a := range areas {
		if paths.Holds(a.folder, dir) && len(a.folder) > len(best.folder) {
			best = a
		}
	}
	return best.root
}

// worktrees returns each worktree of the project's repository, with the project's copy in it.
func (w *Workspace) worktrees() (areas []area) {
	top, inRepository := git.TopLevel(w.Project)
	if !inRepository {
		return []area{{w.Project, w.Project}}
	}
	for _, tree := range git.Worktrees(top) {
		// A symlink in place of the project's folder must not lead the root elsewhere.
		if root := filepath.Join(tree, strings.TrimPrefix(w.Project, top)); paths.Real(root) == root {
			areas = append(areas, area{tree, root})
		}
	}
	return areas
}

// added returns those of a client's folders that may be read. If the user named the project, it leaves out each
// folder that holds the project, its copy in a worktree, or StartDir.
func (w *Workspace) added(opened []string) (areas []area) {
	for _, folder := range opened {
		folder = paths.Real(folder)
		root := nearest(w.worktrees(), folder)
		isAround := paths.Holds(folder, w.Project) || paths.Holds(folder, root) || paths.Holds(folder, w.StartDir)
		if folder != "" && !w.Remote && (!w.Named || !isAround) {
			areas = append(areas, area{folder, folder})
		}
	}
	return areas
}

// likelyDir is the folder of a caller who did not give one. Claude Code lists its worktree, or the folder that it
// started in, before those that were added.
func (w *Workspace) likelyDir(opened []string) string {
	if w.Remote {
		return ""
	}
	for _, folder := range opened {
		if nearest(w.worktrees(), paths.Real(folder)) != "" {
			return folder
		}
	}
	if len(opened) > 0 && paths.Real(opened[0]) != "" && !paths.Holds(paths.Real(opened[0]), w.Project) {
		return opened[0]
	}
	return w.StartDir
}

// checkoutOf returns the top of the repository that holds dir, or else dir.
func checkoutOf(dir string) string {
	top, _ := git.TopLevel(dir)
	return cmp.Or(top, dir)
}

// TooWide says why a folder holds too much to be a project, or returns nil. dir is a real path.
func TooWide(dir string) error {
	if filepath.Dir(dir) == dir || paths.Holds(dir, paths.Home()) {
		return source.Refused(dir, "holds the whole home folder or the whole disk, not a project",
			"start in the project's folder, or pass --project-root")
	}
	return nil
}
