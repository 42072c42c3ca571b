// Package window reads, attaches and searches a project's files for a model. Make a Window with Folder or Revision,
// and a Reader for each consultation. The Reader attaches files to the prompt and is the model's toolbox.
//
// Every route stays inside the root, hides what git ignores and what package access hides, and redacts a whole file
// before any part of it is shown or searched.
package window

import (
	"cmp"
	"context"
	"sync"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/redact"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/workspace"
)

// A Window is a read-only, confined view of a folder or of a git revision. It is safe for concurrent use.
// It serves one request: its Readers share one listing of the files and one reading of the rules.
type Window struct {
	// Folders may be set until the window is first used.
	Folders Folders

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
	return &Window{root: cmp.Or(paths.Real(root), root), redactor: r, views: map[viewKey]*view{}}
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
