package window

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/configfile"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// Reach says where a caller may attach files from, beside the root. The model's
// own tools never leave the root.
type Reach struct {
	Dir   string   // the caller's folder, from which a relative path may also be meant
	Added []string // further folders, by their real paths
	Plans string   // the folder of Claude Code's plans, each of which must be named on its own

	project string // the root of the window that this one was opened from
}

// Reaching returns a window on the files under the same root, with a wider reach.
func (w *Window) Reaching(reach Reach) *Window {
	wider := Folder(w.root, w.redactor)
	wider.reach = reach
	return wider
}

// chooseNear reads a relative spec from the root and from the caller's folder,
// and does not guess if it means something in both.
func (r *Reader) chooseNear(ctx context.Context, spec string) (selection, error) {
	fromRoot, rootErr := r.choose(ctx, spec, start{})
	dir := r.window.reach.Dir
	if dir == "" || dir == r.window.root || filepath.IsAbs(spec) || fault.Is(rootErr, fault.InvalidArgument) {
		return fromRoot, rootErr
	}
	fromDir, dirErr := r.choose(ctx, spec, start{dir: dir})
	switch {
	case !fromDir.exists(ctx, dirErr):
		return fromRoot, rootErr
	case !fromRoot.exists(ctx, rootErr), rootErr == nil && dirErr == nil && fromRoot.view == fromDir.view && fromRoot.target == fromDir.target:
		return fromDir, dirErr
	}
	return selection{}, &refusal{fault.InvalidArgument, spec, "is both in the project's root and in the current folder",
		"name " + text.Printable(filepath.Join(r.window.root, spec)) + " or " + text.Printable(filepath.Join(dir, spec))}
}

// exists reports whether the outcome of choose stands for any file, even one that is refused.
func (s selection) exists(ctx context.Context, err error) bool {
	if why, ok := errors.AsType[*refusal](err); ok {
		return why.kind != fault.NotFound && why.reason != outsideRoot("").reason
	}
	if err != nil || s.glob == "" {
		return true
	}
	all, err := s.view.list(ctx, s.target)
	return err != nil || slices.ContainsFunc(all.files, func(name string) bool {
		_, ok := s.member(name)
		return ok
	})
}

// findOutside finds a file outside the root, and sees it through a view of its
// own, so that the same rules hold.
func (r *Reader) findOutside(file string, anywhere bool) (*view, string, error) {
	reach := r.window.reach
	folders := reach.Added
	if reach.Plans != "" && filepath.Ext(file) == ".md" {
		folders = append(slices.Clip(folders), reach.Plans)
	}
	for _, dir := range folders {
		if view, err := r.viewOf(dir); err == nil {
			if name, err := view.name(file); err == nil {
				return view, name, nil
			}
		}
	}
	if !anywhere {
		return nil, "", outsideRoot(file)
	}

	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return nil, "", unreadable(file, err)
	}
	dir, name := target, "."
	if _, isDir, _ := folder(target).resolve(context.Background(), "."); !isDir {
		dir, name = filepath.Dir(target), filepath.Base(target)
	}
	for _, end := range []string{file, target} {
		if why := forbidden(filepath.ToSlash(end), name == "."); why != nil {
			return nil, "", why
		}
	}
	view, err := r.viewOf(dir)
	return view, name, err
}

func (r *Reader) viewOf(dir string) (_ *view, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.outside[dir] == nil {
		r.outside[dir], err = Folder(dir, r.window.redactor).Reaching(Reach{project: r.window.root}).newView(configfile.Named)
	}
	return r.outside[dir], err
}
