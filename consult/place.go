package consult

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/window"
)

// Where says where a caller works. The zero value is the project.
type Where struct {
	// Dir is the folder that the caller works in now. It can make a folder
	// readable, so it must come from the user or their client, never from a model.
	Dir string
	// Root names a worktree of the project, and beats Dir. Anyone may give it.
	Root string
}

// A Place is the folder that a request reads.
type Place struct {
	Root    string // "" if no file may be read
	Dir     string // the caller's folder in Root
	AutoOff bool   // a gemini-config.json there turns automatic consultations off
	// NoFiles says why Root is "". It is nil otherwise.
	NoFiles error

	added []string // further folders whose files may be attached
}

// A Workspace is what a client, and not its model, says of its folders.
type Workspace struct {
	Dir   string   // stands in for an empty Where.Dir
	Added []string // the folders that the user has opened in the client
}

type workspaceKey struct{}

// WithWorkspace gives the calls made with the context their client's folders.
func WithWorkspace(ctx context.Context, w Workspace) context.Context {
	return context.WithValue(ctx, workspaceKey{}, w)
}

// Place finds the folder that a caller's request reads, and reads its opt-outs
// afresh. With an error, which is a [*fault.Error], nothing may be sent; its
// kind is [fault.Disabled] if the folder has opted out.
func (s *Service) Place(ctx context.Context, where Where) (Place, error) {
	client, _ := ctx.Value(workspaceKey{}).(Workspace)
	dir := realPath(cmp.Or(where.Dir, client.Dir, s.options.Dir))
	place, err := s.locate(dir, where.Root, client.Added)
	if err != nil {
		return Place{}, err
	}
	dirs := []string{s.options.Project, s.options.Dir, place.Dir}
	if top, ok := git.TopLevel(place.Dir); ok && place.Dir != "" {
		// A file that was never committed is only in the main checkout.
		dirs = append(dirs, moved(place.Dir, top, git.MainWorktree(top)))
	}
	if !s.options.Remote {
		dirs = append(dirs, dir)
	}
	off, err := config.FindOptOut(dirs...)
	place.AutoOff = off.Auto != ""
	switch {
	case off.All != "":
		return place, fault.New(fault.Disabled, "consultations are turned off by "+off.All+", which force does not override",
			`remove "enabled": false from that file`)
	case err != nil:
		return place, fault.New(fault.BadSettings, "nothing is sent while a file that may forbid it cannot be read: "+err.Error(), "correct that file, or remove it")
	}
	return place, nil
}

// locate chooses the root for a caller in dir, who may have named a worktree.
func (s *Service) locate(dir, named string, added []string) (Place, error) {
	o := s.options
	if o.Project == "" {
		place := Place{NoFiles: fault.New(fault.FileRefused, "this server reads no files", "start it with --project-root, or put the text in context")}
		if named != "" {
			return place, place.NoFiles
		}
		return place, nil
	}
	project := realPath(o.Project)
	place := Place{Root: project, added: s.allowed(added)}
	if named != "" {
		if !filepath.IsAbs(named) {
			named = filepath.Join(project, named)
		}
		root, ok := worktreeRoot(project, realPath(named))
		if !ok {
			return Place{}, fault.New(fault.FileRefused, fmt.Sprintf("root %.300q is not a worktree of the project %s", named, project),
				"name a folder that `git worktree list` shows, or leave root out")
		}
		place.Root, dir = root, realPath(named)
	} else if root, ok := worktreeRoot(project, dir); ok {
		place.Root = root
	} else if i := slices.IndexFunc(place.added, func(folder string) bool { return holds(folder, dir) }); i >= 0 {
		place.Root, place.added = place.added[i], append(place.added, project)
	} else if dir != "" && !o.Remote && !o.ProjectNamed {
		place.Root, place.added = dir, append(place.added, project)
	}

	if !holds(place.Root, dir) {
		dir = place.Root
	}
	place.Dir = dir
	// A repository inside the root has changes of its own.
	if top, ok := git.TopLevel(dir); ok && top != place.Root && holds(place.Root, top) && (named == "" || window.Project(place.Root) == nil) {
		place.Root, place.added = top, append(place.added, place.Root)
	}
	place.added = slices.DeleteFunc(place.added, func(folder string) bool { return window.Project(folder) != nil })
	if err := window.Project(place.Root); err != nil && !o.ProjectNamed {
		if place.Root = dir; named != "" || o.Remote || window.Project(dir) != nil {
			place.Root, place.NoFiles = "", fault.From(err)
		}
	}
	return place, nil
}

// allowed returns those of a client's folders that may be read.
func (s *Service) allowed(folders []string) (allowed []string) {
	for _, folder := range folders {
		folder = realPath(folder)
		// A named project confines a client that was started around it, or elsewhere.
		confined := s.options.ProjectNamed && (holds(folder, s.options.Project) || holds(folder, s.options.Dir))
		if folder != "" && !s.options.Remote && !confined {
			allowed = append(allowed, folder)
		}
	}
	return allowed
}

// worktreeRoot returns the project's root in the worktree that holds dir.
func worktreeRoot(project, dir string) (string, bool) {
	top, inRepository := git.TopLevel(project)
	if !inRepository {
		return project, holds(project, dir)
	}
	nearest := ""
	for _, tree := range git.Worktrees(top) {
		if holds(tree, dir) && len(tree) > len(nearest) {
			nearest = tree
		}
	}
	return moved(project, top, nearest), nearest != ""
}

// moved returns the path in the tree at to that matches dir in the tree at from.
func moved(dir, from, to string) string { return filepath.Join(to, strings.TrimPrefix(dir, from)) }

func holds(folder, path string) bool {
	below, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(below)
}

// realPath resolves symlinks. It returns "" for a path that is empty or does not exist.
func realPath(path string) string {
	if path == "" {
		return ""
	}
	path, _ = filepath.Abs(path)
	path, _ = filepath.EvalSymlinks(path)
	return path
}
