// Package window reads, attaches and searches a project's files for a model. Make a Window with Folder or Revision,
// and a Reader for each consultation. The Reader attaches files to the prompt and is the model's toolbox.
//
// Every route stays inside the root, hides what git ignores and what package access hides, and redacts a whole file
// before any part of it is shown or searched.
package window

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A Window is a read-only, confined view of a folder or of a git revision. It is safe for concurrent use.
// It serves one request: its Readers share one listing of the files and one reading of the rules.
type Window struct {
	// Folders and Use may be set until the window is first used.
	Folders Folders
	// Use chooses the file rules for a Reader's tools. It starts as access.Explored.
	Use access.Use

	root     string // real path
	redactor *redact.Redactor
	tree     source.Revision // its Rev is git.WorkTree for a folder
	since    string          // the revision that tree is compared with; "" for HEAD
	rulesRev string          // "" to read the rules from disk

	mu    sync.Mutex
	views map[viewKey]*view
}

type viewKey struct {
	root string
	use  access.Use
}

// Folder returns a window on the files under root.
func Folder(root string, r *redact.Redactor) *Window {
	return &Window{Use: access.Explored, root: cmp.Or(paths.Real(root), root), redactor: r, views: map[viewKey]*view{}}
}

// Revision returns a window on root as it is in rev, which is a git revision or the index. Its change is the difference
// from the revision since, or from HEAD if since is "". The files of rules are those of rulesRev, or those on disk if
// rulesRev is "". Close it after use.
func Revision(root, rev, since, rulesRev string, r *redact.Redactor) *Window {
	w := Folder(root, r)
	w.tree, w.since, w.rulesRev = source.Revision{Dir: w.root, Rev: rev}, since, rulesRev
	return w
}

// Close ends the git process of a window on a revision.
func (w *Window) Close() { w.tree.Close() }

// Rules returns the rules for files that the user asked to have sent, such as those of a review.
func (w *Window) Rules() *access.Rules { return w.view(w.root, access.Named).rules }

// Explorable says why the model may not look around this window, or returns nil.
func (w *Window) Explorable() error { return workspace.TooWide(w.root) }

// Text returns one file's redacted text, by the rules that the model's tools follow.
// Which files are ignored is settled once for the life of the window.
func (w *Window) Text(ctx context.Context, path string) (string, error) {
	doc, err := w.view(w.root, access.Explored).document(ctx, path)
	if err != nil {
		return "", err
	}
	return doc.text, nil
}

// A view is the files of one folder under the rules for one use. It remembers its listings.
type view struct {
	window  *Window
	files   source.Source
	rules   *access.Rules
	root    string // real path
	tooWide error  // why the model may not look around the root, or nil

	mu       sync.Mutex
	listings map[string]source.Listing
}

// view returns the files below root under the rules for one use. Each view is made once. root is the window's own,
// or the real path of another folder from which a file is attached.
func (w *Window) view(root string, use access.Use) *view {
	w.mu.Lock()
	defer w.mu.Unlock()
	if known := w.views[viewKey{root, use}]; known != nil {
		return known
	}
	v := &view{
		window: w, root: root, files: source.Folder(root), tooWide: workspace.TooWide(root),
		listings: map[string]source.Listing{},
	}
	if root == w.root && w.tree.Rev != git.WorkTree {
		v.files = &w.tree
	}
	origins := append([]string{w.root}, w.Folders.Origins...)
	v.rules = access.New(access.Scope{Root: root, Origins: origins, Use: use, Base: w.rulesRev})
	w.views[viewKey{root, use}] = v
	return v
}

// list returns the visible files below dir, sorted.
func (v *view) list(ctx context.Context, dir string) (source.Listing, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if known, ok := v.listings[dir]; ok {
		return known, nil
	}
	all, err := v.files.List(ctx, dir)
	if err != nil {
		return source.Listing{}, err
	}
	slices.Sort(all.Files)
	all.Files = slices.Compact(all.Files)
	hidden, err := v.rules.Hidden(ctx, all.Files)
	if err != nil {
		return source.Listing{}, err
	}
	all.Files = slices.DeleteFunc(all.Files, func(name string) bool {
		if hidden[name] != nil {
			all.LeftOut = append(all.LeftOut, hidden[name])
		}
		return hidden[name] != nil
	})
	v.listings[dir] = all
	return all, nil
}

// resolve follows symlinks, and refuses what is forbidden at either end.
func (v *view) resolve(ctx context.Context, name string) (target string, isDir bool, err error) {
	target, isDir, err = v.files.Resolve(ctx, name)
	if err != nil {
		return "", false, err
	}
	for _, end := range []string{name, target} {
		if why := v.rules.Forbidden(end, isDir); why != nil {
			return "", false, seenFrom(name, why)
		}
	}
	return target, isDir, nil
}

// seenFrom turns the refusal of a link's target into a refusal of the link.
func seenFrom(name string, why *source.Refusal) *source.Refusal {
	if why.Path == name {
		return why
	}
	return source.Refused(name, "leads to "+text.Printable(why.Path)+", which "+why.Reason, why.Hint)
}

// visible returns the real name of a file that Gemini may read unasked. Only a name that is in the listing passes, so
// another spelling of a hidden file's name fails.
func (v *view) visible(ctx context.Context, name string) (string, error) {
	target, isDir, err := v.resolve(ctx, name)
	if err != nil {
		return "", err
	}
	if isDir {
		return "", source.Invalid(name, "is a folder", "name a file in it")
	}
	scope := "."
	if v.tooWide != nil {
		scope = path.Dir(target)
	}
	all, err := v.list(ctx, scope)
	if err != nil {
		return "", err
	}
	if _, ok := slices.BinarySearch(all.Files, target); ok {
		return target, nil
	}
	for _, why := range all.LeftOut {
		if paths.Below(why.Path, target) {
			return "", seenFrom(name, why.Of(target))
		}
	}
	return "", seenFrom(name, source.Refused(target, "is ignored by git, or its name differs in case",
		"to send an ignored file, name it on its own, by its real path"))
}

// name turns a path that is relative to the root, or absolute, into a name in it.
func (v *view) name(file string) (string, error) {
	full := paths.From(v.root, file)
	if name, ok := paths.Within(v.root, full); ok {
		return name, nil
	}
	// The path may enter the root by a symlink, as /tmp does on macOS. Links
	// past the point of entry are the project's, and are left for resolve.
	for i := 1; i <= len(full); i++ {
		if i < len(full) && full[i] != filepath.Separator {
			continue
		}
		entry, err := filepath.EvalSymlinks(full[:i])
		if name, ok := paths.Within(v.root, entry); err == nil && ok {
			return path.Join(name, filepath.ToSlash(full[i:])), nil
		}
	}
	return "", source.OutsideRoot(file)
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
	content, err := v.readText(ctx, name, target)
	if err != nil {
		return nil, err
	}
	return v.newDocument(ctx, name, content)
}

// readText returns the text of the file target, not yet redacted. A refusal names the file as label.
func (v *view) readText(ctx context.Context, label, target string) ([]byte, error) {
	data, err := v.files.Read(ctx, target, maxFileBytes)
	if err == nil {
		data, err = source.Text(target, data)
	}
	return data, source.Relabel(err, label)
}
