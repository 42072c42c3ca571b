package window

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/paths"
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

// chooseNear looks for a relative spec in the root and in the caller's folder. It refuses a spec that names different
// files in the two.
func (w *Window) chooseNear(ctx context.Context, spec string) (selection, error) {
	fromRoot, rootErr := finder{Window: w}.choose(ctx, spec)
	dir := w.Folders.Dir
	if dir == "" || dir == w.root || filepath.IsAbs(spec) || fault.Is(rootErr, fault.InvalidArgument) {
		return fromRoot, rootErr
	}
	fromDir, dirErr := finder{Window: w, dir: dir}.choose(ctx, spec)
	switch {
	case !fromDir.exists(ctx, dirErr):
		return fromRoot, rootErr
	case !fromRoot.exists(ctx, rootErr),
		rootErr == nil && dirErr == nil && fromRoot.view == fromDir.view && fromRoot.target == fromDir.target:
		return fromDir, dirErr
	}
	return selection{}, source.Invalid(spec,
		"is both in the project's root and in the current folder",
		"name "+text.Printable(filepath.Join(w.root, spec))+" or "+text.Printable(filepath.Join(dir, spec)))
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
func (f finder) findOutside(file string) (*view, string, error) {
	folders := f.Folders.Added
	if plans := f.Folders.Plans; plans != "" && filepath.Ext(file) == ".md" {
		folders = append(slices.Clip(folders), plans)
	}
	for _, dir := range folders {
		view := f.view(cmp.Or(paths.Real(dir), dir), access.Named)
		if name, err := view.name(file); err == nil {
			return view, name, nil
		}
	}
	if !f.anywhere {
		return nil, "", source.OutsideRoot(file)
	}

	target, err := filepath.EvalSymlinks(file)
	if err != nil {
		return nil, "", source.Unreadable(file, err)
	}
	dir, name := target, "."
	if info, err := os.Stat(target); err != nil || !info.IsDir() {
		dir, name = filepath.Dir(target), filepath.Base(target)
	}
	for _, end := range []string{file, target} {
		if why := access.Forbidden(filepath.ToSlash(end), name == "."); why != nil {
			return nil, "", why
		}
	}
	return f.view(dir, access.Named), name, nil
}
