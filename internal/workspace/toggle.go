package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
)

// AutoConsult reports whether automatic consultations are on under a policy. A project's "off" beats the toggle,
// which beats the other settings. If the policy's root is another repository, its toggle can also turn them off.
// A toggle that cannot be read counts as off.
func (w *Workspace) AutoConsult(ctx context.Context, p Policy) (bool, error) {
	if p.ProjectAutoOff {
		return false, nil
	}
	own, err := w.readToggle(ctx, w.Sources.ProjectRoot)
	if err != nil {
		return false, err
	}
	there, err := w.readToggle(ctx, cmp.Or(p.Root, w.Sources.ProjectRoot))
	return *cmp.Or(own, &p.AutoConsult.Value) && (there == nil || *there) && err == nil, err
}

// A Toggle is the state of automatic consultation after a change.
type Toggle struct {
	Status      string   `json:"status"`
	AutoConsult bool     `json:"auto_consult"`
	Notes       []string `json:"notes,omitempty"`
}

// SetAutoConsult turns automatic consultations on or off for the project, in every process and worktree.
// A nil enable flips them.
func (w *Workspace) SetAutoConsult(ctx context.Context, enable *bool) (Toggle, error) {
	// The toggle works even while consultations fail.
	p, _ := w.Policy(ctx, Where{})
	toggle := Toggle{Status: "success"}
	if p.ProjectAutoOff && (enable == nil || *enable) {
		toggle.Notes = []string{"This project's gemini-config.json turns automatic consultations off, " +
			"and only that file can turn them on."}
		return toggle, nil
	}
	// The lock keeps two flips at once from counting as one.
	file := w.toggleFile(w.Sources.ProjectRoot)
	if w.StateDir != "" && os.MkdirAll(filepath.Dir(file), 0o700) == nil {
		if unlock, err := lockedfile.MutexAt(file + ".lock").Lock(); err == nil {
			defer unlock()
		}
	}
	// A toggle that cannot be read may be on or off, so it can be set but not flipped.
	current, err := w.readToggle(ctx, w.Sources.ProjectRoot)
	if err != nil && enable == nil {
		return toggle, err
	}
	toggle.AutoConsult = *cmp.Or(enable, new(!*cmp.Or(current, &p.AutoConsult.Value)))
	if toggle.AutoConsult && !p.Enabled.Value {
		toggle.Notes = []string{"None will run while enabled (GEMINI_ENABLED) is false."}
	}
	if w.StateDir == "" {
		w.toggle.Store(new(toggle.AutoConsult))
		return toggle, nil
	}
	return toggle, unusableToggle(paths.Replace(file, fmt.Appendln(nil, toggle.AutoConsult), 0))
}

// toggleFile names the toggle of the repository that holds root. It is not in the history store, because a store
// belongs to one worktree, and is replaced if it is damaged.
func (w *Workspace) toggleFile(root string) string {
	if top, ok := git.TopLevel(root); ok {
		root = git.CommonDir(top)
	}
	return filepath.Join(w.StateDir, "toggles", fmt.Sprintf("%.12x", sha256.Sum256([]byte(root))))
}

// readToggle returns nil if the toggle was never set. Any content but "true" means off.
func (w *Workspace) readToggle(ctx context.Context, root string) (*bool, error) {
	if w.StateDir == "" {
		return w.toggle.Load(), nil
	}
	content, err := os.ReadFile(w.toggleFile(root))
	if errors.Is(err, fs.ErrNotExist) {
		return w.firstReleaseToggle(ctx, root)
	}
	return new(strings.TrimSpace(string(content)) == "true"), unusableToggle(err)
}

// firstReleaseToggle finds the toggle where the first release kept it, in the store of each worktree. Off wins.
func (w *Workspace) firstReleaseToggle(ctx context.Context, root string) (found *bool, _ error) {
	for _, tree := range (&Workspace{Project: root}).worktrees() {
		store := history.New(w.StateDir, tree.root)
		if !paths.Exists(store.Path()) {
			continue
		}
		on, err := store.Toggle(ctx)
		if err = errors.Join(err, store.Close()); err != nil {
			return nil, err
		}
		if on != nil && !*on {
			// The copy keeps it off if the store is later damaged. If the copy fails, the store still has it.
			_ = paths.Replace(w.toggleFile(root), []byte("false\n"), 0)
			return on, nil
		}
		found = cmp.Or(on, found)
	}
	return found, nil
}

func unusableToggle(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.History, "the toggle cannot be used: "+err.Error(),
		"make the state folder (GEMINI_STATE_DIR) writable")
}
