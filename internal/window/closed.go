package window

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

// Closed returns those of paths that may not be sent, each with a reason such as
// "credential file". A path is relative to the root, or absolute, and need not
// exist. With an error, no file may be sent.
func (w *Window) Closed(ctx context.Context, paths []string) (map[string]string, error) {
	v, err := w.sharedView()
	if err != nil {
		return nil, err
	}
	return v.closedPaths(ctx, paths)
}

func (v *view) closedPaths(ctx context.Context, paths []string) (_ map[string]string, err error) {
	names := make([]string, len(paths))
	for i, file := range paths {
		if names[i], err = v.name(file); err != nil {
			names[i], _ = within(v.root, v.path(file))
		}
	}
	closed, err := v.closed(ctx, names)
	if err != nil {
		return nil, err
	}
	before, err := v.closedBefore(ctx, names)
	if err != nil {
		return nil, err
	}
	reasons := map[string]string{}
	for i, file := range paths {
		if why := cmp.Or(closed[names[i]], before[names[i]]); why != nil {
			reasons[file] = strings.TrimPrefix(strings.TrimPrefix(why.reason, "is "), "a ")
		}
	}
	return reasons, nil
}

// closedBefore judges those of names that no longer exist by the rules from
// before the change, since a rule may have been deleted with the files that it closed.
func (v *view) closedBefore(ctx context.Context, names []string) (map[string]*refusal, error) {
	gone := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return exists(v.path(name)) })
	if len(gone) == 0 || v.window.rules != nil || !git.IsTop(v.top) {
		return nil, nil
	}
	c, err := v.comparison(ctx)
	if err != nil {
		return nil, err
	}
	earlier := Revision(v.root, c.From, c.From, nil)
	defer earlier.Close()
	old, err := earlier.newView(v.use)
	if err != nil {
		return nil, err
	}
	closed, err := old.closed(ctx, gone)
	if !fault.Is(err, fault.BadSettings) {
		return closed, err
	}
	// Nobody can correct an earlier version, so it must not stop the other files.
	closed = map[string]*refusal{}
	for _, name := range gone {
		closed[name] = refused(name, "was under a rule that cannot be read", "commit the corrected rule first")
	}
	return closed, nil
}

func exists(file string) bool {
	_, err := os.Lstat(file)
	return err == nil
}

// rules is what a view has read of the user's rules.
type rules struct {
	mu        sync.Mutex
	tops      map[string]string // of the repository that holds each folder; "" for none
	checkouts map[string]*checkout
}

// closed is the one rule for whether a file may be sent. It returns the reason
// for each of names that may not, whoever asks and by whatever route.
func (v *view) closed(ctx context.Context, names []string) (map[string]*refusal, error) {
	v.rules.mu.Lock()
	defer v.rules.mu.Unlock()
	closed, byTop := map[string]*refusal{}, map[string][]string{}
	for _, name := range names {
		if why := v.forbidden(name, false); why != nil {
			closed[name] = why
		} else if name != "." {
			top := v.topOf(name)
			byTop[top] = append(byTop[top], name)
		}
	}
	for top, names := range byTop {
		below := make([]string, len(names))
		for i, name := range names {
			below[i], _ = within(top, v.path(name))
		}
		reasons, err := v.closedIn(ctx, top, below)
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if err != nil {
			hint := mendRule
			if errors.Is(err, exec.ErrNotFound) {
				hint = fault.From(err).Hint // the rules are sound, and removing them would open what they close
			}
			// Not wrapped: it must not pass for a fault of the one file that was asked for.
			return nil, fault.New(fault.BadSettings, "no file can be sent until the rules on files can be read: "+err.Error(), hint)
		}
		for i, name := range names {
			if why := reasons[below[i]]; why != nil {
				closed[name] = &refusal{why.kind, name, why.reason, why.hint}
			}
		}
	}
	return closed, nil
}

// closedIn judges names that are relative to top, the nearest checkout that holds them.
func (v *view) closedIn(ctx context.Context, top string, names []string) (map[string]*refusal, error) {
	closed := map[string]*refusal{}
	seen := map[string]bool{"": true}
	for at, prefix := top, "."; !seen[at]; at, prefix = v.outer(at, prefix) {
		seen[at] = true
		c, err := v.checkout(ctx, at)
		if err != nil {
			return nil, err
		}
		ignoredBy, err := c.ignored(ctx, prefix, names)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			switch {
			case closed[name] != nil:
			case ignoredBy[name] != "":
				closed[name] = ignoredByRules(name, ignoredBy[name])
			default:
				closed[name] = c.closed(ctx, filepath.Join(at, prefix, name))
			}
		}
	}
	filters, err := v.filters(ctx, top, names)
	for filter, names := range filters {
		if encrypts(ctx, top, filter) {
			for _, name := range names {
				closed[name] = refused(name, "is kept encrypted by a git filter", "such files are never sent; describe it, or send a copy without what is private")
			}
		}
	}
	return closed, err
}

// outer returns the next checkout whose rules also hold for the files in prefix
// below top, and their prefix there. The top is "" if there is none.
func (v *view) outer(top, prefix string) (string, string) {
	if v.window.rules != nil {
		return "", "" // a pull request is judged by its base alone
	}
	// Rules that were never committed are only in the main checkout.
	if main := git.MainWorktree(top); main != top {
		return main, prefix
	}
	around, _ := git.TopLevel(filepath.Dir(top))
	for _, dir := range slices.Concat([]string{around}, v.origins, []string{rulesAround(top)}) {
		if name, ok := within(dir, top); ok && dir != top && (dir == v.root || Project(dir) == nil) {
			return dir, path.Join(name, prefix)
		}
	}
	return "", ""
}

// rulesAround returns the nearest folder above dir that has rules, or "". It
// finds a project that is no repository, or a folder of several.
func rulesAround(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		parent := filepath.Dir(dir)
		if exists(filepath.Join(parent, ignoreFile)) || exists(filepath.Join(parent, ".claude")) || exists(filepath.Join(parent, ".gemini")) {
			return parent
		}
	}
	return ""
}

func (v *view) checkout(ctx context.Context, top string) (c *checkout, err error) {
	if v.rules.checkouts[top] == nil {
		v.rules.checkouts[top], err = newCheckout(ctx, top, v)
	}
	return v.rules.checkouts[top], err
}

// topOf returns the top of the nearest checkout that holds a file.
func (v *view) topOf(name string) string {
	dir := filepath.Dir(v.path(name))
	_, inside := within(v.top, dir)
	if top := v.repositoryOf(dir); top != "" && (v.window.rules == nil || !inside) {
		return top
	}
	if inside {
		return v.top
	}
	return dir
}

func (v *view) repositoryOf(dir string) string {
	top, known := v.rules.tops[dir]
	if !known {
		if git.IsTop(dir) {
			top = dir
		} else if parent := filepath.Dir(dir); parent != dir {
			top = v.repositoryOf(parent)
		}
		v.rules.tops[dir] = top
	}
	return top
}

// origins returns the folders that the user works in. Claude Code's settings in
// any of them hold for all.
func (w *Window) origins(root string) []string {
	if w.rules != nil {
		return []string{root} // the others may hold the pull request's own files
	}
	var origins []string
	started, _ := filepath.Abs(os.Getenv("CLAUDE_PROJECT_DIR"))
	for _, dir := range []string{root, w.reach.Dir, w.reach.project, started} {
		if dir == "" {
			continue
		}
		origins = append(origins, resolved(dir))
		if top, ok := git.TopLevel(dir); ok {
			origins = append(origins, top)
		}
	}
	slices.Sort(origins)
	return slices.Compact(origins)
}
