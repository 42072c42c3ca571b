package window

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Folders says where a caller may attach files from, beside the root. The model's
// own tools never leave the root.
type Folders struct {
	Dir   string   // the caller's folder, from which a relative path may also be meant
	Added []string // further folders, by their real paths
	Plans string   // the folder of Claude Code's plans, each of which must be named on its own
	// Origins are the folders that the user works in, whose rules apply to every file.
	Origins []string
}

// WithFolders gives the caller's folders to a window that has not been used yet, and returns the window.
func (w *Window) WithFolders(folders Folders) *Window {
	w.folders = folders
	return w
}

// chooseNear reads a relative spec from the root and from the caller's folder,
// and does not guess if it means something in both.
func (r *Reader) chooseNear(ctx context.Context, spec string) (selection, error) {
	fromRoot, rootErr := r.choose(ctx, spec, specBase{})
	dir := r.window.folders.Dir
	if dir == "" || dir == r.window.root || filepath.IsAbs(spec) || fault.Is(rootErr, fault.InvalidArgument) {
		return fromRoot, rootErr
	}
	fromDir, dirErr := r.choose(ctx, spec, specBase{dir: dir})
	switch {
	case !fromDir.exists(ctx, dirErr):
		return fromRoot, rootErr
	case !fromRoot.exists(ctx, rootErr),
		rootErr == nil && dirErr == nil && fromRoot.view == fromDir.view && fromRoot.target == fromDir.target:
		return fromDir, dirErr
	}
	return selection{}, source.Refuse(fault.InvalidArgument, spec,
		"is both in the project's root and in the current folder",
		"name "+text.Printable(filepath.Join(r.window.root, spec))+" or "+text.Printable(filepath.Join(dir, spec)))
}

// exists reports whether the outcome of choose stands for any file, even one that is refused.
func (s selection) exists(ctx context.Context, err error) bool {
	if why, ok := errors.AsType[*source.Refusal](err); ok {
		return why.Kind != fault.NotFound && why.Reason != source.OutsideRoot("").Reason
	}
	if err != nil || s.glob == "" {
		return true
	}
	all, err := s.view.list(ctx, s.target)
	return err != nil || slices.ContainsFunc(all.Files, func(name string) bool {
		_, ok := s.member(name)
		return ok
	})
}

// findOutside finds a file outside the root, and returns a view of its folder, so that the same rules hold.
func (r *Reader) findOutside(file string, anywhere bool) (*view, string, error) {
	folders := r.window.folders.Added
	if plans := r.window.folders.Plans; plans != "" && filepath.Ext(file) == ".md" {
		folders = append(slices.Clip(folders), plans)
	}
	for _, dir := range folders {
		if name, err := r.viewOf(dir).name(file); err == nil {
			return r.viewOf(dir), name, nil
		}
	}
	if !anywhere {
		return nil, "", source.OutsideRoot(file)
	}

	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return nil, "", source.Unreadable(file, err)
	}
	dir, name := target, "."
	if _, isDir, _ := source.Folder(target).Resolve(context.Background(), "."); !isDir {
		dir, name = filepath.Dir(target), filepath.Base(target)
	}
	for _, end := range []string{file, target} {
		if why := access.Forbidden(filepath.ToSlash(end), name == "."); why != nil {
			return nil, "", why
		}
	}
	return r.viewOf(dir), name, nil
}

func (r *Reader) viewOf(dir string) *view {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outside[dir] == nil {
		folders := Folders{Origins: append([]string{r.window.root}, r.window.folders.Origins...)}
		r.outside[dir] = Folder(dir, r.window.redactor).WithFolders(folders).namedView()
	}
	return r.outside[dir]
}
