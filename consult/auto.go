package consult

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/history"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

// AutoConsult reports whether automatic consultations are on. The project's
// "off" beats the toggle, which beats the other settings.
func (s *Service) AutoConsult(ctx context.Context) (bool, error) {
	if s.projectSaysOff(ctx) {
		return false, nil
	}
	toggle, err := s.toggle(ctx)
	if toggle == nil {
		// A toggle that cannot be read may be off.
		return s.Settings().AutoConsult && err == nil, err
	}
	return *toggle, nil
}

func (s *Service) projectSaysOff(ctx context.Context) bool {
	place, _ := s.Place(ctx, Where{}) // a consultation reports the error
	return s.options.ProjectAutoOff || s.options.ProjectDisabled || place.AutoOff
}

// A Toggle is the state of automatic consultation after a change.
type Toggle struct {
	Status      string   `json:"status"`
	AutoConsult bool     `json:"auto_consult"`
	Notes       []string `json:"notes,omitempty"`
}

// SetAutoConsult turns automatic consultations on or off for the project, in
// every process and worktree. A nil enable flips them.
func (s *Service) SetAutoConsult(ctx context.Context, enable *bool) (Toggle, error) {
	toggle := Toggle{Status: "success"}
	var err error
	switch {
	case s.projectSaysOff(ctx) && (enable == nil || *enable):
		toggle.Notes = append(toggle.Notes, "This project's gemini-config.json turns automatic consultations off, and only that file can turn them on.")
	case s.options.StateDir != "":
		toggle.AutoConsult, err = s.writeToggle(ctx, enable)
	case enable == nil:
		toggle.AutoConsult, err = s.options.Store.FlipToggle(ctx, s.options.AutoConsult)
	default:
		toggle.AutoConsult, err = *enable, s.options.Store.SetToggle(ctx, *enable)
	}
	if toggle.AutoConsult && s.options.Disabled {
		toggle.Notes = append(toggle.Notes, "None will run while enabled (GEMINI_ENABLED) is false.")
	}
	return toggle, err
}

// toggleFile names the toggle of the repository that holds root. It is a file of
// its own, because a store belongs to one worktree, and is replaced if damaged.
func (s *Service) toggleFile(root string) string {
	if top, ok := git.TopLevel(root); ok {
		root = git.CommonDir(top)
	}
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(s.options.StateDir, "toggles", fmt.Sprintf("%x", sum[:12]))
}

// toggledOffElsewhere reports whether root is another project, whose toggle is off.
func (s *Service) toggledOffElsewhere(root string) bool {
	if s.options.StateDir == "" || root == "" || s.toggleFile(root) == s.toggleFile(s.options.StateRoot) {
		return false
	}
	on, _ := readToggle(s.toggleFile(root))
	return on != nil && !*on
}

// readToggle returns nil if the file was never written. Anything but "true" is off.
func readToggle(file string) (*bool, error) {
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return new(strings.TrimSpace(string(content)) == "true"), unusableToggle(err)
}

// toggle returns nil if it was never set.
func (s *Service) toggle(ctx context.Context) (*bool, error) {
	if s.options.StateDir == "" {
		return s.options.Store.Toggle(ctx)
	}
	if on, err := readToggle(s.toggleFile(s.options.StateRoot)); on != nil {
		return on, err
	}
	on, err := s.storedToggle(ctx)
	if on != nil {
		_, _ = s.writeToggle(ctx, on) // if this fails, the store still has it
	}
	return on, err
}

// storedToggle finds a toggle that is still in the store of any worktree. Off wins.
func (s *Service) storedToggle(ctx context.Context) (found *bool, _ error) {
	for _, root := range worktreeRoots(s.options.StateRoot) {
		store := history.New(s.options.StateDir, root)
		if _, err := os.Stat(store.Path()); err != nil {
			continue
		}
		if store.Path() == s.options.Store.Path() {
			store = s.options.Store
		} else {
			defer store.Close()
		}
		on, err := store.Toggle(ctx)
		if err != nil || on != nil && !*on {
			return on, err
		}
		if on != nil {
			found = on
		}
	}
	return found, nil
}

// writeToggle sets the toggle to enable or, if that is nil, flips it.
func (s *Service) writeToggle(ctx context.Context, enable *bool) (bool, error) {
	file := s.toggleFile(s.options.StateRoot)
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return false, unusableToggle(err)
	}
	lock := flock.New(file + ".lock")
	if err := lock.Lock(); err != nil {
		return false, unusableToggle(err)
	}
	defer lock.Close()
	if enable == nil {
		current, err := readToggle(file)
		if current == nil {
			current, err = s.storedToggle(ctx)
		}
		if err != nil {
			return false, err
		}
		enable = new(!*cmp.Or(current, &s.options.AutoConsult))
	}
	return *enable, unusableToggle(os.WriteFile(file, []byte(strconv.FormatBool(*enable)+"\n"), 0o600))
}

func unusableToggle(err error) error {
	if err == nil {
		return nil
	}
	return fault.New(fault.History, "the toggle cannot be used: "+err.Error(), "make the state folder (GEMINI_STATE_DIR) writable")
}
