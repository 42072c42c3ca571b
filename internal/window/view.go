package window

import (
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/configfile"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A view applies the window's rules to its source. It remembers its listings,
// so each Reader takes a new one.
type view struct {
	window     *Window
	use        configfile.Use
	source     source
	root       string // real path
	top        string // of the repository, or root outside one
	origins    []string
	explorable error
	rules      rules

	mu       sync.Mutex
	listings map[string]listing
}

func (w *Window) newView(use configfile.Use) (*view, error) {
	root, err := w.realRoot()
	if err != nil {
		return nil, err
	}
	v := &view{window: w, use: use, source: folder(root), root: root, top: root, explorable: w.Explorable(), listings: map[string]listing{}}
	if w.tree != nil {
		v.source = w.tree
	}
	if top, ok := git.TopLevel(root); ok {
		v.top = top
	}
	v.source, v.origins = notebookFilter{v.source, v}, w.origins(root)
	v.rules.tops, v.rules.checkouts = map[string]string{}, map[string]*checkout{}
	return v, nil
}

// lazyView returns a function that makes a view when it is first needed.
func (w *Window) lazyView(use configfile.Use) func() (*view, error) {
	return sync.OnceValues(func() (*view, error) { return w.newView(use) })
}

// list returns the visible files below dir, sorted.
func (v *view) list(ctx context.Context, dir string) (listing, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if known, ok := v.listings[dir]; ok {
		return known, nil
	}
	all, err := v.source.list(ctx, dir)
	if err != nil {
		return listing{}, err
	}
	slices.Sort(all.files)
	all.files = slices.Compact(all.files)
	closed, err := v.closed(ctx, all.files)
	if err != nil {
		return listing{}, err
	}
	all.files = slices.DeleteFunc(all.files, func(name string) bool {
		if closed[name] != nil {
			all.leftOut = append(all.leftOut, closed[name])
		}
		return closed[name] != nil
	})
	v.listings[dir] = all
	return all, nil
}

// forbidden counts the root's own name, since a root may be a folder such as .ssh.
func (v *view) forbidden(name string, isDir bool) *refusal {
	why := forbidden(filepath.Base(v.root)+"/"+name, isDir)
	if why != nil {
		why.path = name
	}
	return why
}

// resolve follows symlinks, and refuses what is forbidden at either end.
func (v *view) resolve(ctx context.Context, name string) (target string, isDir bool, err error) {
	target, isDir, err = v.source.resolve(ctx, name)
	if err != nil {
		return "", false, err
	}
	for _, end := range []string{name, target} {
		if why := v.forbidden(end, isDir); why != nil {
			return "", false, seenFrom(name, why)
		}
	}
	return target, isDir, nil
}

// seenFrom tells a fault of a link's target as one of the link.
func seenFrom(name string, why *refusal) *refusal {
	if why.path == name {
		return why
	}
	return refused(name, "leads to "+text.Printable(why.path)+", which "+why.reason, why.hint)
}

// visible returns the real name of a file that Gemini may read unasked. Only a
// name that is in the listing passes, so another spelling of a hidden one fails.
func (v *view) visible(ctx context.Context, name string) (string, error) {
	target, isDir, err := v.resolve(ctx, name)
	if err != nil {
		return "", err
	}
	if isDir {
		return "", &refusal{fault.InvalidArgument, name, "is a folder", "name a file in it"}
	}
	scope := "."
	if v.explorable != nil {
		scope = path.Dir(target)
	}
	all, err := v.list(ctx, scope)
	if err != nil {
		return "", err
	}
	if _, ok := slices.BinarySearch(all.files, target); ok {
		return target, nil
	}
	for _, why := range all.leftOut {
		if isBelow(why.path, target) {
			return "", seenFrom(name, refused(target, why.reason, why.hint))
		}
	}
	if i := slices.IndexFunc(all.files, func(file string) bool { return strings.EqualFold(file, target) }); i >= 0 {
		return "", refused(name, "differs in case from "+text.Printable(all.files[i]), "use that spelling")
	}
	return "", seenFrom(name, ignoredByGit(target))
}

// path makes absolute a path that may be relative to the root.
func (v *view) path(file string) string {
	if filepath.IsAbs(file) {
		return filepath.Clean(file)
	}
	return filepath.Join(v.root, file)
}

// name turns a path that is relative to the root, or absolute, into a name in it.
func (v *view) name(file string) (string, error) {
	full := v.path(file)
	if name, ok := within(v.root, full); ok {
		return name, nil
	}
	// The path may enter the root by a symlink, as /tmp does on macOS. Links
	// past the point of entry are the project's, and are left for resolve.
	for i := 1; i <= len(full); i++ {
		if i < len(full) && full[i] != filepath.Separator {
			continue
		}
		entry, err := filepath.EvalSymlinks(full[:i])
		if name, ok := within(v.root, entry); err == nil && ok {
			return path.Join(name, filepath.ToSlash(full[i:])), nil
		}
	}
	return "", outsideRoot(file)
}

// document reads a visible file by its path.
func (v *view) document(ctx context.Context, file string) (*document, error) {
	name, err := v.name(file)
	if err != nil {
		return nil, err
	}
	target, err := v.visible(ctx, name)
	if err != nil {
		return nil, err
	}
	text, err := v.readText(ctx, target)
	if err != nil {
		return nil, relabel(err, name)
	}
	return newDocument(name, text, v.window.redactor), nil
}

func (v *view) readText(ctx context.Context, target string) ([]byte, error) {
	data, err := readOne(ctx, v.source, target, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return textOf(target, data)
}

func readOne(ctx context.Context, s source, name string, limit int) (data []byte, err error) {
	// With one name, no later read reuses the content's buffer.
	s.read(ctx, []string{name}, limit, func(_ string, d []byte, e error) { data, err = d, e })
	return data, err
}

// isBelow reports whether name is dir or lies in it.
func isBelow(dir, name string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}
