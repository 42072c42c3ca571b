// Package window is the only way that a project's files reach Gemini. Make a
// Window with Folder or Revision, and a Reader for each consultation, which
// attaches files to the prompt and is the model's toolbox.
//
// Every route follows the same rules. It stays inside the root, hides what git
// ignores and what [Window.Closed] names, and redacts a whole file before any
// part of it is shown or searched.
package window

import (
	"context"
	"os"
	"path/filepath"

	"github.com/geminiconsult/gemini-consult/internal/configfile"
	"github.com/geminiconsult/gemini-consult/internal/redact"
)

// Window is a read-only, confined view of a folder or of a git revision. It is
// safe for concurrent use.
type Window struct {
	root     string
	redactor *redact.Redactor
	// tree is nil for a folder, and rules is nil when the rules are read from disk.
	tree, rules *revision
	reach       Reach
	// sharedView judges what is asked for, and exploredView what only the model names.
	sharedView, exploredView func() (*view, error)
}

// Folder returns a window on the files under root. It does no I/O.
func Folder(root string, r *redact.Redactor) *Window {
	w := &Window{root: root, redactor: r}
	w.sharedView, w.exploredView = w.lazyView(configfile.Named), w.lazyView(configfile.Explored)
	return w
}

// Revision returns a window on root as it is in the git revision rev, where ":"
// is the index. The files of rules are those of rulesRev, or those on disk
// if rulesRev is empty. Close it after use.
func Revision(root, rev, rulesRev string, r *redact.Redactor) *Window {
	w := Folder(root, r)
	w.tree = &revision{dir: root, rev: rev}
	if rulesRev != "" {
		w.rules = &revision{dir: root, rev: rulesRev, whole: true}
	}
	return w
}

// Close ends the git processes of a window on a revision.
func (w *Window) Close() error {
	for _, r := range []*revision{w.tree, w.rules} {
		if r != nil {
			r.close()
		}
	}
	return nil
}

// Project says why a folder is too wide to be a project, or returns nil.
func Project(root string) error { return Folder(root, nil).Explorable() }

// Explorable says why Gemini may not look around this window, or returns nil.
func (w *Window) Explorable() error {
	root, err := w.realRoot()
	if err != nil {
		return err
	}
	const hint = "start in the project's folder, or pass --project-root"
	if filepath.Dir(root) == root {
		return refused(root, "is the whole disk, not a project", hint)
	}
	home, err := os.UserHomeDir()
	if err == nil {
		home, err = filepath.EvalSymlinks(home)
	}
	if _, holdsHome := within(root, home); err == nil && holdsHome {
		return refused(root, "holds the whole home folder, not a project", hint)
	}
	return nil
}

// Text returns one file's redacted text, by the rules that Gemini's tools
// follow. Which files are ignored is settled once for the life of the window.
func (w *Window) Text(ctx context.Context, path string) (text string, found []redact.Finding, err error) {
	view, err := w.exploredView()
	if err != nil {
		return "", nil, err
	}
	doc, err := view.document(ctx, path)
	if err != nil {
		return "", nil, err
	}
	return doc.text, doc.found, nil
}

func (w *Window) realRoot() (string, error) {
	root, err := filepath.Abs(w.root)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return "", unreadable(w.root, err)
	}
	return root, nil
}

// within returns the slash-separated name of an absolute path below root.
func within(root, path string) (string, bool) {
	name, err := filepath.Rel(root, path)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}
