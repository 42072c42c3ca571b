package review

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// reread compares again the files whose lines git's patch does not give: those
// that it calls binary because they are UTF-16, and those under a clean filter,
// for which it may have read the unfiltered working file.
func (c *Change) reread(ctx context.Context) error {
	var filters map[string]string
	if c.base == "" { // a pull request has no working files
		var err error
		if filters, err = git.CleanFilters(ctx, c.root, each(c.files, func(f *file) string { return f.path })); err != nil {
			return err
		}
	}
	var total atomic.Int64
	g, ctx := errgroup.WithContext(ctx)
	g.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range c.files {
		if f.mode == submoduleMode || f.oldMode == submoduleMode {
			continue
		}
		f.filter = filters[f.path]
		if !f.binary && (f.filter == "" || f.object == "") {
			continue
		}
		g.Go(func() error {
			old, current, ok, err := c.versions(ctx, f)
			if !ok {
				return err
			}
			if total.Add(int64(len(old)+len(current))) > git.MaxPatch {
				return tooLarge(fmt.Sprintf("the changed files hold more than %d MB", git.MaxPatch>>20))
			}
			patch, err := git.DiffTexts(ctx, old, current)
			if err != nil {
				return err
			}
			parsed, _, err := parse(string(patch))
			f.binary, f.hunks = false, nil
			if len(parsed) > 0 { // otherwise only the encoding changed
				f.hunks = parsed[0].hunks
			}
			return err
		})
	}
	return g.Wait()
}

// versions returns a file before and after the change, if both are text and they
// are to replace the patch's lines.
func (c *Change) versions(ctx context.Context, f *file) (old, current string, ok bool, err error) {
	var oldData, data []byte
	if !f.created {
		if oldData, err = git.Blob(ctx, c.root, f.oldObject); err != nil {
			return "", "", false, err
		}
	}
	switch {
	case f.removed:
	case c.rev != git.WorkTree || f.filter != "" && git.Stored(ctx, c.root, f.object):
		if data, err = git.Blob(ctx, c.root, f.object); err != nil {
			return "", "", false, err
		}
	case f.filter != "":
		f.unfiltered = true
		return "", "", false, nil
	default:
		if data, ok = c.workingFile(f.path); !ok {
			return "", "", false, nil
		}
	}
	if f.filter == "" && !isUTF16(oldData) && !isUTF16(data) {
		return "", "", false, nil
	}
	old, current = string(text.ToUTF8(oldData)), string(text.ToUTF8(data))
	if max(len(oldData), len(data)) > git.MaxDiffFile || strings.Contains(old+current, "\x00") {
		f.binary, f.hunks = true, nil
		return "", "", false, nil
	}
	return old, current, true, nil
}

func isUTF16(data []byte) bool {
	return bytes.HasPrefix(data, []byte{0xff, 0xfe}) || bytes.HasPrefix(data, []byte{0xfe, 0xff})
}

// workingFile reads a regular file below the root that is small enough to review.
func (c *Change) workingFile(name string) ([]byte, bool) {
	root, err := os.OpenRoot(c.root)
	if err != nil {
		return nil, false
	}
	defer root.Close()
	name = filepath.FromSlash(name)
	if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() || info.Size() > git.MaxDiffFile {
		return nil, false
	}
	content, err := root.ReadFile(name)
	return content, err == nil
}

// dropOutputs reduces a notebook to its cells' source, whose lines keep their
// numbers. It returns the rest as a file of its own, or nil if f is no notebook
// or is not whole.
func (f *file) dropOutputs() (outputs *file) {
	if !text.IsNotebook(f.path) || len(f.hunks) != 1 {
		return nil
	}
	whole := f.hunks[0]
	source := map[side][]string{}
	for _, s := range []side{before, after} {
		lines := whole.on(s)
		cells, ok := text.NotebookSource(lines.text())
		if len(lines) > 0 && (!ok || lines[0].number(s) != 1) {
			return nil
		}
		source[s] = strings.Split(cells, "\n")
	}
	// A hunk has no gaps, so each run of lines becomes one.
	outputs = &file{path: f.path, oldPath: f.oldPath}
	f.hunks, f.unfiltered = nil, false
	var last *file
	for _, l := range whole {
		s, owner := side(l.deleted()), outputs
		if kept := source[s][l.number(s)-1]; kept != "" {
			l.text, owner = kept, f
		}
		if owner != last {
			owner.hunks, last = append(owner.hunks, nil), owner
		}
		owner.hunks[len(owner.hunks)-1] = append(owner.hunks[len(owner.hunks)-1], l)
	}
	return outputs
}

// lossy reports whether a line that is shown had bytes that are not UTF-8.
func (f *file) lossy() bool {
	return slices.ContainsFunc(slices.Concat(f.shown()...), func(l line) bool { return l.lossy })
}
