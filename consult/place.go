package consult

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/configfile"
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
	AutoOff bool   // a gemini-config.json there, or its own toggle, turns automatic consultations off
	Explore bool   // the model may look at files by itself
	// Configured are the folders whose gemini-config.json holds there.
	Configured []string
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
	o := s.options
	client, _ := ctx.Value(workspaceKey{}).(Workspace)
	given := cmp.Or(where.Dir, client.Dir)
	dir := realPath(cmp.Or(given, s.likelyDir(client.Added)))
	if given != "" && dir == "" && where.Root == "" {
		return Place{}, fault.New(fault.NotFound, fmt.Sprintf("the current folder %.300q no longer exists", given), "change to a folder of the project")
	}
	place, err := s.locate(dir, where.Root, client.Added)
	if err != nil {
		return Place{}, err
	}
	dirs := []string{realPath(o.Project), realPath(o.Dir), place.Dir}
	if top, ok := git.TopLevel(place.Dir); ok && place.Dir != "" {
		// A file that was never committed is only in the main checkout.
		dirs = append(dirs, moved(place.Dir, top, git.MainWorktree(top)))
	}
	if !o.Remote {
		dirs = append(dirs, dir)
	}
	off, configured, err := configfile.FindOptOut(dirs...)
	place.Configured = configured
	place.Explore = s.Settings().Explore && off.Explore == ""
	place.AutoOff = off.All != "" || off.Auto != "" || s.toggledOffElsewhere(place.Root)
	switch {
	case off.All != "":
		return place, fault.New(fault.Disabled, "consultations are turned off by "+off.All+", which force does not override",
			`remove "enabled": false from that file`)
	case err != nil:
		return place, fault.New(fault.BadSettings, "nothing is sent while a file that may forbid it cannot be read: "+err.Error(), "correct that file, or remove it")
	}
	return place, nil
}

// likelyDir is the folder of a caller who did not give one. Claude Code lists
// its worktree, or the folder that it started in, before those that were added.
func (s *Service) likelyDir(opened []string) string {
	if s.options.Remote {
		return ""
	}
	project := realPath(s.options.Project)
	for _, folder := range opened {
		if _, ok := worktreeRoot(project, realPath(folder)); ok {
			return folder
		}
	}
	if len(opened) > 0 && realPath(opened[0]) != "" && !holds(realPath(opened[0]), project) {
		return opened[0]
	}
	return s.options.Dir
}

// locate chooses the root for a caller in dir, who may have named a worktree.
func (s *Service) locate(dir, named string, opened []string) (Place, error) {
	o := s.options
	if o.Project == "" {
		place := Place{NoFiles: fault.New(fault.FileRefused, "this server reads no files", "start it with --project-root, or put the text in context")}
		if named != "" {
			return place, place.NoFiles
		}
		return place, nil
	}
	project := realPath(o.Project)
	added := s.allowed(project, opened)
	root := s.follow(project, dir, added)
	if named != "" {
		dir = named
		if !filepath.IsAbs(named) {
			dir = filepath.Join(project, named)
		}
		var ok bool
		if root, ok = worktreeRoot(project, realPath(dir)); !ok {
			return Place{}, fault.New(fault.FileRefused, fmt.Sprintf("root %.300q is not a worktree of the project %s", named, project),
				"name a folder that `git worktree list` shows, or leave root out")
		}
		dir = realPath(dir)
		if window.Project(root) == nil {
			root = nearestRepository(root, dir)
		}
	}
	if !holds(root, dir) {
		dir = root
	}
	place := Place{Root: root, Dir: dir}
	place.added = slices.DeleteFunc(append(added, worktreeRoots(project)...), func(folder string) bool { return window.Project(folder) != nil })
	if err := window.Project(root); err != nil && !o.ProjectNamed {
		place.Root, place.NoFiles = "", fault.From(err)
	}
	return place, nil
}

// follow returns the root for a caller who works in dir.
func (s *Service) follow(project, dir string, added []string) string {
	o := s.options
	if dir == "" || o.ProjectNamed && checkoutOf(dir) == checkoutOf(realPath(o.Dir)) {
		return project // the user named it from here
	}
	root, ok := worktreeRoot(project, dir)
	switch i := slices.IndexFunc(added, func(folder string) bool { return holds(folder, dir) }); {
	case ok:
	case i >= 0:
		root = added[i]
	case o.Remote || o.ProjectNamed:
		return project
	default:
		root = dir
	}
	if window.Project(root) == nil {
		return nearestRepository(root, dir)
	}
	if o.Remote || o.ProjectNamed {
		return root
	}
	// From the home folder, the client has gone on into a project.
	if top := checkoutOf(dir); window.Project(top) == nil {
		return top
	}
	return dir
}

// nearestRepository prefers a repository inside root that holds dir, since it has changes of its own.
func nearestRepository(root, dir string) string {
	if top, ok := git.TopLevel(dir); ok && holds(root, top) {
		return top
	}
	return root
}

func checkoutOf(dir string) string {
	top, _ := git.TopLevel(dir)
	return cmp.Or(top, dir)
}

// allowed returns those of a client's folders that may be read.
func (s *Service) allowed(project string, opened []string) (allowed []string) {
	for _, folder := range opened {
		folder = realPath(folder)
		root, _ := worktreeRoot(project, folder)
		// A named project confines a client that was started around it, or elsewhere.
		confined := s.options.ProjectNamed && (holds(folder, project) || holds(folder, root) || holds(folder, realPath(s.options.Dir)))
		if folder != "" && !s.options.Remote && !confined {
			allowed = append(allowed, folder)
		}
	}
	return allowed
}

// worktreeRoots returns the project's root in each worktree of its repository.
func worktreeRoots(project string) (roots []string) {
	top, ok := git.TopLevel(project)
	if !ok {
		return []string{project}
	}
	for _, tree := range git.Worktrees(top) {
		roots = append(roots, moved(project, top, tree))
	}
	return roots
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
	root := moved(project, top, nearest)
	// A link in place of the project's folder must not lead the root elsewhere.
	return root, nearest != "" && realPath(root) == root
}

// openPlace returns a window on a place, or nil if no file may be read. The
// user's own command line may name files even where there is no project.
func (s *Service) openPlace(place Place, commandLine string) *window.Window {
	root := cmp.Or(place.Root, commandLine)
	if root == "" {
		return nil
	}
	reach := window.Reach{Dir: place.Dir, Added: place.added}
	if dir := window.ClaudeDir(); dir != "" && !s.options.Remote {
		reach.Plans = filepath.Join(dir, "plans")
	}
	return window.Folder(root, s.redactor).Reaching(reach)
}

// unexplorable says why the model may not look around a place, or returns nil.
func (p Place) unexplorable() error {
	if p.Root == "" {
		return cmp.Or(p.NoFiles, fs.ErrNotExist)
	}
	return window.Project(p.Root)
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
